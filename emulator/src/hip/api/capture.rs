//! Beginning, ending and inspecting a stream capture.

use std::ffi::{c_uint, c_ulonglong};
use std::thread;

use hip_sys::{hipGraphNode_t, hipStreamCaptureMode as Mode, hipStreamCaptureStatus as Status};

use crate::base::violation::ViolationKind;
use crate::ffi::{Handle, Out};
use crate::hip::error::{E, INVALID, Outcome, require, store};
use crate::hip::object::{Capture, Frontier, Membership, RELAXED, locate, node_handle};
use crate::hip::state::{is_null, replace_thread_mode, state};

pub(super) fn begin(handle: Handle, mode: Mode) -> Outcome {
    require(mode.0 <= RELAXED.0, INVALID)?;
    require(!is_null(handle), E::hipErrorStreamCaptureUnsupported)?;
    let state = &mut *state();
    let handle = state.resolve(handle)?;
    let stream = state.streams.get(handle)?;
    if let Some(member) = &stream.capture {
        require(member.invalidated, E::hipErrorIllegalState)?;
        ViolationKind::Capture.report("the stream is still invalidated, so the capture is corrupt");
        return Ok(());
    }
    let frontier =
        Frontier { capture: Handle::fresh(), last: Vec::new(), dependencies: Vec::new() };
    let thread = thread::current().id();
    let (graph, numbering) = Default::default();
    let capture = Capture { mode, thread, streams: vec![handle], graph, numbering, stuck: false };
    state.captures.insert(frontier.capture, capture);
    stream.capture = Some(Membership::new(frontier, 0));
    Ok(())
}

pub(super) fn end(handle: Handle, out: Out<Handle>) -> Outcome {
    let out = out.required(INVALID)?;
    out.set(Handle::NULL);
    let mut state = state();
    let member = state.stream(handle)?.capture.as_ref().ok_or(E::hipErrorIllegalState)?;
    require(member.branch == 0, E::hipErrorStreamCaptureUnmatched)?;
    let (frontier, invalidated) = (member.frontier.clone(), member.invalidated);
    let wrong_thread = E::hipErrorStreamCaptureWrongThread;
    let Some(capture) = state.captures.get_mut(&frontier.capture).filter(|c| !c.stuck) else {
        return ViolationKind::Capture.refuse(wrong_thread, "ending a capture twice can crash");
    };
    require(capture.may_end_here(), wrong_thread)?;
    let joined = capture.graph.nodes.iter().all(|(&i, node)| frontier.contains(node.branch, i));
    if !joined && !invalidated {
        capture.stuck = true;
        // An invalidated fork cannot be joined, and the call that did that has been reported.
        let mut forks = state.streams.live.values().filter_map(|stream| stream.capture.as_ref());
        if forks.any(|fork| fork.frontier.capture == frontier.capture && fork.invalidated) {
            return Err(E::hipErrorStreamCaptureUnjoined);
        }
        return ViolationKind::Capture.refuse(
            E::hipErrorStreamCaptureUnjoined,
            "a fork was not joined; the capture stays open",
        );
    }
    let graph = state.close(frontier.capture).map(|capture| capture.graph).unwrap_or_default();
    if invalidated {
        drop(state);
        return Err(E::hipErrorStreamCaptureInvalidated);
    }
    state.graphs.live.insert(frontier.capture, graph);
    out.set(frontier.capture);
    Ok(())
}

pub(super) fn status(handle: Handle, out: Out<Status>) -> Outcome {
    let mut state = state();
    if is_null(handle) {
        let blocked = state.streams.live.values().any(|s| s.is_blocking() && s.capture.is_some());
        require(!blocked, E::hipErrorStreamCaptureImplicit)?;
    }
    let status = match &state.stream(handle)?.capture {
        None => Status::hipStreamCaptureStatusNone,
        Some(member) if member.invalidated => Status::hipStreamCaptureStatusInvalidated,
        Some(_) => Status::hipStreamCaptureStatusActive,
    };
    store(out, status)
}

/// The graph handle that this returns is valid only once the capture has ended.
pub(super) fn info(
    handle: Handle,
    out: Out<Status>,
    id: Out<c_ulonglong>,
    graph: Out<Handle>,
    nodes: Out<*const hipGraphNode_t>,
    count: Out<usize>,
) -> Outcome {
    status(handle, out)?;
    let mut state = state();
    if let Some(member) = state.stream(handle)?.capture.as_mut().filter(|m| !m.invalidated) {
        let Frontier { capture, dependencies, .. } = &member.frontier;
        let handles = dependencies.iter().map(|&node| node_handle(*capture, node) as usize);
        member.listed = handles.collect();
        id.set(capture.0 as c_ulonglong);
        graph.set(*capture);
        nodes.set(member.listed.as_ptr().cast());
        count.set(member.listed.len());
    }
    Ok(())
}

/// Changes only the graph's edges. Work that is no longer ordered is not reported as a race.
///
/// # Safety
/// `nodes` is null, or has `count` entries.
pub(super) unsafe fn update_dependencies(
    handle: Handle,
    nodes: *mut hipGraphNode_t,
    count: usize,
    flags: c_uint,
) -> Outcome {
    require(flags <= 1 && (count == 0 || !nodes.is_null()), INVALID)?;
    let state = &mut *state();
    let handle = state.resolve(handle)?;
    let frontier =
        &mut state.streams.get(handle)?.capture.as_mut().ok_or(E::hipErrorIllegalState)?.frontier;
    let capture =
        state.captures.get(&frontier.capture).ok_or(E::hipErrorStreamCaptureInvalidated)?;
    let mut added =
        Frontier { capture: frontier.capture, last: Vec::new(), dependencies: Vec::new() };
    for position in 0..count {
        // SAFETY: promised by the caller.
        let (owner, index) = locate(unsafe { nodes.add(position).read() });
        let node =
            capture.graph.nodes.get(&index).filter(|_| owner == frontier.capture).ok_or(INVALID)?;
        for &earlier in node.after.iter().chain([&index]) {
            added.include(capture.graph.nodes[&earlier].branch, Some(earlier));
        }
        added.dependencies.push(index);
    }
    if flags == 1 {
        frontier.dependencies.clear();
    }
    frontier.join(&added);
    Ok(())
}

/// # Safety
/// `mode` is null, or valid for reading and writing.
pub(super) unsafe fn exchange_mode(mode: *mut Mode) -> Outcome {
    // SAFETY: promised by the caller.
    let mode = unsafe { mode.as_mut() }.filter(|mode| mode.0 <= RELAXED.0).ok_or(INVALID)?;
    *mode = replace_thread_mode(*mode);
    Ok(())
}
