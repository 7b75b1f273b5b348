//! Keeping values until a ticket is done, and waking futures then.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::Timeline;
use super::wait::REFRESH_LOCK_TIMEOUT;
use crate::base::sync::{Deadline, lock};
use crate::base::{Result, process};
use crate::track::counters::{Id, Ticket};
use crate::worker::{contain_panic, poller};

/// After this many failed polls in a row, we take the device to be lost.
const MOST_FAILED_POLLS: u32 = 8;

#[derive(Default)]
pub(super) struct Releases {
    /// These are dropped on any thread, so their destructors must not block or call the driver.
    values: BTreeMap<Ticket, Vec<Box<dyn Send>>>,
    /// By ticket, and by the number of the future that waits.
    wakers: BTreeMap<(Ticket, Id), Waker>,
    is_polled: bool,
}

impl Timeline {
    /// Drops `value` once `ticket` is done. If that is never known, it is leaked.
    pub(crate) fn keep_until(self: &Arc<Self>, ticket: Ticket, value: impl Send + 'static) {
        if !process::is_running() {
            mem::forget(value);
        } else if !self.is_done(ticket) {
            self.change_releases(|releases| {
                releases.values.entry(ticket).or_default().push(Box::new(value))
            });
        }
    }

    /// Wakes `waker` once `ticket` is done or has failed, in place of that future's earlier one.
    pub(crate) fn wake_at(self: &Arc<Self>, ticket: Ticket, future: Id, waker: &Waker) {
        // A waker is the user's code, so it is neither cloned nor dropped under the lock.
        let (waker, mut earlier) = (waker.clone(), None);
        self.change_releases(|releases| earlier = releases.wakers.insert((ticket, future), waker));
    }

    pub(crate) fn forget_waker(&self, ticket: Ticket, future: Id) {
        let _waker = lock(&self.releases).wakers.remove(&(ticket, future));
    }

    /// Has the polling thread bring this stream's progress up to date.
    pub(crate) fn refresh_in_background(self: &Arc<Self>) {
        let (timeline, deadline) = (Arc::clone(self), Deadline::after(REFRESH_LOCK_TIMEOUT));
        poller::add(move || {
            let is_over = timeline.try_refresh() || deadline.has_passed();
            if is_over { Poll::Ready(()) } else { Poll::Pending }
        });
    }

    /// Whether some value is dropped when `ticket` is done, or before.
    pub(crate) fn keeps_values_until(&self, ticket: Ticket) -> bool {
        lock(&self.releases).values.first_key_value().is_some_and(|(&first, _)| first <= ticket)
    }

    /// Drops the values whose tickets are done.
    pub(crate) fn release_due(&self) {
        let mut releases = lock(&self.releases);
        if releases.values.first_key_value().is_some_and(|(&ticket, _)| self.is_done(ticket)) {
            let later = releases.values.split_off(&(self.completed() + 1));
            let due = mem::replace(&mut releases.values, later);
            drop(releases);
            drop(due);
        }
    }

    fn change_releases(self: &Arc<Self>, change: impl FnOnce(&mut Releases)) {
        let mut releases = lock(&self.releases);
        change(&mut releases);
        if !mem::replace(&mut releases.is_polled, true) {
            drop(releases);
            let timeline = Arc::clone(self);
            let mut failed_polls = 0;
            poller::add(move || timeline.serve_releases(&mut failed_polls));
        }
    }

    fn serve_releases(&self, failed_polls: &mut u32) -> Poll<()> {
        match self.poll_releases() {
            Ok(()) => *failed_polls = 0,
            Err(_) if *failed_polls < MOST_FAILED_POLLS => *failed_polls += 1,
            Err(error) => {
                log::warn!("leaking what a stream may still use, as it cannot be polled: {error}");
                self.fail(&error);
                mem::forget(mem::take(&mut lock(&self.releases).values));
            }
        }
        self.release_due();

        let mut releases = lock(&self.releases);
        let mut settled = Vec::new();
        while let Some(first) = releases.wakers.first_entry()
            && self.is_done(first.key().0)
        {
            settled.push(first.remove());
        }
        while let Some(last) = releases.wakers.last_entry()
            && self.check(last.key().0).is_err()
        {
            settled.push(last.remove());
        }
        releases.is_polled = !(releases.values.is_empty() && releases.wakers.is_empty());
        let progress = if releases.is_polled { Poll::Pending } else { Poll::Ready(()) };
        drop(releases);
        for waker in settled {
            contain_panic(|| waker.wake());
        }
        progress
    }

    fn poll_releases(&self) -> Result<()> {
        let releases = lock(&self.releases);
        let awaited = releases.wakers.keys().next_back().map(|&(ticket, _)| ticket);
        let last = awaited.max(releases.values.keys().next_back().copied());
        drop(releases);
        let (Some(last), Some(mut locked)) = (last, self.try_lock_fences()) else { return Ok(()) };
        locked.retire_finished()?;
        locked.poll(last, None, false).map(drop)
    }
}
