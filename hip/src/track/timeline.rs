//! The tickets of one stream, and the right to add to them.

use std::sync::atomic::Ordering;
use std::sync::{self, Arc, Weak};

use hip_sys::{hipStream_t, hipStreamCaptureStatus};

use super::fences::Fences;
use super::health::{Health, Watches, failure_count};
use super::release::Releases;
use crate::driver::{Context, Handle, ffi};
use crate::error::{Error, Result};
use crate::sync::{
    AtomicBool, AtomicU64, Deadline, Mutex, MutexGuard, lock, lock_within, try_lock,
};

/// Tickets that may queue up behind a collective. The driver blocks at about a thousand launches,
/// and a thread blocked there could neither time out nor be aborted.
const BACKLOG: u64 = 512;
/// Behind a collective, a fence every so many tickets lets the backlog be seen to shrink.
const FENCE_INTERVAL: u64 = BACKLOG / 4;
/// The tickets that a collective counts as, since it takes several places in the driver's queue.
const COLLECTIVE_WEIGHT: u64 = 4;
const NO_TICKET: u64 = u64::MAX;

static TIMELINES: sync::Mutex<Vec<Weak<Timeline>>> = sync::Mutex::new(Vec::new());

/// A number, never zero, that names a stream or a graph pool.
pub(crate) fn next_id() -> u64 {
    static NEXT: sync::atomic::AtomicU64 = sync::atomic::AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The streams of a device that are open, or still finishing.
pub(crate) fn timelines_of(context: &Context) -> Vec<Arc<Timeline>> {
    let all: Vec<_> = lock(&TIMELINES).iter().filter_map(Weak::upgrade).collect();
    all.into_iter().filter(|timeline| std::ptr::eq(timeline.context, context)).collect()
}

/// Locks are taken in the order `turn`, `fences`, `watches`. The first two span driver calls, so
/// destructors and background threads only ever try them.
pub(crate) struct Timeline {
    pub(crate) id: u64,
    pub(crate) context: &'static Context,
    pub(super) raw: Handle<hipStream_t>,
    /// Foreign code may begin a capture on an adopted stream.
    pub(crate) is_adopted: bool,
    turn: Mutex<()>,
    /// The last ticket whose work is in the driver's queue. Written during a turn.
    submitted: AtomicU64,
    /// The last ticket known to be done. Written under `watches`.
    completed: AtomicU64,
    /// The last ticket that has a fence.
    pub(super) fenced: AtomicU64,
    /// Where the backlog behind a collective starts, or `NO_TICKET`.
    backlog_start: AtomicU64,
    /// The last ticket of the newest work that may wait for another rank. Used during a turn.
    stall_end: sync::atomic::AtomicU64,
    /// Asks whoever has the turn to record a fence.
    pub(super) wants_fence: AtomicBool,
    /// Changes during a turn, and only while every ticket is done.
    pub(super) is_capturing: AtomicBool,
    is_closed: AtomicBool,
    /// Set when its owner lets go, which can be some time before it is closed.
    is_retired: sync::atomic::AtomicBool,
    pub(super) fences: Mutex<Fences>,
    watches: Mutex<Watches>,
    pub(super) releases: Mutex<Releases>,
}

impl Timeline {
    /// # Safety
    /// `raw` is a stream of that device. It stays alive until the timeline is closed and done.
    pub(crate) unsafe fn new(
        context: &'static Context,
        raw: hipStream_t,
        is_adopted: bool,
    ) -> Arc<Self> {
        let timeline = Arc::new(Self {
            id: next_id(),
            context,
            raw: Handle(raw),
            is_adopted,
            turn: Mutex::default(),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            fenced: AtomicU64::new(0),
            backlog_start: AtomicU64::new(NO_TICKET),
            stall_end: 0.into(),
            wants_fence: AtomicBool::new(false),
            is_capturing: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            is_retired: false.into(),
            fences: Mutex::default(),
            watches: Mutex::default(),
            releases: Mutex::default(),
        });
        lock(&TIMELINES).push(Arc::downgrade(&timeline));
        timeline
    }

    /// Stops listing a stream that is closed and done.
    pub(crate) fn unlist(&self) {
        lock(&TIMELINES).retain(|listed| !std::ptr::eq(listed.as_ptr(), self));
    }

    #[inline]
    pub(crate) fn raw(&self) -> hipStream_t {
        self.raw.0
    }

    #[inline]
    pub(crate) fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn is_done(&self, ticket: u64) -> bool {
        ticket <= self.completed()
    }

    #[inline]
    pub(super) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn is_capturing(&self) -> bool {
        self.is_capturing.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    pub(crate) fn note_retired(&self) {
        self.is_retired.store(true, Ordering::Release);
    }

    /// Whether it is closed, or about to be.
    pub(crate) fn is_retired(&self) -> bool {
        self.is_closed() || self.is_retired.load(Ordering::Acquire)
    }

    /// The driver's view, which foreign code can change. The stream must not be closed.
    pub(crate) fn capture_status(&self) -> Result<hipStreamCaptureStatus> {
        let _current = self.context.make_current()?;
        let mut status = hipStreamCaptureStatus::hipStreamCaptureStatusNone;
        // SAFETY: the stream is live, and the output is a live local.
        unsafe { ffi!(self.context, hipStreamIsCapturing(self.raw(), &raw mut status)) }?;
        Ok(status)
    }

    #[inline]
    pub(crate) fn is_in_foreign_capture(&self) -> Result<bool> {
        Ok(self.is_adopted
            && !self.is_capturing()
            && self.capture_status()? != hipStreamCaptureStatus::hipStreamCaptureStatusNone)
    }

    #[inline]
    pub(crate) fn take_turn(&self) -> Turn<'_> {
        Turn::new(self, lock(&self.turn))
    }

    pub(crate) fn take_turn_within(&self, deadline: Deadline) -> Option<Turn<'_>> {
        lock_within(&self.turn, deadline).map(|guard| Turn::new(self, guard))
    }

    pub(crate) fn try_turn(&self) -> Option<Turn<'_>> {
        try_lock(&self.turn).map(|guard| Turn::new(self, guard))
    }

    /// Fails if the results of `ticket` cannot be trusted.
    #[inline]
    pub(crate) fn check(&self, ticket: u64) -> Result<()> {
        if failure_count() == 0 { Ok(()) } else { self.check_watches(ticket) }
    }

    #[cold]
    fn check_watches(&self, ticket: u64) -> Result<()> {
        let mut watches = lock(&self.watches);
        watches.failure_at(ticket, self.completed()).cloned().map_or(Ok(()), Err)
    }

    /// Fails if the stream takes no more work.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        if failure_count() == 0 && !self.is_closed() { Ok(()) } else { self.check_open_closely() }
    }

    #[cold]
    fn check_open_closely(&self) -> Result<()> {
        self.check(NO_TICKET).map_err(|error| {
            error.with_note(
                "this stream depended on that work and has failed for good; create a new one",
            )
        })?;
        if self.is_closed() {
            Err(Error::invalid_state("the stream has been closed"))
        } else {
            Ok(())
        }
    }

    /// Fails all work that is not yet known to be done.
    pub(crate) fn fail(&self, error: &Error) {
        let mut watches = lock(&self.watches);
        watches.fail(self.completed() + 1, error);
    }

    /// Whether unfinished work here may be waiting for another rank.
    pub(crate) fn may_be_stalled(&self) -> bool {
        self.backlog_start.load(Ordering::Relaxed) != NO_TICKET
    }

    /// The ticket to wait for before adding more work, if too much is queued behind a collective.
    #[inline]
    pub(crate) fn excess_backlog(&self) -> Option<u64> {
        let submitted = self.submitted();
        let backlog = submitted.saturating_sub(self.backlog_start.load(Ordering::Relaxed));
        (backlog >= BACKLOG).then(|| submitted - BACKLOG + FENCE_INTERVAL)
    }

    /// Notes that the driver has finished everything up to `ticket`.
    pub(super) fn advance(&self, ticket: u64) {
        let mut watches = lock(&self.watches);
        let was_completed = self.completed();
        if ticket > was_completed {
            watches.advance(was_completed, ticket);
            self.completed.store(ticket, Ordering::Release);
            self.update_backlog_start(&watches);
        }
    }

    fn update_backlog_start(&self, watches: &Watches) {
        let start = watches.first_stalling().map_or(NO_TICKET, |first| first.max(self.completed()));
        self.backlog_start.store(start, Ordering::Relaxed);
    }
}

