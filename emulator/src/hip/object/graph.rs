//! A graph: its nodes and edges, and the handles of nodes.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use hip_sys::hipGraphNode_t;

use super::quirks::{Branching, GraphLink};
use super::work::Work;
use crate::ffi::Handle;
use crate::hip::error::{INVALID, Outcome, require};

/// A node's handle is that of its graph, followed by this many bits of its index.
const INDEX_BITS: u32 = 28;

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) work: Work,
    pub(crate) device: usize,
    pub(crate) branch: usize,
    /// The last node of each branch that preceded this one in the capture.
    pub(crate) after: Vec<usize>,
    /// The number that HIP gives the node. A copy of the node has the same one.
    pub(crate) number: u64,
}

#[derive(Default)]
pub(crate) struct Graph {
    /// By index, which is the position in the capture.
    pub(crate) nodes: BTreeMap<usize, Arc<Node>>,
    pub(crate) edges: BTreeSet<(usize, usize)>,
    pub(crate) link: GraphLink,
    pub(crate) user_objects: Vec<Arc<dyn Any + Send + Sync>>,
}

pub(crate) fn node_handle(graph: Handle, index: usize) -> hipGraphNode_t {
    (graph.0 << INDEX_BITS | index) as hipGraphNode_t
}

pub(crate) fn locate(node: hipGraphNode_t) -> (Handle, usize) {
    (Handle(node as usize >> INDEX_BITS), node as usize % (1 << INDEX_BITS))
}

impl Graph {
    pub(super) fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges.range((node, 0)..(node + 1, 0)).map(|&(_, child)| child)
    }

    fn parent_counts(&self) -> BTreeMap<usize, usize> {
        let mut counts: BTreeMap<_, _> = self.nodes.keys().map(|&node| (node, 0)).collect();
        self.edges.iter().for_each(|&(_, child)| *counts.entry(child).or_default() += 1);
        counts
    }

    /// A topological order, in which `add` puts each node into the queue of those that are ready.
    fn sorted(&self, add: impl Fn(&mut VecDeque<usize>, usize)) -> Outcome<Vec<usize>> {
        let (mut unplaced, mut order) = (self.parent_counts(), Vec::new());
        let roots = unplaced.iter().filter(|&(_, &count)| count == 0);
        let mut ready: VecDeque<_> = roots.map(|(&node, _)| node).collect();
        while let Some(node) = ready.pop_front() {
            order.push(node);
            for child in self.children(node) {
                if *unplaced.entry(child).and_modify(|count| *count -= 1).or_default() == 0 {
                    add(&mut ready, child);
                }
            }
        }
        require(order.len() == self.nodes.len(), INVALID).map(|()| order)
    }

    /// The order in which HIP lists nodes, and pairs them at an update.
    pub(crate) fn breadth_first(&self) -> Outcome<Vec<usize>> {
        self.sorted(VecDeque::push_back)
    }

    /// The number of nodes on the longest path.
    pub(super) fn longest_path(&self) -> usize {
        let mut depths = HashMap::new();
        for node in self.breadth_first().unwrap_or_default() {
            let depth = *depths.entry(node).or_insert(1);
            depths.extend(self.children(node).map(|child| (child, depth + 1)));
        }
        depths.into_values().max().unwrap_or(0)
    }

    pub(super) fn branching(&self) -> Branching {
        let parents = self.parent_counts();
        let fan_out = |&node: &usize| self.children(node).count();
        let forks = self.nodes.keys().filter(|node| fan_out(node) > 1);
        let segment_starts: HashSet<_> = (forks.flat_map(|&fork| self.children(fork)))
            .chain(parents.iter().filter(|&(_, &count)| count != 1).map(|(&node, _)| node))
            .collect();
        Branching {
            nodes: self.nodes.len(),
            roots: parents.values().filter(|&&count| count == 0).count(),
            widest_fork: self.nodes.keys().map(fan_out).max().unwrap_or(0),
            segments: segment_starts.len(),
        }
    }

    /// As near to the order of the capture as the edges allow.
    pub(super) fn running_order(&self) -> Outcome<Vec<usize>> {
        self.sorted(|ready, node| ready.insert(ready.partition_point(|&other| other < node), node))
    }
}
