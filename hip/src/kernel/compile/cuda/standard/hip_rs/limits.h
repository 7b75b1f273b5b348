// std::numeric_limits
#ifndef __HIP_RS_LIMITS_H
#define __HIP_RS_LIMITS_H
#include <hip_rs/float.h>

namespace std {
template <class _T> struct numeric_limits { static constexpr bool is_specialized = false; };
template <class _T> struct numeric_limits<const _T> : numeric_limits<_T> {};

#define __HIP_RS_LIMIT(T, name, value) static constexpr __device__ T name() noexcept { return value; }
#define __HIP_RS_INTEGER_LIMITS(T)                                                     \
  template <> struct numeric_limits<T> {                                               \
    static constexpr bool is_specialized = true, is_integer = true, is_exact = true;   \
    static constexpr bool is_signed = (T)-1 < (T)1, has_infinity = false, has_quiet_NaN = false; \
    static constexpr int radix = 2, digits = 8 * sizeof(T) - is_signed;                \
    __HIP_RS_LIMIT(T, max, (T)(~0ull >> (64 - digits)))                                \
    __HIP_RS_LIMIT(T, min, (T)(is_signed ? ~0ull << (digits & 63) : 0))                \
    __HIP_RS_LIMIT(T, lowest, min())                                                   \
    __HIP_RS_LIMIT(T, epsilon, 0)                                                      \
    __HIP_RS_LIMIT(T, infinity, 0)                                                     \
    __HIP_RS_LIMIT(T, quiet_NaN, 0)                                                    \
  };
#define __HIP_RS_FLOAT_LIMITS(T, PREFIX)                                               \
  template <> struct numeric_limits<T> {                                               \
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false; \
    static constexpr bool is_signed = true, has_infinity = true, has_quiet_NaN = true; \
    static constexpr int radix = 2, digits = PREFIX##_MANT_DIG, digits10 = PREFIX##_DIG; \
    static constexpr int min_exponent = PREFIX##_MIN_EXP, max_exponent = PREFIX##_MAX_EXP; \
    __HIP_RS_LIMIT(T, max, PREFIX##_MAX)                                               \
    __HIP_RS_LIMIT(T, min, PREFIX##_MIN)                                               \
    __HIP_RS_LIMIT(T, lowest, -PREFIX##_MAX)                                           \
    __HIP_RS_LIMIT(T, epsilon, PREFIX##_EPSILON)                                       \
    __HIP_RS_LIMIT(T, denorm_min, PREFIX##_TRUE_MIN)                                   \
    __HIP_RS_LIMIT(T, infinity, INFINITY)                                              \
    __HIP_RS_LIMIT(T, quiet_NaN, NAN)                                                  \
  };
__HIP_RS_INTEGER_LIMITS(char)
__HIP_RS_INTEGER_LIMITS(signed char)
__HIP_RS_INTEGER_LIMITS(unsigned char)
__HIP_RS_INTEGER_LIMITS(short)
__HIP_RS_INTEGER_LIMITS(unsigned short)
__HIP_RS_INTEGER_LIMITS(int)
__HIP_RS_INTEGER_LIMITS(unsigned)
__HIP_RS_INTEGER_LIMITS(long)
__HIP_RS_INTEGER_LIMITS(unsigned long)
__HIP_RS_INTEGER_LIMITS(long long)
__HIP_RS_INTEGER_LIMITS(unsigned long long)
__HIP_RS_FLOAT_LIMITS(float, FLT)
__HIP_RS_FLOAT_LIMITS(double, DBL)
}  // namespace std
#endif