/// The sole right to enqueue on a stream, or to change its state.
pub(crate) struct Turn<'a> {
    pub(crate) timeline: &'a Timeline,
    /// What `submitted` will be when the turn ends.
    last_ticket: u64,
    _guard: MutexGuard<'a, ()>,
}

impl<'a> Turn<'a> {
    #[inline]
    fn new(timeline: &'a Timeline, guard: MutexGuard<'a, ()>) -> Self {
        Self { timeline, last_ticket: timeline.submitted(), _guard: guard }
    }

    /// The ticket for what is enqueued from now on, and for any foreign work so far.
    #[inline]
    pub(crate) fn next_ticket(&mut self) -> u64 {
        self.last_ticket += 1;
        self.last_ticket
    }

    /// Lets fences cover the tickets taken so far. Their work must be in the driver's queue.
    #[inline]
    pub(crate) fn publish(&self) {
        self.timeline.submitted.store(self.last_ticket, Ordering::Release);
    }

    /// Makes `ticket` piece `serial` of `health`, on which all later work then depends.
    #[inline]
    pub(crate) fn watch(&mut self, ticket: u64, health: &Arc<Health>, serial: u64) {
        self.add_watch(ticket, health, serial, true);
    }

    fn add_watch(&mut self, ticket: u64, health: &Arc<Health>, serial: u64, is_own: bool) {
        if health.can_stall {
            self.begin_stall(ticket);
        }
        let mut watches = lock(&self.timeline.watches);
        watches.add(health, serial, ticket, is_own);
        if health.can_stall {
            self.timeline.update_backlog_start(&watches);
        }
    }

