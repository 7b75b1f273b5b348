// The integer intrinsics that HIP lacks, or gives other types.
#pragma once
#include <hip_rs/vectors.h>

// HIP takes mixed signs to a floating-point overload.
#define __HIP_RS_EXTREMES(R, A, B, prefix)                                  \
  __HIP_RS_FN R prefix##min(A a, B b) { return (R)a < (R)b ? (R)a : (R)b; } \
  __HIP_RS_FN R prefix##max(A a, B b) { return (R)a > (R)b ? (R)a : (R)b; }
#define __HIP_RS_SIGNED_EXTREMES(T)                       \
  __HIP_RS_EXTREMES(T, T, T, )                            \
  __HIP_RS_EXTREMES(unsigned T, unsigned T, unsigned T, ) \
  __HIP_RS_EXTREMES(unsigned T, T, unsigned T, )          \
  __HIP_RS_EXTREMES(unsigned T, unsigned T, T, )
__HIP_RS_SIGNED_EXTREMES(int)
__HIP_RS_SIGNED_EXTREMES(long)
__HIP_RS_SIGNED_EXTREMES(long long)
__HIP_RS_EXTREMES(unsigned, unsigned, unsigned, u)
__HIP_RS_EXTREMES(long long, long long, long long, ll)
__HIP_RS_EXTREMES(unsigned long long, unsigned long long, unsigned long long, ull)

// HIP's are unsigned, so `__ffs(0) - 1` is not negative.
__HIP_RS_FN int __ffs(int x) { return __builtin_ffs(x); }
__HIP_RS_FN int __ffsll(long long x) { return __builtin_ffsll(x); }
__HIP_RS_FN int __popc(unsigned x) { return __builtin_popcount(x); }
__HIP_RS_FN int __popcll(unsigned long long x) { return __builtin_popcountll(x); }

// HIP's is signed.
__HIP_RS_FN unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }

// Older HIP's overflow.
__HIP_RS_FN int __hadd(int a, int b) { return (0ll + a + b) >> 1; }
__HIP_RS_FN int __rhadd(int a, int b) { return (1ll + a + b) >> 1; }
__HIP_RS_FN unsigned __uhadd(unsigned a, unsigned b) { return (0ull + a + b) >> 1; }
__HIP_RS_FN unsigned __urhadd(unsigned a, unsigned b) { return (1ull + a + b) >> 1; }

namespace __hip_rs {
// One of the small integers that are packed in a word.
template <class T> __HIP_RS_FN int part(unsigned word, int index) {
  return T(word >> 8 * sizeof(T) * index);
}
template <class T> __HIP_RS_FN int saturate(int x) {
  constexpr int count = 1 << 8 * sizeof(T), least = T(-1) < 0 ? -count / 2 : 0;
  return min(max(x, least), least + count - 1);
}
template <class A, class B>
__HIP_RS_FN unsigned dot(unsigned a, unsigned b, unsigned sum, int first = 0) {
  for (int i = 0; i < int(4 / sizeof(A)); i++) sum += part<A>(a, i) * part<B>(b, first + i);
  return sum;
}
template <class T, class F> __HIP_RS_FN unsigned each_part(unsigned a, unsigned b, F f) {
  constexpr int bits = 8 * sizeof(T);
  unsigned word = 0;
  for (int i = 0; i < 32 / bits; i++)
    word |= (unsigned(f(part<T>(a, i), part<T>(b, i))) & ((1 << bits) - 1)) << bits * i;
  return word;
}
}  // namespace __hip_rs

#define __HIP_RS_DOT(name, R, Vector, Bytes, A, B, first)                                     \
  __HIP_RS_FN R name(R a, R b, R c) { return __hip_rs::dot<A, B>(a, b, c, first); }           \
  __HIP_RS_FN R name(Vector a, Bytes b, R c) {                                                \
    return name(__builtin_bit_cast(R, a), __builtin_bit_cast(R, b), c);                       \
  }
