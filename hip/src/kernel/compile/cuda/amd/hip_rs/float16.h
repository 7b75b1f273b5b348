// A 16-bit float and its pair. cuda_fp16.h and cuda_bf16.h each include this, having defined the
// macros that its last lines undefine.
#include <hip_rs/floats.h>
#include <hip_rs/warp.h>

// Short names, for this file only.
#pragma push_macro("H")
#pragma push_macro("H2")
#pragma push_macro("FN")
#undef H
#undef H2
#undef FN
#define H __HIP_RS_ONE
#define H2 __HIP_RS_TWO
#define FN __HIP_RS_FN

struct alignas(2) __HIP_RS_RAW { unsigned short x; };
struct alignas(4) __HIP_RS_RAW2 { unsigned short x, y; };

struct alignas(2) H {
  unsigned short __x;

  H() = default;
  constexpr H(const __HIP_RS_RAW &raw) : __x(raw.x) {}
  FN H(float x) : __x(__HIP_RS_FORMAT::from_float(x)) {}
  FN H(double x) : __x(__HIP_RS_FORMAT::from_double(x)) {}
  __device__ explicit H(const __HIP_RS_OTHER &x);
  FN volatile H &operator=(const __HIP_RS_RAW &raw) volatile { return __x = raw.x, *this; }
  FN H &operator=(const __HIP_RS_RAW &raw) { return __x = raw.x, *this; }
  FN operator __HIP_RS_RAW() const { return {__x}; }
  FN operator __HIP_RS_RAW() const volatile { return {__x}; }
  FN operator float() const { return __HIP_RS_FORMAT::to_float(__x); }
  constexpr operator bool() const { return (__x & 0x7fff) != 0; }

#define __HIP_RS_TRUNCATES(T) \
  FN operator T() const { return __hip_rs::to_integer<T>(float(*this), __hip_rs::mode::rz); }
// A float holds a small integer exactly, and is the quicker way.
#define __HIP_RS_CONVERTS(T)                                                             \
  __HIP_RS_TRUNCATES(T)                                                                  \
  FN H(T x)                                                                              \
      : __x(__hip_rs::exact::of_integer(x).significand >> 24                             \
                ? __HIP_RS_FORMAT::round(__hip_rs::exact::of_integer(x), __hip_rs::mode::rn) \
                : __HIP_RS_FORMAT::from_float(float(int(x)))) {}
  __HIP_RS_TRUNCATES(char)
  __HIP_RS_TRUNCATES(signed char)
  __HIP_RS_TRUNCATES(unsigned char)
  __HIP_RS_CONVERTS(short)
  __HIP_RS_CONVERTS(unsigned short)
  __HIP_RS_CONVERTS(int)
  __HIP_RS_CONVERTS(unsigned)
  __HIP_RS_CONVERTS(long)
  __HIP_RS_CONVERTS(unsigned long)
  __HIP_RS_CONVERTS(long long)
  __HIP_RS_CONVERTS(unsigned long long)
};

struct alignas(4) H2 {
  H x, y;

  H2() = default;
  constexpr H2(const H &x, const H &y) : x(x), y(y) {}
  constexpr H2(const __HIP_RS_RAW2 &raw) : x(__HIP_RS_RAW{raw.x}), y(__HIP_RS_RAW{raw.y}) {}
  FN operator __HIP_RS_RAW2() const { return {x.__x, y.__x}; }
};

// Conversions.

FN H __HIP_RS_NAME(__ushort_as_, )(unsigned short bits) { return __HIP_RS_RAW{bits}; }
FN H __HIP_RS_NAME(__short_as_, )(short bits) { return __HIP_RS_RAW{(unsigned short)bits}; }
FN unsigned short __HIP_RS_NAME(__, _as_ushort)(H x) { return x.__x; }
FN short __HIP_RS_NAME(__, _as_short)(H x) { return x.__x; }
FN float __HIP_RS_NAME(__, 2float)(H x) { return x; }
FN H __HIP_RS_NAME(__float2, )(float x) { return x; }
FN H __HIP_RS_NAME(__double2, )(double x) { return x; }
FN signed char __HIP_RS_NAME(__, 2char_rz)(H x) { return x; }
FN unsigned char __HIP_RS_NAME(__, 2uchar_rz)(H x) { return x; }

