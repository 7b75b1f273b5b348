// The fixed-width integers. The 64-bit ones are `long long`, as in NVIDIA's headers for NVRTC.
#ifndef __HIP_RS_STDINT_H
#define __HIP_RS_STDINT_H

#define __HIP_RS_INTEGERS(name, T)  \
  typedef signed T int##name##_t;   \
  typedef unsigned T uint##name##_t; \
  namespace std { using ::int##name##_t; using ::uint##name##_t; }
__HIP_RS_INTEGERS(8, char)
__HIP_RS_INTEGERS(16, short)
__HIP_RS_INTEGERS(32, int)
__HIP_RS_INTEGERS(64, long long)
__HIP_RS_INTEGERS(_least8, char)
__HIP_RS_INTEGERS(_least16, short)
__HIP_RS_INTEGERS(_least32, int)
__HIP_RS_INTEGERS(_least64, long long)
__HIP_RS_INTEGERS(ptr, long long)
__HIP_RS_INTEGERS(max, long long)
typedef long ptrdiff_t;
namespace std { using ::size_t; using ::ptrdiff_t; }

#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX UINT64_MAX
#define INT32_C(x) x
#define UINT32_C(x) x##U
#define INT64_C(x) x##LL
#define UINT64_C(x) x##ULL

#endif
