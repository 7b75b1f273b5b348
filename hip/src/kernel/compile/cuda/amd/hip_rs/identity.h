// Makes source that serves both vendors take its CUDA branch.
#undef __HIP__
#undef __HIPCC__
#undef __HIPCC_RTC__
#undef __HIP_DEVICE_COMPILE__
#undef __HIP_PLATFORM_AMD__
#undef __HIP_PLATFORM_HCC__
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000
// The first with 8-bit floats, and the last without clusters.
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 890
#endif
