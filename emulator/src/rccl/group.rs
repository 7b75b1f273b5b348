//! Groups, and how their operations get onto streams. A call outside of a group is a group of one.

use std::cell::RefCell;
use std::sync::Arc;

use super::communicator::{Call, GraphReference, allocate_buffers};
use super::error::{self, Outcome, R, fail};
use super::operation::{Kind, Operation};
use super::transport::Channel;
use super::{exchange, quirks};
use crate::base::sync::lock;
use crate::ffi::Handle;
use crate::hip::{self, RecordedEvent, Work, blocking};
use crate::memory::Scope;

thread_local! {
    static GROUP: RefCell<Group> = RefCell::default();
}

#[derive(Default)]
struct Group {
    depth: usize,
    error: Option<R>,
    /// Calls that create or register something wait for their peers here, when the group ends.
    waits: Vec<Box<dyn FnOnce() -> Outcome>>,
    batches: Vec<Batch>,
}

/// A group's operations on one communicator. They run together, on the first stream.
struct Batch {
    communicator: Handle,
    streams: Vec<Handle>,
    operations: Vec<Operation>,
}

fn with_group<T>(change: impl FnOnce(&mut Group) -> T) -> Outcome<T> {
    GROUP.try_with(|group| change(&mut group.borrow_mut())).map_err(|_| R::ncclSystemError)
}

pub(super) fn start() -> Outcome {
    with_group(|group| group.depth += 1)
}

pub(super) fn is_open() -> bool {
    with_group(|group| group.depth > 0).unwrap_or(false)
}

/// A failure inside a group fails the group.
pub(super) fn remember(status: R) {
    let _ = with_group(|group| group.error = group.error.or((group.depth > 0).then_some(status)));
}

pub(super) fn end() -> Outcome {
    let closed = with_group(|group| {
        group.depth = group.depth.checked_sub(1)?;
        Some(if group.depth == 0 { std::mem::take(group) } else { Group::default() })
    })?;
    let Some(Group { error, waits, batches, .. }) = closed else {
        return fail(R::ncclInvalidUsage, "no group is open");
    };
    if let Some(status) = error {
        return Err(status);
    }
    if !waits.is_empty() && !batches.is_empty() {
        return fail(R::ncclInvalidUsage, "a group cannot mix set-up with communication");
    }
    waits.into_iter().try_for_each(|wait| wait())?;
    launch(batches)
}

pub(super) fn implicit(body: impl FnOnce() -> Outcome) -> Outcome {
    start()?;
    let result = body().inspect_err(|&status| remember(status));
    result.and(end())
}

pub(super) fn finish_later(wait: impl FnOnce() -> Outcome + 'static) -> Outcome {
    implicit(|| with_group(|group| group.waits.push(Box::new(wait))))
}

pub(super) fn add(communicator: Handle, stream: Handle, operation: Operation) -> Outcome {
    let add = |Group { batches, .. }: &mut Group| match batches
        .iter_mut()
        .find(|batch| batch.communicator == communicator)
    {
        Some(batch) => {
            batch.streams.extend(Some(stream).filter(|stream| !batch.streams.contains(stream)));
            batch.operations.push(operation);
        }
        None => {
            batches.push(Batch {
                communicator,
                streams: vec![stream],
                operations: vec![operation],
            });
        }
    };
    implicit(|| with_group(add))
}

fn launch(batches: Vec<Batch>) -> Outcome {
    let calls = batches.iter().map(|batch| Call::enter(batch.communicator));
    let calls = calls.collect::<Outcome<Vec<_>>>()?;
    let mut captured = Vec::new();
    for (batch, call) in batches.iter().zip(&calls) {
        captured.push(batch.check(call)?);
    }
    // All connection requests are sent before the first wait, since one thread may drive several
    // ranks.
    let awaited = batches.iter().zip(&calls).map(|(batch, call)| batch.connect(call));
    let awaited = awaited.collect::<Outcome<Vec<_>>>()?;
    for (call, awaited) in calls.iter().zip(awaited) {
        awaited
            .into_iter()
            .try_for_each(|(peer, channel)| call.await_peer(peer, channel).map(drop))?;
    }
    // Likewise, all launches are made before the wait for room in any communicator's queue.
    let mut displaced = Vec::new();
    for ((batch, call), captured) in batches.into_iter().zip(&calls).zip(captured) {
        displaced.extend(error::hip(batch.submit(call, captured))?);
    }
    displaced.iter().for_each(RecordedEvent::wait_unobserved);
    Ok(())
}

