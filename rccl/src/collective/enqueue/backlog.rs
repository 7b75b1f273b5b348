//! How much unfinished work a communicator admits.
//!
//! The library queues the work of all of a communicator's streams in one place, and blocks when that
//! is full. A thread that is blocked there holds the `CommLock`, which keeps out the abort that would
//! free it. So callers wait here instead.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use hip::Result;

use crate::flight::FlightRecorder;
use crate::library::QueueLoad;
use crate::state::CommState;
use crate::sync::retry;

/// How many unfinished batches a communicator admits, however small they are.
const MOST_BATCHES: u64 = 1024;

/// The share of the library's queue that a batch of this load counts as.
#[inline]
fn share_of(state: &CommState, load: QueueLoad) -> QueueLoad {
    load.max(QueueLoad(state.workarounds.queue_capacity.0 / MOST_BATCHES))
}

/// Whether the library's queue can hold this much.
#[inline]
pub(super) fn can_fit(state: &CommState, load: QueueLoad) -> bool {
    load <= state.workarounds.queue_capacity
}

/// Counts a batch of this load, whose calls have just entered the flight recorder.
#[inline]
pub(super) fn add(state: &CommState, recorder: &mut FlightRecorder, load: QueueLoad) {
    recorder.add_load(share_of(state, load));
    state.load.store(recorder.unfinished_load().0, Ordering::Relaxed);
}

/// Waits until a batch of this load fits in the queue, or the queue is empty.
#[inline]
pub(super) fn make_room(state: &Arc<CommState>, load: QueueLoad) -> Result<()> {
    let share = share_of(state, load);
    if can_fit(state, QueueLoad(state.load.load(Ordering::Relaxed)) + share) {
        Ok(())
    } else {
        await_room(state, share)
    }
}

#[cold]
fn await_room(state: &Arc<CommState>, load: QueueLoad) -> Result<()> {
    let has_room = || loop {
        let mut recorder = state.flight_recorder.lock();
        let Some((_, oldest)) = recorder.oldest_unfinished() else { return Some(()) };
        if can_fit(state, recorder.unfinished_load() + load) {
            return Some(());
        }
        drop(recorder);
        oldest.update();
        if !oldest.has_ended() {
            return None;
        }
    };
    // The watchdog bounds this wait.
    retry(has_room, |_| state.sequence.check()).map_err(|error| {
        error.with_note("this call was waiting for room behind the communicator's unfinished work")
    })
}
