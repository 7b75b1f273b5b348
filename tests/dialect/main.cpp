// Prints the digests of probe.cu.
//
// With nvcc it runs on the GPU with NVIDIA's headers, and gives nvidia.txt:
//   nvcc -x cu -arch=native main.cpp -o probe && ./probe >nvidia.txt
// With g++ and no optimisation it runs on the host with the dialect's headers for AMD, and takes the
// lanes of a wavefront as its argument. .ci/dialect does that.
#include <stdio.h>
#include <stdlib.h>

#ifndef __NVCC__
#include "host.h"
#endif
#include "probe.cu"

constexpr int kMostRows = 1024;
static Row rows[2][kMostRows];

#ifdef __NVCC__
static bool run(int) {
  Row *on_device;
  cudaMalloc(&on_device, sizeof rows);
  cudaMemset(on_device, 0, sizeof rows);
  numbers<<<256, 256>>>(on_device);
  lanes<<<1, 128>>>(on_device + kMostRows);
  return cudaMemcpy(rows, on_device, sizeof rows, cudaMemcpyDeviceToHost) == cudaSuccess;
}
#else
static bool run(int width) {
  if (width != 32 && width != 64) return false;
  for (threadIdx.x = 0; threadIdx.x < 65536; threadIdx.x++) numbers(rows[0]);
  blockDim = {128, 1, 1};
  __hip_rs::wave.resize(width);
  for (int first = 0; first < 128; first += width) __hip_rs::run_wave(first, [] { lanes(rows[1]); });
  return true;
}
#endif

int main(int count, char **arguments) {
  if (!run(count > 1 ? atoi(arguments[1]) : 0)) return fputs("the probe did not run\n", stderr), 1;
  for (const auto &kernel : rows)
    for (const Row &row : kernel)
      if (row.expression[0]) printf("%016llx %s\n", row.digest, row.expression);
}
