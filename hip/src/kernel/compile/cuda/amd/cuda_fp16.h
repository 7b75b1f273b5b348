#pragma once
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__

struct __nv_bfloat16;

#define __HIP_RS_ONE __half
#define __HIP_RS_TWO __half2
#define __HIP_RS_OTHER __nv_bfloat16
#define __HIP_RS_FORMAT __hip_rs::binary16
#define __HIP_RS_RAW __half_raw
#define __HIP_RS_RAW2 __half2_raw
#define __HIP_RS_NAME(before, after) before##half##after
#include <hip_rs/float16.h>

__HIP_RS_FN __half2 __half2half2(__half x) { return {x, x}; }

typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
