// Cooperative groups, on warps of 32 lanes.
#pragma once
#include <hip_rs/warp.h>

namespace cooperative_groups {

namespace details {
__HIP_RS_FN unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
__HIP_RS_FN unsigned block_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
// The lanes of this lane's segment of `size`.
__HIP_RS_FN unsigned segment(unsigned size) {
  return ~0u >> (32 - size) << __hip_rs::first_lane(size);
}
__HIP_RS_FN unsigned rank_in(unsigned mask) { return __popc(mask & ((1u << __hip_rs::lane()) - 1)); }
// The lanes of a mask from the one with this rank on.
__HIP_RS_FN unsigned from_rank(unsigned mask, unsigned rank) {
  for (; rank && mask; rank--) mask &= mask - 1;
  return mask;
}
}  // namespace details

class grid_group {
 public:
  static __HIP_RS_FN bool is_valid() { return __hip_rs::grid_is_valid(); }
  static __HIP_RS_FN void sync() {
    // As on NVIDIA, this is a fault unless the launch was cooperative.
    if (!is_valid()) __builtin_trap();
    __hip_rs::grid_sync();
  }
  static __HIP_RS_FN dim3 dim_blocks() { return {gridDim.x, gridDim.y, gridDim.z}; }
  static __HIP_RS_FN dim3 group_dim() { return dim_blocks(); }
  static __HIP_RS_FN dim3 block_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  static __HIP_RS_FN unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static __HIP_RS_FN unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __HIP_RS_FN unsigned long long num_threads() { return num_blocks() * details::block_size(); }
  static __HIP_RS_FN unsigned long long size() { return num_threads(); }
  static __HIP_RS_FN unsigned long long thread_rank() {
    return block_rank() * details::block_size() + details::block_rank();
  }
};

// Any group: the grid, a block, or some lanes of a warp.
class thread_group {
 public:
  enum class __kind { grid, block, lanes } __is;
  unsigned __mask;

  __HIP_RS_FN thread_group(__kind is, unsigned mask) : __is(is), __mask(mask) {}
  __HIP_RS_FN thread_group(grid_group) : thread_group(__kind::grid, 0) {}
  __HIP_RS_FN void sync() const {
    __is == __kind::lanes ? __syncwarp() : __is == __kind::block ? __syncthreads() : grid_group::sync();
  }
  __HIP_RS_FN unsigned long long num_threads() const {
    if (__is == __kind::grid) return grid_group::size();
    return __is == __kind::block ? details::block_size() : __popc(__mask);
  }
  __HIP_RS_FN unsigned long long size() const { return num_threads(); }
  __HIP_RS_FN unsigned long long thread_rank() const {
    if (__is == __kind::grid) return grid_group::thread_rank();
    return __is == __kind::block ? details::block_rank() : details::rank_in(__mask);
  }
};

class thread_block : public thread_group {
 public:
  __HIP_RS_FN thread_block() : thread_group(__kind::block, 0) {}
  static __HIP_RS_FN void sync() { __syncthreads(); }
  static __HIP_RS_FN unsigned num_threads() { return details::block_size(); }
  static __HIP_RS_FN unsigned size() { return num_threads(); }
  static __HIP_RS_FN unsigned thread_rank() { return details::block_rank(); }
  static __HIP_RS_FN dim3 group_index() { return grid_group::block_index(); }
  static __HIP_RS_FN dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  static __HIP_RS_FN dim3 dim_threads() { return {blockDim.x, blockDim.y, blockDim.z}; }
  static __HIP_RS_FN dim3 group_dim() { return dim_threads(); }
};

// Any lanes of one warp. Its ranks, and the bits of its ballots, count only those lanes.
class coalesced_group : public thread_group {
  unsigned meta_rank, meta_size;

  __HIP_RS_FN unsigned by_rank(unsigned lanes) const {
    unsigned ranks = 0, rank = 0;
    for (unsigned rest = __mask; rest; rest &= rest - 1) ranks |= unsigned((lanes & rest & -rest) != 0) << rank++;
    return ranks;
  }