#define __HIP_RS_WITH_INTEGER(m, name, T)                                              \
  FN T __HIP_RS_NAME(__, 2##name##_##m)(H x) {                                         \
    return __hip_rs::to_integer<T>(float(x), __hip_rs::mode::m);                       \
  }                                                                                    \
  FN H __HIP_RS_NAME(__##name##2, _##m)(T x) {                                         \
    if (__hip_rs::is_nearest(__hip_rs::mode::m)) return x;                             \
    return __HIP_RS_RAW{__HIP_RS_FORMAT::round(__hip_rs::exact::of_integer(x), __hip_rs::mode::m)}; \
  }
#define __HIP_RS_FROM_FLOAT(m, F)                                              \
  FN H __HIP_RS_NAME(__float2, _##m)(F x) {                                    \
    if (__hip_rs::is_nearest(__hip_rs::mode::m)) return x;                     \
    return __HIP_RS_RAW{__HIP_RS_FORMAT::round(x, __hip_rs::mode::m)};         \
  }
__HIP_RS_EACH_MODE(__HIP_RS_FROM_FLOAT, float)
__HIP_RS_EACH_MODE(__HIP_RS_WITH_INTEGER, short, short)
__HIP_RS_EACH_MODE(__HIP_RS_WITH_INTEGER, ushort, unsigned short)
__HIP_RS_EACH_MODE(__HIP_RS_WITH_INTEGER, int, int)
__HIP_RS_EACH_MODE(__HIP_RS_WITH_INTEGER, uint, unsigned)
__HIP_RS_EACH_MODE(__HIP_RS_WITH_INTEGER, ll, long long)
__HIP_RS_EACH_MODE(__HIP_RS_WITH_INTEGER, ull, unsigned long long)

FN H2 __HIP_RS_NAME(make_, 2)(H x, H y) { return {x, y}; }
FN H2 __HIP_RS_NAME(__halves2, 2)(H x, H y) { return {x, y}; }
FN H2 __HIP_RS_NAME(__float2, 2_rn)(float x) { return {x, x}; }
FN H2 __HIP_RS_NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
FN H2 __HIP_RS_NAME(__float22, 2_rn)(float2 v) { return {v.x, v.y}; }
FN float2 __HIP_RS_NAME(__, 22float2)(H2 v) { return {v.x, v.y}; }
FN H __HIP_RS_NAME(__low2, )(H2 v) { return v.x; }
FN H __HIP_RS_NAME(__high2, )(H2 v) { return v.y; }
FN H2 __HIP_RS_NAME(__low2, 2)(H2 v) { return {v.x, v.x}; }
FN H2 __HIP_RS_NAME(__high2, 2)(H2 v) { return {v.y, v.y}; }
FN H2 __HIP_RS_NAME(__lows2, 2)(H2 a, H2 b) { return {a.x, b.x}; }
FN H2 __HIP_RS_NAME(__highs2, 2)(H2 a, H2 b) { return {a.y, b.y}; }
FN H2 __lowhigh2highlow(H2 v) { return {v.y, v.x}; }
FN float __low2float(H2 v) { return v.x; }
FN float __high2float(H2 v) { return v.y; }

// Arithmetic. A float is wide enough that rounding twice gives the correctly rounded result.

#define __HIP_RS_UNARY(one, two, ...)  \
  FN H one(H a) { return __VA_ARGS__; } \
  FN H2 two(H2 a) { return {one(a.x), one(a.y)}; }
