//! Keeping our work in a foreign graph a chain.
//!
//! HIP runs graphs with branches wrongly, and libraries add branches of their own: over a network,
//! RCCL adds a second root. Our own graphs are rewritten when they are finished. We never see a
//! foreign one finished, so each piece of our work is rewritten as soon as it has been recorded.

use std::collections::{HashMap, HashSet};

use hip_sys::hipGraphNode_t;

use crate::base::Result;
use crate::driver::{Edges, RawGraph};

/// What one recording has added to its graph. Nodes are given by address.
#[derive(Default)]
pub(super) struct Chain {
    /// The graph's nodes when the present piece began.
    earlier: HashSet<usize>,
    pub(super) host_nodes: usize,
}

impl Chain {
    pub(super) fn begin_piece(&mut self, graph: &RawGraph) -> Result<()> {
        self.earlier = graph.nodes()?.iter().map(|node| node.addr()).collect();
        Ok(())
    }

    /// Links the new nodes behind `start`, and returns what the stream's next work must follow.
    ///
    /// # Safety
    /// `start` has nodes of the graph.
    pub(super) unsafe fn end_piece(
        &mut self,
        graph: &mut RawGraph,
        start: Vec<hipGraphNode_t>,
    ) -> Result<Vec<hipGraphNode_t>> {
        // They are listed in a topological order.
        let mut added = graph.nodes()?;
        added.retain(|node| !self.earlier.contains(&node.addr()));
        let (Some(&first), Some(&last)) = (added.first(), added.last()) else { return Ok(start) };
        let edges = graph.edges()?;
        let before = with_ancestors(&start, &edges);
        let is_new = |node: &hipGraphNode_t| !self.earlier.contains(&node.addr());
        // An edge from another of the owner's branches is the only one that the chain does not imply.
        let implied = (edges.from.into_iter().zip(edges.to))
            .filter(|(from, to)| is_new(to) && (is_new(from) || before.contains(from)));
        let (from, to) = implied.unzip();
        // SAFETY: the driver has just listed these edges and nodes, and the caller vouches for `start`.
        unsafe {
            graph.remove_edges(&Edges { from, to })?;
            start.iter().try_for_each(|&node| graph.link(&[node, first]))?;
            graph.link(&added)?;
            self.host_nodes += graph.count_host_nodes(&added)?;
        }
        Ok(vec![last])
    }
}

fn with_ancestors(nodes: &[hipGraphNode_t], edges: &Edges) -> HashSet<hipGraphNode_t> {
    let mut parents: HashMap<_, Vec<_>> = HashMap::new();
    for (&from, &to) in edges.from.iter().zip(&edges.to) {
        parents.entry(to).or_default().push(from);
    }
    let (mut found, mut due) = (HashSet::new(), nodes.to_vec());
    while let Some(node) = due.pop() {
        found.insert(node);
        due.extend(parents.remove(&node).unwrap_or_default());
    }
    found
}
