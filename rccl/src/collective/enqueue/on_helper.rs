//! Enqueuing on a helper thread, for calls that may block until a peer acts.
//!
//! The caller waits for the helper under the communicator's deadline, and abandons it after that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hip::Result;
use hip::ext::{self, Submission};

use super::batch::Batch;
use super::library_calls::{self, RawCall};
use crate::collective::plan::Plan;
use crate::state::exit::{self, Stage};
use crate::state::{CommState, tasks};

/// After a failure, the helper gets this long to return before its streams and buffers are leaked.
const GRACE_PERIOD: Duration = Duration::from_millis(100);
/// The device locks are released after this long. A slower call is waiting for a peer, and that peer
/// may be waiting for a call on another communicator of this device.
const LONGEST_DEVICE_LOCK: Duration = Duration::from_millis(250);

/// `batches` are those of `calls`, in the order of their sequences. Unless `is_group`, there is one
/// call.
#[cold]
pub(super) fn enqueue(
    works: &mut [Submission<'_>],
    batches: &[Batch<'_>],
    calls: &[RawCall<'_>],
    is_group: bool,
    device_guards: impl Sized,
) -> Result<()> {
    let states: Vec<_> = batches.iter().map(Batch::state).collect();
    let owned_states: Vec<Arc<CommState>> = states.iter().copied().cloned().collect();
    let own =
        |call: &RawCall<'_>| (Arc::clone(call.state), call.stream, call.plan.clone().into_owned());
    let owned_calls: Arc<Vec<(Arc<CommState>, usize, Plan<'static>)>> =
        Arc::new(calls.iter().map(own).collect());
    let for_helper = Arc::clone(&owned_calls);
    let mut task = ext::spawn(&states[0].device, move || {
        let calls: Vec<_> = for_helper
            .iter()
            .map(|(state, stream, plan)| RawCall { state, stream: *stream, plan })
            .collect();
        if is_group {
            library_calls::enqueue_group(&owned_states.iter().collect::<Vec<_>>(), &calls)
        } else {
            library_calls::enqueue_single(&calls[0])
        }
    })?;

    let start = Instant::now();
    let mut device_guards = Some(device_guards);
    let keep_waiting = || {
        device_guards.take_if(|_| start.elapsed() >= LONGEST_DEVICE_LOCK);
        states.iter().try_for_each(|state| state.check_waited(start.elapsed()))
    };
    let waited = tasks::wait(&mut task, keep_waiting);
    exit::install_handler(Stage::FirstCall);
    let error = match waited {
        Ok(outcome) => return outcome.map(|()| note_seen(batches, calls, is_group)),
        Err(error) => error,
    };
    if task.wait(GRACE_PERIOD).is_none() {
        // The helper may still enqueue at any later time, so nothing that it uses can be released.
        works.iter_mut().for_each(|work| work.abandon(&error));
        std::mem::forget(owned_calls);
    }
    Err(error)
}

fn note_seen(batches: &[Batch<'_>], calls: &[RawCall<'_>], is_group: bool) {
    for batch in batches {
        if let Some(digest) = batch.group_digest {
            batch.state().seen_calls.note_group(digest);
        }
    }
    for RawCall { state, plan, .. } in calls {
        plan.steps.iter().for_each(|step| state.seen_calls.note(step.shape(is_group), step.count));
    }
}
