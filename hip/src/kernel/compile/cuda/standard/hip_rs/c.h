// What nvcc gives every file through <cuda_runtime.h>: the macros of <math.h> and <limits.h>, and
// std::move.
#ifndef __HIP_RS_C_H
#define __HIP_RS_C_H

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

namespace std {
template <class _T> struct remove_reference { using type = _T; };
template <class _T> struct remove_reference<_T &> { using type = _T; };
template <class _T> struct remove_reference<_T &&> { using type = _T; };
template <class _T> using remove_reference_t = typename remove_reference<_T>::type;
template <class _T> constexpr __device__ remove_reference_t<_T> &&move(_T &&x) noexcept {
  return static_cast<remove_reference_t<_T> &&>(x);
}
template <class _T> constexpr __device__ _T &&forward(remove_reference_t<_T> &x) noexcept {
  return static_cast<_T &&>(x);
}
}  // namespace std

#ifndef NULL
#define NULL 0
#endif

#ifdef __clang__
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#else
// NVRTC has no constant for either, but folds these.
#define INFINITY ((float)1e300)
#define NAN __int_as_float(0x7fc00000)
#endif
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

#define CHAR_BIT 8
#define SCHAR_MAX 0x7f
#define SCHAR_MIN (-SCHAR_MAX - 1)
#define UCHAR_MAX 0xff
#define SHRT_MAX 0x7fff
#define SHRT_MIN (-SHRT_MAX - 1)
#define USHRT_MAX 0xffff
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-LONG_MAX - 1L)
#define ULONG_MAX 0xffffffffffffffffUL
#define LLONG_MAX 0x7fffffffffffffffLL
#define LLONG_MIN (-LLONG_MAX - 1LL)
#define ULLONG_MAX 0xffffffffffffffffULL
#define CHAR_MAX ('\xff' < 0 ? SCHAR_MAX : UCHAR_MAX)
#define CHAR_MIN ('\xff' < 0 ? SCHAR_MIN : 0)

#endif