__HIP_RS_DOT(__dp4a, int, char4, char4, signed char, signed char, 0)
__HIP_RS_DOT(__dp4a, unsigned, uchar4, uchar4, unsigned char, unsigned char, 0)
__HIP_RS_DOT(__dp2a_lo, int, short2, char4, short, signed char, 0)
__HIP_RS_DOT(__dp2a_lo, unsigned, ushort2, uchar4, unsigned short, unsigned char, 0)
__HIP_RS_DOT(__dp2a_hi, int, short2, char4, short, signed char, 2)
__HIP_RS_DOT(__dp2a_hi, unsigned, ushort2, uchar4, unsigned short, unsigned char, 2)

// `result` is an expression of the parts `a` and `b`, whose type is `T`.
#define __HIP_RS_PACKED_AS(name, Part, result)                                       \
  __HIP_RS_FN unsigned name(unsigned x, unsigned y) {                                \
    using T = Part;                                                                  \
    return __hip_rs::each_part<T>(x, y, [](int a, int b) { return result; });        \
  }
#define __HIP_RS_PACKED(name, sign, result)       \
  __HIP_RS_PACKED_AS(name##2, sign short, result) \
  __HIP_RS_PACKED_AS(name##4, sign char, result)
#define __HIP_RS_PACKED_BOTH(name, result) \
  __HIP_RS_PACKED(name##s, signed, result) __HIP_RS_PACKED(name##u, unsigned, result)
#define __HIP_RS_PACKED_ORDER(name, op) \
  __HIP_RS_PACKED_BOTH(__vcmp##name, -(a op b)) __HIP_RS_PACKED_BOTH(__vset##name, a op b)
__HIP_RS_PACKED(__vadd, unsigned, a + b)
__HIP_RS_PACKED(__vsub, unsigned, a - b)
__HIP_RS_PACKED(__vaddss, signed, __hip_rs::saturate<T>(a + b))
__HIP_RS_PACKED(__vaddus, unsigned, __hip_rs::saturate<T>(a + b))
__HIP_RS_PACKED(__vsubss, signed, __hip_rs::saturate<T>(a - b))
__HIP_RS_PACKED(__vsubus, unsigned, __hip_rs::saturate<T>(a - b))
__HIP_RS_PACKED(__vhaddu, unsigned, (a + b) >> 1)
__HIP_RS_PACKED(__vcmpeq, unsigned, -(a == b))
__HIP_RS_PACKED(__vcmpne, unsigned, -(a != b))
__HIP_RS_PACKED(__vseteq, unsigned, a == b)
__HIP_RS_PACKED(__vsetne, unsigned, a != b)
__HIP_RS_PACKED_BOTH(__vavg, (a + b + (a + b >= 0)) >> 1)
__HIP_RS_PACKED_BOTH(__vmin, min(a, b))
__HIP_RS_PACKED_BOTH(__vmax, max(a, b))
__HIP_RS_PACKED_BOTH(__vabsdiff, max(a, b) - min(a, b))
__HIP_RS_PACKED_ORDER(lt, <)
__HIP_RS_PACKED_ORDER(le, <=)
__HIP_RS_PACKED_ORDER(gt, >)
__HIP_RS_PACKED_ORDER(ge, >=)

#define __HIP_RS_PACKED_DERIVED(n, T)                                                          \
  __HIP_RS_FN unsigned __vneg##n(unsigned x) { return __vsub##n(0, x); }                       \
  __HIP_RS_FN unsigned __vnegss##n(unsigned x) { return __vsubss##n(0, x); }                   \
  __HIP_RS_FN unsigned __vabs##n(unsigned x) { return __vabsdiffs##n(x, 0); }                  \
  __HIP_RS_FN unsigned __vabsss##n(unsigned x) { return __vmaxs##n(x, __vnegss##n(x)); }       \
  __HIP_RS_FN unsigned __vsads##n(unsigned x, unsigned y) {                                    \
    return __hip_rs::dot<T, unsigned char>(__vabsdiffs##n(x, y), 0x01010101, 0);               \
  }                                                                                            \
  __HIP_RS_FN unsigned __vsadu##n(unsigned x, unsigned y) {                                    \
    return __hip_rs::dot<T, unsigned char>(__vabsdiffu##n(x, y), 0x01010101, 0);               \
  }
__HIP_RS_PACKED_DERIVED(2, unsigned short)
__HIP_RS_PACKED_DERIVED(4, unsigned char)
