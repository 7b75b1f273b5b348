//! Choosing the workarounds that one finished graph needs.

use std::sync::Arc;

use super::branches::Part;
use super::shape::Shape;
use super::{chain, numbers};
use crate::base::Result;
use crate::driver::RawGraph;
use crate::submit::CapturedCollective;

/// What an executable must know of its graph. It is empty where the driver needs no help.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    /// As it was captured.
    pub(crate) shape: Shape,
    /// Empty unless it must be launched in parts.
    pub(crate) parts: Vec<Part>,
    pub(crate) repeats_numbers: bool,
}

impl Layout {
    /// Rewrites `graph` if the driver would run it wrongly. After an error it must not be launched.
    pub(crate) fn apply(graph: &mut RawGraph, collectives: &[CapturedCollective]) -> Result<Self> {
        let context = graph.context;
        let needs = &context.workarounds;
        if !(needs.compares_edges || needs.may_chain_graphs()) {
            return Ok(Self::default());
        }
        let _current = context.enter()?;
        let shape = Shape::of(graph)?;
        let is_chained = shape.has_branches() && (needs.chains_graphs || repeats_numbers(graph)?);
        let parts = if is_chained { chain::rewrite(graph, collectives)? } else { Vec::new() };
        Ok(Self { shape, parts, repeats_numbers: false })
    }

    /// The layout of a new executable of `graph`, whose device is current. Reading the nodes' numbers
    /// is slow, and an update does not use them, so it is left until now.
    pub(crate) fn for_executable(self: &Arc<Self>, graph: &RawGraph) -> Result<Arc<Self>> {
        if !repeats_numbers(graph)? {
            return Ok(Arc::clone(self));
        }
        let mut layout = Self { repeats_numbers: true, ..Self::clone(self) };
        if layout.parts.is_empty() {
            layout.parts.push(Part { end: layout.shape.nodes, ..Part::default() });
        }
        Ok(Arc::new(layout))
    }
}

fn repeats_numbers(graph: &RawGraph) -> Result<bool> {
    Ok(graph.context.workarounds.checks_node_numbers && numbers::repeat_in(graph)?)
}
