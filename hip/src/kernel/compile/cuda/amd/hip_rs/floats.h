// The floating-point intrinsics that HIP defines differently: its conversions do not saturate, and
// its `_rn` operations can be fused or approximate.
#pragma once
#include <hip_rs/rounding.h>

#define __HIP_RS_TO_INTEGER(m, F, name, T) \
  __HIP_RS_FN T __##F##2##name##_##m(F x) { return __hip_rs::to_integer<T>(x, __hip_rs::mode::m); }
#define __HIP_RS_FLOAT(F, letter)                                                       \
  __HIP_RS_EACH_MODE(__HIP_RS_TO_INTEGER, F, int, int)                                  \
  __HIP_RS_EACH_MODE(__HIP_RS_TO_INTEGER, F, uint, unsigned)                            \
  __HIP_RS_EACH_MODE(__HIP_RS_TO_INTEGER, F, ll, long long)                             \
  __HIP_RS_EACH_MODE(__HIP_RS_TO_INTEGER, F, ull, unsigned long long)                   \
  __HIP_RS_FN F __##letter##add_rn(F a, F b) { __HIP_RS_UNFUSED return a + b; }         \
  __HIP_RS_FN F __##letter##sub_rn(F a, F b) { __HIP_RS_UNFUSED return a - b; }         \
  __HIP_RS_FN F __##letter##mul_rn(F a, F b) { __HIP_RS_UNFUSED return a * b; }
__HIP_RS_FLOAT(float, f)
__HIP_RS_FLOAT(double, d)

// Through double, these stay correctly rounded under fast math.
__HIP_RS_FN float __fdiv_rn(float a, float b) { return float(double(a) / double(b)); }
__HIP_RS_FN float __frcp_rn(float x) { return float(1 / double(x)); }
__HIP_RS_FN float __fsqrt_rn(float x) { return float(sqrt(double(x))); }
__HIP_RS_FN float __frsqrt_rn(float x) { return float(1 / sqrt(double(x))); }
__HIP_RS_FN float __saturatef(float x) { return x >= 1 ? 1 : x > 0 ? x : 0; }

#define __HIP_RS_FLOAT_EXTREMES(R, A, B)                  \
  __HIP_RS_FN R min(A a, B b) { return fmin(R(a), R(b)); } \
  __HIP_RS_FN R max(A a, B b) { return fmax(R(a), R(b)); }
__HIP_RS_FLOAT_EXTREMES(float, float, float)
__HIP_RS_FLOAT_EXTREMES(double, double, double)
__HIP_RS_FLOAT_EXTREMES(double, float, double)
__HIP_RS_FLOAT_EXTREMES(double, double, float)
