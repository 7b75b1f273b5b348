//! How much is queued behind collectives.
//!
//! The driver blocks a launch once about a thousand are queued. Behind a stuck collective it blocks
//! forever, and a thread that is blocked inside a collective call holds the lock that an abort
//! needs. So we count the backlog, and wait in Rust before the driver's queue is full.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::{EnqueueGuard, Timeline, timelines_of};
use crate::track::counters::Ticket;

/// A submission waits while its stream has this many tickets behind a collective.
const STREAM_LIMIT: u64 = 512;
/// With this many on one device, any call may block, since streams share the hardware's queues.
const DEVICE_LIMIT: u64 = 800;
/// Behind a collective, a fence is recorded after this many tickets, so that we see the backlog
/// shrink.
pub(super) const FENCE_INTERVAL: u64 = STREAM_LIMIT / 4;
/// The tickets that a collective counts as, since it takes several places in the driver's queue.
pub(super) const COLLECTIVE_WEIGHT: u64 = 4;
/// How far a stream's share of its device's total may lag.
const COUNTING_STEP: u64 = 16;
/// We cannot count other code's launches, so we assume one in each period of this many cycles.
const FASTEST_LAUNCH: u64 = 2000;

#[derive(Default)]
pub(super) struct Backlog {
    /// Its share of the device's total. Written under the timeline's `dependencies`.
    counted: AtomicU64,
    /// Whether other code may enqueue on the stream.
    is_shared: AtomicBool,
    /// When the last collective call ended, and the total time between such calls since the stream
    /// last had none unfinished. Both are in cycles, and are used under the enqueue lock.
    last_call: AtomicU64,
    time_between_calls: AtomicU64,
}

/// The processor's count of cycles, which costs a third of what the clock does.
#[cfg(target_arch = "x86_64")]
#[inline]
fn now() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// The cycles of a processor of 2 GHz.
#[cfg(not(target_arch = "x86_64"))]
fn now() -> u64 {
    use std::{sync::LazyLock, time::Instant};
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    2 * START.elapsed().as_nanos() as u64
}

impl Timeline {
    /// The tickets from its oldest unfinished collective on.
    #[inline]
    fn backlog_len(&self) -> u64 {
        self.submitted().since(self.backlog_start())
    }

    /// The ticket to wait for before adding more work, if too much is queued behind a collective.
    #[inline]
    pub(crate) fn excess_backlog(&self) -> Option<Ticket> {
        (self.backlog_len() >= STREAM_LIMIT)
            .then(|| self.submitted() - STREAM_LIMIT + FENCE_INTERVAL)
    }

    #[inline]
    pub(super) fn is_undercounted(&self) -> bool {
        self.backlog_len() >= self.backlog.counted.load(Relaxed) + COUNTING_STEP
    }

    /// Call with `dependencies` locked.
    pub(super) fn count_backlog(&self) {
        let (len, counted) = (self.backlog_len(), self.backlog.counted.load(Relaxed));
        if len != counted {
            self.backlog.counted.store(len, Relaxed);
            self.context.backlog.fetch_add(len.wrapping_sub(counted), Relaxed);
        }
    }

    /// Notes that other code can now enqueue on the stream without our counting it.
    #[inline]
    pub(crate) fn note_shared(&self) {
        self.backlog.is_shared.store(true, Relaxed);
    }
}

impl EnqueueGuard<'_> {
    /// Call before a collective. It counts the time since the last one as foreign work, if the stream
    /// can have any.
    #[inline]
    pub(crate) fn count_foreign_work(&self) {
        if self.timeline.backlog.is_shared.load(Relaxed) {
            self.add_time_between_calls();
        }
    }

    /// Whether so much is queued behind the device's collectives that a call could block.
    #[inline]
    pub(crate) fn is_backlog_full(&self) -> bool {
        self.seems_full() && self.is_full_after_refresh()
    }

    #[inline]
    fn add_time_between_calls(&self) {
        let Backlog { last_call, time_between_calls, .. } = &self.timeline.backlog;
        let now = now();
        let total = time_between_calls.load(Relaxed) + now.saturating_sub(last_call.load(Relaxed));
        time_between_calls.store(total, Relaxed);
        last_call.store(now, Relaxed);
    }

    #[inline]
    fn seems_full(&self) -> bool {
        let (timeline, time) = (self.timeline, &self.timeline.backlog.time_between_calls);
        if !timeline.has_unfinished_collective() {
            time.store(0, Relaxed);
        }
        timeline.context.backlog.load(Relaxed) + time.load(Relaxed) / FASTEST_LAUNCH >= DEVICE_LIMIT
    }

    #[cold]
    fn is_full_after_refresh(&self) -> bool {
        self.refresh();
        self.seems_full() && {
            let others = timelines_of(self.timeline.context);
            let with_collectives = others
                .iter()
                .filter(|other| other.id != self.timeline.id && other.has_unfinished_collective());
            with_collectives.for_each(|other| other.refresh());
            self.seems_full()
        }
    }

    /// Call at the end of a library's submission. If that was not a collective, it may have
    /// enqueued any amount of work, so the stream counts as shared from then on.
    #[inline]
    pub(crate) fn note_library_call(&self) {
        let backlog = &self.timeline.backlog;
        if !self.has_enqueued_collective() {
            self.timeline.note_shared();
        } else if backlog.is_shared.load(Relaxed) {
            backlog.last_call.store(now(), Relaxed);
        }
    }
}
