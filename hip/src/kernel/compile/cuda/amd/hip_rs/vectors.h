// CUDA's vector types. They are plain structs, where HIP's have operators that clash with a
// program's own.
#pragma once

#define __HIP_RS_FN __device__ inline __attribute__((always_inline))

#define __HIP_RS_VECTORS(name, T)                                              \
  struct name##1 { T x; };                                                     \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                           \
  struct name##3 { T x, y, z; };                                               \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                        \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }        \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__HIP_RS_VECTORS(char, signed char)
__HIP_RS_VECTORS(uchar, unsigned char)
__HIP_RS_VECTORS(short, short)
__HIP_RS_VECTORS(ushort, unsigned short)
__HIP_RS_VECTORS(int, int)
__HIP_RS_VECTORS(uint, unsigned)
__HIP_RS_VECTORS(long, long)
__HIP_RS_VECTORS(ulong, unsigned long)
__HIP_RS_VECTORS(longlong, long long)
__HIP_RS_VECTORS(ulonglong, unsigned long long)
__HIP_RS_VECTORS(float, float)
__HIP_RS_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
