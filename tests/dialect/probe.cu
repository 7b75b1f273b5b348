// Evaluates CUDA's conversions, arithmetic and lane operations, and sums up each expression's results
// in a digest. nvidia.txt has the digests of an NVIDIA GPU, which the dialect must reproduce.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

namespace cg = cooperative_groups;
typedef unsigned long long u64;

struct Row {
  u64 digest;
  char expression[120];
};

__device__ inline u64 scramble(u64 x) {
  x = (x + 1) * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 29) * 0xd6e8feb86659fd93ull;
  return x ^ x >> 32;
}

template <class To, class From> __device__ inline To as(From from) {
  To to{};
  memcpy((void *)&to, (const void *)&from, sizeof(From) < sizeof(To) ? sizeof(From) : sizeof(To));
  return to;
}

#ifndef NOTE
#define NOTE(row, i, bits)
#endif

__device__ __noinline__ void record(Row *row, unsigned i, u64 bits, const char *expression) {
  NOTE(row, i, bits);
  atomicAdd(&row->digest, scramble(scramble(i) + bits));
  for (int at = 0; i == 0 && at < 119 && expression[at]; at++) row->expression[at] = expression[at];
}
#define ROW(...) record(rows++, i, as<u64>(__VA_ARGS__), #__VA_ARGS__);

#define ROUNDED(before, x) ROW(before##_rn(x)) ROW(before##_rz(x)) ROW(before##_rd(x)) ROW(before##_ru(x))

