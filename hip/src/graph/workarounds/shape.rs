//! Which nodes of a graph wait for which.
//!
//! HIP updates an executable from any graph whose nodes are of the same kinds, and keeps the old
//! edges. Work that the new graph orders would then run side by side.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Result;
use crate::driver::{Edges, RawGraph};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) nodes: usize,
    /// Between positions in the driver's list of nodes.
    edges: Vec<[Option<usize>; 2]>,
}

impl Shape {
    pub(crate) fn of(graph: &RawGraph) -> Result<Self> {
        let positions: FxHashMap<_, _> = graph.nodes()?.into_iter().zip(0..).collect();
        let Edges { from, to } = graph.edges()?;
        let locate = |(from, to)| [from, to].map(|node| positions.get(node).copied());
        let mut edges: Vec<_> = from.iter().zip(&to).map(locate).collect();
        edges.sort_unstable();
        Ok(Self { nodes: positions.len(), edges })
    }

    /// Whether the nodes are anything but one chain.
    pub(crate) fn has_branches(&self) -> bool {
        let ends = |side: usize| self.edges.iter().map(|edge| edge[side]).collect::<FxHashSet<_>>();
        [self.edges.len(), ends(0).len(), ends(1).len()] != [self.nodes.saturating_sub(1); 3]
    }
}
