//! Where an allocation looks for memory, from its own heap to the whole device.

use std::time::Duration;

use super::arena::{Block, GRANULE};
use super::heap::{Record, Request, SEGMENT_STEP};
use super::pool::SegmentSearch;
use super::work_wait::{Progress, WorkWait};
use super::{Heap, Pool, reclaim};
use crate::base::Result;

/// How long an allocation waits for an idle device, to free a cache that is far too large.
const TIME_TO_SHRINK: Duration = Duration::from_millis(50);

/// A block of at least `bytes`, which is from 1 to `isize::MAX`.
#[inline(always)]
pub(crate) fn allocate(
    pool: &'static Pool,
    heap: &'static Heap,
    bytes: usize,
) -> Result<(Block, Option<Record>)> {
    match heap.allocate((bytes + (GRANULE - 1)) & !(GRANULE - 1)) {
        Some(found) => Ok(found),
        None => Ok((allocate_cold(pool, heap, bytes)?, None)),
    }
}

#[cold]
#[inline(never)]
fn allocate_cold(pool: &'static Pool, heap: &'static Heap, bytes: usize) -> Result<Block> {
    let size = bytes.next_multiple_of(GRANULE);
    let segment = match heap.search(size, pool.capacity()?) {
        Ok(block) => return Ok(block),
        Err(segment) => segment,
    };
    let request = Request { size, segment, ceiling: pool.ceiling()? };
    if size > request.ceiling {
        return Err(pool.out_of_memory(bytes));
    }
    match pool.search_segments(heap, request) {
        SegmentSearch::Idle(segment) => return Ok(heap.adopt(segment, request)),
        SegmentSearch::Excess { is_large } => {
            reclaim::shrink_if_idle(pool, if is_large { TIME_TO_SHRINK } else { Duration::ZERO });
        }
        SegmentSearch::Nothing => {}
    }
    let supply = (request.ceiling, pool.frees().1);
    if heap.is_known_full(supply)
        && let Some(block) = heap.allocate_from_deferred(size, supply)
    {
        return Ok(block);
    }
    match pool.allocate_segment(segment)? {
        Some(segment) => Ok(heap.adopt(segment, request)),
        None => allocate_when_full(pool, heap, request, bytes),
    }
}

/// Retries for as long as finishing work could release enough memory.
fn allocate_when_full(
    pool: &Pool,
    heap: &'static Heap,
    request: Request,
    bytes: usize,
) -> Result<Block> {
    let mut wait = WorkWait::new(pool.context);
    loop {
        let progress = wait.poll();
        // Check this before the attempt. Otherwise a release between the two would be missed.
        let is_releasing = wait.expects_releases();
        let frees = pool.frees();
        if let Some(block) = try_every_source(pool, heap, request, progress == Progress::Done)? {
            return Ok(block);
        }
        let (unused, largest) = pool.reclaimable();
        let could_free = unused > 0 && unused.saturating_add(pool.room()?) >= request.size;
        let may_help = match progress {
            Progress::Done => could_free && pool.has_spare(),
            Progress::Running | Progress::Collective => could_free || largest >= request.size,
        };
        // While another thread is freeing a segment, neither the pool nor the driver counts it as
        // free.
        let was_disturbed = frees.0 != frees.1 || frees != pool.frees();
        if !is_releasing && !may_help && !was_disturbed {
            return Err(pool.out_of_memory(bytes));
        }
        if !wait.pause() {
            // As a last resort, free the unused segments even though that blocks in the driver.
            let last_try = try_every_source(pool, heap, request, could_free)?;
            return last_try.ok_or_else(|| wait.explain(pool.out_of_memory(bytes)));
        }
    }
}

/// Tries every source, in the order that harms later requests least.
fn try_every_source(
    pool: &Pool,
    heap: &'static Heap,
    request: Request,
    may_free: bool,
) -> Result<Option<Block>> {
    let size = request.size;
    let from_driver = || match size.checked_next_multiple_of(SEGMENT_STEP) {
        Some(rounded) if rounded != size => match pool.allocate_segment(rounded)? {
            None => pool.allocate_segment(size),
            segment => Ok(segment),
        },
        _ => pool.allocate_segment(size),
    };
    if let Ok(block) = heap.search(size, pool.capacity()?) {
        return Ok(Some(block));
    }
    pool.collect();
    let mut segment = pool.take_spare(size, request.largest_segment());
    if segment.is_none() {
        segment = from_driver()?;
    }
    if segment.is_none() && may_free && reclaim::free_spare(pool)? > 0 {
        segment = from_driver()?;
    }
    let adopt = |segment| heap.adopt(segment, request);
    Ok(segment
        .map(adopt)
        .or_else(|| pool.borrow(heap, request))
        .or_else(|| pool.take_spare(size, usize::MAX).map(adopt))
        .or_else(|| heap.allocate_from_deferred(size, (request.ceiling, pool.frees().1)))
        .or_else(|| pool.borrow(heap, request)))
}
