//! Every driver call that asks how far a stream has got, or changes whether it is capturing.
//!
//! They share one lock. A stream is drained before it captures or is destroyed, and nobody asks the
//! driver about a ticket that is done, so no query can reach a capture or a dead stream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hip_sys::hipError_t;

use super::{EnqueueGuard, Marker, Timeline};
use crate::base::Result;
use crate::base::sync::{Deadline, ModelledSpinGuard, try_within};
use crate::driver::{RawEvent, ffi};
use crate::track::counters::Ticket;

/// With this many fences unread, recording another first retires the finished ones.
const RETIRE_EVERY: usize = 128;
/// How long an optional fence waits for the lock.
const FENCE_LOCK_TIMEOUT: Duration = Duration::from_millis(5);

struct Fence {
    ticket: Ticket,
    event: Arc<RawEvent>,
}

/// Fences of tickets that are not known to be done, oldest first.
#[derive(Default)]
pub(super) struct Fences(VecDeque<Fence>);

/// A timeline whose fence lock is held.
pub(super) struct FenceGuard<'a> {
    timeline: &'a Timeline,
    fences: ModelledSpinGuard<'a, Fences>,
}

impl Timeline {
    pub(super) fn lock_fences(&self) -> FenceGuard<'_> {
        FenceGuard { timeline: self, fences: self.fences.lock() }
    }

    /// Blocks until no thread is still asking the driver about a stream that is closed and done.
    pub(crate) fn await_last_query(&self) {
        drop(self.lock_fences());
    }

    pub(super) fn try_lock_fences(&self) -> Option<FenceGuard<'_>> {
        self.fences.try_lock().map(|fences| FenceGuard { timeline: self, fences })
    }
}

impl FenceGuard<'_> {
    /// Asks the driver whether `ticket` is done. `guard` is the caller's enqueue guard, if it has
    /// one. With `may_skip_fence`, no fence is recorded while `ticket` is the stream's last. That
    /// suits a caller that will ask again soon.
    pub(super) fn poll(
        &mut self,
        ticket: Ticket,
        guard: Option<&EnqueueGuard<'_>>,
        may_skip_fence: bool,
    ) -> Result<bool> {
        let timeline = self.timeline;
        if timeline.is_done(ticket) {
            return Ok(true);
        }
        if timeline.is_observed() {
            timeline.check_conditions();
            return Ok(timeline.is_done(ticket));
        }
        if timeline.is_in_foreign_capture()? {
            return Ok(false);
        }
        let _current = timeline.context.enter()?;
        if let Some(index) = self.covering(ticket) {
            return Ok(self.retire_if_done(index)? && timeline.is_done(ticket));
        }
        // A thread that is blocked on a full queue holds the enqueue lock. Our call would block
        // too.
        let own_guard = if guard.is_none() { timeline.try_lock_enqueue() } else { None };
        if guard.is_none() && own_guard.is_none() {
            timeline.wants_fence.store(true, Ordering::Relaxed);
            return Ok(false);
        }
        let submitted = timeline.submitted();
        if submitted < ticket {
            return Ok(false);
        }
        let context = timeline.context;
        let query =
            context.functions().hipStreamQuery.ok_or_else(|| context.missing("hipStreamQuery"))?;
        // SAFETY: a stream with an unfinished ticket is live and not capturing.
        let status = unsafe { query(timeline.raw()) };
        // Before HIP 6.1, a foreign capture in global mode bars this call even on a relaxed thread.
        // It lets an event be queried.
        if status == hipError_t::hipErrorStreamCaptureUnsupported {
            return self.record(RawEvent::UNTIMED, |_| false);
        }
        if context.check_ready("hipStreamQuery", status)? {
            self.retire(submitted);
            return Ok(timeline.is_done(ticket));
        }
        if !may_skip_fence || submitted > ticket {
            self.record(RawEvent::UNTIMED, |_| ())?;
        }
        Ok(false)
    }

    /// Removes the fences that have fired, which it finds by binary search.
    pub(super) fn retire_finished(&mut self) -> Result<()> {
        let Some(newest) = self.fences.0.len().checked_sub(1) else { return Ok(()) };
        if self.timeline.is_in_foreign_capture()? {
            return Ok(());
        }
        let _current = self.timeline.context.enter()?;
        let mut candidates = if self.retire_if_done(newest)? { 0 } else { newest };
        while candidates > 0 {
            let middle = candidates / 2;
            candidates =
                if self.retire_if_done(middle)? { candidates - middle - 1 } else { middle };
        }
        Ok(())
    }

    fn covering(&self, ticket: Ticket) -> Option<usize> {
        let index = self.fences.0.partition_point(|fence| fence.ticket < ticket);
        (index < self.fences.0.len()).then_some(index)
    }

    fn retire_if_done(&mut self, index: usize) -> Result<bool> {
        let Fence { ticket, event } = &self.fences.0[index];
        // SAFETY: a stream with an unfinished ticket is live and not capturing.
        let is_done = unsafe { event.query() }?;
        if is_done {
            self.retire(*ticket);
        }
        Ok(is_done)
    }

    fn retire(&mut self, ticket: Ticket) {
        let finished = self.fences.0.partition_point(|fence| fence.ticket <= ticket);
        self.fences.0.drain(..finished);
        self.timeline.advance(ticket);
    }

    /// Records a fence for all published tickets, the last of which is not done.
    /// The result is what `keep` makes of its event.
    fn record<R>(&mut self, flags: u32, keep: impl FnOnce(&Arc<RawEvent>) -> R) -> Result<R> {
        let timeline = self.timeline;
        let ticket = timeline.submitted();
        let _current = timeline.context.make_current()?;
        let event = Arc::new(RawEvent::recycled(timeline.context, flags)?);
        // SAFETY: a stream with an unfinished ticket is live, and its device is current.
        unsafe { event.record(timeline.raw()) }?;
        let kept = keep(&event);
        self.fences.0.push_back(Fence { ticket, event });
        timeline.fenced.store(ticket, Ordering::Relaxed);
        timeline.wants_fence.store(false, Ordering::Relaxed);
        if self.fences.0.len().is_multiple_of(RETIRE_EVERY) {
            self.retire_finished()?;
        }
        Ok(kept)
    }
}

