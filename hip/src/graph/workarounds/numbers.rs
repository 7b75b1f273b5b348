//! Finding nodes that HIP would skip.
//!
//! HIP numbers each new node from one counter for the process, with no lock. A thread that is
//! interrupted there sets the counter back, and another thread's graph then repeats some numbers.
//! Instantiation drops a node whose number it has seen, and all that follow it. No lock of ours can
//! prevent this, since foreign code adds nodes too, so a graph is checked when it is instantiated. Copies of nodes
//! keep their numbers, and a graph with a repeat is instantiated in parts that have none.

use std::collections::HashSet;

use crate::base::Result;
use crate::driver::RawGraph;

pub(crate) fn repeat_in(graph: &RawGraph) -> Result<bool> {
    let count = graph.node_count()?;
    // Only the DOT text shows the numbers, as part of each node's name.
    Ok(count > 1 && !names_each_once(&graph.to_dot()?, count))
}

fn names_each_once(dot: &str, count: usize) -> bool {
    let mut names = HashSet::new();
    dot.lines().filter_map(declared_node).all(|name| names.insert(name)) && names.len() >= count
}

fn declared_node(line: &str) -> Option<&str> {
    let name = line.split_once('[')?.0.trim().trim_matches('"');
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem == "node" || stem.starts_with("graph_") && stem.ends_with("_node_")).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_declarations_count() {
        let dot = |second: u32| {
            format!(
                "label=\"graph_1\"graph[style=\"dashed\"];\n\"graph_1_node_7\"[label=\"7\nf(node[2])\"];\n\
                 \"graph_1_node_{second}\"[label=\"8\nf(node[2])\"];\n\
                 \"graph_1_node_7\" -> \"graph_1_node_{second}\"\n"
            )
        };
        assert!(names_each_once(&dot(8), 2));
        assert!(!names_each_once(&dot(7), 2));
        assert!(!names_each_once(&dot(8), 3), "a node that cannot be found may be a repeat");
    }
}
