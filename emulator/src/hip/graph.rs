//! Graphs. A replay runs the nodes in the order of their capture, but only the graph's edges
//! count as ordering, so a missing edge shows as a race.

use std::ffi::{c_uint, c_ulonglong};
use std::fmt::Write;
use std::sync::Arc;

use hip_sys::{hipGraphExecUpdateResult as Update, hipGraphNode_t};

use super::device;
use super::{E, INVALID, Outcome, Work, state};
use crate::ViolationKind::{Capture, UseAfterFree, WrongDevice};
use crate::clock::Clock;
use crate::ffi::{Handle, Out};

pub(super) struct Node {
    pub(super) work: Work,
    pub(super) device: usize,
    pub(super) branch: usize,
    /// The last node of each branch that precedes this one.
    pub(super) after: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Graph(pub(super) Arc<[Node]>);

pub(super) struct Exec {
    graph: Graph,
    /// The ends of its launches.
    launches: Clock,
}

impl Graph {
    /// The nodes that node `index` follows directly.
    fn parents(&self, index: usize) -> Vec<usize> {
        let after = &self.0[index].after;
        let implied = |node: &usize| after.iter().any(|&other| self.0[other].after.contains(node));
        let mut parents: Vec<_> = after.iter().copied().filter(|node| !implied(node)).collect();
        parents.sort_unstable();
        parents
    }

    /// HIP 6.3 and 6.4 crash unless the device of each kernel's module is current.
    fn check_current_device(&self) -> Outcome {
        let mut kernels = self.0.iter().filter_map(|node| node.work.kernel.as_ref());
        let current = device::current()?;
        match kernels.find(|function| function.module.device != current) {
            Some(function) => WrongDevice.refuse(
                E::hipErrorInvalidDevice,
                format!("{} is not a kernel of the current device {current}", function.kernel.name),
            ),
            None => Ok(()),
        }
    }
}

pub(super) fn instantiate(out: Out<Handle>, graph: Handle, _flags: c_ulonglong) -> Outcome {
    let out = out.required(INVALID)?;
    let mut state = state();
    let graph = state.graphs.get(graph)?;
    graph.check_current_device()?;
    let exec = Exec { graph: graph.clone(), launches: Clock::default() };
    out.set(state.execs.add(exec));
    Ok(())
}

pub(super) fn upload(exec: Handle, stream: Handle) -> Outcome {
    let mut state = state();
    state.execs.get(exec)?;
    state.stream(stream).map(drop)
}

pub(super) fn launch(exec: Handle, stream: Handle) -> Outcome {
    let mut state = state();
    let Graph(nodes) = state.execs.get(exec)?.graph.clone();
    let stream = state.stream_for_work(stream)?;
    if stream.capture.is_some() {
        Capture.report("a graph launched on a capturing stream runs at once, unrecorded");
    }
    let mut clocks: Vec<Clock> = Vec::with_capacity(nodes.len());
    for node in nodes.iter() {
        let mut clock = stream.clock.clone();
        node.after.iter().for_each(|&earlier| clock.join(&clocks[earlier]));
        stream.run_branch(&node.work, node.device, node.branch, &mut clock);
        clocks.push(clock);
    }
    let mut end = Clock::default();
    clocks.iter().for_each(|clock| end.join(clock));
    stream.clock.join(&end);
    state.execs.get(exec).map(|exec| exec.launches.join(&end))
}

pub(super) fn update(
    exec: Handle,
    graph: Handle,
    node: Out<Handle>,
    result: Out<Update>,
) -> Outcome {
    let result = result.required(INVALID)?;
    node.set(Handle::NULL);
    let mut state = state();
    let new = state.graphs.get(graph)?.clone();
    new.check_current_device()?;
    let old = &mut state.execs.get(exec)?.graph;
    let kind = |node: &Node| (node.work.function, node.device);
    let count = new.0.len();
    let problem = if old.0.len() != count || (0..count).any(|i| old.parents(i) != new.parents(i)) {
        Update::hipGraphExecUpdateErrorTopologyChanged
    } else if !old.0.iter().map(kind).eq(new.0.iter().map(kind)) {
        Update::hipGraphExecUpdateErrorNodeTypeChanged
    } else {
        let _replaced = std::mem::replace(old, new);
        drop(state);
        result.set(Update::hipGraphExecUpdateSuccess);
        return Ok(());
    };
    result.set(problem);
    Err(E::hipErrorGraphExecUpdateFailure)
}

pub(super) fn destroy_exec(exec: Handle) -> Outcome {
    let exec = state().execs.remove(exec)?;
    if !exec.launches.is_observed() {
        UseAfterFree.report("nothing waited for the last launch; HIP up to 6.1 frees it at once");
    }
    Ok(())
}

pub(super) fn destroy(graph: Handle) -> Outcome {
    let _dropped_without_the_lock = state().graphs.remove(graph)?;
    Ok(())
}

/// # Safety
/// `count` is null or valid. Unless it is null, `nodes` has room for `*count` entries.
pub(super) unsafe fn nodes(
    graph: Handle,
    nodes: *mut hipGraphNode_t,
    count: *mut usize,
) -> Outcome {
    let Graph(all) = state().graphs.get(graph)?.clone();
    // SAFETY: promised by the caller.
    let count = unsafe { count.as_mut() }.ok_or(INVALID)?;
    *count = if nodes.is_null() { all.len() } else { all.len().min(*count) };
    for (index, node) in all[..*count].iter().enumerate().filter(|_| !nodes.is_null()) {
        // SAFETY: `index` is below the count that the caller gave.
        unsafe { nodes.add(index).write(std::ptr::from_ref(node).cast_mut().cast()) };
    }
    Ok(())
}

pub(super) fn print_dot(graph: Handle, path: Option<String>, _flags: c_uint) -> Outcome {
    let graph = state().graphs.get(graph)?.clone();
    let mut dot = String::from("digraph dot {\n");
    for (index, Node { work, .. }) in graph.0.iter().enumerate() {
        let name = work.kernel.as_ref().map_or(work.function, |function| &function.kernel.name);
        let label = name.replace('\\', "\\\\").replace('"', "\\\"");
        let _ = writeln!(dot, "  node{index} [label=\"{label}\"];");
        for parent in graph.parents(index) {
            let _ = writeln!(dot, "  node{parent} -> node{index};");
        }
    }
    std::fs::write(path.ok_or(INVALID)?, dot + "}\n").map_err(|_| E::hipErrorOperatingSystem)
}
