//! Reading, editing, copying and destroying graphs.

use std::ffi::c_uint;
use std::fmt::Write;
use std::sync::Arc;

use hip_sys::{hipGraphNode_t, hipGraphNodeType};

use crate::ffi::{Handle, Out};
use crate::hip::error::{E, INVALID, Outcome, require};
use crate::hip::object::quirks::GraphLink;
use crate::hip::object::{Graph, HOST_FUNCTION, Node, locate, node_handle};
use crate::hip::state::state;

pub(super) fn clone(out: Out<Handle>, graph: Handle) -> Outcome {
    let out = out.required(INVALID)?;
    let mut state = state();
    let Graph { nodes, edges, user_objects, .. } = state.graphs.get(graph)?;
    let (nodes, edges, user_objects) = (nodes.clone(), edges.clone(), user_objects.clone());
    let copy = Graph { nodes, edges, link: GraphLink::default(), user_objects };
    out.set(state.graphs.add(copy));
    Ok(())
}

pub(super) fn destroy(graph: Handle) -> Outcome {
    let graph = state().graphs.remove(graph)?;
    graph.link.unlink();
    Ok(())
}

pub(super) fn destroy_node(node: hipGraphNode_t) -> Outcome {
    let (graph, index) = locate(node);
    let mut state = state();
    let graph = state.graphs.get(graph)?;
    let _dropped_without_the_lock = graph.nodes.remove(&index).ok_or(INVALID)?;
    graph.edges.retain(|&(parent, child)| parent != index && child != index);
    drop(state);
    Ok(())
}

/// Only host nodes are told from kernels.
pub(super) fn node_type(node: hipGraphNode_t, out: Out<hipGraphNodeType>) -> Outcome {
    let (out, (graph, index)) = (out.required(INVALID)?, locate(node));
    let function = state().graph(graph)?.nodes.get(&index).ok_or(INVALID)?.work.function;
    out.set(match function {
        HOST_FUNCTION => hipGraphNodeType::hipGraphNodeTypeHost,
        _ => hipGraphNodeType::hipGraphNodeTypeKernel,
    });
    Ok(())
}

/// Stores `nodes`, or as many as there is room for.
///
/// # Safety
/// `out` is null, or has room for `room` entries.
unsafe fn list(graph: Handle, nodes: &[usize], out: *mut hipGraphNode_t, room: usize) -> usize {
    if out.is_null() {
        return nodes.len();
    }
    for (position, &node) in nodes.iter().take(room).enumerate() {
        // SAFETY: `position` is below the room that the caller gave.
        unsafe { out.add(position).write(node_handle(graph, node)) };
    }
    nodes.len().min(room)
}

/// # Safety
/// `count` is null or valid. Unless it is null, `nodes` has room for `*count` entries.
pub(super) unsafe fn nodes(graph: Handle, out: *mut hipGraphNode_t, count: *mut usize) -> Outcome {
    let nodes = state().graph(graph)?.breadth_first()?;
    // SAFETY: promised by the caller.
    unsafe {
        let count = count.as_mut().ok_or(INVALID)?;
        *count = list(graph, &nodes, out, *count);
    }
    Ok(())
}

/// # Safety
/// `count` is null or valid. Unless they are null, `from` and `to` have room for `*count` entries.
pub(super) unsafe fn edges(
    graph: Handle,
    from: *mut hipGraphNode_t,
    to: *mut hipGraphNode_t,
    count: *mut usize,
) -> Outcome {
    require(from.is_null() == to.is_null(), INVALID)?;
    let (parents, children): (Vec<_>, Vec<_>) = state().graph(graph)?.edges.iter().copied().unzip();
    // SAFETY: promised by the caller.
    unsafe {
        let count = count.as_mut().ok_or(INVALID)?;
        list(graph, &parents, from, *count);
        *count = list(graph, &children, to, *count);
    }
    Ok(())
}

/// Adds edges, or removes them.
///
/// # Safety
/// `from` and `to` are null, or have `count` entries.
pub(super) unsafe fn set_edges<const ADDS: bool>(
    handle: Handle,
    from: *const hipGraphNode_t,
    to: *const hipGraphNode_t,
    count: usize,
) -> Outcome {
    require(count == 0 || !from.is_null() && !to.is_null(), INVALID)?;
    let mut state = state();
    let Graph { nodes, edges, .. } = state.graph(handle)?;
    (0..count).try_for_each(|position| {
        // SAFETY: promised by the caller.
        let ends = [from, to].map(|list| locate(unsafe { list.add(position).read() }));
        let are_own = ends.iter().all(|(graph, node)| *graph == handle && nodes.contains_key(node));
        let edge = (ends[0].1, ends[1].1);
        require(are_own && edge.0 != edge.1, INVALID)?;
        require(if ADDS { edges.insert(edge) } else { edges.remove(&edge) }, INVALID)
    })
}

pub(super) fn print_dot(graph: Handle, path: Option<String>, _flags: c_uint) -> Outcome {
    let mut state = state();
    let Graph { nodes, edges, .. } = state.graphs.get(graph)?;
    let mut dot = String::from("digraph dot {\n");
    for Node { work, number, .. } in nodes.values().map(Arc::as_ref) {
        let name = work.kernel.as_ref().map_or(work.function, |function| &function.kernel.name);
        let label = name.replace('\\', "\\\\").replace('"', "\\\"");
        let _ = writeln!(dot, "  node{number} [label=\"{label}\"];");
    }
    for (parent, child) in edges.iter() {
        let _ = writeln!(dot, "  node{} -> node{};", nodes[parent].number, nodes[child].number);
    }
    drop(state);
    std::fs::write(path.ok_or(INVALID)?, dot + "}\n").map_err(|_| E::hipErrorOperatingSystem)
}
