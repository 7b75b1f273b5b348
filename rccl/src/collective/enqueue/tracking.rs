//! Making each call known to what tracks it: `hip`, the registrations, and the flight recorder.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use hip::Result;
use hip::ext::{Replay, Submission};

use super::backlog;
use crate::collective::call::PlannedCall;
use crate::flight::{FlightRecorder, Operation, OperationKind};
use crate::library::Feature;
use crate::state::{CapturedCalls, CommOwner, CommState, watchdog};
use crate::sync::{SpinGuard, lock};

/// Checks that the communicator and the library can take the call, and makes `work` keep its buffers.
#[inline]
pub(super) fn declare<'env>(
    work: &mut Submission<'env>,
    call: &'env PlannedCall<'_>,
) -> Result<()> {
    let (state, plan) = (call.state(), &call.plan);
    state.check_open()?;
    if work.is_capturing() {
        if state.size > 1 {
            state.library.require(Feature::Capture)?;
        }
        if plan.operation.kind == OperationKind::Barrier {
            // The user cannot see its buffer. A branch that got that next would wait for the barrier.
            plan.buffers().for_each(|buffer| work.retain(Arc::new(buffer.clone())));
        }
    }
    for step in &plan.steps {
        step.primitive.require(state.library)?;
    }
    if let Some((from, to)) = plan.local_copy.as_deref() {
        // Now, so that a refused group has copied nothing.
        work.check_copy(from, to)?;
    } else if let (1, Some(source), Some(destination)) =
        (state.size, &plan.source, &plan.destination)
    {
        // With one rank, the library only copies.
        work.check_copy(source, destination)?;
    }
    if let Some(buffer) = &plan.source {
        work.read(buffer)?;
    }
    if let Some(buffer) = &plan.destination {
        work.write(buffer)?;
    }
    if state.registrations.was_ever_used() {
        plan.buffers().for_each(|buffer| state.registrations.note_use(work, buffer));
    }
    Ok(())
}

/// Enters operations in the flight recorder, which starts their deadlines. Returns the locked
/// recorder.
#[inline]
pub(super) fn enter<'a, 'b>(
    state: &'a Arc<CommState>,
    work: &mut Submission<'_>,
    operations: impl IntoIterator<Item = &'b Operation>,
) -> SpinGuard<'a, FlightRecorder> {
    if state.size > 1 {
        // Without an event after it, a timeout could not tell this operation from a later one.
        work.mark_exactly();
    }
    let mut recorder = state.flight_recorder.lock();
    for operation in operations {
        let marker = work.marker_reusing(recorder.spare_marker());
        recorder.push(operation, marker);
        match work.capture_id() {
            None => watchdog::watch(state),
            Some(capture) => note_captured(state, capture, *operation),
        }
    }
    recorder
}

#[cold]
fn note_captured(state: &CommState, capture: u64, operation: Operation) {
    find_captured(state, capture).inspect(|captured| lock(&captured.calls).push(operation));
}

fn find_captured(state: &CommState, capture: u64) -> Option<Arc<CapturedCalls>> {
    lock(&state.captures).iter().rfind(|(id, _)| *id == capture)?.1.upgrade()
}

/// Makes the graph that is being captured keep the communicator, and tell it of each launch. Call
/// once for each batch.
#[cold]
pub(super) fn join_capture(
    owner: &Arc<CommOwner>,
    work: &mut Submission<'_>,
    capture: u64,
) -> Result<()> {
    if let Some(captured) = find_captured(&owner.0, capture) {
        lock(&captured.calls).begin_batch();
        return Ok(());
    }
    let captured = Arc::new(CapturedCalls {
        owner: Arc::clone(owner),
        calls: Arc::default(),
        is_external: work.is_in_external_capture(),
        exclusion: OnceLock::new(),
    });
    work.on_replay(&captured)?;
    owner.0.was_captured_externally.fetch_or(captured.is_external, Ordering::Relaxed);
    let mut captures = lock(&owner.0.captures);
    captures.retain(|(_, captured)| captured.strong_count() > 0);
    captures.push((capture, Arc::downgrade(&captured)));
    Ok(())
}

/// Each launch of a graph that captured the communicator gets an entry and a deadline of its own.
impl Replay for CapturedCalls {
    fn replayed(&self, launch: &mut Submission<'_>) {
        let operation = Operation::without_data(OperationKind::GraphLaunch, launch.location());
        let state = &self.owner.0;
        let mut recorder = enter(state, launch, [&operation]);
        recorder.note_graph(&self.calls);
        if self.exclusion.get().is_some() {
            // A full queue makes the next call wait. Other launches need no room.
            backlog::add(state, &mut recorder, state.workarounds.queue_capacity);
        }
    }

    fn note_library_host_nodes(&self) {
        let state = &self.owner.0;
        if state.workarounds.calls_overtake_graphs {
            self.exclusion
                .get_or_init(|| self.is_external.then(|| Arc::clone(&state.unseen_graphs)));
        }
    }
}