 public:
  __HIP_RS_FN explicit coalesced_group(unsigned mask, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(__kind::lanes, mask), meta_rank(meta_rank), meta_size(meta_size) {}
  __HIP_RS_FN unsigned num_threads() const { return __popc(__mask); }
  __HIP_RS_FN unsigned size() const { return num_threads(); }
  __HIP_RS_FN unsigned thread_rank() const { return details::rank_in(__mask); }
  __HIP_RS_FN unsigned meta_group_rank() const { return meta_rank; }
  __HIP_RS_FN unsigned meta_group_size() const { return meta_size; }

  template <class T> __HIP_RS_FN T shfl(T x, unsigned rank) const {
    unsigned rest = details::from_rank(__mask, rank);
    return __hip_rs::read(x, rest ? __ffs(rest) - 1 : __hip_rs::lane());
  }
  template <class T> __HIP_RS_FN T shfl_down(T x, unsigned delta) const {
    return shfl(x, thread_rank() + delta);
  }
  template <class T> __HIP_RS_FN T shfl_up(T x, unsigned delta) const {
    return shfl(x, thread_rank() - (delta <= thread_rank() ? delta : 0));
  }
  __HIP_RS_FN int any(int vote) const { return __any_sync(__mask, vote); }
  __HIP_RS_FN int all(int vote) const { return __all_sync(__mask, vote); }
  __HIP_RS_FN unsigned ballot(int vote) const { return by_rank(__ballot_sync(__mask, vote)); }
  template <class T> __HIP_RS_FN unsigned match_any(T x) const {
    return by_rank(__match_any_sync(__mask, x));
  }
  template <class T> __HIP_RS_FN unsigned match_all(T x, int &all) const {
    return by_rank(__match_all_sync(__mask, x, &all));
  }
};

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
  static_assert(Size <= 32, "AMD GPUs have no barrier for part of a block, so a tile has at most 32 threads");
  static_assert(Size > 0 && (Size & (Size - 1)) == 0, "a tile's size must be a power of two");

 public:
  __HIP_RS_FN thread_block_tile(unsigned meta_rank, unsigned meta_size)
      : coalesced_group(details::segment(Size), meta_rank, meta_size) {}
  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
  static __HIP_RS_FN unsigned thread_rank() { return __hip_rs::lane() & (Size - 1); }

  template <class T> __HIP_RS_FN T shfl(T x, int rank) const {
    return __hip_rs::read(x, __hip_rs::by_index(rank, Size));
  }
  template <class T> __HIP_RS_FN T shfl_down(T x, unsigned delta) const {
    return __hip_rs::read(x, __hip_rs::by_down(delta, Size));
  }
  template <class T> __HIP_RS_FN T shfl_up(T x, unsigned delta) const {
    return __hip_rs::read(x, __hip_rs::by_up(delta, Size));
  }
  template <class T> __HIP_RS_FN T shfl_xor(T x, unsigned bits) const {
    return __hip_rs::read(x, __hip_rs::by_xor(bits, Size));
  }
  __HIP_RS_FN unsigned ballot(int vote) const {
    return __ballot_sync(__mask, vote) >> __hip_rs::first_lane(Size);
  }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size> {
 public:
  __HIP_RS_FN explicit thread_block_tile(const Parent &parent)
      : thread_block_tile<Size>(parent.thread_rank() / Size, (parent.size() + Size - 1) / Size) {}
};

// NVIDIA needs this scratch memory only for tiles of several warps.
template <unsigned MaxBlockSize = 1024> struct block_tile_memory {};

__HIP_RS_FN grid_group this_grid() { return {}; }
__HIP_RS_FN thread_block this_thread_block() { return {}; }
template <unsigned N> __HIP_RS_FN thread_block this_thread_block(block_tile_memory<N> &) { return {}; }
__HIP_RS_FN thread_block_tile<1> this_thread() { return {details::block_rank(), details::block_size()}; }
__HIP_RS_FN coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <unsigned Size, class Parent>
__HIP_RS_FN thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  return thread_block_tile<Size, Parent>(parent);
}
__HIP_RS_FN coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
  if (size == 0 || size > 32 || (size & (size - 1))) __builtin_trap();
  unsigned tile = parent.thread_rank() / size, rest = details::from_rank(parent.__mask, tile * size);
  return coalesced_group(rest ^ details::from_rank(rest, size), tile, (parent.size() + size - 1) / size);
}
__HIP_RS_FN thread_group tiled_partition(const thread_group &parent, unsigned size) {
  bool is_lanes = parent.__is == thread_group::__kind::lanes;
  unsigned threads = min(32u, details::block_size() - (details::block_rank() & ~31u));
  return tiled_partition(coalesced_group(is_lanes ? parent.__mask : ~0u >> (32 - threads)), size);
}
__HIP_RS_FN coalesced_group binary_partition(const coalesced_group &parent, bool side) {
  unsigned yes = __ballot_sync(parent.__mask, side);
  if (yes == 0 || yes == parent.__mask) return coalesced_group(parent.__mask);
  return coalesced_group(side ? yes : parent.__mask ^ yes, side, 2);
}
template <class Label>
__HIP_RS_FN coalesced_group labeled_partition(const coalesced_group &parent, Label label) {
  unsigned mask = __hip_rs::match(parent.__mask, label), first = __ffs(mask) - 1;
  unsigned firsts = __ballot_sync(parent.__mask, __hip_rs::lane() == first);
  return coalesced_group(mask, __popc(firsts & ((1u << first) - 1)), __popc(firsts));
}

template <class Group> __HIP_RS_FN void sync(const Group &group) { group.sync(); }
template <class Group> __HIP_RS_FN auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> __HIP_RS_FN auto group_size(const Group &group) { return group.size(); }

}  // namespace cooperative_groups
