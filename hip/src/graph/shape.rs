//! Which nodes of a graph wait for which.
//!
//! HIP updates an executable from any graph whose nodes are of the same kinds, and keeps the old
//! edges. Work that the new graph orders would then run side by side.

use std::collections::{HashMap, HashSet};
use std::ptr;

use hip_sys::hipGraph_t;

use crate::driver::{Context, ffi};
use crate::error::Result;

/// Empty where the driver compares the edges.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Shape {
    nodes: usize,
    /// Between positions in the driver's list of nodes.
    edges: Vec<[Option<usize>; 2]>,
}

impl Shape {
    /// # Safety
    /// `graph` is live, and nothing changes it meanwhile.
    pub(super) unsafe fn of(context: &Context, graph: hipGraph_t) -> Result<Self> {
        if !context.workarounds.checks_graphs {
            return Ok(Self::default());
        }
        let (mut node_count, mut edge_count, none) = (0, 0, ptr::null_mut());
        // SAFETY: the graph is live. With no arrays, only the counts are written.
        unsafe {
            ffi!(context, hipGraphGetNodes(graph, none, &raw mut node_count))?;
            ffi!(context, hipGraphGetEdges(graph, none, none, &raw mut edge_count))?;
        }
        if edge_count == 0 {
            return Ok(Self { nodes: node_count, edges: Vec::new() });
        }
        let [mut nodes, mut from, mut to] =
            [node_count, edge_count, edge_count].map(|count| vec![ptr::null_mut(); count]);
        // SAFETY: the graph is live, and each array has the room that its count says.
        unsafe {
            ffi!(context, hipGraphGetNodes(graph, nodes.as_mut_ptr(), &raw mut node_count))?;
            ffi!(
                context,
                hipGraphGetEdges(graph, from.as_mut_ptr(), to.as_mut_ptr(), &raw mut edge_count)
            )?;
        }
        let positions: HashMap<_, _> = nodes.into_iter().zip(0..).collect();
        let locate = |(from, to)| [from, to].map(|node| positions.get(node).copied());
        let mut edges: Vec<_> = from.iter().zip(&to).map(locate).collect();
        edges.sort_unstable();
        Ok(Self { nodes: node_count, edges })
    }

    /// Whether the nodes are anything but one chain.
    pub(super) fn has_branches(&self) -> bool {
        let ends = |side: usize| self.edges.iter().map(|edge| edge[side]).collect::<HashSet<_>>();
        [self.edges.len(), ends(0).len(), ends(1).len()] != [self.nodes.saturating_sub(1); 3]
    }
}
