//! Enqueuing one call that is in no group.

use std::slice;

use hip::Result;
use hip::ext::{self, Submission};

use super::batch::Batch;
use super::library_calls::{self, RawCall};
use super::{device_lock, on_helper, tracking};
use crate::collective::call::PlannedCall;

#[inline]
#[track_caller]
pub(in crate::collective) fn enqueue(call: &PlannedCall<'_>) -> Result<()> {
    let batch = Batch::of(call);
    batch.make_room(call.stream)?;
    ext::submit(call.stream, call.plan.operation.kind.name(), |work| submit(work, call, &batch))
}

#[inline]
fn submit<'env>(
    work: &mut Submission<'env>,
    call: &'env PlannedCall<'_>,
    batch: &Batch<'_>,
) -> Result<()> {
    let (state, is_capturing) = (call.state(), work.is_capturing());
    let stream_may_block = work.may_block();

    tracking::declare(work, call)?;
    batch.check_previous_stream(work)?;
    batch.follow_sequence(work)?;
    if let Some((from, to)) = call.plan.local_copy.as_deref() {
        work.copy_buffer(from, to)?;
    }
    batch.count_load(&mut tracking::enter(state, work, [&call.plan.operation]), is_capturing);

    let raw_call = RawCall::new(call, work);
    let may_block = stream_may_block || batch.may_block(is_capturing);
    let outcome = device_lock::lock(state).and_then(|device_guard| {
        if may_block {
            let (works, batches) = (slice::from_mut(work), slice::from_ref(batch));
            on_helper::enqueue(works, batches, &[raw_call], false, device_guard)
        } else {
            library_calls::enqueue_single(&raw_call)
        }
    });
    batch.keep_stream(work);
    outcome.map_err(|error| state.fail(error))
}
