//! How a capture grows and ends, and which calls invalidate it.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;
use std::thread;

use hip_sys::hipStreamCaptureMode as Mode;

use super::table::{State, is_null};
use crate::base::violation::ViolationKind;
use crate::ffi::Handle;
use crate::hip::error::{E, INVALID, Outcome, require};
use crate::hip::object::{
    Capture, Frontier, GLOBAL, Graph, Membership, Node, RELAXED, Work, quirks,
};

thread_local! {
    static THREAD_MODE: Cell<Mode> = const { Cell::new(GLOBAL) };
}

/// Sets this thread's capture mode, and returns the previous one.
pub(crate) fn replace_thread_mode(mode: Mode) -> Mode {
    THREAD_MODE.replace(mode)
}

/// Kinds of call that can invalidate the capture of a stream that they do not touch.
#[derive(Clone, Copy)]
pub(crate) enum Restriction {
    /// Allocating, freeing and unloading.
    Memory,
    /// A query of, or wait for, a stream or an event.
    HostWait,
    DeviceWait,
    SynchronousCopy,
}

impl State {
    /// A finished graph, or that of an open capture.
    pub(crate) fn graph(&mut self, handle: Handle) -> Outcome<&mut Graph> {
        match self.captures.get_mut(&handle) {
            Some(capture) => Ok(&mut capture.graph),
            None => self.graphs.get(handle),
        }
    }

    pub(crate) fn restrict(&mut self, restriction: Restriction) -> Outcome {
        let thread_mode = THREAD_MODE.get();
        let is_hit = |capture: &&Capture| match restriction {
            Restriction::DeviceWait | Restriction::SynchronousCopy => true,
            _ if thread_mode == RELAXED || capture.mode == RELAXED => false,
            _ if capture.thread == thread::current().id() => true,
            Restriction::Memory => capture.mode == GLOBAL && thread_mode == GLOBAL,
            Restriction::HostWait => capture.mode == GLOBAL,
        };
        let status = match restriction {
            Restriction::SynchronousCopy => E::hipErrorStreamCaptureImplicit,
            _ => E::hipErrorStreamCaptureUnsupported,
        };
        let origins: Vec<_> = self.captures.values().filter(is_hit).map(|c| c.streams[0]).collect();
        let mut outcome = Ok(());
        for origin in origins {
            outcome = self.invalidate(origin, status, "the call is not allowed during a capture");
        }
        outcome
    }

    /// What a library's own `hipDeviceSynchronize` does. Returns whether any capture was valid.
    #[cfg(feature = "rccl")]
    pub(crate) fn invalidate_all_captures(&mut self) -> bool {
        let members = self.streams.live.values_mut().filter_map(|stream| stream.capture.as_mut());
        let origins = members.filter(|member| member.branch == 0 && !member.invalidated);
        origins.map(|origin| origin.invalidated = true).count() > 0
    }

    /// Fails the call, and the capture of `stream` with it.
    pub(crate) fn invalidate<T>(&mut self, stream: Handle, status: E, why: &str) -> Outcome<T> {
        if let Some(member) = &mut self.stream(stream)?.capture {
            member.invalidated = true;
        }
        ViolationKind::Capture.refuse(status, format!("{why}; the capture is invalidated"))
    }

    pub(crate) fn add_node(&mut self, stream: Handle, work: &Work) -> Outcome {
        let invalidated = E::hipErrorStreamCaptureInvalidated;
        let stream = self.resolve(stream)?;
        let stream = self.streams.get(stream)?;
        let member = stream.capture.as_mut().filter(|m| !m.invalidated).ok_or(invalidated)?;
        let Capture { graph, numbering, .. } =
            self.captures.get_mut(&member.frontier.capture).ok_or(invalidated)?;
        let (frontier, index) = (&mut member.frontier, graph.nodes.len());
        let distinct: HashSet<_> = frontier.dependencies.iter().collect();
        require(distinct.len() == frontier.dependencies.len(), INVALID)?;
        graph.edges.extend(frontier.dependencies.drain(..).map(|parent| (parent, index)));
        let after = frontier.last.iter().flatten().copied().collect();
        frontier.dependencies.push(index);
        frontier.include(member.branch, Some(index));
        let (device, branch, number) = (stream.device, member.branch, numbering.take());
        graph
            .nodes
            .insert(index, Arc::new(Node { work: work.clone(), device, branch, after, number }));
        Ok(())
    }

    /// Makes `waiter` depend on `frontier`, which was taken on `source`. It may become a fork.
    pub(crate) fn wait_in_capture(
        &mut self,
        waiter: Handle,
        source: Handle,
        frontier: &Frontier,
    ) -> Outcome {
        let isolation = E::hipErrorStreamCaptureIsolation;
        require(!is_null(waiter), isolation)?;
        let waiter = self.resolve(waiter)?;
        let stream = self.streams.get(waiter)?;
        let Some(capture) = self.captures.get_mut(&frontier.capture) else {
            return ViolationKind::Capture.refuse(isolation, "the event's capture has ended");
        };
        match &mut stream.capture {
            None => {
                let branch = capture.streams.len();
                stream.capture = Some(Membership::new(frontier.clone(), branch));
                capture.streams.push(waiter);
            }
            Some(member) if member.invalidated => return Err(E::hipErrorStreamCaptureInvalidated),
            Some(member) if member.frontier.capture != frontier.capture => {
                ViolationKind::Capture.report("the stream and the event are in different captures");
            }
            Some(member) => {
                if member.branch != 0 && source != waiter && source != capture.streams[0] {
                    ViolationKind::Capture.report("a wait between two forks can crash the runtime");
                }
                if quirks::repeats_dependencies() {
                    member.frontier.dependencies.extend(&frontier.dependencies);
                }
                member.frontier.join(frontier);
            }
        }
        Ok(())
    }

    /// Destroying the origin of a capture drops the capture.
    pub(crate) fn abandon_capture_of(&mut self, stream: Handle) -> Option<Capture> {
        let member = self.streams.live.get(&stream)?.capture.as_ref();
        let capture = self.close(member.filter(|member| member.branch == 0)?.frontier.capture)?;
        if !capture.stuck && !capture.may_end_here() {
            ViolationKind::Capture.report("the stream is being captured by another thread");
        }
        Some(capture)
    }

    pub(crate) fn close(&mut self, id: Handle) -> Option<Capture> {
        let capture = self.captures.remove(&id)?;
        for stream in &capture.streams {
            if let Some(stream) = self.streams.live.get_mut(stream) {
                stream
                    .capture
                    .take_if(|member| member.frontier.capture == id && !member.invalidated);
            }
        }
        Some(capture)
    }
}
