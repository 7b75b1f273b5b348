//! Forks and joins. Every event is fresh, and leads to or from the origin: HIP keeps stale nodes in
//! reused events, and can crash on events between forks.

use std::collections::HashSet;
use std::ptr;
use std::sync::Arc;

use hip_sys::{hipGraphNode_t, hipStream_t, hipStreamUpdateCaptureDependenciesFlags};

use super::{Capture, CaptureState, ORIGIN, prepare};
use crate::base::sync::lock;
use crate::base::{Call, Result};
use crate::driver::{CaptureInfo, RawEvent, ffi};
use crate::submit::stream_state::StreamState;
use crate::track::{Timeline, Timestamp};

/// An event that was recorded in a capture.
#[derive(Clone, Copy)]
pub(crate) struct CapturedEvent {
    member: usize,
    index: usize,
    pool_clock: Timestamp,
}

impl Capture {
    pub(crate) fn mark(&self, call: Call, timeline: &Timeline) -> Result<CapturedEvent> {
        let member = self.member(call, timeline)?;
        self.with_state(|state| self.record(state, member))
    }

    /// Makes `stream` wait for `event`, bringing it into the capture if it is outside.
    pub(crate) fn wait(
        &self,
        call: Call,
        stream: &Arc<StreamState>,
        event: CapturedEvent,
    ) -> Result<()> {
        if let Some(member) = self.position_of(&stream.timeline) {
            return self.with_state(|state| self.wait_in_member(state, member, event));
        }
        self.require_own(call, "HIP can crash on a fork of a fork, so use another ExternalStream")?;
        if stream.device.ordinal() != self.context.ordinal {
            let (own, other) = (self.context.ordinal, stream.device.ordinal());
            return Err(call.bad_argument(format!(
                "a stream of device {other} cannot join a capture on device {own}"
            )));
        }
        let mut guard = stream.timeline.lock_enqueue();
        prepare(&mut guard, call)?;
        self.with_state(|state| {
            let event = self.through_origin(state, event)?;
            lock(&self.members).push(stream);
            // Once the wait succeeds the driver has the stream, which must then stay a member.
            let forked =
                guard.enter_capture(|| self.wait_for_event(state, stream.timeline.raw(), event));
            match forked {
                Ok(()) => state.caught_up_to.push(event.pool_clock),
                Err(_) => lock(&self.members).pop(),
            }
            forked.and_then(|()| self.merge_repeated_dependencies(stream.timeline.raw()))
        })
    }

    /// Makes member `to` wait for all of the work of member `from` so far.
    pub(super) fn add_edge(&self, state: &mut CaptureState, from: usize, to: usize) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let event = self.record(state, from)?;
        self.wait_in_member(state, to, event)
    }

    fn wait_in_member(
        &self,
        state: &mut CaptureState,
        member: usize,
        event: CapturedEvent,
    ) -> Result<()> {
        if member == event.member {
            return Ok(());
        }
        let event = if member == ORIGIN { event } else { self.through_origin(state, event)? };
        self.enqueue_wait(state, member, event)?;
        state.caught_up_to[member] = state.caught_up_to[member].max(event.pool_clock);
        Ok(())
    }

    /// An event of the origin that comes after `event`.
    fn through_origin(
        &self,
        state: &mut CaptureState,
        event: CapturedEvent,
    ) -> Result<CapturedEvent> {
        if event.member == ORIGIN {
            return Ok(event);
        }
        self.enqueue_wait(state, ORIGIN, event)?;
        self.record(state, ORIGIN)
    }

    fn record(&self, state: &mut CaptureState, member: usize) -> Result<CapturedEvent> {
        let _current = self.context.make_current()?;
        let event = CapturedEvent {
            member,
            index: state.events.len(),
            pool_clock: state.resources.pool.now(),
        };
        state.events.push(RawEvent::fresh(self.context, RawEvent::UNTIMED)?);
        // SAFETY: members stay open during the capture, and all are on its device.
        unsafe { state.events[event.index].record(self.raw(member)) }?;
        Ok(event)
    }

    fn enqueue_wait(
        &self,
        state: &mut CaptureState,
        member: usize,
        event: CapturedEvent,
    ) -> Result<()> {
        let stream = self.raw(member);
        self.wait_for_event(state, stream, event)?;
        self.merge_repeated_dependencies(stream)?;
        self.note_wait(state, member)
    }

    fn wait_for_event(
        &self,
        state: &CaptureState,
        stream: hipStream_t,
        event: CapturedEvent,
    ) -> Result<()> {
        let _current = self.context.make_current()?;
        // SAFETY: the stream is a member or about to be one, and the capture owns the event.
        unsafe {
            ffi!(self.context, hipStreamWaitEvent(stream, state.events[event.index].raw(), 0))
        }
    }

    /// The nodes that the next work of a member depends on.
    pub(crate) fn last_nodes(&self, stream: hipStream_t) -> Result<Vec<hipGraphNode_t>> {
        // SAFETY: a member is live, and only the capture's thread enqueues on it.
        Ok(unsafe { CaptureInfo::of(self.context, stream) }?.last_nodes)
    }

    /// See `Workarounds::merges_dependencies`.
    fn merge_repeated_dependencies(&self, stream: hipStream_t) -> Result<()> {
        if !self.context.workarounds.merges_dependencies {
            return Ok(());
        }
        self.wait_for_nodes(stream, &[])
    }

    /// Makes a member's next work depend on these nodes of the capture too, and on each node once.
    pub(super) fn wait_for_nodes(&self, stream: hipStream_t, addresses: &[usize]) -> Result<()> {
        let (known, mut seen) = (self.last_nodes(stream)?, HashSet::new());
        let added = addresses.iter().map(|&address| ptr::with_exposed_provenance_mut(address));
        let mut nodes: Vec<_> =
            known.iter().copied().chain(added).filter(|&node| seen.insert(node)).collect();
        if nodes == known { Ok(()) } else { self.set_last_nodes(stream, &mut nodes) }
    }

    /// Makes a stream's next work depend on just these nodes of the capture.
    pub(crate) fn set_last_nodes(
        &self,
        stream: hipStream_t,
        nodes: &mut [hipGraphNode_t],
    ) -> Result<()> {
        let context = self.context;
        let _current = context.make_current()?;
        let replace = hipStreamUpdateCaptureDependenciesFlags::hipStreamSetCaptureDependencies.0;
        // SAFETY: they are nodes of the graph that the stream is capturing.
        unsafe {
            ffi!(
                context,
                hipStreamUpdateCaptureDependencies(
                    stream,
                    nodes.as_mut_ptr(),
                    nodes.len(),
                    replace
                )
            )
        }
    }

    pub(super) fn raw(&self, member: usize) -> hipStream_t {
        lock(&self.members).streams[member].timeline.raw()
    }
}
