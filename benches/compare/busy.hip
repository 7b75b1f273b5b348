// A kernel that takes a given time. The last form is for `nullgpu/host-kernels`.
#if defined(__CUDA_ARCH__)
__device__ long long now() {
    long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}
__device__ void pass(int micros) {
    for (long long start = now(); now() - start < 1000LL * micros;) {}
}
#elif defined(__HIPCC_RTC__)
// This clock ticks at 100 MHz.
__device__ void pass(int micros) {
    for (long long start = wall_clock64(); wall_clock64() - start < 100LL * micros;) {}
}
#else
#include <unistd.h>
void pass(int micros) { usleep(micros); }
#endif

extern "C" __global__ void busy(int micros) { pass(micros); }
