// CUDA's atomics. HIP has more, such as `atomicMax` of a float, which programs define themselves.
#pragma once
#include <hip_rs/vectors.h>

#define __HIP_RS_ATOMIC(name, T)                                                     \
  __HIP_RS_FN T name(T *at, T value) { return __hip_rs_hidden_##name(at, value); }   \
  __HIP_RS_FN T name##_system(T *at, T value) { return __hip_rs_hidden_##name##_system(at, value); }
#define __HIP_RS_SWAP(name, T) \
  __HIP_RS_FN T name(T *at, T old, T value) { return __hip_rs_hidden_##name(at, old, value); }
#define __HIP_RS_INTEGER_ATOMICS(F, name) F(name, int) F(name, unsigned) F(name, unsigned long long)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_ATOMIC, atomicAdd)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_ATOMIC, atomicExch)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_ATOMIC, atomicMin)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_ATOMIC, atomicMax)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_ATOMIC, atomicAnd)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_ATOMIC, atomicOr)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_ATOMIC, atomicXor)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_SWAP, atomicCAS)
__HIP_RS_INTEGER_ATOMICS(__HIP_RS_SWAP, atomicCAS_system)
__HIP_RS_ATOMIC(atomicAdd, float)
__HIP_RS_ATOMIC(atomicAdd, double)
__HIP_RS_ATOMIC(atomicSub, int)
__HIP_RS_ATOMIC(atomicSub, unsigned)
__HIP_RS_ATOMIC(atomicExch, float)
__HIP_RS_ATOMIC(atomicMin, long long)
__HIP_RS_ATOMIC(atomicMax, long long)

// Those that HIP lacks are templates, so that a release or a program which has one keeps its own.
template <class = void>
__HIP_RS_FN unsigned short atomicCAS(unsigned short *at, unsigned short old, unsigned short value) {
  __hip_atomic_compare_exchange_strong(at, &old, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return old;
}

#define __HIP_RS_BITWISE_ATOMIC(name)                              \
  template <class = void>                                          \
  __HIP_RS_FN long long name(long long *at, long long value) {     \
    return name((unsigned long long *)at, (unsigned long long)value); \
  }
__HIP_RS_BITWISE_ATOMIC(atomicAnd)
__HIP_RS_BITWISE_ATOMIC(atomicOr)
__HIP_RS_BITWISE_ATOMIC(atomicXor)

#define __HIP_RS_WRAPPING_ATOMIC(name, next)                                          \
  template <class = void>                                                             \
  __HIP_RS_FN unsigned name(unsigned *at, unsigned limit) {                           \
    for (unsigned old = 0, seen;; old = seen)                                         \
      if ((seen = atomicCAS_system(at, old, next)) == old) return old;                \
  }
__HIP_RS_WRAPPING_ATOMIC(atomicInc_system, old >= limit ? 0 : old + 1)
__HIP_RS_WRAPPING_ATOMIC(atomicDec_system, old == 0 || old > limit ? limit : old - 1)

// What is atomic for the device is atomic for a block.
#define __HIP_RS_BLOCK_ATOMIC(name)                                                \
  template <class T, class... Values> __HIP_RS_FN T name##_block(T *at, Values... values) { \
    return name(at, T(values)...);                                                 \
  }
__HIP_RS_BLOCK_ATOMIC(atomicAdd)
__HIP_RS_BLOCK_ATOMIC(atomicSub)
__HIP_RS_BLOCK_ATOMIC(atomicExch)
__HIP_RS_BLOCK_ATOMIC(atomicMin)
__HIP_RS_BLOCK_ATOMIC(atomicMax)
__HIP_RS_BLOCK_ATOMIC(atomicInc)
__HIP_RS_BLOCK_ATOMIC(atomicDec)
__HIP_RS_BLOCK_ATOMIC(atomicCAS)
__HIP_RS_BLOCK_ATOMIC(atomicAnd)
__HIP_RS_BLOCK_ATOMIC(atomicOr)
__HIP_RS_BLOCK_ATOMIC(atomicXor)
