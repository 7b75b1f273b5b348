// Reductions, scans and copies by cooperative groups.
#pragma once
#include <cooperative_groups.h>

namespace cooperative_groups {

#define __HIP_RS_GROUP_OPERATOR(name, result) \
  template <class T> struct name { __HIP_RS_FN T operator()(T a, T b) const { return result; } };
__HIP_RS_GROUP_OPERATOR(plus, a + b)
__HIP_RS_GROUP_OPERATOR(less, b < a ? b : a)
__HIP_RS_GROUP_OPERATOR(greater, a < b ? b : a)
__HIP_RS_GROUP_OPERATOR(bit_and, a & b)
__HIP_RS_GROUP_OPERATOR(bit_or, a | b)
__HIP_RS_GROUP_OPERATOR(bit_xor, a ^ b)

// These combine values in NVIDIA's order, so that sums of floats round alike.

template <class Group, class T, class F = plus<T>>
__HIP_RS_FN T inclusive_scan(const Group &group, T x, F f = {}) {
  for (unsigned delta = 1; delta < group.size(); delta *= 2) {
    T earlier = group.shfl_up(x, delta);
    if (delta <= group.thread_rank()) x = f(x, earlier);
  }
  return x;
}
template <class Group, class T, class F = plus<T>>
__HIP_RS_FN T exclusive_scan(const Group &group, T x, F f = {}) {
  T earlier = group.shfl_up(inclusive_scan(group, x, f), 1);
  return group.thread_rank() ? earlier : T{};
}

template <unsigned Size, class Parent, class T, class F>
__HIP_RS_FN auto reduce(const thread_block_tile<Size, Parent> &tile, T x, F f) {
  decltype(f(x, x)) total = x;
  for (unsigned bit = Size / 2; bit; bit /= 2) total = f(total, tile.shfl_xor(total, bit));
  return total;
}
template <class T, class F> __HIP_RS_FN auto reduce(const coalesced_group &group, T x, F f) {
  if (group.size() == 32) return reduce(thread_block_tile<32>(0, 1), x, f);
  return group.shfl(inclusive_scan(group, decltype(f(x, x))(x), f), group.size() - 1);
}

// The copy is made at once, so waiting for it only has to join the group.
template <class Group, class T>
__HIP_RS_FN void memcpy_async(const Group &group, T *to, const T *from, size_t bytes) {
  for (size_t i = group.thread_rank(); i < bytes; i += group.size())
    ((char *)to)[i] = ((const char *)from)[i];
}
template <class Group, class T>
__HIP_RS_FN void memcpy_async(const Group &group, T *to, size_t room, const T *from, size_t count) {
  memcpy_async(group, to, from, min(room, count) * sizeof(T));
}
template <class Group> __HIP_RS_FN void wait(const Group &group) { group.sync(); }
template <unsigned Stage, class Group> __HIP_RS_FN void wait_prior(const Group &group) { group.sync(); }

}  // namespace cooperative_groups
