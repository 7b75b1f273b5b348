//! Which nodes of a graph wait for which.
//!
//! HIP updates an executable from any graph whose nodes are of the same kinds, and keeps the old
//! edges. Work that the new graph orders would then run side by side.

use std::collections::HashMap;
use std::ptr;

use hip_sys::hipGraph_t;

use crate::driver::{Context, ffi};
use crate::error::Result;

/// The edges, between positions in the driver's list of nodes. Empty where the driver compares them.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Shape(Vec<[Option<usize>; 2]>);

impl Shape {
    /// # Safety
    /// `graph` is live, and nothing changes it meanwhile.
    pub(super) unsafe fn of(context: &Context, graph: hipGraph_t) -> Result<Self> {
        if !context.driver.capabilities.leaves_graphs_unchecked {
            return Ok(Self::default());
        }
        let (mut node_count, mut edge_count, none) = (0, 0, ptr::null_mut());
        // SAFETY: the graph is live. With no arrays, only the counts are written.
        unsafe {
            ffi!(context, hipGraphGetNodes(graph, none, &raw mut node_count))?;
            ffi!(context, hipGraphGetEdges(graph, none, none, &raw mut edge_count))?;
        }
        if edge_count == 0 {
            return Ok(Self::default());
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
        Ok(Self(edges))
    }
}
