// Warps of 32 lanes. A wavefront of 64 holds two, and neither sees the other.
#pragma once
#include <hip_rs/integers.h>

constexpr int warpSize = 32;

namespace __hip_rs {
__HIP_RS_FN unsigned lane() { return wave_lane() & 31; }
__HIP_RS_FN unsigned ballot(bool vote) { return unsigned(wave_ballot(vote) >> (wave_lane() & 32)); }

// The value that a lane of this warp has.
template <class T> __HIP_RS_FN T read(T value, unsigned from) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, (const void *)&value, sizeof(T));
  for (unsigned &word : words) word = wave_read(word, (wave_lane() & 32) | from);
  __builtin_memcpy((void *)&value, words, sizeof(T));
  return value;
}

// The ends of this lane's segment of `width` lanes.
__HIP_RS_FN int first_lane(int width) { return lane() & (32 - width); }
__HIP_RS_FN int last_lane(int width) { return lane() | (width - 1); }

// The lane that each kind of shuffle reads. Like NVIDIA's, they use five bits of the argument.
__HIP_RS_FN int by_index(int index, int width) { return first_lane(width) | (index & (width - 1)); }
__HIP_RS_FN int by_up(unsigned delta, int width) {
  int from = int(lane()) - int(delta & 31);
  return from >= first_lane(width) ? from : lane();
}
__HIP_RS_FN int by_down(unsigned delta, int width) {
  int from = lane() + (delta & 31);
  return from <= last_lane(width) ? from : lane();
}
__HIP_RS_FN int by_xor(int bits, int width) {
  int from = lane() ^ (bits & 31);
  return from <= last_lane(width) ? from : lane();
}

// A mask may name lanes that have exited. They take no part.
__HIP_RS_FN unsigned present(unsigned mask) { return ballot(true) & mask; }

template <class T> __HIP_RS_FN unsigned match(unsigned mask, T value) {
  unsigned same = 0;
  for (unsigned rest = present(mask); rest; rest &= rest - 1) {
    T other = read(value, __ffs(rest) - 1);
    unsigned char ours[sizeof(T)], theirs[sizeof(T)], differences = 0;
    __builtin_memcpy(ours, &value, sizeof(T));
    __builtin_memcpy(theirs, &other, sizeof(T));
    for (unsigned i = 0; i < sizeof(T); i++) differences |= ours[i] ^ theirs[i];
    if (!differences) same |= rest & -rest;
  }
  return same;
}

template <class T, class F> __HIP_RS_FN T fold(unsigned mask, T value, F f) {
  mask = present(mask);
  if (mask == ~0u) {
    for (int bit = 16; bit; bit >>= 1) value = f(value, read(value, lane() ^ bit));
    return value;
  }
  T total = read(value, __ffs(mask) - 1);
  while (mask &= mask - 1) total = f(total, read(value, __ffs(mask) - 1));
  return total;
}
}  // namespace __hip_rs

__HIP_RS_FN void __syncwarp(unsigned = ~0u) { __hip_rs::wave_sync(); }
__HIP_RS_FN unsigned __activemask() { return __hip_rs::ballot(true); }
__HIP_RS_FN unsigned __ballot_sync(unsigned mask, int vote) { return __hip_rs::ballot(vote) & mask; }
__HIP_RS_FN int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__HIP_RS_FN int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
__HIP_RS_FN int __uni_sync(unsigned mask, int vote) {
  return __all_sync(mask, vote) | __all_sync(mask, !vote);
}

#define __HIP_RS_SHUFFLE(name, T, Argument, source)                        \
  __HIP_RS_FN T name(unsigned, T value, Argument where, int width = 32) {  \
    return __hip_rs::read(value, __hip_rs::source(where, width));          \
  }
#define __HIP_RS_SHUFFLES(T)                               \
  __HIP_RS_SHUFFLE(__shfl_sync, T, int, by_index)          \
  __HIP_RS_SHUFFLE(__shfl_up_sync, T, unsigned, by_up)     \
  __HIP_RS_SHUFFLE(__shfl_down_sync, T, unsigned, by_down) \
  __HIP_RS_SHUFFLE(__shfl_xor_sync, T, int, by_xor)
#define __HIP_RS_ACROSS_LANES(T)                                                                 \
  __HIP_RS_SHUFFLES(T)                                                                           \
  __HIP_RS_FN unsigned __match_any_sync(unsigned mask, T x) { return __hip_rs::match(mask, x); } \
  __HIP_RS_FN unsigned __match_all_sync(unsigned mask, T x, int *all) {                          \
    unsigned present = __hip_rs::present(mask);                                                  \
    *all = __hip_rs::match(mask, x) == present;                                                  \
    return *all ? present : 0;                                                                   \
  }
__HIP_RS_ACROSS_LANES(int)
__HIP_RS_ACROSS_LANES(unsigned)
__HIP_RS_ACROSS_LANES(long)
__HIP_RS_ACROSS_LANES(unsigned long)
__HIP_RS_ACROSS_LANES(long long)
__HIP_RS_ACROSS_LANES(unsigned long long)
__HIP_RS_ACROSS_LANES(float)
__HIP_RS_ACROSS_LANES(double)

#define __HIP_RS_REDUCE(name, T, result)                          \
  __HIP_RS_FN T __reduce_##name##_sync(unsigned mask, T x) {      \
    return __hip_rs::fold(mask, x, [](T a, T b) { return T(result); }); \
  }
__HIP_RS_REDUCE(add, int, unsigned(a) + unsigned(b))
__HIP_RS_REDUCE(min, int, min(a, b))
__HIP_RS_REDUCE(max, int, max(a, b))
__HIP_RS_REDUCE(add, unsigned, a + b)
__HIP_RS_REDUCE(min, unsigned, min(a, b))
__HIP_RS_REDUCE(max, unsigned, max(a, b))
__HIP_RS_REDUCE(and, unsigned, a & b)
__HIP_RS_REDUCE(or, unsigned, a | b)
__HIP_RS_REDUCE(xor, unsigned, a ^ b)
