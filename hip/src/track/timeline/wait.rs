//! Waiting on the host. It always polls, so that it can notice a failure or a deadline.

use std::time::Duration;

use super::{EnqueueGuard, Timeline};
use crate::base::sync::{Backoff, Deadline, poll_until};
use crate::base::{Call, CaptureRule, Error, Result};
use crate::track::counters::Ticket;

/// After this, a wait records a fence, in case foreign work keeps the stream from ever being idle.
const FENCE_AFTER: Duration = Duration::from_millis(20);
/// How long a query tries for a lock before it concludes that the holder is stuck behind work.
const QUERY_LOCK_TIMEOUT: Duration = Duration::from_millis(250);
/// The same, for a refresh that a deadline or an abort depends on.
pub(super) const REFRESH_LOCK_TIMEOUT: Duration = Duration::from_millis(100);

/// How to wait.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) call: Call,
    pub(crate) deadline: Deadline,
    pub(crate) spins: bool,
}

impl Wait {
    pub(crate) fn new(call: Call, deadline: Deadline) -> Self {
        Self { call, deadline, spins: true }
    }

    pub(crate) fn forever(call: Call) -> Self {
        Self::new(call, Deadline::NEVER)
    }

    pub(crate) fn timed_out(&self) -> Error {
        Error::timeout(
            format!("{} at {}", self.call.name, self.call.location),
            self.deadline.timeout(),
        )
    }
}

impl Timeline {
    /// Waits until `ticket` is done, and fails if its results cannot be trusted.
    pub(crate) fn wait(&self, ticket: Ticket, wait: Wait) -> Result<()> {
        self.wait_until_done(ticket, wait, None)?;
        self.release_due();
        self.check(ticket)
    }

    /// Like [`wait`](Self::wait), but succeeds once `ticket` is done, even if its work failed.
    pub(crate) fn wait_until_done(
        &self,
        ticket: Ticket,
        wait: Wait,
        guard: Option<&EnqueueGuard<'_>>,
    ) -> Result<()> {
        if self.is_done(ticket) {
            return Ok(());
        }
        let spin = if wait.spins { self.context.driver.spin_time } else { Duration::ZERO };
        let mut backoff = Backoff::new(spin);
        let fenceless = Deadline::after(FENCE_AFTER);
        while !self.poll_for(wait.call, ticket, guard, !fenceless.has_passed())?.unwrap_or(false) {
            self.check(ticket)?;
            if wait.deadline.has_passed() {
                return Err(wait.timed_out());
            }
            backoff.pause();
        }
        Ok(())
    }

    /// Whether `ticket` is done and can be trusted, without waiting for it.
    pub(crate) fn query(&self, call: Call, ticket: Ticket) -> Result<bool> {
        let mut answer = Ok(None);
        poll_until(Deadline::after(QUERY_LOCK_TIMEOUT), || {
            answer = self.poll_for(call, ticket, None, true);
            !matches!(answer, Ok(None))
        });
        self.check(ticket)?;
        Ok(answer?.unwrap_or(false))
    }

    /// Whether all work is done, foreign work included. It first calls `allow`, which can refuse
    /// the query.
    pub(crate) fn query_all(
        &self,
        allow: impl FnOnce(&EnqueueGuard<'_>) -> Result<()>,
    ) -> Result<bool> {
        let Some(mut guard) = self.lock_enqueue_within(Deadline::after(QUERY_LOCK_TIMEOUT)) else {
            return self.check(Ticket::MAX).map(|()| false);
        };
        allow(&guard)?;
        let mut locked = self.lock_fences();
        // A ticket for each call would let a polling loop fill the backlog.
        if self.has_unfinished_collective() && !locked.poll(self.submitted(), Some(&guard), true)? {
            return self.check(Ticket::MAX).map(|()| false);
        }
        let ticket = guard.next_ticket();
        guard.publish();
        let is_done = locked.poll(ticket, Some(&guard), true)?;
        self.check(ticket).map(|()| is_done)
    }

    /// `None` if another thread is asking the driver.
    fn poll_for(
        &self,
        call: Call,
        ticket: Ticket,
        guard: Option<&EnqueueGuard<'_>>,
        may_skip_fence: bool,
    ) -> Result<Option<bool>> {
        if self.is_done(ticket) {
            return Ok(Some(true));
        }
        let Some(mut locked) = self.try_lock_fences() else { return Ok(None) };
        let is_done = locked.poll(ticket, guard, may_skip_fence)?;
        // The lock is still held, so an unfinished stream is still alive.
        if !is_done && self.is_in_foreign_capture()? {
            return Err(call.violates(CaptureRule::StreamIsCapturing, None));
        }
        Ok(Some(is_done))
    }

    /// Brings what is known of the stream's progress up to date, if that needs no waiting.
    pub(crate) fn refresh(&self) {
        self.refresh_with(None);
    }

    /// Returns false if another thread is asking the driver. One that spins in a wait does so for much
    /// of the time, and asks only about its own ticket.
    pub(super) fn try_refresh(&self) -> bool {
        self.refresh_with(None)
    }

    fn refresh_with(&self, guard: Option<&EnqueueGuard<'_>>) -> bool {
        let Some(mut locked) = self.try_lock_fences() else { return false };
        if let Err(error) =
            locked.retire_finished().and_then(|()| locked.poll(self.submitted(), guard, false))
        {
            log::debug!("cannot poll a stream: {error}");
        }
        true
    }
}

impl EnqueueGuard<'_> {
    pub(super) fn refresh(&self) {
        self.timeline.refresh_with(Some(self));
    }

    /// Waits for all work, foreign work included, while none can be added.
    pub(crate) fn drain(&mut self, wait: Wait) -> Result<()> {
        let ticket = self.next_ticket();
        self.publish();
        self.timeline.wait_until_done(ticket, wait, Some(self))?;
        self.timeline.check(ticket)
    }
}
