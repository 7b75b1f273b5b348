// What hiprtc gives the dialect's headers, on the host. Lanes are coroutines, and those of a wavefront
// that wait at the same instruction run it together, the earliest instruction first.
#pragma once
#include <math.h>
#include <string.h>
#include <ucontext.h>

#include <vector>

#define __device__
#define __global__
#define __noinline__ __attribute__((noinline))
#include <hip_rs/identity.h>
#include <hip_rs/vectors.h>

inline uint3 threadIdx, blockIdx, blockDim, gridDim;

template <class T> T atomicAdd(T *at, T value) { return (*at += value) - value; }
template <class T> T atomicCAS(T *at, T old, T value);
void __syncthreads();

namespace __hip_rs {
struct Lane {
  ucontext_t context;
  std::vector<char> stack = std::vector<char>(1 << 20);
  // The instruction that it waits at, or null once it has returned.
  void *instruction;
  unsigned operand;
};

inline std::vector<Lane> wave;
inline ucontext_t scheduler;
inline unsigned long long active;
inline unsigned operands[64];

inline unsigned wave_lane() { return threadIdx.x % wave.size(); }

inline void take_part(void *instruction, unsigned operand) {
  Lane &lane = wave[wave_lane()];
  lane.instruction = instruction;
  lane.operand = operand;
  swapcontext(&lane.context, &scheduler);
}

// As on AMD's GPUs, a lane that is not active gives zero.
__noinline__ inline unsigned wave_read(unsigned value, unsigned lane) {
  take_part(__builtin_return_address(0), value);
  return operands[lane % wave.size()];
}

__noinline__ inline unsigned long long wave_ballot(bool vote) {
  take_part(__builtin_return_address(0), vote);
  unsigned long long votes = 0;
  for (size_t lane = 0; lane < wave.size(); lane++) votes |= (operands[lane] & 1ull) << lane;
  return votes;
}

inline void wave_sync() {}
void grid_sync();
bool grid_is_valid();

// Runs the wavefront that starts with this thread.
inline void run_wave(unsigned first, void (*body)()) {
  for (Lane &lane : wave) {
    getcontext(&lane.context);
    lane.context.uc_stack = {lane.stack.data(), 0, lane.stack.size()};
    lane.context.uc_link = &scheduler;
    makecontext(&lane.context, body, 0);
  }
  for (active = ~0ull; active;) {
    void *earliest = nullptr;
    for (size_t index = 0; index < wave.size(); index++) {
      Lane &lane = wave[index];
      if (active >> index & 1) {
        threadIdx.x = first + index;
        lane.instruction = nullptr;
        swapcontext(&scheduler, &lane.context);
      }
      if (lane.instruction && (!earliest || lane.instruction < earliest)) earliest = lane.instruction;
    }
    active = 0;
    for (size_t index = 0; index < wave.size(); index++) {
      const bool is_there = earliest && wave[index].instruction == earliest;
      active |= (unsigned long long)is_there << index;
      operands[index] = is_there ? wave[index].operand : 0;
    }
  }
}
}  // namespace __hip_rs
