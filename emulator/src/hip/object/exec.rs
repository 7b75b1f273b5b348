//! An executable graph, and what it takes from the graph that it is made from.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use hip_sys::hipGraphExecUpdateResult as Update;

use super::graph::{Graph, Node};
use super::quirks::{self, GraphLink};
use crate::base::clock::Clock;
use crate::base::violation::ViolationKind::{Capture, Race, WrongDevice};
use crate::hip::device;
use crate::hip::error::{E, Outcome};

type UserObject = dyn Any + Send + Sync;

pub(crate) struct Exec {
    pub(crate) plan: Arc<Plan>,
    /// The user objects of the graph that it was instantiated from. An update keeps them.
    pub(crate) _user_objects: Vec<Arc<UserObject>>,
    /// The links to the graph that it was instantiated from, and to that of its last update.
    pub(crate) links: [GraphLink; 2],
    /// The ends of its launches.
    pub(crate) launches: Clock,
    /// How many host functions had started by its last launch.
    pub(crate) host_functions_at_launch: Option<u64>,
}

/// What an executable takes from a graph.
pub(crate) struct Plan {
    /// The nodes that run, in order, with their indices.
    pub(crate) steps: Vec<(usize, Node)>,
    pub(crate) needs: Vec<Weak<UserObject>>,
    /// For each node, breadth first: its C function, its device and the positions of its parents.
    shape: Vec<(&'static str, usize, Vec<usize>)>,
    pub(crate) branch_fault: Option<&'static str>,
    pub(crate) longest_path: usize,
}

impl Plan {
    /// An update sets the parameters of the nodes that `updated` runs, whatever the new numbers are.
    pub(crate) fn of(graph: &Graph, updated: Option<&Self>) -> Outcome<Self> {
        check_current_device(graph)?;
        let listed = graph.breadth_first()?;
        let positions: HashMap<_, _> = listed.iter().zip(0..).collect();
        let describe = |node: &Node| (node.work.function, node.device, Vec::new());
        let mut shape: Vec<_> = listed.iter().map(|node| describe(&graph.nodes[node])).collect();
        for (position, &parent) in listed.iter().enumerate() {
            graph.children(parent).for_each(|child| shape[positions[&child]].2.push(position));
        }
        let copy = |index| (index, Node::clone(&graph.nodes[&index]));
        let mut steps: Vec<_> = graph.running_order()?.into_iter().map(copy).collect();
        let needs = steps.iter_mut().filter_map(|(_, node)| node.work.user_object.take());
        let needs = needs.chain(graph.user_objects.iter().cloned());
        let needs = needs.map(|object| Arc::downgrade(&object)).collect();
        let numbered = || quirks::nodes_that_run(steps.iter().map(|(_, node)| node.number));
        steps.truncate(updated.map_or_else(numbered, |old| old.steps.len()));
        Ok(Self {
            steps,
            needs,
            shape,
            branch_fault: quirks::branch_fault(graph.branching()),
            longest_path: graph.longest_path(),
        })
    }

    /// Why HIP refuses to update an executable from `new`.
    pub(crate) fn differs_from(&self, new: &Self) -> Option<Update> {
        let mut pairs = self.shape.iter().zip(&new.shape);
        if self.shape.len() != new.shape.len() || pairs.clone().any(|(a, b)| a.2.len() != b.2.len())
        {
            return Some(Update::hipGraphExecUpdateErrorTopologyChanged);
        }
        if let Some((old, new)) = pairs.clone().find(|(a, b)| (a.0, a.1) != (b.0, b.1)) {
            if [old.0, new.0].iter().all(|function| function.starts_with("hipMemcpy")) {
                Capture.report("HIP takes 1D and 2D copies for one kind of node, and can crash");
            }
            return Some(Update::hipGraphExecUpdateErrorNodeTypeChanged);
        }
        if pairs.any(|(a, b)| a.2 != b.2) {
            Race.report("the graph has other edges, and HIP keeps the executable's old ones");
        }
        None
    }
}

/// HIP 6.3 and 6.4 crash unless the device of each kernel's module is current.
fn check_current_device(graph: &Graph) -> Outcome {
    let mut kernels = graph.nodes.values().filter_map(|node| node.work.kernel.as_ref());
    let current = device::current()?;
    match kernels.find(|function| function.module.device != current) {
        Some(function) => WrongDevice.refuse(
            E::hipErrorInvalidDevice,
            format!("{} is not a kernel of the current device {current}", function.kernel.name),
        ),
        None => Ok(()),
    }
}
