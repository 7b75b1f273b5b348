//! A device's segments, and how they move between its heaps and the driver.

use std::collections::{BTreeSet, HashSet};
use std::ptr;
use std::sync::Mutex;

use hip_sys::hipError_t;

use super::address_reuse::Allocating;
use super::arena::{Block, Segment};
use super::heap::{Heap, Owner, Request};
use crate::base::sync::lock;
use crate::base::{Error, Result};
use crate::driver::{Context, ffi};
use crate::track::Id;

/// How many other heaps an allocation looks into before the pool grows.
const HEAPS_SEARCHED: usize = 64;

/// A snapshot of a device's caching pool, from [`Device::pool_stats`](crate::Device::pool_stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct PoolStats {
    /// Bytes held by buffers, or by dropped buffers that another stream still uses.
    /// Each is rounded up to 256.
    pub bytes_in_use: usize,
    /// The number of those allocations.
    pub allocations: usize,
    /// Bytes taken from the driver, in use or cached.
    pub bytes_reserved: usize,
    /// The most that `bytes_reserved` has been.
    pub peak_bytes_reserved: usize,
    /// The number of driver allocations that make up `bytes_reserved`.
    pub segments: usize,
    /// The cap on `bytes_reserved`.
    pub limit: Option<usize>,
}

/// No lock here spans a driver call. `state` is taken before a heap's lock, and no two heaps are
/// locked at once.
pub(crate) struct Pool {
    pub(crate) context: &'static Context,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stats: PoolStats,
    /// Heaps are recycled and never freed, so that a block needs no counted reference to its own.
    heaps: Vec<&'static Heap>,
    ownerless: Vec<&'static Heap>,
    /// Segments that no work uses.
    spare: BTreeSet<Segment>,
    /// How many calls to free a segment have begun, and how many have ended.
    frees: (u64, u64),
    next_searched: usize,
    /// The bytes in use when each heap last reported, and the peak of that sum.
    live: usize,
    peak_live: usize,
    /// The sizes that the pool has shrunk for since that peak.
    shrunk_for: HashSet<usize>,
}

/// What a request found among the segments that the pool has.
pub(super) enum SegmentSearch {
    Idle(Segment),
    Nothing,
    /// Nothing fits, and the pool should free its unused segments before it grows.
    Excess {
        is_large: bool,
    },
}

impl Pool {
    pub(crate) fn new(context: &'static Context) -> Self {
        Self { context, state: Mutex::default() }
    }

