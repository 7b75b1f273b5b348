//! Which streams have used a resource, and up to where.

use std::sync::Arc;

use super::Timeline;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Clone)]
struct Use {
    timeline: Arc<Timeline>,
    last: u64,
    last_write: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Usage(Vec<Use>);

impl Usage {
    /// All work so far on these streams. For resources whose uses are not worth counting.
    pub(crate) fn all_of(timelines: Vec<Arc<Timeline>>) -> Self {
        Self(
            timelines
                .into_iter()
                .map(|timeline| Use { last: timeline.submitted(), last_write: 0, timeline })
                .collect(),
        )
    }

    #[inline]
    pub(crate) fn knows(&self, timeline: &Arc<Timeline>) -> bool {
        self.0.iter().any(|known| Arc::ptr_eq(&known.timeline, timeline))
    }

    #[inline]
    pub(crate) fn note(&mut self, timeline: &Arc<Timeline>, ticket: u64, access: Access) {
        let written = if access == Access::Write { ticket } else { 0 };
        match self.0.iter_mut().find(|known| Arc::ptr_eq(&known.timeline, timeline)) {
            Some(known) => (known.last, known.last_write) = (ticket, known.last_write.max(written)),
            None => {
                self.add(Use { timeline: Arc::clone(timeline), last: ticket, last_write: written })
            }
        }
    }

    fn add(&mut self, new: Use) {
        // Streams that are gone matter only if they left garbage.
        self.0.retain(|old| {
            !old.timeline.is_closed()
                || !old.timeline.is_done(old.last)
                || old.timeline.check(old.last_write).is_err()
        });
        self.0.push(new);
    }

    /// Fails if failed work may have written to the resource.
    pub(crate) fn check_writes(&self) -> Result<()> {
        self.0.iter().try_for_each(|known| known.timeline.check(known.last_write))
    }

    pub(crate) fn unfinished(&self) -> impl Iterator<Item = (&Arc<Timeline>, u64)> {
        self.0
            .iter()
            .filter(|known| !known.timeline.is_done(known.last))
            .map(|known| (&known.timeline, known.last))
    }

    /// Drops `value` once every use is done. Its destructor must not block or call the driver.
    pub(crate) fn keep(&self, value: impl Send + Sync + 'static) {
        if self.unfinished().next().is_some() {
            let shared = Arc::new(value);
            self.unfinished()
                .for_each(|(timeline, ticket)| timeline.keep_until(ticket, Arc::clone(&shared)));
        }
    }
}