#define __HIP_RS_BINARY(one, two, ...)                        \
  FN H one(H a, H b) { __HIP_RS_UNFUSED return __VA_ARGS__; } \
  FN H2 two(H2 a, H2 b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define __HIP_RS_TERNARY(one, two, ...)           \
  FN H one(H a, H b, H c) { return __VA_ARGS__; } \
  FN H2 two(H2 a, H2 b, H2 c) { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; }
#define __HIP_RS_OPERATOR(T, op, function)                               \
  FN T operator op(const T &a, const T &b) { return function(a, b); }    \
  FN T &operator op##=(T &a, const T &b) { return a = function(a, b); }
#define __HIP_RS_ARITHMETIC(name, op)                                     \
  __HIP_RS_BINARY(name, name##2, float(a) op float(b))                    \
  __HIP_RS_BINARY(name##_rn, name##2_rn, name(a, b))                      \
  __HIP_RS_BINARY(name##_sat, name##2_sat, __saturatef(name(a, b)))       \
  __HIP_RS_OPERATOR(H, op, name)                                          \
  __HIP_RS_OPERATOR(H2, op, name##2)
__HIP_RS_ARITHMETIC(__hadd, +)
__HIP_RS_ARITHMETIC(__hsub, -)
__HIP_RS_ARITHMETIC(__hmul, *)
__HIP_RS_BINARY(__hdiv, __h2div, __fdiv_rn(a, b))
__HIP_RS_OPERATOR(H, /, __hdiv)
__HIP_RS_OPERATOR(H2, /, __h2div)

FN bool __hisnan(H a) { return __HIP_RS_FORMAT::is_nan(a.__x); }
FN H2 __hisnan2(H2 a) { return {float(__hisnan(a.x)), float(__hisnan(a.y))}; }
FN int __hisinf(H a) {
  return (a.__x & 0x7fff) != __HIP_RS_FORMAT::infinity ? 0 : a.__x >> 15 ? -1 : 1;
}

namespace __hip_rs {
FN H unless_nan(H a, unsigned bits) { return __HIP_RS_RAW{__hisnan(a) ? u16(0x7fff) : u16(bits)}; }
// A key that orders numbers, with -0 before +0.
FN int order(H a) { return a.__x >> 15 ? 0x7fff - a.__x : a.__x; }
FN H extreme(H a, H b, bool takes_a, bool keeps_nan) {
  H chosen = __hisnan(a) ? (keeps_nan ? a : b) : __hisnan(b) ? (keeps_nan ? b : a) : takes_a ? a : b;
  return unless_nan(chosen, chosen.__x);
}
}  // namespace __hip_rs

#define __HIP_RS_EXTREME(one, two, op, keeps_nan) \
  __HIP_RS_BINARY(one, two, __hip_rs::extreme(a, b, __hip_rs::order(a) op __hip_rs::order(b), keeps_nan))
__HIP_RS_EXTREME(__hmax, __hmax2, >, false)
__HIP_RS_EXTREME(__hmin, __hmin2, <, false)
// Programs define these two themselves for older GPUs.
#if __CUDA_ARCH__ >= 800
__HIP_RS_EXTREME(__hmax_nan, __hmax2_nan, >, true)
__HIP_RS_EXTREME(__hmin_nan, __hmin2_nan, <, true)
#endif
__HIP_RS_UNARY(__hneg, __hneg2, __hip_rs::unless_nan(a, a.__x ^ 0x8000))
__HIP_RS_UNARY(__habs, __habs2, __hip_rs::unless_nan(a, a.__x & 0x7fff))
__HIP_RS_TERNARY(__hfma, __hfma2, __HIP_RS_RAW{__HIP_RS_FORMAT::fma(a.__x, b.__x, c.__x)})
__HIP_RS_TERNARY(__hfma_sat, __hfma2_sat, __saturatef(__hfma(a, b, c)))
__HIP_RS_TERNARY(__hfma_relu, __hfma2_relu,
                 __hip_rs::extreme(__hfma(a, b, c), 0.0f, !(__hfma(a, b, c).__x >> 15), true))

#define __HIP_RS_SIGNS_AND_STEPS(T, negate, ...)                     \
  FN T operator+(const T &a) { return a; }                           \
  FN T operator-(const T &a) { return negate(a); }                   \
  FN T &operator++(T &a) { return a += T(__VA_ARGS__); }             \
  FN T &operator--(T &a) { return a -= T(__VA_ARGS__); }             \
  FN T operator++(T &a, int) { T old = a; return ++a, old; }         \
  FN T operator--(T &a, int) { T old = a; return --a, old; }
__HIP_RS_SIGNS_AND_STEPS(H, __hneg, 1.0f)
__HIP_RS_SIGNS_AND_STEPS(H2, __hneg2, 1.0f, 1.0f)

// Comparisons. Those that end in `u` are also true of a NaN.

#define __HIP_RS_PREDICATE(name, ...)                                                       \
  FN bool __h##name(H a, H b) { return __VA_ARGS__; }                                       \
  FN bool __hb##name##2(H2 a, H2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }  \
  FN H2 __h##name##2(H2 a, H2 b) {                                                          \
    return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))};                        \
  }                                                                                         \
  FN unsigned __h##name##2_mask(H2 a, H2 b) {                                               \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u;               \
  }