    pub(crate) fn claim_heap(&self, id: Id, owner: Owner) -> &'static Heap {
        let state = &mut *lock(&self.state);
        let heap = state.ownerless.pop().unwrap_or_else(|| {
            let heap = Box::leak(Box::new(Heap::new()));
            state.heaps.push(heap);
            heap
        });
        heap.release_idle_segments(&mut state.spare);
        heap.set_owner(id, owner);
        heap
    }

    /// For when all of the owner's work is done.
    pub(crate) fn release_heap(&self, heap: &'static Heap) {
        let state = &mut *lock(&self.state);
        heap.disown();
        heap.release_idle_segments(&mut state.spare);
        heap.report_live(&mut state.live);
        state.ownerless.push(heap);
    }

    pub(crate) fn stats(&self) -> PoolStats {
        let state = lock(&self.state);
        state.heaps.iter().fold(state.stats, |mut stats, heap| {
            let (bytes, blocks) = heap.in_use();
            stats.bytes_in_use += bytes;
            stats.allocations += blocks;
            stats
        })
    }

    pub(crate) fn set_limit(&self, limit: Option<usize>) {
        lock(&self.state).stats.limit = limit;
    }

    pub(super) fn capacity(&self) -> Result<usize> {
        Ok(self.context.properties()?.total_memory)
    }

    /// The most that the pool can ever have.
    pub(super) fn ceiling(&self) -> Result<usize> {
        let capacity = self.capacity()?;
        Ok(lock(&self.state).stats.limit.map_or(capacity, |limit| limit.min(capacity)))
    }

    /// Looks for an idle segment that suits the request. If there is none, says whether to shrink
    /// first.
    pub(super) fn search_segments(&self, heap: &Heap, request: Request) -> SegmentSearch {
        let state = &mut *lock(&self.state);
        if let Some(segment) = state.take_spare(request.size, request.largest_segment()) {
            return SegmentSearch::Idle(segment);
        }
        let mut unused = state.spare.iter().rev().take(HEAPS_SEARCHED).map(|s| s.size).sum();
        heap.report_live(&mut state.live);
        unused += heap.unused_bytes();
        for _ in 0..state.heaps.len().min(HEAPS_SEARCHED) {
            state.next_searched = (state.next_searched + 1) % state.heaps.len();
            let other = state.heaps[state.next_searched];
            if !ptr::eq(other, heap) {
                other.report_live(&mut state.live);
                if let Some(segment) = other.take_idle_segment(request) {
                    return SegmentSearch::Idle(segment);
                }
                unused += other.unused_bytes();
            }
        }
        state.check_size(request, unused)
    }

    /// Moves every unused and idle segment to `spare`.
    pub(super) fn collect(&self) {
        let state = &mut *lock(&self.state);
        // A block that goes back to its lender can leave that heap's segment unused.
        while state.heaps.iter().filter(|heap| heap.release_idle_segments(&mut state.spare)).count()
            > 0
        {}
    }

    pub(super) fn take_spare(&self, least: usize, most: usize) -> Option<Segment> {
        lock(&self.state).take_spare(least, most)
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.state).stats.bytes_reserved == 0
    }

    pub(super) fn frees(&self) -> (u64, u64) {
        lock(&self.state).frees
    }

    pub(super) fn has_spare(&self) -> bool {
        !lock(&self.state).spare.is_empty()
    }

    /// Allocates from the smallest idle block that any heap has room in.
    pub(super) fn borrow(&self, heap: &'static Heap, request: Request) -> Option<Block> {
        let state = lock(&self.state);
        let offers = state
            .heaps
            .iter()
            .filter_map(|&lender| lender.smallest_offer(heap, request).map(|size| (size, lender)));
        let (_, lender) = offers.min_by_key(|&(size, _)| size)?;
        lender.lend(heap, request)
    }

    /// What the pool could give once all work is done: the bytes in unused segments, and the largest
    /// free block.
    pub(super) fn reclaimable(&self) -> (usize, usize) {
        let state = lock(&self.state);
        let spare = state.spare.iter().map(|segment| (segment.size, segment.size));
        let may_get_loans_back = state.heaps.iter().any(|heap| heap.may_return_a_loan());
        let heaps = state.heaps.iter().map(|heap| heap.reclaimable(may_get_loans_back));
        spare
            .chain(heaps)
            .fold((0, 0), |(sum, most), (bytes, block)| (sum + bytes, most.max(block)))
    }

    /// The bytes that the driver and the limit would still allow.
    pub(super) fn room(&self) -> Result<usize> {
        let PoolStats { limit, bytes_reserved, .. } = lock(&self.state).stats;
        let allowed = limit.map_or(usize::MAX, |limit| limit.saturating_sub(bytes_reserved));
        Ok(allowed.min(self.free_in_driver()?))
    }

    pub(super) fn out_of_memory(&self, bytes: usize) -> Error {
        let stats = self.stats();
        let capacity = self.context.properties().map_or(0, |properties| properties.total_memory);
        let limit = stats.limit.map(|limit| format!(" and a limit of {limit}")).unwrap_or_default();
        Error::out_of_memory(bytes, Some(self.context.ordinal)).with_note(format!(
            "the device has {capacity} bytes; the pool has {} in use, {} reserved{limit}",
            stats.bytes_in_use, stats.bytes_reserved
        ))
    }

    pub(super) fn forget_peak(&self) {
        lock(&self.state).peak_live = 0;
    }

    /// `None` if there is no room.
    pub(super) fn allocate_segment(&self, size: usize) -> Result<Option<Segment>> {
        let (_allocating, _current) = (Allocating::begin(), self.context.enter()?);
        {
            let stats = &mut lock(&self.state).stats;
            match stats.bytes_reserved.checked_add(size) {
                Some(reserved) if stats.limit.is_none_or(|limit| reserved <= limit) => {
                    stats.bytes_reserved = reserved
                }
                _ => return Ok(None),
            }
        }
        let mut address = ptr::null_mut();
        // SAFETY: the output is a live local.
        let allocated = unsafe { ffi!(self.context, hipMalloc(&raw mut address, size)) };
        let stats = &mut lock(&self.state).stats;
        if let Err(error) = allocated {
            stats.bytes_reserved -= size;
            return if error.has_code(hipError_t::hipErrorOutOfMemory) {
                Ok(None)
            } else {
                Err(error)
            };
        }
        stats.segments += 1;
        stats.peak_bytes_reserved = stats.peak_bytes_reserved.max(stats.bytes_reserved);
        Ok(Some(Segment { address: address.expose_provenance(), size }))
    }

    /// The driver's free bytes. If it cannot report them we assume room, and let the allocation
    /// fail.
    pub(super) fn free_in_driver(&self) -> Result<usize> {
        if self.context.functions().hipMemGetInfo.is_none() {
            return Ok(usize::MAX);
        }
        let _current = self.context.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: both outputs are live locals.
        unsafe { ffi!(self.context, hipMemGetInfo(&raw mut free, &raw mut total)) }.map(|()| free)
    }

    /// Gives the spare segments back to the driver, which waits for the whole device.
    pub(super) fn free_spare(&self) -> Result<usize> {
        let _current = self.context.enter()?;
        let mut freed = 0;
        loop {
            let mut state = lock(&self.state);
            let Some(segment) = state.spare.pop_last() else { return Ok(freed) };
            state.frees.0 += 1;
            drop(state);
            // SAFETY: the segment came from `hipMalloc`, and no block or work uses it.
            let outcome = unsafe {
                ffi!(self.context, hipFree(ptr::with_exposed_provenance_mut(segment.address)))
            };
            // After a failure nobody knows who owns it, so it is neither reused nor freed again.
            let State { stats, frees, .. } = &mut *lock(&self.state);
            frees.1 += 1;
            stats.bytes_reserved -= segment.size;
            stats.segments -= 1;
            outcome?;
            freed += segment.size;
        }
    }
}

