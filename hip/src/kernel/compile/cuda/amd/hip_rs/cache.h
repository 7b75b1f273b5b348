// Loads and stores with cache hints.
#pragma once
#include <hip_rs/vectors.h>

namespace __hip_rs {
// A built-in type of each size, since a struct can be neither volatile nor non-temporal.
template <int size> struct word_of {
  typedef unsigned __attribute__((ext_vector_type(size / 4), may_alias)) type;
};
template <> struct word_of<1> { typedef unsigned char type; };
template <> struct word_of<2> { typedef unsigned short __attribute__((may_alias)) type; };

template <class T> struct cached {
  static_assert(sizeof(T) == alignof(T), "a cache hint needs a type that is aligned to its size");
  using value = T;
  typedef typename word_of<sizeof(T)>::type word;
};
}  // namespace __hip_rs

#define __HIP_RS_LOAD(name, load)                            \
  template <class T> __HIP_RS_FN T name(const T *from) {     \
    typedef typename __hip_rs::cached<T>::word word;         \
    word bits = load;                                        \
    return __builtin_bit_cast(T, bits);                      \
  }
#define __HIP_RS_STORE(name, store)                                                        \
  template <class T> __HIP_RS_FN void name(T *to, typename __hip_rs::cached<T>::value x) { \
    typedef typename __hip_rs::cached<T>::word word;                                       \
    word bits = __builtin_bit_cast(word, x);                                               \
    store;                                                                                 \
  }

template <class T> __HIP_RS_FN T __ldg(const T *from) { return *from; }
template <class T> __HIP_RS_FN T __ldca(const T *from) { return *from; }
__HIP_RS_STORE(__stwb, *(word *)to = bits)

__HIP_RS_LOAD(__ldcs, __builtin_nontemporal_load((const word *)from))
__HIP_RS_LOAD(__ldlu, __builtin_nontemporal_load((const word *)from))
__HIP_RS_STORE(__stcs, __builtin_nontemporal_store(bits, (word *)to))

// Programs rely on these to get past the first-level cache, as a volatile access does on AMD.
__HIP_RS_LOAD(__ldcg, *(const volatile word *)from)
__HIP_RS_LOAD(__ldcv, *(const volatile word *)from)
__HIP_RS_STORE(__stcg, *(volatile word *)to = bits)
__HIP_RS_STORE(__stwt, *(volatile word *)to = bits)
