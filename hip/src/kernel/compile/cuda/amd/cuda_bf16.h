#pragma once
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__
#include <cuda_fp16.h>

#define __HIP_RS_ONE __nv_bfloat16
#define __HIP_RS_TWO __nv_bfloat162
#define __HIP_RS_OTHER __half
#define __HIP_RS_FORMAT __hip_rs::bfloat16
#define __HIP_RS_RAW __nv_bfloat16_raw
#define __HIP_RS_RAW2 __nv_bfloat162_raw
#define __HIP_RS_NAME(before, after) before##bfloat16##after
#include <hip_rs/float16.h>

__device__ inline __half::__half(const __nv_bfloat16 &x) : __half(float(x)) {}
__device__ inline __nv_bfloat16::__nv_bfloat16(const __half &x) : __nv_bfloat16(float(x)) {}

__HIP_RS_FN __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 x) { return {x, x}; }

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
