//! Ending a capture, and returning its streams to eager use.

use std::sync::Arc;
use std::{mem, ptr};

use hip_sys::{hipGraph_t, hipStreamCaptureStatus};

use super::{Capture, CaptureState, GraphResources, ORIGIN, rules};
use crate::base::sync::lock;
use crate::base::{Call, Error, Result};
use crate::driver::{RawEvent, ffi};
use crate::submit::stream_state::StreamState;
use crate::worker::helper;

impl Capture {
    /// Joins the forks and ends the capture, exactly once. Whatever graph the driver gave goes to
    /// `own`, even if the capture failed.
    pub(crate) fn end<G>(
        &self,
        call: Call,
        own: impl FnOnce(hipGraph_t, GraphResources) -> G,
    ) -> Result<G> {
        let members = lock(&self.members).streams.clone();
        let Some((origin, forks)) = members.split_first() else {
            return Err(call.bad_state("the capture has ended"));
        };
        // Ignore a failure here. The capture must be ended, and HIP can do that on any device.
        let _current = self.context.make_current();
        let mut outcome = Ok(());
        for (index, fork) in forks.iter().enumerate() {
            // HIP would end the capture without reporting an invalidated fork.
            let joined = match fork.timeline.capture_status() {
                Ok(hipStreamCaptureStatus::hipStreamCaptureStatusInvalidated) => {
                    Err(self.invalidated(call))
                }
                status => {
                    let join = || self.with_state(|state| self.add_edge(state, index + 1, ORIGIN));
                    // Try twice: with a fork left unjoined, HIP never ends the capture.
                    status.and(join().or_else(|_| join()))
                }
            };
            outcome = outcome.and(joined);
        }
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is ours to end, relaxed captures can end on any thread, and the output
        // is a live local.
        let ended = unsafe {
            ffi!(self.context, hipStreamEndCapture(origin.timeline.raw(), &raw mut graph))
        };
        let is_owned = ended.is_ok() && !graph.is_null();
        let outcome = outcome.and(ended).map_err(|error| self.explain(call, error));
        let Some(state) = self.release_members(&members, outcome.as_ref().err()) else {
            return Err(call.bad_state("the capture has ended"));
        };
        let health = state.resources.check().and(state.collectives.failure.map_or(Ok(()), Err));
        if state.must_leak {
            mem::forget(state.resources);
            return Err(health
                .err()
                .unwrap_or_else(|| call.bad_state("a call was abandoned during the capture")));
        }
        let graph = if is_owned {
            Some(own(graph, state.resources))
        } else {
            helper::clean_up(move || drop(state.resources));
            None
        };
        outcome.and(health)?;
        graph.ok_or_else(|| self.invalidated(call))
    }

    /// Dissolves the capture while holding every member's enqueue lock. Otherwise a stream could be
    /// seen capturing with no `Capture`, or join a second capture while this one still lists it.
    fn release_members(
        &self,
        members: &[Arc<StreamState>],
        failure: Option<&Error>,
    ) -> Option<CaptureState> {
        let mut ordered: Vec<_> = members.iter().collect();
        ordered.sort_by_key(|member| member.timeline.id);
        let guards: Vec<_> = ordered.iter().map(|member| member.timeline.lock_enqueue()).collect();
        let protection = lock(&self.protection).clone();
        let state = self.dissolve();
        for (member, guard) in ordered.iter().zip(&guards) {
            if let Some(error) = failure.filter(|_| is_left_in_capture(member)) {
                member.poison(guard, error, protection.clone());
            }
            guard.leave_capture();
        }
        state
    }

    pub(super) fn dissolve(&self) -> Option<CaptureState> {
        let mut state = self.state.lock().take()?;
        rules::unregister(self);
        lock(&self.protection).take();
        drop(mem::take(&mut *lock(&self.members)));
        state.events.drain(..).for_each(RawEvent::destroy);
        state.held_blocks.clear();
        state.scratch.clear();
        let CaptureState { resources, sequences, collectives, .. } = &mut state;
        resources.sequences = mem::take(sequences).into_keys().collect();
        resources.collectives = mem::take(&mut collectives.ended);
        resources.footprint.end_capture();
        Some(state)
    }
}

fn is_left_in_capture(member: &StreamState) -> bool {
    member.timeline.capture_status().ok()
        != Some(hipStreamCaptureStatus::hipStreamCaptureStatusNone)
}