impl EnqueueGuard<'_> {
    /// Marks the ticket just taken with an event.
    pub(crate) fn record_event(&self, flags: u32) -> Result<Arc<RawEvent>> {
        let mut locked = self.timeline.lock_fences();
        self.publish();
        locked.record(flags, Arc::clone)
    }

    /// Records a fence if it can. Otherwise whoever needs the fence records it later, and sees the
    /// error.
    pub(super) fn fence_if_possible(&self) {
        let timeline = self.timeline;
        let attempt = || timeline.try_lock_fences();
        let locked = attempt().or_else(|| try_within(Deadline::after(FENCE_LOCK_TIMEOUT), attempt));
        let Some(mut locked) = locked else { return };
        if !timeline.is_done(timeline.submitted())
            && !timeline.is_observed()
            && timeline.is_in_foreign_capture().is_ok_and(|is_capturing| !is_capturing)
            && let Err(error) = locked.record(RawEvent::UNTIMED, |_| ())
        {
            log::debug!("cannot record a fence: {error}");
        }
    }

    /// Makes this stream's later work wait for a published ticket of another stream.
    /// Returns false, having done nothing, if foreign code is capturing on that stream.
    pub(crate) fn enqueue_wait(&self, source: &Marker) -> Result<bool> {
        if self.timeline.is_observed() || source.timeline.is_observed() {
            self.wait_without_driver(source);
            return Ok(true);
        }
        let (source, ticket) = (&*source.timeline, source.ticket);
        if source.is_done(ticket) {
            return Ok(true);
        }
        let mut locked = source.lock_fences();
        if source.is_done(ticket) {
            return Ok(true);
        }
        if source.is_in_foreign_capture()? {
            return Ok(false);
        }
        let event = match locked.covering(ticket) {
            Some(index) => Arc::clone(&locked.fences.0[index].event),
            None => locked.record(RawEvent::UNTIMED, Arc::clone)?,
        };
        let context = self.timeline.context;
        let _current = context.make_current()?;
        // SAFETY: both streams are live, and the lock keeps `source` from starting a capture.
        unsafe { ffi!(context, hipStreamWaitEvent(self.timeline.raw(), event.raw(), 0)) }?;
        Ok(true)
    }

    /// Runs `begin`, which puts the stream in a capture, with no fence call under way.
    /// Every ticket must be done.
    pub(crate) fn enter_capture(&self, begin: impl FnOnce() -> Result<()>) -> Result<()> {
        debug_assert!(self.timeline.is_done(self.timeline.submitted()));
        let _locked = self.timeline.lock_fences();
        begin()?;
        self.timeline.is_capturing.store(true, Ordering::Release);
        Ok(())
    }

    pub(crate) fn leave_capture(&self) {
        self.timeline.is_capturing.store(false, Ordering::Release);
    }
}