#define __HIP_RS_COMPARISON(name, op, as_operator)                                     \
  __HIP_RS_PREDICATE(name, !__hisnan(a) && !__hisnan(b) && float(a) op float(b))       \
  __HIP_RS_PREDICATE(name##u, __hisnan(a) || __hisnan(b) || float(a) op float(b))      \
  FN bool operator op(const H &a, const H &b) { return __h##as_operator(a, b); }       \
  FN bool operator op(const H2 &a, const H2 &b) { return __hb##as_operator##2(a, b); }
__HIP_RS_COMPARISON(eq, ==, eq)
__HIP_RS_COMPARISON(ne, !=, neu)
__HIP_RS_COMPARISON(lt, <, lt)
__HIP_RS_COMPARISON(le, <=, le)
__HIP_RS_COMPARISON(gt, >, gt)
__HIP_RS_COMPARISON(ge, >=, ge)

// Functions, computed as floats.

#define __HIP_RS_FUNCTION(name, result) __HIP_RS_UNARY(h##name, h2##name, result)
__HIP_RS_FUNCTION(ceil, ceilf(a))
__HIP_RS_FUNCTION(floor, floorf(a))
__HIP_RS_FUNCTION(trunc, truncf(a))
__HIP_RS_FUNCTION(rint, rintf(a))
__HIP_RS_FUNCTION(sqrt, sqrtf(a))
__HIP_RS_FUNCTION(rsqrt, 1 / sqrtf(a))
__HIP_RS_FUNCTION(rcp, 1 / float(a))
__HIP_RS_FUNCTION(exp, expf(a))
__HIP_RS_FUNCTION(exp2, exp2f(a))
__HIP_RS_FUNCTION(exp10, exp10f(a))
__HIP_RS_FUNCTION(log, logf(a))
__HIP_RS_FUNCTION(log2, log2f(a))
__HIP_RS_FUNCTION(log10, log10f(a))
__HIP_RS_FUNCTION(sin, sinf(a))
__HIP_RS_FUNCTION(cos, cosf(a))
__HIP_RS_FUNCTION(tanh, tanhf(a))

__HIP_RS_SHUFFLES(H)
__HIP_RS_SHUFFLES(H2)

#define __HIP_RS_ATOMIC_ADD(T, Bits)                                                  \
  FN T atomicAdd(T *at, T value) {                                                    \
    for (Bits old = *(volatile Bits *)at, seen;; old = seen) {                        \
      T before = __hip_rs::bit_cast<T>(old);                                          \
      seen = atomicCAS((Bits *)at, old, __hip_rs::bit_cast<Bits>(before + value));    \
      if (seen == old) return before;                                                 \
    }                                                                                 \
  }
__HIP_RS_ATOMIC_ADD(H, unsigned short)
__HIP_RS_ATOMIC_ADD(H2, unsigned)

#undef H
#undef H2
#undef FN
#pragma pop_macro("H")
#pragma pop_macro("H2")
#pragma pop_macro("FN")
#undef __HIP_RS_ONE
#undef __HIP_RS_TWO
#undef __HIP_RS_OTHER
#undef __HIP_RS_FORMAT
#undef __HIP_RS_RAW
#undef __HIP_RS_RAW2
#undef __HIP_RS_NAME