    /// Fences the work before `ticket`. No fence can be put there later, and whoever needs that work
    /// would then wait for the other rank too, which may be waiting for them.
    #[inline]
    fn begin_stall(&mut self, ticket: u64) {
        let timeline = self.timeline;
        let covered =
            timeline.fenced.load(Ordering::Relaxed).max(timeline.stall_end.load(Ordering::Relaxed));
        if timeline.submitted() > covered {
            self.fence_if_possible();
        }
        self.last_ticket = self.last_ticket.max(ticket + COLLECTIVE_WEIGHT - 1);
        timeline.stall_end.store(self.last_ticket, Ordering::Relaxed);
    }

    /// Makes `ticket` depend on whatever `source_ticket` of `source` depends on.
    pub(crate) fn inherit_watches(
        &mut self,
        ticket: u64,
        source: &Timeline,
        source_ticket: u64,
    ) -> Result<()> {
        let inherited = {
            let mut watches = lock(&source.watches);
            if let Some(error) = watches.failure_at(source_ticket, source.completed()) {
                return Err(error.clone());
            }
            if source.is_done(source_ticket) { Vec::new() } else { watches.covering(source_ticket) }
        };
        inherited
            .iter()
            .for_each(|(health, serial)| self.add_watch(ticket, health, *serial, false));
        Ok(())
    }

    pub(crate) fn request_fence(&self) {
        self.timeline.wants_fence.store(true, Ordering::Relaxed);
    }

    /// Refuses all later work.
    pub(crate) fn close(&self) {
        self.timeline.is_closed.store(true, Ordering::Release);
    }
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let timeline = self.timeline;
        if self.last_ticket == timeline.submitted() {
            return;
        }
        self.publish();
        let unfenced_since = timeline
            .backlog_start
            .load(Ordering::Relaxed)
            .max(timeline.fenced.load(Ordering::Relaxed));
        if timeline.wants_fence.load(Ordering::Relaxed)
            || self.last_ticket.saturating_sub(unfenced_since) >= FENCE_INTERVAL
        {
            self.fence_if_possible();
        }
    }
}
