// What NVRTC declares for every program, on AMD. Only this file, atomics.h, cache.h and overloads.h
// use AMD's built-ins; the others also compile for the host.
#pragma once
#include <hip_rs/identity.h>
#include <hip_rs/vectors.h>

#define __grid_constant__
#define __inline_hint__
#define __maxnreg__(registers)
// The host reaches a module's variables only by copies, so it cannot tell the difference.
#define __managed__ __device__
#define __builtin_align__(n) __align__(n)
// HIP reads the second bound as wavefronts, where CUDA means blocks. It is only a hint.
#undef __launch_bounds__
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))

namespace __hip_rs {
// The lane of the wavefront, which has 32 or 64.
__HIP_RS_FN unsigned wave_lane() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}
__HIP_RS_FN unsigned wave_read(unsigned value, unsigned lane) {
  return __builtin_amdgcn_ds_bpermute(lane << 2, value);
}
__HIP_RS_FN unsigned long long wave_ballot(bool vote) { return __hip_rs_hidden___ballot(vote); }
__HIP_RS_FN void wave_sync() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
__HIP_RS_FN void grid_sync() { __ockl_grid_sync(); }
__HIP_RS_FN bool grid_is_valid() { return __ockl_grid_is_valid(); }
}  // namespace __hip_rs

// HIP's variables convert only to HIP's vector types.
#define __HIP_RS_AXIS(name, axis)                           \
  __declspec(property(get = get_##axis)) unsigned axis;     \
  static __HIP_RS_FN unsigned get_##axis() { return __hip_rs_hidden_##name.axis; }
#define __HIP_RS_INDEX(name)                                \
  struct __hip_rs_##name {                                  \
    __HIP_RS_AXIS(name, x)                                  \
    __HIP_RS_AXIS(name, y)                                  \
    __HIP_RS_AXIS(name, z)                                  \
    __HIP_RS_FN operator uint3() const { return {x, y, z}; } \
    __HIP_RS_FN operator dim3() const { return {x, y, z}; } \
  };                                                        \
  static constexpr __device__ __hip_rs_##name name{};
__HIP_RS_INDEX(threadIdx)
__HIP_RS_INDEX(blockIdx)
__HIP_RS_INDEX(blockDim)
__HIP_RS_INDEX(gridDim)

__HIP_RS_FN void __trap() { __builtin_trap(); }
// CUDA promises a sleep of between none and twice the time.
__HIP_RS_FN void __nanosleep(unsigned nanoseconds) {
  for (; nanoseconds >= 128; nanoseconds -= 128) __builtin_amdgcn_s_sleep(1);
}

__HIP_RS_FN void *operator new(size_t, void *place) noexcept { return place; }
__HIP_RS_FN void *operator new[](size_t, void *place) noexcept { return place; }

// hiprtc only declares `new` and `delete`. They are defined by their mangled names, so that a program
// can still define its own.
extern "C" {
__device__ inline void *_Znwm(size_t bytes) { return malloc(bytes ? bytes : 1); }
__device__ inline void *_Znam(size_t bytes) { return ::operator new(bytes); }
__device__ inline void _ZdlPv(void *block) { free(block); }
__device__ inline void _ZdaPv(void *block) { ::operator delete(block); }
__device__ inline void _ZdlPvm(void *block, size_t) { ::operator delete(block); }
__device__ inline void _ZdaPvm(void *block, size_t) { ::operator delete[](block); }
}

// Structs that a kernel shares with the host often hold these.
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;

// The compiler needs this for a loop over a list in braces.
namespace std {
template <class T> class initializer_list {
  const T *first = nullptr;
  size_t count = 0;

 public:
  constexpr size_t size() const { return count; }
  constexpr const T *begin() const { return first; }
  constexpr const T *end() const { return first + count; }
};
}  // namespace std

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(...) \
  ((__VA_ARGS__) ? (void)0 : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif

#include <hip_rs/atomics.h>
#include <hip_rs/cache.h>
#include <hip_rs/floats.h>
#include <hip_rs/integers.h>
#include <hip_rs/overloads.h>
#include <hip_rs/warp.h>
