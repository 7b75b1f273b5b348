//! A position in a stream's work.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Timeline;
use super::wait::REFRESH_LOCK_TIMEOUT;
use crate::base::sync::{Deadline, poll_until};
use crate::base::{Result, process};
use crate::track::counters::Ticket;
use crate::track::health::Health;
use crate::worker::helper::OnDrop;

/// A position in a stream's work. A watchdog can use it to see whether that work has ended.
///
/// Unlike an [`Event`](crate::Event), it takes no driver call to make. Checking it can never harm a
/// capture, so every capture mode allows that.
#[derive(Clone)]
pub struct Marker {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) ticket: Ticket,
}

impl Marker {
    #[inline]
    pub(crate) fn new(timeline: &Arc<Timeline>, ticket: Ticket) -> Self {
        Self { timeline: Arc::clone(timeline), ticket }
    }

    /// The end of the work that is in the stream's queue now.
    pub(crate) fn end_of(timeline: Arc<Timeline>) -> Self {
        Self { ticket: timeline.submitted(), timeline }
    }

    #[inline]
    pub(crate) fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }

    /// False while the submission that took the ticket is still running.
    pub(crate) fn is_enqueued(&self) -> bool {
        self.timeline.submitted() >= self.ticket
    }

    /// Whether the work is known to have ended, successfully or not. It takes no lock and does not
    /// call the driver.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.timeline.is_done(self.ticket)
    }

    /// Like [`has_ended`](Self::has_ended), but also true for failed work that the device has left
    /// while its sequence [holds its resources](crate::ext::Sequence::hold_resources).
    #[doc(hidden)]
    pub fn has_stopped(&self) -> bool {
        self.has_ended() || self.timeline.stopped.load(Ordering::Acquire) >= self.ticket
    }

    /// Whether it is queued behind `oldest`, which is the oldest unfinished work of `health`.
    pub(in crate::track) fn is_behind(&self, oldest: &Self, health: &Arc<Health>) -> bool {
        if self.is_on(&oldest.timeline) {
            self.ticket > oldest.ticket
        } else {
            self.timeline.dependencies.lock().inherits(health, self.ticket)
        }
    }

    /// Returns an error if the work, or any work that it depends on, has failed.
    pub fn check(&self) -> Result<()> {
        self.timeline.check(self.ticket)
    }

    /// Asks the driver how far the stream has got, without waiting for it.
    pub fn update(&self) {
        if !self.has_ended() && process::ensure_usable().is_ok() {
            self.timeline.refresh();
        }
    }

    /// Like [`update`](Self::update) for each, but it briefly waits its turn if another thread is
    /// asking the driver.
    #[doc(hidden)]
    pub fn update_all_in_turn<'a>(markers: impl IntoIterator<Item = &'a Self>) {
        let deadline = Deadline::after(REFRESH_LOCK_TIMEOUT);
        for marker in markers.into_iter().filter(|_| process::ensure_usable().is_ok()) {
            poll_until(deadline, || marker.has_ended() || marker.timeline.try_refresh());
        }
    }

    /// Like [`clean_up`](crate::ext::clean_up), once the work has ended.
    pub fn clean_up_after(&self, release: impl FnOnce() + Send + 'static) {
        self.timeline.keep_until(self.ticket, OnDrop::new(release));
    }

    /// Like [`update`](Self::update), but on a background thread. For a caller that must keep
    /// running even if the driver is stuck.
    pub fn update_in_background(&self) {
        if !self.has_ended() {
            self.timeline.refresh_in_background();
        }
    }
}

/// Markers are equal if they are of one submission.
impl PartialEq for Marker {
    fn eq(&self, other: &Self) -> bool {
        self.is_on(&other.timeline) && self.ticket == other.ticket
    }
}

impl Eq for Marker {}

impl fmt::Debug for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Marker")
            .field("stream", &self.timeline.id)
            .field("has_ended", &self.has_ended())
            .finish()
    }
}