impl Batch {
    /// Returns whether the streams are capturing.
    fn check(&self, call: &Call) -> Outcome<bool> {
        let with_self =
            |kind| self.operations.iter().filter(|o| o.kind == kind && o.peer == call.rank).count();
        if with_self(Kind::Send) != with_self(Kind::Receive) {
            return fail(R::ncclInvalidUsage, "a send to self needs its receive in the same group");
        }
        let mut state = hip::state();
        let captures = self.streams.iter().map(|&stream| Ok(state.stream(stream)?.capture_id()));
        let captures = error::hip(captures.collect::<Result<Vec<_>, _>>())?;
        if captures.iter().any(|&capture| capture != captures[0]) {
            return fail(
                R::ncclInvalidUsage,
                "a group's streams must be in one capture, or in none",
            );
        }
        Ok(captures[0].is_some())
    }

    /// Opens the connections that are used for the first time, and returns the answers to await.
    /// One that fails is not tried again.
    fn connect(&self, call: &Call) -> Outcome<Vec<(usize, Channel)>> {
        let mut awaited = Vec::new();
        let mut host = lock(&call.host);
        for operation in &self.operations {
            for peer in (0..call.size()).filter(|&peer| peer != call.rank) {
                let pairwise = operation.kind.is_pairwise();
                let (sends, receives) = operation.traffic(call.rank, peer);
                for (needed, own, theirs) in [
                    (!pairwise, Channel::CONNECT_ALL, Channel::CONNECT_ALL),
                    (pairwise && sends, Channel::WILL_SEND, Channel::WILL_RECEIVE),
                    (pairwise && receives, Channel::WILL_RECEIVE, Channel::WILL_SEND),
                ] {
                    if needed && host.connected.insert((peer, own)) {
                        allocate_buffers(call.device)?;
                        call.send(peer, own, Vec::new());
                        awaited.push((peer, theirs));
                    }
                }
            }
        }
        Ok(awaited)
    }

    /// Puts the batch on its streams. If the communicator's queue is full, returns the launch that
    /// the call must wait for.
    fn submit(
        self,
        call: &Call,
        captured: bool,
    ) -> Result<Option<RecordedEvent>, hip_sys::hipError_t> {
        let Self { streams, operations, .. } = self;
        let entries = |operation: &Operation| {
            if operation.kind.is_pairwise() { operation.peers(call.size()).len() } else { 1 }
        };
        let entries = operations.iter().map(entries).sum();
        let (first, others) = (streams[0], &streams[1..]);
        let communicator = Arc::clone(call);
        let (post, host_node) = call.proxy.post(captured);
        let mut work = Work::new(Scope::Kernel, move |memory| {
            post.iter().for_each(|post| communicator.proxy.take(post));
            exchange::run(&communicator, &operations, memory);
        });
        work.communicates = true;
        blocking::wait_to_launch(first);
        // RCCL orders a communicator's launches, except for replays.
        let previous = if captured {
            work.user_object = Some(Arc::new(GraphReference::new(call)));
            lock(&call.host).last_captured.clone()
        } else {
            lock(&call.host).last_eager.clone()
        };
        let is_plain = !captured && others.is_empty();
        let last_stream = is_plain.then(|| lock(&call.host).last_stream.replace(first)).flatten();
        let mut state = hip::state();
        if let Some(last) = last_stream.filter(|&last| last != first)
            && quirks::records_on_previous_stream()
        {
            let end = state.record_event(last, false)?;
            state.wait_for_event(first, &end)?;
        }
        previous.iter().try_for_each(|previous| state.order_after(first, previous))?;
        for &other in others {
            let end = state.record_event(other, false)?;
            state.order_after(first, &end)?;
        }
        host_node.iter().chain([&work]).try_for_each(|work| state.submit(first, work))?;
        let done = state.record_event(first, false)?;
        others.iter().try_for_each(|&other| state.order_after(other, &done))?;
        drop(state);
        let mut host = lock(&call.host);
        if captured {
            host.last_captured = Some(done);
            return Ok(None);
        }
        if !others.is_empty() {
            host.last_joined = Some(done.clone());
        }
        host.last_eager = Some(done.clone());
        Ok(host.backlog.add(done, entries))
    }
}
