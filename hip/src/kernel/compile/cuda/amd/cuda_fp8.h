// NVIDIA's 8-bit floats, in software: gfx942's instructions are for other formats.
#pragma once
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__
#include <cuda_bf16.h>

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

__HIP_RS_FN __nv_fp8_storage_t __nv_cvt_double_to_fp8(double x, __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t format) {
  if (x != x) return __hip_rs::quiet_nan<5, 2>(x) | (format == __NV_E4M3);
  auto number = __hip_rs::exact::of(x);
  unsigned bits = format == __NV_E4M3 ? number.magnitude<4, 3>(__hip_rs::mode::rn)
                                      : number.magnitude<5, 2>(__hip_rs::mode::rn);
  // After the largest number comes E4M3's NaN, or E5M2's infinity.
  unsigned largest = format == __NV_E4M3 ? 0x7e : 0x7b;
  return min(bits, largest + (saturation == __NV_NOSAT)) | number.negative << 7;
}

__HIP_RS_FN __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x,
                                               __nv_fp8_interpretation_t format) {
  if ((x & 0x7f) > (format == __NV_E4M3 ? 0x7e : 0x7c)) return {0x7fff};
  if (format == __NV_E5M2) return {(unsigned short)(x << 8)};
  // In a half's fields, the exponent is 8 too small.
  return __float2half(float(__ushort_as_half((x & 0x80) << 8 | (x & 0x7f) << 7)) * 256);
}

__HIP_RS_FN __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t x,
                                                   __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(x, format).x, __nv_cvt_fp8_to_halfraw(x >> 8, format).x};
}

#define __HIP_RS_TO_FP8(name, T, Number)                                                        \
  __HIP_RS_FN __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(T x, __nv_saturation_t saturation,    \
                                                          __nv_fp8_interpretation_t format) {   \
    float number = Number(x);                                                                   \
    return number != number ? 0x7f : __nv_cvt_double_to_fp8(number, saturation, format);        \
  }
#define __HIP_RS_TO_FP8X2(name, T, one)                                                         \
  __HIP_RS_FN __nv_fp8x2_storage_t __nv_cvt_##name##_to_fp8x2(T v, __nv_saturation_t saturation, \
                                                              __nv_fp8_interpretation_t format) { \
    return __nv_cvt_##one##_to_fp8(__hip_rs::one##_part{v.x}, saturation, format) |             \
           __nv_cvt_##one##_to_fp8(__hip_rs::one##_part{v.y}, saturation, format) << 8;         \
  }
namespace __hip_rs {
using double_part = double;
using float_part = float;
using halfraw_part = __half_raw;
using bfloat16raw_part = __nv_bfloat16_raw;
}  // namespace __hip_rs
__HIP_RS_TO_FP8(float, float, float)
__HIP_RS_TO_FP8(halfraw, __half_raw, __half)
__HIP_RS_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat16)
__HIP_RS_TO_FP8X2(double2, double2, double)
__HIP_RS_TO_FP8X2(float2, float2, float)
__HIP_RS_TO_FP8X2(halfraw2, __half2_raw, halfraw)
__HIP_RS_TO_FP8X2(bfloat16raw2, __nv_bfloat162_raw, bfloat16raw)

#define __HIP_RS_FP8_TO(T) \
  __HIP_RS_FN explicit operator T() const { return operator __half().operator T(); }
#define __HIP_RS_FP8_INTEGER(Self, T) \
  __HIP_RS_FP8_TO(T) __HIP_RS_FN explicit Self(T x) : Self(float(x)) {}
#define __HIP_RS_FP8(One, Two, Four, format)                                                     \
  struct One {                                                                                   \
    __nv_fp8_storage_t __x;                                                                      \
    One() = default;                                                                             \
    __HIP_RS_FN explicit One(double x) : __x(__nv_cvt_double_to_fp8(x, __NV_SATFINITE, format)) {} \
    __HIP_RS_FN explicit One(float x) : __x(__nv_cvt_float_to_fp8(x, __NV_SATFINITE, format)) {}  \
    __HIP_RS_FN explicit One(__half x) : One(float(x)) {}                                        \
    __HIP_RS_FN explicit One(__nv_bfloat16 x) : One(float(x)) {}                                 \
    __HIP_RS_FN explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, format); } \
    __HIP_RS_FN explicit operator __nv_bfloat16() const { return float(*this); }                 \
    __HIP_RS_FN explicit operator double() const { return float(*this); }                        \
    __HIP_RS_FP8_TO(float)                                                                       \
    __HIP_RS_FP8_TO(bool)                                                                        \
    __HIP_RS_FP8_TO(char)                                                                        \
    __HIP_RS_FP8_TO(signed char)                                                                 \
    __HIP_RS_FP8_TO(unsigned char)                                                               \
    __HIP_RS_FP8_INTEGER(One, short)                                                             \
    __HIP_RS_FP8_INTEGER(One, unsigned short)                                                    \
    __HIP_RS_FP8_INTEGER(One, int)                                                               \
    __HIP_RS_FP8_INTEGER(One, unsigned)                                                          \
    __HIP_RS_FP8_INTEGER(One, long)                                                              \
    __HIP_RS_FP8_INTEGER(One, unsigned long)                                                     \
    __HIP_RS_FP8_INTEGER(One, long long)                                                         \
    __HIP_RS_FP8_INTEGER(One, unsigned long long)                                                \
  };                                                                                             \
  struct Two {                                                                                   \
    __nv_fp8x2_storage_t __x;                                                                    \
    Two() = default;                                                                             \
    __HIP_RS_FN explicit Two(double2 v) : __x(One(v.x).__x | One(v.y).__x << 8) {}               \
    __HIP_RS_FN explicit Two(float2 v) : __x(One(v.x).__x | One(v.y).__x << 8) {}                \
    __HIP_RS_FN explicit Two(__half2 v) : Two(__half22float2(v)) {}                              \
    __HIP_RS_FN explicit Two(__nv_bfloat162 v) : Two(__bfloat1622float2(v)) {}                   \
    __HIP_RS_FN explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); } \
    __HIP_RS_FN explicit operator float2() const { return __half22float2(operator __half2()); }  \
  };                                                                                             \
  struct Four {                                                                                  \
    __nv_fp8x4_storage_t __x;                                                                    \
    Four() = default;                                                                            \
    __HIP_RS_FN explicit Four(double4 v) : Four(Two(double2{v.x, v.y}), Two(double2{v.z, v.w})) {} \
    __HIP_RS_FN explicit Four(float4 v) : Four(Two(float2{v.x, v.y}), Two(float2{v.z, v.w})) {}  \
    __HIP_RS_FN explicit Four(__half2 low, __half2 high) : Four(Two(low), Two(high)) {}          \
    __HIP_RS_FN explicit Four(__nv_bfloat162 low, __nv_bfloat162 high) : Four(Two(low), Two(high)) {} \
    __HIP_RS_FN explicit operator float4() const {                                               \
      __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, format);                                     \
      __half2 high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, format);                              \
      return {low.x, low.y, high.x, high.y};                                                     \
    }                                                                                            \
                                                                                                 \
   private:                                                                                      \
    __HIP_RS_FN Four(Two low, Two high) : __x(low.__x | unsigned(high.__x) << 16) {}             \
  };
__HIP_RS_FP8(__nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3, __NV_E4M3)
__HIP_RS_FP8(__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2, __NV_E5M2)
