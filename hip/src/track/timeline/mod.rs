//! One stream's progress. The files of this folder each implement a part of [`Timeline`].

mod backlog;
mod enqueue;
mod fences;
mod marker;
mod observed;
mod release;
mod wait;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{self, Arc, Weak};

use backlog::Backlog;
pub(crate) use enqueue::EnqueueGuard;
use fences::Fences;
use hip_sys::{hipStream_t, hipStreamCaptureStatus};
pub use marker::Marker;
use observed::Conditions;
use release::Releases;
pub(crate) use wait::Wait;

use super::counters::{AtomicTicket, Id, ModelledAtomicTicket, Ticket};
use super::health::{Dependencies, deliver_failures, failure_count};
use crate::base::sync::{AtomicBool, ModelledSpinMutex, Mutex, lock};
use crate::base::{Call, Error, Result};
use crate::driver::{Context, Handle, ffi};

static TIMELINES: sync::Mutex<BTreeMap<Id, Weak<Timeline>>> = sync::Mutex::new(BTreeMap::new());

/// The streams that are open, or still finishing.
pub(crate) fn all_timelines() -> Vec<Arc<Timeline>> {
    lock(&TIMELINES).values().filter_map(Weak::upgrade).collect()
}

/// Like [`all_timelines`], for one device.
pub(crate) fn timelines_of(context: &Context) -> Vec<Arc<Timeline>> {
    all_timelines().into_iter().filter(|timeline| std::ptr::eq(timeline.context, context)).collect()
}

