//! Timelines with no stream, for work that other code launches and that we only observe.
//!
//! Such a timeline never calls the driver. A ticket is done once its conditions hold, and those of
//! every ticket before it.

use std::collections::VecDeque;
use std::ptr;
use std::sync::{Arc, Mutex};

use super::{EnqueueGuard, Marker, Timeline};
use crate::base::sync::lock;
use crate::driver::Context;
use crate::track::counters::Ticket;

/// It must not block. It is called with the timeline's fence lock held.
type Condition = Arc<dyn Fn() -> bool + Send + Sync>;

/// The conditions that have not been seen to hold, oldest first.
#[derive(Default)]
pub(super) struct Conditions(Mutex<VecDeque<(Ticket, Condition)>>);

impl Timeline {
    pub(crate) fn observed(context: &'static Context) -> Arc<Self> {
        // SAFETY: a timeline with a null handle never gives it to the driver.
        unsafe { Self::new(context, ptr::null_mut(), false) }
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.raw().is_null()
    }

    /// Brings an observed timeline up to date. Call with the fence lock held.
    #[cold]
    pub(super) fn check_conditions(&self) {
        let submitted = self.submitted();
        loop {
            let oldest = lock(&self.conditions.0).front().cloned();
            let Some((ticket, holds)) = oldest else { return self.advance(submitted) };
            // The condition may be about another timeline's work, which waits for ours so far.
            self.advance(submitted.min(ticket - 1));
            if !holds() {
                return;
            }
            lock(&self.conditions.0).pop_front();
        }
    }
}

impl EnqueueGuard<'_> {
    /// Keeps the work that is being added to an observed timeline unfinished until `holds`.
    pub(crate) fn finish_when(&self, holds: impl Fn() -> bool + Send + Sync + 'static) {
        let ticket = self.timeline.submitted() + 1;
        lock(&self.timeline.conditions.0).push_back((ticket, Arc::new(holds)));
    }

    /// Stands in for a wait between two timelines of which one is observed. No device can be made to
    /// wait, so the library orders that work itself. Observed work may be entered after work that it
    /// ran ahead of, and must not count as done before that work is.
    #[cold]
    pub(super) fn wait_without_driver(&self, source: &Marker) {
        if self.timeline.is_observed() {
            let source = source.clone();
            self.finish_when(move || {
                source.update();
                source.has_ended()
            });
        }
    }
}
