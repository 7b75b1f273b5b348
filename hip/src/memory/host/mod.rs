//! A cache of pinned host memory, since pinning is slow and unpinning waits for the device.

mod staging;

use std::sync::Mutex;
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use staging::WeakStaging;
pub(crate) use staging::{CHUNK, Lease, Staging};

use super::address_reuse::{Allocating, free_host};
use super::arena::{Arena, Block, BlockId, Segment};
use super::work_wait::WorkWait;
use crate::base::sync::lock;
use crate::base::{Error, Result, process};
use crate::driver::{Context, ffi};
use crate::track::{
    Timestamp, timelines_of, try_while_no_collective_runs, when_no_collective_runs,
};
use crate::worker::poller;

const PAGE: usize = 4096;
/// Sizes up to this are rounded to a power of two, and larger ones to a multiple of it.
const LARGE: usize = 2 << 20;
/// The limit on cached blocks and idle staging chunks together.
const MOST_CACHED: usize = 256 << 20;
/// Once this much is cached and cannot be freed, requests share segments.
const SHARING_THRESHOLD: usize = 32 << 20;
/// How long a request waits for the cache to shrink to its limit. The collective that prevents this
/// may be waiting for the caller.
const TIME_TO_SHRINK: Duration = Duration::from_secs(1);

pub(crate) struct HostCache {
    pub(crate) context: &'static Context,
    state: Mutex<State>,
}

struct State {
    arena: Arena,
    stagings: Vec<WeakStaging>,
    bytes_staged: usize,
    is_shrinking: bool,
    is_watching_stagings: bool,
}

/// Pinned memory with unspecified contents. Drop it only when no device work uses it.
pub(crate) struct HostBlock {
    cache: &'static HostCache,
    id: BlockId,
    address: usize,
    size: usize,
    is_staging: bool,
}

impl HostBlock {
    /// The alignment that `hipHostMalloc` promises.
    pub(crate) const ALIGNMENT: usize = 256;

    pub(crate) fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }
}

impl State {
    fn cached(&self) -> usize {
        self.arena.bytes_reserved - self.arena.bytes_in_use
    }

    /// Whether its unused segments alone are past the limit.
    fn has_excess_segments(&mut self) -> bool {
        self.cached() > MOST_CACHED && {
            let unused = self.arena.free_blocks(PAGE).filter(|free| free.is_whole_segment);
            unused.map(|free| free.size).sum::<usize>() > MOST_CACHED
        }
    }

    /// Allocates from the smallest free block that has at most `most` bytes.
    fn reuse(&mut self, size: usize, most: usize) -> Option<Block> {
        let near = self.arena.free_blocks(size).take_while(|free| free.size / 2 < most);
        let free = { near }.find(|free| free.size <= most)?;
        Some(self.arena.take(free, size))
    }
}

impl HostCache {
    pub(crate) fn new(context: &'static Context) -> Self {
        let state = State {
            arena: Arena::new(0),
            stagings: Vec::new(),
            bytes_staged: 0,
            is_shrinking: false,
            is_watching_stagings: false,
        };
        Self { context, state: Mutex::new(state) }
    }

    pub(crate) fn allocate(&'static self, bytes: usize) -> Result<HostBlock> {
        let size = if bytes <= LARGE {
            Some(bytes.max(PAGE).next_power_of_two())
        } else {
            bytes.checked_next_multiple_of(LARGE)
        };
        let size = size
            .filter(|&size| isize::try_from(size).is_ok())
            .ok_or_else(|| Error::out_of_memory(bytes, None))?;
        // A segment that is shared cannot be freed until all its blocks are, so sizes must match.
        let cached = lock(&self.state).reuse(size, size);
        let Block { id, address, .. } = cached.map_or_else(|| self.grow(size, bytes), Ok)?;
        Ok(HostBlock { cache: self, id, address, size, is_staging: false })
    }

    fn allocate_for_staging(&'static self, bytes: usize) -> Result<HostBlock> {
        let mut block = self.allocate(bytes)?;
        block.is_staging = true;
        lock(&self.state).bytes_staged += block.size;
        self.enforce_limit();
        Ok(block)
    }

    fn list(&self, staging: WeakStaging) {
        let stagings = &mut lock(&self.state).stagings;
        if stagings.len() == stagings.capacity() {
            stagings.retain(WeakStaging::is_live);
            stagings.reserve(stagings.len());
        }
        stagings.push(staging);
    }