/// One stream's tickets. The [layer's documentation](super) gives the order of its locks.
pub(crate) struct Timeline {
    pub(crate) id: Id,
    pub(crate) context: &'static Context,
    raw: Handle<hipStream_t>,
    /// Foreign code may begin a capture on an adopted stream.
    pub(crate) is_adopted: bool,
    enqueue_lock: Mutex<()>,
    /// The last ticket whose work is in the driver's queue. Written under `enqueue_lock`.
    submitted: ModelledAtomicTicket,
    /// The last ticket known to be done. Written under `dependencies`.
    completed: ModelledAtomicTicket,
    /// The last ticket that the driver finished while it was held back from `completed`.
    stopped: AtomicTicket,
    /// The failure count at which none of its work had failed. Written under `dependencies`.
    healthy_at: sync::atomic::AtomicU64,
    /// The last ticket that has a fence.
    fenced: ModelledAtomicTicket,
    /// Where the backlog behind a collective starts, or `Ticket::MAX`.
    backlog_start: ModelledAtomicTicket,
    backlog: Backlog,
    /// The last ticket of the newest collective. Used under `enqueue_lock`.
    collective_end: AtomicTicket,
    /// The sequence of that collective, as `begin_collective` identifies it.
    last_sequence: sync::atomic::AtomicUsize,
    /// Asks the holder of `enqueue_lock` to record a fence.
    wants_fence: AtomicBool,
    /// Changes under `enqueue_lock`, and only while every ticket is done.
    is_capturing: AtomicBool,
    is_closed: AtomicBool,
    /// Set when the last handle is dropped or closed. The poller closes the stream some time later.
    is_retired: sync::atomic::AtomicBool,
    /// The streams that it has lately waited for, by id, and up to which ticket.
    waited_for: sync::Mutex<Vec<(Id, Ticket)>>,
    fences: ModelledSpinMutex<Fences>,
    dependencies: ModelledSpinMutex<Dependencies>,
    releases: Mutex<Releases>,
    conditions: Conditions,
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
            id: Id::next(),
            context,
            raw: Handle(raw),
            is_adopted,
            enqueue_lock: Mutex::default(),
            submitted: ModelledAtomicTicket::new(Ticket::ZERO),
            completed: ModelledAtomicTicket::new(Ticket::ZERO),
            stopped: AtomicTicket::new(Ticket::ZERO),
            healthy_at: 0.into(),
            fenced: ModelledAtomicTicket::new(Ticket::ZERO),
            backlog_start: ModelledAtomicTicket::new(Ticket::MAX),
            backlog: Backlog::default(),
            collective_end: AtomicTicket::new(Ticket::ZERO),
            last_sequence: 0.into(),
            wants_fence: AtomicBool::new(false),
            is_capturing: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            is_retired: false.into(),
            waited_for: sync::Mutex::default(),
            fences: ModelledSpinMutex::default(),
            dependencies: ModelledSpinMutex::default(),
            releases: Mutex::default(),
            conditions: Conditions::default(),
        });
        if is_adopted {
            timeline.note_shared();
        }
        lock(&TIMELINES).insert(timeline.id, Arc::downgrade(&timeline));
        timeline
    }

    /// Stops listing a stream that is closed and done.
    pub(crate) fn unlist(&self) {
        lock(&TIMELINES).remove(&self.id);
    }

    #[inline]
    pub(crate) fn raw(&self) -> hipStream_t {
        self.raw.0
    }

    #[inline]
    pub(crate) fn submitted(&self) -> Ticket {
        self.submitted.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn is_done(&self, ticket: Ticket) -> bool {
        ticket <= self.completed()
    }

    #[inline]
    pub(super) fn completed(&self) -> Ticket {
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

    /// Fails if the results of `ticket` cannot be trusted.
    #[inline]
    pub(crate) fn check(&self, ticket: Ticket) -> Result<()> {
        if self.is_known_healthy() { Ok(()) } else { self.check_dependencies(ticket) }
    }

    #[inline]
    fn is_known_healthy(&self) -> bool {
        failure_count() == self.healthy_at.load(Ordering::Acquire)
    }

    #[cold]
    fn check_dependencies(&self, ticket: Ticket) -> Result<()> {
        let mut dependencies = self.dependencies.lock();
        let failures = failure_count();
        let failure = dependencies.failure_at(ticket, self.completed()).cloned();
        if !dependencies.has_failed() {
            self.healthy_at.store(failures, Ordering::Release);
        }
        failure.map_or(Ok(()), Err)
    }

    /// Fails if the stream takes no more work.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.is_known_healthy() && !self.is_closed() {
            Ok(())
        } else {
            self.check_open_slow_path()
        }
    }

    #[cold]
    fn check_open_slow_path(&self) -> Result<()> {
        self.check(Ticket::MAX).map_err(|error| {
            error.with_note(
                "this stream depended on that work and has failed permanently; create a new one",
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
        let mut dependencies = self.dependencies.lock();
        dependencies.fail(self.completed() + 1, error);
    }

    /// Whether unfinished work here may be waiting for another rank.
    #[inline]
    pub(crate) fn has_unfinished_collective(&self) -> bool {
        self.backlog_start() != Ticket::MAX
    }

    /// Whether a wait for `ticket` may be a wait for another rank.
    #[inline]
    pub(crate) fn is_behind_collective(&self, ticket: Ticket) -> bool {
        ticket >= self.backlog_start() && !self.is_done(ticket)
    }

    /// Whether its later work is known to come after `ticket` of `source`.
    pub(crate) fn has_waited_for(&self, source: &Self, ticket: Ticket) -> bool {
        lock(&self.waited_for).iter().any(|&(id, last)| id == source.id && last >= ticket)
    }

    pub(crate) fn note_wait(&self, source: &Self, ticket: Ticket) {
        const MOST_SOURCES: usize = 16;
        let mut known = lock(&self.waited_for);
        if let Some((_, last)) = known.iter_mut().find(|(id, _)| *id == source.id) {
            *last = ticket.max(*last);
        } else {
            known.truncate(MOST_SOURCES - 1);
            known.insert(0, (source.id, ticket));
        }
    }

    #[inline]
    pub(super) fn backlog_start(&self) -> Ticket {
        self.backlog_start.load(Ordering::Relaxed)
    }

    /// The first ticket that may be waiting for another rank, and the last call on its communicator.
    pub(crate) fn oldest_collective(&self) -> Option<(Ticket, Call)> {
        let (first, call) = self.dependencies.lock().first_collective()?;
        Some((first.max(self.completed() + 1), call))
    }

    /// Notes that the driver has finished everything up to `ticket`.
    pub(super) fn advance(&self, mut ticket: Ticket) {
        if self.has_unfinished_collective() {
            deliver_failures();
        }
        let mut dependencies = self.dependencies.lock();
        let was_completed = self.completed();
        if let Some(first_held) = dependencies.first_held(was_completed) {
            self.stopped.raise_to(ticket);
            ticket = ticket.min(first_held - 1);
        }
        if ticket > was_completed {
            dependencies.advance(was_completed, ticket);
            self.completed.store(ticket, Ordering::Release);
            self.update_backlog_start(&dependencies);
            self.count_backlog();
        }
    }

    fn update_backlog_start(&self, dependencies: &Dependencies) {
        let start = dependencies
            .first_collective()
            .map_or(Ticket::MAX, |(first, _)| first.max(self.completed()));
        self.backlog_start.store(start, Ordering::Relaxed);
    }
}

#[cfg(all(test, feature = "emulator", not(loom)))]
mod tests {
    use std::time::Duration;

    use crate::base::sync::{Deadline, poll_until};
    use crate::ext::Sequence;
    use crate::{Backend, Device, Error, Runtime};

    #[test]
    fn another_streams_failure_costs_one_slow_check() {
        Runtime::builder().backend(Backend::Emulator).init().unwrap();
        let stream = Device::new(0).unwrap().stream().unwrap();
        let buffer = stream.alloc::<u8>(1).unwrap();
        Sequence::new().fail(Error::aborted("elsewhere"));
        assert!(!stream.inner.timeline.is_known_healthy());
        stream.zero(&buffer).unwrap();
        assert!(stream.inner.timeline.is_known_healthy() && !crate::track::has_live_failure());
    }

    #[test]
    fn a_refresh_in_the_background_outlasts_another_threads_query() {
        Runtime::builder().backend(Backend::Emulator).init().unwrap();
        let stream = Device::new(0).unwrap().stream().unwrap();
        stream.zero(&stream.alloc::<u8>(1).unwrap()).unwrap();
        let timeline = &stream.inner.timeline;
        let refresh_beside_a_query = || {
            let query = timeline.lock_fences();
            timeline.refresh_in_background();
            std::thread::sleep(Duration::from_millis(20));
            drop(query);
            std::thread::sleep(Duration::from_millis(20));
            timeline.is_done(timeline.submitted())
        };
        assert!(poll_until(Deadline::after(Duration::from_secs(5)), refresh_beside_a_query));
    }
}
