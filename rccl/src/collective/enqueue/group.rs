//! Enqueuing the calls of a group, which may be on several communicators and streams.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hip::ext::{self, Submission};
use hip::{Error, Result, Stream};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use smallvec::SmallVec;

use super::batch::Batch;
use super::library_calls::{self, RawCall};
use super::{device_lock, on_helper, tracking};
use crate::collective::call::PlannedCall;
use crate::state::{CommState, GroupDigest};

/// A group with more copies to its own rank than this may fill the driver's queue with them.
const MOST_UNCOUNTED_COPIES: usize = 64;

/// Enqueues all of `calls` in one C group.
///
/// All the calls of a communicator go to its *main stream*, which is the stream of its first call.
/// That waits for the communicator's other streams beforehand, and they wait for it afterwards.
#[track_caller]
pub(in crate::collective) fn enqueue(calls: &[PlannedCall<'_>]) -> Result<()> {
    let Some(first) = calls.first() else { return Ok(()) };
    if calls.iter().any(|call| call.stream.is_capturing() != first.stream.is_capturing()) {
        return Err(mixed_captures());
    }
    let mut main_streams: Vec<&Stream> = Vec::new();
    let (mut stream_indices, mut builders) = (FxHashMap::default(), FxHashMap::default());
    let (mut joins, mut joined) = (Vec::new(), FxHashSet::default());
    let mut placed = Vec::with_capacity(calls.len());
    for run in calls.chunk_by(|a, b| Arc::ptr_eq(a.owner, b.owner) && a.stream == b.stream) {
        let call = &run[0];
        let builder = builders.entry(Arc::as_ptr(call.owner)).or_insert_with(|| {
            let index = *stream_indices.entry(call.stream).or_insert_with(|| {
                main_streams.push(call.stream);
                main_streams.len() - 1
            });
            BatchBuilder::new(call, index)
        });
        run.iter().for_each(|call| builder.add(call));
        let index = builder.batch.stream_index;
        let main = main_streams[index];
        if main != call.stream && joined.insert((main, call.stream)) {
            joins.push((main, call.stream));
        }
        placed.extend(run.iter().map(|call| (call, index)));
    }
    let mut batches: Vec<_> = builders.into_values().map(BatchBuilder::finish).collect();
    batches.sort_by(|a, b| a.state().sequence.cmp(&b.state().sequence));

    // These come first, since a batch may have to wait for the work on all of its streams.
    for (main, other) in &joins {
        main.wait_stream(other)?;
    }
    batches.iter().try_for_each(|batch| batch.make_room(main_streams[batch.stream_index]))?;
    ext::submit_all(&main_streams, "Group::launch", |works| submit(works, &placed, &batches))?;
    for (main, other) in &joins {
        other.wait_stream(main)?;
    }
    Ok(())
}

/// Each call comes with the index of its submission. The batches are in the order of their sequences.
fn submit<'env>(
    works: &mut [Submission<'env>],
    calls: &[(&'env PlannedCall<'_>, usize)],
    batches: &[Batch<'_>],
) -> Result<()> {
    if !works.iter().all(|work| work.shares_capture_with(&works[0])) {
        return Err(mixed_captures());
    }
    let is_capturing = works[0].is_capturing();
    let streams_may_block = works.iter().any(Submission::may_block);

    for &(call, index) in calls {
        tracking::declare(&mut works[index], call)?;
    }
    for batch in batches {
        batch.check_previous_stream(&works[batch.stream_index])?;
    }
    for batch in batches {
        batch.follow_sequence(&mut works[batch.stream_index])?;
    }
    let mut copies = 0;
    for &(call, index) in calls {
        if let Some((from, to)) = call.plan.local_copy.as_deref() {
            works[index].copy_buffer(from, to)?;
            copies += 1;
        }
    }
    for run in calls.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(a.owner, b.owner)) {
        let ((first, index), operations) =
            (run[0], run.iter().map(|(call, _)| &call.plan.operation));
        drop(tracking::enter(first.state(), &mut works[index], operations));
    }
    for batch in batches {
        batch.count_load(&mut batch.state().flight_recorder.lock(), is_capturing);
    }

    let states: SmallVec<[_; 1]> = batches.iter().map(Batch::state).collect();
    let raw_calls: SmallVec<[_; 1]> =
        calls.iter().map(|&(call, index)| RawCall::new(call, &works[index])).collect();
    let may_block = streams_may_block
        || copies > MOST_UNCOUNTED_COPIES
        || batches.iter().any(|batch| batch.may_block(is_capturing));
    let outcome = device_lock::lock_all(&states).and_then(|device_guards| {
        if may_block {
            on_helper::enqueue(works, batches, &raw_calls, true, device_guards)
        } else {
            library_calls::enqueue_group(&states, &raw_calls)
        }
    });
    batches.iter().for_each(|batch| batch.keep_stream(&works[batch.stream_index]));
    outcome.map_err(|error| CommState::fail_all(states.iter().copied(), error))
}

fn mixed_captures() -> Error {
    Error::invalid_argument(
        "the streams of a group must all be eager, or all be part of one capture",
    )
}

/// Adds up one communicator's calls in a group.
struct BatchBuilder<'a> {
    batch: Batch<'a>,
    collectives: usize,
    digest: FxHasher,
}

impl<'a> BatchBuilder<'a> {
    fn new(first: &PlannedCall<'a>, stream_index: usize) -> Self {
        let batch = Batch::empty(first.owner, stream_index);
        Self { batch, collectives: 0, digest: FxHasher::default() }
    }

    #[inline]
    fn add(&mut self, call: &PlannedCall<'a>) {
        self.batch.add(call, true);
        for step in call.plan.steps.iter().filter(|step| step.primitive.is_collective()) {
            self.collectives += 1;
            (step.shape(true), step.count).hash(&mut self.digest);
        }
    }

    fn finish(self) -> Batch<'a> {
        let state = self.batch.state();
        let group_digest =
            (self.collectives > 1 && state.size > 1).then(|| GroupDigest(self.digest.finish()));
        let is_known = group_digest.is_none_or(|digest| state.seen_calls.is_group_seen(digest));
        Batch { group_digest, is_seen: self.batch.is_seen && is_known, ..self.batch }
    }
}
