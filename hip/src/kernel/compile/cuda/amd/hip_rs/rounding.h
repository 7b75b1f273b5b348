// Rounding to small floats and to integers, in each of CUDA's four modes.
#pragma once
#include <hip_rs/vectors.h>

#define __HIP_RS_EACH_MODE(F, ...) \
  F(rn, __VA_ARGS__) F(rz, __VA_ARGS__) F(rd, __VA_ARGS__) F(ru, __VA_ARGS__)

// Keeps an operation from being fused with its neighbours.
#ifdef __clang__
#define __HIP_RS_UNFUSED _Pragma("clang fp contract(off)")
#else
#define __HIP_RS_UNFUSED
#endif

namespace __hip_rs {
using u16 = unsigned short;
using u64 = unsigned long long;

// To nearest even, towards zero, down and up.
enum class mode { rn, rz, rd, ru };
constexpr bool is_nearest(mode m) { return m == mode::rn; }

template <class To, class From> __HIP_RS_FN To bit_cast(const From &from) {
  return __builtin_bit_cast(To, from);
}

// A finite number: significand * 2^exponent. An infinity is one that overflows every format.
struct exact {
  bool negative;
  u64 significand;
  int exponent;

  static __HIP_RS_FN exact of(double x) {
    u64 bits = bit_cast<u64>(x), fraction = bits & ((1ull << 52) - 1);
    int field = bits >> 52 & 0x7ff;
    return {bits >> 63 != 0, field ? fraction | 1ull << 52 : fraction, (field ? field : 1) - 1075};
  }
  template <class T> static __HIP_RS_FN exact of_integer(T x) {
    return {x < T(0), x < T(0) ? 0 - u64(x) : u64(x), 0};
  }
  __HIP_RS_FN bool rounds_away(mode m) const { return m == (negative ? mode::rd : mode::ru); }

  // The bits of its magnitude in a format with E bits of exponent and M of fraction. They go past
  // the format's largest if it overflows.
  template <int E, int M> __HIP_RS_FN unsigned magnitude(mode m) const {
    if (significand == 0) return 0;
    constexpr int least = 2 - (1 << (E - 1));
    int top = 63 - __builtin_clzll(significand) + exponent;
    top = top < least ? least : top;
    int shift = top - M - exponent;
    u64 kept = shift <= 0 ? significand << -shift : shift < 64 ? significand >> shift : 0;
    u64 lost = shift <= 0 ? 0 : shift <= 64 ? significand << (64 - shift) : 1;
    bool up = m == mode::rn ? (lost | (kept & 1)) > 1ull << 63 : lost != 0 && rounds_away(m);
    return ((top - least) << M) + unsigned(kept) + up;
  }
};

// NVIDIA's conversions saturate. A NaN gives 0 between 32-bit types, and otherwise the top bit.
template <class T, class F> __HIP_RS_FN T to_integer(F x, mode m) {
  constexpr T top_bit = T(1ull << (8 * sizeof(T) - 1));
  constexpr T least = T(-1) < T(0) ? top_bit : T(0), most = T(~least);
  if (x != x) return sizeof(T) == 8 || sizeof(F) == 8 ? top_bit : T(0);
  F whole = m == mode::rn ? rint(x) : m == mode::rz ? trunc(x) : m == mode::rd ? floor(x) : ceil(x);
  return whole <= F(least) ? least : whole >= F(most) ? most : T(whole);
}

// The quiet NaN of a small format that keeps the sign and the first bits of a double's.
template <int E, int M> __HIP_RS_FN unsigned quiet_nan(double x) {
  u64 bits = bit_cast<u64>(x);
  return bits >> 63 << (E + M) | ((2 << E) - 1) << (M - 1) | (bits >> (52 - M) & ((1 << M) - 1));
}

// A 16-bit format. As on NVIDIA, each NaN that it produces is 0x7fff, unless that comes from a double.
template <int E> struct format16 {
  static constexpr int M = 15 - E;
  static constexpr u16 infinity = ((1 << E) - 1) << M, nan = 0x7fff;

  static __HIP_RS_FN bool is_nan(u16 bits) { return (bits & 0x7fff) > infinity; }
  static __HIP_RS_FN u16 round(exact x, mode m) {
    unsigned bits = x.magnitude<E, M>(m);
    if (bits >= infinity) bits = m == mode::rn || x.rounds_away(m) ? infinity : infinity - 1;
    return bits | x.negative << 15;
  }
  static __HIP_RS_FN u16 round(double x, mode m = mode::rn) {
    return x != x ? nan : round(exact::of(x), __builtin_isinf(x) ? mode::rn : m);
  }
  static __HIP_RS_FN u16 from_double(double x) { return x != x ? quiet_nan<E, M>(x) : round(x); }
};

struct binary16 : format16<5> {
  static __HIP_RS_FN u16 from_float(float x) { return x != x ? nan : bit_cast<u16>(_Float16(x)); }
  static __HIP_RS_FN float to_float(u16 bits) {
    return is_nan(bits) ? bit_cast<float>(0x7fffffff) : float(bit_cast<_Float16>(bits));
  }
  static __HIP_RS_FN u16 fma(u16 a, u16 b, u16 c) {
#ifdef __AMDGCN__
    u16 bits = bit_cast<u16>(
        __builtin_fmaf16(bit_cast<_Float16>(a), bit_cast<_Float16>(b), bit_cast<_Float16>(c)));
    return is_nan(bits) ? nan : bits;
#else
    // A double is wide enough that rounding twice changes nothing.
    return round(double(to_float(a)) * to_float(b) + to_float(c));
#endif
  }
};

struct bfloat16 : format16<8> {
  static __HIP_RS_FN u16 from_float(float x) {
    unsigned bits = bit_cast<unsigned>(x);
    return x != x ? nan : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  static __HIP_RS_FN float to_float(u16 bits) { return bit_cast<float>(unsigned(bits) << 16); }
  static __HIP_RS_FN u16 fma(u16 a, u16 b, u16 c) {
    __HIP_RS_UNFUSED
    double product = double(to_float(a)) * to_float(b), addend = to_float(c);
    double sum = product + addend, part = sum - product;
    double lost = (product - (sum - part)) + (addend - part);
    // An inexact sum moves to its odd neighbour, so that the second rounding sees no false tie.
    u64 bits = bit_cast<u64>(sum);
    if ((lost < 0 || lost > 0) && !(bits & 1)) bits += (lost < 0) == (sum < 0) ? 1 : -1;
    return round(bit_cast<double>(bits));
  }
};
}  // namespace __hip_rs