// `x` takes every value of the type. `tie` lies between two of its values, or a last bit beside that.
#define SIXTEEN_BITS(T, T2, name, x, y, z, tie)                                                    \
  ROW(__##name##2float(x)) ROW((bool)x) ROW((signed char)x) ROW((unsigned char)x) ROW((short)x)    \
  ROW((int)x) ROW((unsigned)x) ROW((long long)x) ROW((u64)x)                                       \
  ROUNDED(__##name##2short, x) ROUNDED(__##name##2ushort, x) ROUNDED(__##name##2int, x)            \
  ROUNDED(__##name##2uint, x) ROUNDED(__##name##2ll, x) ROUNDED(__##name##2ull, x)                 \
  ROUNDED(__short2##name, (short)i) ROUNDED(__ushort2##name, (unsigned short)i)                    \
  ROUNDED(__int2##name, (int)integer) ROUNDED(__uint2##name, (unsigned)integer)                    \
  ROUNDED(__ll2##name, integer) ROUNDED(__ull2##name, (u64)integer)                                \
  ROUNDED(__float2##name, tie) ROUNDED(__float2##name, any_float)                                  \
  ROW(__double2##name(tie * (1 + nudge))) ROW(__double2##name(any_double)) ROW(T((int)integer))    \
  ROW(__floats2##name##2_rn(tie, any_float)) ROW(__##name##22float2(T2(x, y)))                     \
  ROW(__hadd(x, y)) ROW(__hsub(x, y)) ROW(__hmul(x, y)) ROW(__hfma(x, y, z)) ROW(__hneg(x))        \
  ROW(__habs(x)) ROW(__hadd_sat(x, y)) ROW(__hmul_sat(x, y)) ROW(__hfma_sat(x, y, z))              \
  ROW(__hfma_relu(x, y, z)) ROW(__hdiv(x, y)) ROW(__hadd(x, __hneg(x)))                            \
  ROW(__hmax(x, y)) ROW(__hmin(x, y)) ROW(__hmax(x, __hneg(x))) ROW(__hmin(x, __hneg(x)))          \
  ROW(__hmax_nan(x, y)) ROW(__hmin_nan(x, y)) ROW(__hisinf(x)) ROW(__hisnan(x))                    \
  ROW(x == x) ROW(x != x) ROW(x < y) ROW(x >= y) ROW(__hne(x, y)) ROW(__hgtu(x, y))                \
  ROW(hceil(x)) ROW(hfloor(x)) ROW(htrunc(x)) ROW(hrint(x))                                        \
  ROW(T2(x, y) + T2(y, z)) ROW(__hfma2(T2(x, y), T2(y, z), T2(z, x))) ROW(T2(x, y) != T2(x, z))    \
  ROW(__hle2(T2(x, y), T2(y, z))) ROW(__hlt2_mask(T2(x, y), T2(y, z))) ROW(__hisnan2(T2(x, y)))    \
  ROW(__lowhigh2highlow(T2(x, y)))

#define EIGHT_BITS(format, FORMAT)                                                                 \
  ROW(__nv_cvt_fp8_to_halfraw(i, FORMAT)) ROW(__nv_cvt_fp8x2_to_halfraw2(i, FORMAT))               \
  ROW((float)as<__nv_fp8_##format>(i)) ROW((double)as<__nv_fp8_##format>(i))                       \
  ROW((__nv_bfloat16)as<__nv_fp8_##format>(i)) ROW((int)as<__nv_fp8_##format>(i))                  \
  ROW((unsigned char)as<__nv_fp8_##format>(i)) ROW((signed char)as<__nv_fp8_##format>(i))          \
  ROW((u64)as<__nv_fp8_##format>(i)) ROW((bool)as<__nv_fp8_##format>(i))                           \
  ROW((float2)as<__nv_fp8x2_##format>(i)) ROW(((float4)as<__nv_fp8x4_##format>(random)).w)         \
  ROW(__nv_fp8_##format(h)) ROW(__nv_fp8_##format(b)) ROW(__nv_fp8_##format(any_float))            \
  ROW(__nv_fp8_##format((short)i)) ROW(__nv_fp8_##format((float)h * (1 + nudge)))                  \
  ROW(__nv_fp8x2_##format(__half2(h, h2))) ROW(__nv_fp8x4_##format(make_float4(h, h2, h3, b)))     \
  ROW(__nv_cvt_halfraw_to_fp8(h, __NV_NOSAT, FORMAT))                                              \
  ROW(__nv_cvt_bfloat16raw_to_fp8(b, __NV_NOSAT, FORMAT))                                          \
  ROW(__nv_cvt_float_to_fp8(any_float, __NV_NOSAT, FORMAT))                                        \
  ROW(__nv_cvt_double_to_fp8(any_double, __NV_NOSAT, FORMAT))

#define PACKED(name) ROW(name##2(u, v)) ROW(name##4(u, v))

// Runs as 65,536 threads.
extern "C" __global__ void numbers(Row *rows) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const u64 random = scramble(i);
  // The second operand is often close to the first, where sums cancel.
  const unsigned near = (random & 1 ? i : 0) ^ unsigned(random >> 8 & (random & 1 ? 0x87ff : 0xffff));
  const __half h = as<__half>(i), h2 = as<__half>(near), h3 = as<__half>(random >> 32);
  const __nv_bfloat16 b = as<__nv_bfloat16>(i), b2 = as<__nv_bfloat16>(near);
  const __nv_bfloat16 b3 = as<__nv_bfloat16>(random >> 32);
  const int step = int(random % 3) - 1;
  const float half_tie = as<float>(as<unsigned>((float)h) + 0x1000 + step);
  const float bfloat16_tie = as<float>((i << 16) + 0x8000 + step);
  const float any_float = as<float>(i << 16 | unsigned(random & 3 ? random >> 48 : 0));
  const double any_double = as<double>((u64)i << 48 | (random & 3 ? random >> 16 : 0));
  const double nudge = (int(random >> 20 & 3) - 1) * 0x1p-40;
  const long long integer = (long long)scramble(random) >> (i & 63);
  const unsigned u = unsigned(random), v = i & 1 ? u ^ 0xff000000 >> (i & 24) : unsigned(random >> 32);

  SIXTEEN_BITS(__half, __half2, half, h, h2, h3, half_tie)
  SIXTEEN_BITS(__nv_bfloat16, __nv_bfloat162, bfloat16, b, b2, b3, bfloat16_tie)
  ROW(__half(b)) ROW(__nv_bfloat16(h))
  EIGHT_BITS(e4m3, __NV_E4M3)
  EIGHT_BITS(e5m2, __NV_E5M2)

  ROUNDED(__float2int, any_float) ROUNDED(__float2uint, any_float) ROUNDED(__float2ll, any_float)
  ROUNDED(__float2ull, any_float) ROUNDED(__double2int, any_double) ROUNDED(__double2uint, any_double)
  ROUNDED(__double2ll, any_double) ROUNDED(__double2ull, any_double) ROW(__saturatef(any_float))
  ROW(min((int)u, v)) ROW(max(u, (int)v)) ROW(umin(u, v)) ROW(llmax(integer, (int)u))
  ROW(__ffs(u << (i & 31) << 1)) ROW(__popcll(integer)) ROW(__hadd((int)u, (int)v)) ROW(__urhadd(u, v))
  ROW(__dp4a((int)u, (int)v, (int)i)) ROW(__dp4a(u, v, i)) ROW(__dp2a_lo((int)u, (int)v, (int)i))
  ROW(__dp2a_hi(u, v, i))
  PACKED(__vadd) PACKED(__vsub) PACKED(__vaddss) PACKED(__vaddus) PACKED(__vsubss) PACKED(__vsubus)
  PACKED(__vhaddu) PACKED(__vavgs) PACKED(__vavgu) PACKED(__vmins) PACKED(__vmaxu) PACKED(__vabsdiffs)
  PACKED(__vabsdiffu) PACKED(__vcmpeq) PACKED(__vcmpne) PACKED(__vcmplts) PACKED(__vcmpgeu)
  PACKED(__vsetles) PACKED(__vsetgtu) PACKED(__vseteq) PACKED(__vsads) PACKED(__vsadu)
  ROW(__vabs4(u)) ROW(__vabsss2(u)) ROW(__vabsss4(u)) ROW(__vneg2(u)) ROW(__vnegss4(u))
}

#define SHUFFLES(width)                                                                            \
  ROW(__shfl_sync(ALL, x, x >> 8 & 63, width)) ROW(__shfl_sync(ALL, x, -1, width))                 \
  ROW(__shfl_up_sync(ALL, x, 3, width)) ROW(__shfl_down_sync(ALL, x, x >> 8 & 31, width))          \
  ROW(__shfl_xor_sync(ALL, x, 1, width)) ROW(__shfl_xor_sync(ALL, x, 20, width))

#define GROUP(g)                                                                                   \
  ROW(g.thread_rank() * 64 + g.size() + 0u) ROW(g.meta_group_rank() * 256 + g.meta_group_size() + 0u) \
  ROW(g.shfl(wide, 0)) ROW(g.shfl_up(x, 2)) ROW(g.shfl_down(x, 3)) ROW(g.ballot(x & 1))            \
  ROW(g.any(x % 9 == 0) != 0) ROW(g.all(x % 9) != 0) ROW(g.match_any(x % 3))                       \
  ROW(cg::reduce(g, fraction, cg::plus<float>())) ROW(cg::reduce(g, x, cg::greater<unsigned>()))   \
  ROW(cg::inclusive_scan(g, fraction)) ROW(cg::exclusive_scan(g, x))

// Runs as one block of 128 threads.
extern "C" __global__ void lanes(Row *rows) {
  const unsigned i = threadIdx.x, x = unsigned(scramble(i)), ALL = ~0u;
  const u64 wide = scramble(x);
  const float fraction = float(x >> 8) / 4096;
  int same = 0;
  ROW(i / warpSize) SHUFFLES(32) SHUFFLES(16) SHUFFLES(4) SHUFFLES(1)
  ROW(__shfl_down_sync(ALL, wide, 16)) ROW(__shfl_xor_sync(ALL, (double)fraction, 16))
  ROW(__shfl_up_sync(ALL, as<__half2>(x), 1)) ROW(__shfl_sync(ALL, as<__nv_bfloat16>(x), 31))
  ROW(__ballot_sync(ALL, x & 1)) ROW(__any_sync(ALL, i == 40)) ROW(__all_sync(ALL, i != 40))
  ROW(__uni_sync(ALL, i > 70)) ROW(__match_any_sync(ALL, wide % 5))
  ROW(__match_all_sync(ALL, i / 48, &same)) ROW(same) ROW(__reduce_add_sync(ALL, x))
  ROW(__reduce_min_sync(ALL, (int)x)) ROW(__reduce_max_sync(ALL, x)) ROW(__reduce_xor_sync(ALL, x))

  const cg::thread_block block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const auto eighth = cg::tiled_partition<4>(warp);
  const auto half = cg::tiled_partition<16>(block);
  const cg::coalesced_group side = cg::binary_partition(warp, x & 2);
  const cg::coalesced_group alike = cg::labeled_partition(warp, x % 5);
  GROUP(warp) GROUP(eighth) GROUP(half) GROUP(side) GROUP(alike) ROW(half.shfl_xor(x, 5))

  // Each warp leaves out other lanes.
  const unsigned some = __ballot_sync(ALL, x % 3);
  if (x % 3 == 0 && i != 0) return;
  const unsigned rest = some | (i < 32);
  ROW(__ballot_sync(rest, x & 1)) ROW(__all_sync(rest, x % 3)) ROW(__shfl_sync(rest, x, __ffs(rest) - 1))
  ROW(__reduce_add_sync(rest, x)) ROW(__match_any_sync(rest, x % 4))
}