impl State {
    fn take_spare(&mut self, least: usize, most: usize) -> Option<Segment> {
        let smallest = *self.spare.range(Segment { size: least, address: 0 }..).next()?;
        (smallest.size <= most && self.spare.remove(&smallest)).then_some(smallest)
    }

    /// Decides whether to free unused segments before growing. It does so at a new peak of live
    /// bytes, or if the pool would be twice the peak. A program that repeats itself sets no new
    /// peak and asks for no new size, so it stops shrinking.
    fn check_size(&mut self, request: Request, unused: usize) -> SegmentSearch {
        const LEAST_WORTH_FREEING: usize = 8 << 20;
        let live = self.live + request.size;
        let is_new_peak = live > self.peak_live;
        if is_new_peak {
            self.peak_live = live;
            self.shrunk_for.clear();
        }
        let reserved = self.stats.bytes_reserved + request.segment;
        let exceeds = |share: usize| reserved > self.peak_live + self.peak_live / share;
        let is_due = unused >= LEAST_WORTH_FREEING.max(reserved / 256)
            && (if is_new_peak { exceeds(20) } else { exceeds(1) })
            && self.shrunk_for.insert(request.size);
        if is_due { SegmentSearch::Excess { is_large: exceeds(4) } } else { SegmentSearch::Nothing }
    }
}
