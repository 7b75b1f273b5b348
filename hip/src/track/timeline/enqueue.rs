//! The lock that is held while work is added to a stream.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::backlog::{COLLECTIVE_WEIGHT, FENCE_INTERVAL};
use super::{Marker, Timeline};
use crate::base::Result;
use crate::base::sync::{Deadline, MutexGuard, lock, lock_within, try_lock};
use crate::track::counters::Ticket;
use crate::track::health::{Health, Inheritance, WorkItem};

impl Timeline {
    #[inline]
    pub(crate) fn lock_enqueue(&self) -> EnqueueGuard<'_> {
        EnqueueGuard::new(self, lock(&self.enqueue_lock))
    }

    pub(crate) fn lock_enqueue_within(&self, deadline: Deadline) -> Option<EnqueueGuard<'_>> {
        lock_within(&self.enqueue_lock, deadline).map(|lock| EnqueueGuard::new(self, lock))
    }

    pub(crate) fn try_lock_enqueue(&self) -> Option<EnqueueGuard<'_>> {
        try_lock(&self.enqueue_lock).map(|lock| EnqueueGuard::new(self, lock))
    }
}

/// Holds a stream's enqueue lock, which is needed to add work or to change the stream's state.
/// Dropping it publishes the tickets that were taken, and may record a fence.
pub(crate) struct EnqueueGuard<'a> {
    pub(crate) timeline: &'a Timeline,
    /// What `submitted` will be when this is dropped.
    last_ticket: Ticket,
    _lock: MutexGuard<'a, ()>,
}

impl<'a> EnqueueGuard<'a> {
    #[inline]
    fn new(timeline: &'a Timeline, lock: MutexGuard<'a, ()>) -> Self {
        Self { timeline, last_ticket: timeline.submitted(), _lock: lock }
    }

    /// Takes a ticket for the work that is enqueued next. It also covers any foreign work so far.
    #[inline]
    pub(crate) fn next_ticket(&mut self) -> Ticket {
        self.last_ticket = self.last_ticket + 1;
        self.last_ticket
    }

    /// Lets fences cover the tickets taken so far. Their work must be in the driver's queue.
    #[inline]
    pub(crate) fn publish(&self) {
        self.timeline.submitted.store(self.last_ticket, Ordering::Release);
    }

    /// Makes `ticket` an item of `health`. All later work on the stream then depends on it.
    #[inline]
    pub(crate) fn depend_on(&mut self, ticket: Ticket, health: &Arc<Health>, item: WorkItem) {
        self.add_dependency(ticket, health, item, true);
    }

    #[inline(always)]
    fn add_dependency(
        &mut self,
        ticket: Ticket,
        health: &Arc<Health>,
        item: WorkItem,
        is_own: bool,
    ) {
        if health.is_collective {
            self.begin_collective(ticket, if is_own { Arc::as_ptr(health).addr() } else { 0 });
        }
        let mut dependencies = self.timeline.dependencies.lock();
        dependencies.add(health, item, ticket, is_own, self.timeline.completed());
        if dependencies.wants_fence() {
            self.request_fence();
        }
        // A later collective does not move the start of a backlog.
        if health.is_collective && !self.timeline.has_unfinished_collective() {
            self.timeline.update_backlog_start(&dependencies);
        }
    }

    /// Records a fence before the collective at `ticket`. It cannot be inserted later, and without
    /// it a wait for earlier work would also wait for the other ranks, which may be waiting for the
    /// waiter.
    ///
    /// `sequence` identifies the collective's sequence, or is 0 for work that only waits for one.
    /// Between two collectives of one sequence, its owner asks for a fence if it needs one.
    #[inline]
    fn begin_collective(&mut self, ticket: Ticket, sequence: usize) {
        let (timeline, submitted) = (self.timeline, self.timeline.submitted());
        let is_repeat = sequence != 0
            && timeline.last_sequence.load(Ordering::Relaxed) == sequence
            && timeline.collective_end.load(Ordering::Relaxed) >= submitted;
        if !is_repeat {
            if submitted > timeline.fenced.load(Ordering::Relaxed) {
                self.fence_if_possible();
            }
            timeline.last_sequence.store(sequence, Ordering::Relaxed);
        }
        self.last_ticket = self.last_ticket.max(ticket + COLLECTIVE_WEIGHT - 1);
        timeline.collective_end.store(self.last_ticket, Ordering::Relaxed);
    }

    /// Whether a collective was enqueued under this guard.
    #[inline]
    pub(super) fn has_enqueued_collective(&self) -> bool {
        self.timeline.collective_end.load(Ordering::Relaxed) > self.timeline.submitted()
    }

    /// Accounts for work that was added behind an unfinished collective.
    #[inline(never)]
    fn extend_backlog(&self) {
        let timeline = self.timeline;
        if timeline.is_undercounted() {
            let _watches = timeline.dependencies.lock();
            timeline.count_backlog();
        }
        let unfenced_since = timeline.backlog_start().max(timeline.fenced.load(Ordering::Relaxed));
        if self.last_ticket.since(unfenced_since) >= FENCE_INTERVAL {
            self.request_fence();
        }
    }

    /// Makes `ticket` depend on all that `source` depends on. Fails if the work at `source` has
    /// failed.
    pub(crate) fn inherit_dependencies(&mut self, ticket: Ticket, source: &Marker) -> Result<()> {
        let (source, source_ticket) = (&*source.timeline, source.ticket);
        let known = self.timeline.dependencies.lock().inherited_from(source.id);
        let inherited = {
            let mut dependencies = source.dependencies.lock();
            if let Some(error) = dependencies.failure_at(source_ticket, source.completed()) {
                return Err(error.clone());
            }
            if source.is_done(source_ticket) {
                return Ok(());
            }
            dependencies.covering(known, source_ticket)
        };
        self.add_dependencies(ticket, inherited);
        self.timeline.dependencies.lock().note_inherited(source.id, source_ticket);
        Ok(())
    }

    /// Like `inherit_dependencies`, for work that may have failed already. This stream then fails too.
    pub(crate) fn inherit_failed_dependencies(&mut self, ticket: Ticket, source: &Marker) {
        let inherited = source.timeline.dependencies.lock().covering(Ticket::ZERO, source.ticket);
        self.add_dependencies(ticket, inherited);
    }

    fn add_dependencies(&mut self, ticket: Ticket, inherited: Inheritance) {
        inherited
            .iter()
            .for_each(|(health, item)| self.add_dependency(ticket, health, *item, false));
    }

    pub(crate) fn request_fence(&self) {
        self.timeline.wants_fence.store(true, Ordering::Relaxed);
    }

    /// Refuses all later work.
    pub(crate) fn close(&self) {
        self.timeline.is_closed.store(true, Ordering::Release);
    }
}

impl Drop for EnqueueGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let timeline = self.timeline;
        if self.last_ticket == timeline.submitted() {
            return;
        }
        self.publish();
        if timeline.has_unfinished_collective() {
            self.extend_backlog();
        }
        if timeline.wants_fence.load(Ordering::Relaxed) {
            self.fence_if_possible();
        }
    }
}
