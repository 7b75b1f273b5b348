//! The steps of enqueuing that are taken once for each communicator.

use std::sync::Arc;

use hip::ext::{self, Submission};
use hip::{Result, Stream};

use super::{backlog, tracking};
use crate::collective::call::PlannedCall;
use crate::flight::FlightRecorder;
use crate::library::QueueLoad;
use crate::state::{CommOwner, CommState, GroupDigest};
use crate::sync::retry;

/// About the most device memory that the library takes for the connections of one first call.
const CONNECTION_BYTES: usize = 512 << 20;
/// With less than this free, the library cannot connect, and its failure would end the communicator.
const LEAST_CONNECTION_BYTES: usize = 16 << 20;

/// Blocks until the stream's work so far is done, or the communicator has failed.
#[cold]
fn await_stream(state: &CommState, stream: &Stream) -> Result<()> {
    let end = stream.record_event()?;
    let outcome = || end.query().map(|is_done| is_done.then_some(())).transpose();
    retry(outcome, |_| state.sequence.check())?
}

/// What one communicator enqueues at once: a single call, or all its calls in a group.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub(super) owner: &'a Arc<CommOwner>,
    /// Which of a group's main streams it goes to.
    pub(super) stream_index: usize,
    pub(super) load: QueueLoad,
    /// Set if it has several collectives.
    pub(super) group_digest: Option<GroupDigest>,
    /// Whether all of it has run before, so that the library has the connections for it.
    pub(super) is_seen: bool,
    /// Whether it is sure to need new connections. A first call of a new size or type only may.
    pub(super) needs_connections: bool,
    /// Whether every rank takes part in some of it.
    pub(super) has_collective: bool,
}

impl<'a> Batch<'a> {
    #[inline]
    pub(super) fn of(call: &PlannedCall<'a>) -> Self {
        let mut batch = Self::empty(call.owner, 0);
        batch.add(call, false);
        batch
    }

    #[inline]
    pub(super) fn empty(owner: &'a Arc<CommOwner>, stream_index: usize) -> Self {
        Self {
            owner,
            stream_index,
            load: QueueLoad::ZERO,
            group_digest: None,
            is_seen: true,
            needs_connections: false,
            has_collective: false,
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, call: &PlannedCall<'_>, is_group: bool) {
        let state = self.state();
        for step in &call.plan.steps {
            self.load += step.primitive.load(state.size);
            self.has_collective |= step.primitive.is_collective();
            let shape = step.shape(is_group);
            if !state.seen_calls.is_seen(shape, step.count) {
                self.is_seen = false;
                self.needs_connections |= !state.seen_calls.is_connected(shape);
            }
        }
    }

    #[inline]
    pub(super) fn state(&self) -> &'a Arc<CommState> {
        &self.owner.0
    }

    /// Waits for the memory of new connections, and for room in the library's queue. Call with no
    /// lock held.
    #[inline]
    pub(super) fn make_room(&self, stream: &Stream) -> Result<()> {
        let state = self.state();
        if state.size == 1 {
            return Ok(());
        }
        if !self.is_seen {
            self.reserve_memory()?;
        }
        if stream.is_capturing() {
            return Ok(());
        }
        if Arc::strong_count(&state.unseen_graphs) > 1 {
            // Any launch of those graphs that comes before this call is ahead of it on its stream.
            await_stream(state, stream)?;
        }
        backlog::make_room(state, self.load)
    }

    /// Makes `hip`'s pool free its cache, if the library would lack memory for new connections.
    #[cold]
    fn reserve_memory(&self) -> Result<()> {
        let (state, device) = (self.state(), &self.state().device);
        if self.needs_connections {
            ext::await_room_for_library(device, LEAST_CONNECTION_BYTES)?;
        }
        // The pool frees nothing while work of the communicator runs. The first call of a collective
        // waits for every rank to get this far, so waiting for that work adds no risk of a deadlock.
        if self.has_collective && state.running_work().is_some() {
            let pool = device.pool_stats()?;
            let cached = pool.bytes_reserved - pool.bytes_in_use;
            if device.memory_info().is_ok_and(|info| info.free < CONNECTION_BYTES.min(cached)) {
                state.await_work(|_| state.sequence.check()).or_else(|_| state.sequence.check())?;
            }
        }
        ext::reserve_for_library(device, CONNECTION_BYTES)
    }

    #[inline]
    pub(super) fn check_previous_stream(&self, work: &Submission<'_>) -> Result<()> {
        let state = self.state();
        if state.workarounds.uses_previous_stream {
            state.previous_stream.check(state.library, work)?;
        }
        Ok(())
    }

    /// Puts `work` next in the communicator's order. Other threads wait here until it is enqueued.
    #[inline]
    pub(super) fn follow_sequence(&self, work: &mut Submission<'_>) -> Result<()> {
        work.follow(&self.state().sequence)?;
        match work.capture_id() {
            Some(capture) => tracking::join_capture(self.owner, work, capture),
            // Another thread may have taken the room since `make_room`. From here on none can.
            None => backlog::make_room(self.state(), self.load),
        }
    }

    /// Counts it against the library's queue. Call once its calls are in the flight recorder.
    #[inline]
    pub(super) fn count_load(&self, recorder: &mut FlightRecorder, is_capturing: bool) {
        if self.state().size > 1 && !is_capturing {
            backlog::add(self.state(), recorder, self.load);
        }
    }

    /// Whether the library may wait for the peers before it returns.
    #[inline]
    pub(super) fn may_block(&self, is_capturing: bool) -> bool {
        // While capturing, the library may register buffers with its peers, however often it has run.
        let may_wait = is_capturing || !backlog::can_fit(self.state(), self.load);
        !self.is_seen || (may_wait && self.state().size > 1)
    }

    /// Keeps the stream of `work` open, if the library will use it again in the next call.
    #[inline]
    pub(super) fn keep_stream(&self, work: &Submission<'_>) {
        // A batch with no load never reached the library, which still has the stream from before.
        if self.state().workarounds.uses_previous_stream && self.load > QueueLoad::ZERO {
            self.state().previous_stream.set(work);
        }
    }
}
