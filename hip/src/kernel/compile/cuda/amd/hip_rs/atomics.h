// The atomics that HIP lacks. They are templates, so that a release which has one keeps its own.
#pragma once
#include <hip_rs/vectors.h>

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