    /// Nothing can be unpinned behind a collective, so then the cache keeps to its limit by sharing
    /// segments, and past its limit it grows only after a wait.
    #[cold]
    fn grow(&'static self, size: usize, bytes: usize) -> Result<Block> {
        let mut segment = size;
        let (began, mut wait) = (Instant::now(), None);
        while lock(&self.state).cached() >= SHARING_THRESHOLD {
            let has_collective =
                timelines_of(self.context).iter().any(|one| one.has_unfinished_collective());
            let mut state = lock(&self.state);
            if let Some(block) = state.reuse(size, if has_collective { usize::MAX } else { size }) {
                return Ok(block);
            }
            if (size <= LARGE && !has_collective) || !state.has_excess_segments() {
                let budget = MOST_CACHED.saturating_sub(state.cached() + state.bytes_staged);
                segment = if has_collective { size.max(budget / LARGE * LARGE) } else { size };
                break;
            }
            drop(state);
            let wait = wait.get_or_insert_with(|| WorkWait::new(self.context));
            wait.poll();
            if began.elapsed() >= TIME_TO_SHRINK || !wait.pause() {
                log::warn!(
                    "pinning {size} more bytes, though unfinished work keeps the cache of pinned \
                     memory past its limit of {MOST_CACHED}"
                );
                break;
            }
        }
        let mut pinned = self.pin(segment)?;
        if pinned.is_none() {
            if let Some(block) = lock(&self.state).reuse(size, usize::MAX) {
                return Ok(block);
            }
            self.trim()?;
            pinned = self.pin(size)?;
        }
        let segment = pinned.ok_or_else(|| {
            Error::out_of_memory(bytes, None)
                .with_note("pinned memory counts against `ulimit -l`, and cannot be swapped")
        })?;
        let arena = &mut lock(&self.state).arena;
        let free = arena.add_segment(segment, Timestamp::ZERO, 1);
        Ok(arena.take(free, size))
    }

    /// `None` if there is no room.
    fn pin(&self, size: usize) -> Result<Option<Segment>> {
        // On AMD, only memory that is mapped is coherent.
        const FLAGS: u32 = hip_sys::hipHostMallocPortable | hip_sys::hipHostMallocMapped;
        let (_allocating, _current) = (Allocating::begin(), self.context.enter()?);
        let mut start = ptr::null_mut();
        // SAFETY: the output is a live local.
        match unsafe { ffi!(self.context, hipHostMalloc(&raw mut start, size, FLAGS)) } {
            Ok(()) => Ok(Some(Segment { address: start.expose_provenance(), size })),
            Err(error) if error.has_code(hip_sys::hipError_t::hipErrorOutOfMemory) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn trim(&self) -> Result<()> {
        self.release_idle_staging();
        if lock(&self.state).cached() == 0 {
            return Ok(());
        }
        try_while_no_collective_runs(self.context, || self.shrink_to(0)).unwrap_or(Ok(()))
    }

    fn release_idle_staging(&self) {
        let stagings = lock(&self.state).stagings.clone();
        stagings.iter().for_each(WeakStaging::release_idle);
    }

    fn enforce_limit(&'static self) {
        let is_over = |state: &State| state.cached() + state.bytes_staged > MOST_CACHED;
        let mut state = lock(&self.state);
        if !is_over(&state) {
            return;
        }
        let watches =
            state.bytes_staged > 0 && !mem::replace(&mut state.is_watching_stagings, true);
        let shrinks = state.cached() > MOST_CACHED && !mem::replace(&mut state.is_shrinking, true);
        drop(state);
        if watches {
            poller::add(move || {
                self.release_idle_staging();
                let mut state = lock(&self.state);
                state.is_watching_stagings = state.bytes_staged > 0 && is_over(&state);
                if state.is_watching_stagings { Poll::Pending } else { Poll::Ready(()) }
            });
        }
        if shrinks {
            when_no_collective_runs(self.context, move || {
                lock(&self.state).is_shrinking = false;
                if let Err(error) = self.shrink_to(MOST_CACHED) {
                    log::warn!("leaking pinned memory: {error}");
                }
            });
        }
    }

    fn shrink_to(&self, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        loop {
            let mut state = lock(&self.state);
            let excess = state.cached().saturating_sub(bytes);
            if excess == 0 {
                return Ok(());
            }
            // The smallest that is enough, or else the largest.
            let mut sizes =
                (0..=excess.max(PAGE).ilog2()).rev().map(|shift| excess.min(2 << shift));
            let Some(free) = sizes.find_map(|size| {
                state.arena.free_blocks(size.max(PAGE)).find(|free| free.is_whole_segment)
            }) else {
                return Ok(());
            };
            let start = ptr::with_exposed_provenance_mut(state.arena.remove_segment(free).address);
            drop(state);
            // SAFETY: it came from `hipHostMalloc`, and an unused segment has no user.
            unsafe { free_host(self.context, start, || ffi!(self.context, hipHostFree(start))) }?;
        }
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        if process::is_running() {
            let mut state = lock(&self.cache.state);
            state.arena.free(self.id, Timestamp::ZERO);
            state.bytes_staged -= if self.is_staging { self.size } else { 0 };
            drop(state);
            self.cache.enforce_limit();
        }
    }
}
