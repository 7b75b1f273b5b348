//! Keeping a chain from making one collective wait for another.
//!
//! A collective waits for its peers, and they may first wait for a collective that is independent
//! of it in this graph. No single order is right for every such program. So the nodes are grouped
//! by the collectives that they depend on, and the groups are spread over *branches*, each of which
//! is launched on its own stream. A group follows another on a branch only if it depends on all the
//! collectives that the other does.

use std::collections::HashMap;
use std::mem;

/// This many branches get separate hardware queues. Further ones may share a queue, and then do not
/// overlap.
const SEPARATE_BRANCHES: usize = 3;
/// HIP gives each part a reference to every collective of the graph, so many parts are slow to
/// instantiate. In a graph with more nodes than this, a branch's parts are merged up to this size,
/// even if that departs from the capture's order.
const REACH: usize = 256;

/// A call that waits for peers. Nodes are named by their position in the capture.
pub(crate) struct Collective<'a> {
    /// The numbers of its communicators.
    pub(crate) sequences: &'a [usize],
    /// The last nodes of its stream before the call.
    pub(crate) before: Vec<usize>,
    /// The last nodes of its stream after the call.
    pub(crate) after: Vec<usize>,
}

/// Consecutive nodes of the chain, launched as a graph of their own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Part {
    /// The position after its last node. It starts where the part before it ends.
    pub(crate) end: usize,
    pub(crate) branch: usize,
    /// Earlier parts, of other branches.
    pub(crate) waits_for: Vec<usize>,
    pub(crate) is_awaited: bool,
}

/// For each communicator, the last collective that a node is or depends on, counted from one.
type Progress = Vec<usize>;

/// The distinct values of [`Progress`], each standing for the group of nodes that have it.
struct Groups {
    progress: Vec<Progress>,
    numbers: HashMap<Progress, usize>,
}

/// If some collectives are independent, sorts the topological `order` into parts and returns them.
pub(crate) fn arrange(
    order: &mut [usize],
    parents: &[Vec<usize>],
    collectives: &[Collective<'_>],
) -> Vec<Part> {
    let (group_of, progress) = group_nodes(order, parents, collectives);
    // This key grows along every edge between groups, and keeps the collectives in capture order.
    let key = |(group, of): (usize, &Progress)| (of.iter().max().copied(), of.iter().sum(), group);
    let keys: Vec<(_, usize, _)> = progress.iter().enumerate().map(key).collect();
    let mut sorted = order.to_vec();
    sorted.sort_by_key(|&node| keys[group_of[node]]);

    let (mut parts, mut part_of) = (Vec::<Part>::new(), vec![0; progress.len()]);
    // For each branch: its last group, and the last part of each other branch that it has awaited.
    let mut branches: Vec<(usize, HashMap<usize, usize>)> = Vec::new();
    for nodes in sorted.chunk_by(|&a, &b| group_of[a] == group_of[b]) {
        let group = group_of[nodes[0]];
        let covers = |last: usize| progress[last].iter().zip(&progress[group]).all(|(a, b)| a <= b);
        let open = (0..branches.len()).filter(|&branch| covers(branches[branch].0));
        let branch = open.max_by_key(|&branch| keys[branches[branch].0]).unwrap_or_else(|| {
            branches.push(Default::default());
            branches.len() - 1
        });
        let (last, awaited) = &mut branches[branch];
        (*last, part_of[group]) = (group, parts.len());

        let sources = nodes.iter().flat_map(|&node| &parents[node]).map(|&node| group_of[node]);
        let mut waits_for: Vec<_> =
            sources.filter(|&source| source != group).map(|source| part_of[source]).collect();
        waits_for.sort_unstable_by(|a, b| b.cmp(a));
        waits_for.retain(|&part| {
            let other = parts[part].branch;
            let is_new = other != branch && awaited.get(&other) < Some(&part);
            awaited.extend(is_new.then_some((other, part)));
            is_new
        });
        waits_for.iter().for_each(|&part| parts[part].is_awaited = true);
        let end = parts.last().map_or(0, |last| last.end) + nodes.len();
        parts.push(Part { end, branch, waits_for, is_awaited: false });
    }
    if branches.len() < 2 {
        return Vec::new();
    }
    let reach = if branches.len() <= SEPARATE_BRANCHES && order.len() > REACH { REACH } else { 0 };
    merge(parts, reach, &sorted, order)
}

/// Returns the group of each node, and the progress of each group.
fn group_nodes(
    order: &[usize],
    parents: &[Vec<usize>],
    collectives: &[Collective<'_>],
) -> (Vec<usize>, Vec<Progress>) {
    let sequences = collectives.iter().flat_map(|collective| collective.sequences);
    let start = vec![0; sequences.max().map_or(0, |last| last + 1)];
    let mut groups = Groups { progress: vec![start.clone()], numbers: HashMap::from([(start, 0)]) };
    let owners = owners(parents, collectives);
    let mut group_of = vec![0; parents.len()];
    for &node in order {
        let mut group = groups.join(parents[node].iter().map(|&parent| group_of[parent]));
        if let Some(index) = owners[node] {
            let Collective { sequences, before, .. } = &collectives[index];
            group = groups.join(before.iter().map(|&node| group_of[node]).chain([group]));
            let mut progress = groups.progress[group].clone();
            sequences.iter().for_each(|&sequence| progress[sequence] = index + 1);
            group = groups.number(progress);
        }
        group_of[node] = group;
    }
    (group_of, groups.progress)
}

/// For each node, the collective that added it: the first that ends after it without starting after it.
fn owners(parents: &[Vec<usize>], collectives: &[Collective<'_>]) -> Vec<Option<usize>> {
    let mut owners = vec![None; parents.len()];
    for (index, Collective { before, after, .. }) in collectives.iter().enumerate() {
        for (ends, owner) in [(before, None), (after, Some(index))] {
            let mut pending = ends.clone();
            while let Some(node) = pending.pop() {
                if owners[node].is_none() {
                    owners[node] = Some(owner);
                    pending.extend(&parents[node]);
                }
            }
        }
    }
    owners.into_iter().map(Option::flatten).collect()
}

impl Groups {
    fn number(&mut self, progress: Progress) -> usize {
        *self.numbers.entry(progress).or_insert_with_key(|progress| {
            self.progress.push(progress.clone());
            self.progress.len() - 1
        })
    }

    /// The group of a node that depends on just these.
    fn join(&mut self, groups: impl Iterator<Item = usize>) -> usize {
        let join = |a: usize, b: usize| {
            if a == b {
                return a;
            }
            let pairs = self.progress[a].iter().zip(&self.progress[b]);
            self.number(pairs.map(|(&a, &b)| a.max(b)).collect())
        };
        groups.reduce(join).unwrap_or(0)
    }
}

/// Joins parts of one branch that have no edge to another branch between them, and writes the nodes
/// to `order` in their new positions. Parts that are not neighbours are joined only up to a size of
/// `reach`.
fn merge(parts: Vec<Part>, reach: usize, sorted: &[usize], order: &mut [usize]) -> Vec<Part> {
    let (mut merged, mut moved_to) = (Vec::<(Part, Vec<usize>)>::new(), Vec::new());
    let (mut last_of_branch, mut start) = (HashMap::new(), 0);
    for mut next in parts {
        let nodes = &sorted[mem::replace(&mut start, next.end)..next.end];
        next.waits_for.iter_mut().for_each(|part| *part = moved_to[*part]);
        let can_take = |&index: &usize| {
            let (last, held) = &merged[index];
            let is_near = index + 1 == merged.len() || held.len() + nodes.len() <= reach;
            is_near && !last.is_awaited && next.waits_for.is_empty()
        };
        let index =
            last_of_branch.get(&next.branch).copied().filter(can_take).unwrap_or(merged.len());
        last_of_branch.insert(next.branch, index);
        moved_to.push(index);
        match merged.get_mut(index) {
            Some((last, held)) => {
                last.is_awaited = next.is_awaited;
                held.extend(nodes);
            }
            None => merged.push((next, nodes.to_vec())),
        }
    }
    let mut end = 0;
    let place = |(part, nodes): (Part, Vec<usize>)| {
        order[end..][..nodes.len()].copy_from_slice(&nodes);
        end += nodes.len();
        Part { end, ..part }
    };
    merged.into_iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A node, and its communicator.
    type Call = (usize, [usize; 1]);

    /// A random graph, in which some nodes are collectives of up to four communicators.
    fn random_graph(seed: u64) -> (Vec<Vec<usize>>, Vec<Call>) {
        let mut state = seed;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        let (mut parents, mut calls, mut last) = (Vec::new(), Vec::new(), [None; 4]);
        let communicators = 1 + below(4);
        for node in 0..1 + below(60) {
            let mut own: Vec<_> = (0..below(3).min(node)).map(|_| below(node)).collect();
            if below(3) == 0 {
                let sequence = below(communicators);
                own.extend(last[sequence].replace(node));
                calls.push((node, [sequence]));
            }
            parents.push(own);
        }
        (parents, calls)
    }

    #[test]
    fn long_branches_that_were_captured_alternately_have_few_parts() {
        let parents: Vec<Vec<_>> =
            (0..2048_usize).map(|node| node.checked_sub(2).into_iter().collect()).collect();
        let collective = |node: usize| Collective {
            sequences: [&[0], &[1]][node % 2],
            before: parents[node].clone(),
            after: vec![node],
        };
        let collectives: Vec<_> = (0..parents.len()).map(collective).collect();
        let mut order: Vec<_> = (0..parents.len()).collect();
        assert_eq!(arrange(&mut order, &parents, &collectives).len(), parents.len() / REACH);
    }

    #[test]
    fn every_edge_holds_and_no_collective_waits_for_an_independent_one() {
        let mut with_branches = 0;
        for seed in 0..2000 {
            let (mut parents, calls) = random_graph(seed);
            // Nodes without edges, which make half of the graphs large enough to be reordered.
            let count = parents.len();
            parents.resize(count + REACH * (seed as usize % 2), Vec::new());
            let collectives: Vec<_> = (calls.iter())
                .map(|(node, sequences)| Collective {
                    sequences,
                    before: parents[*node].clone(),
                    after: vec![*node],
                })
                .collect();
            let mut order: Vec<_> = (0..parents.len()).collect();
            let mut parts = arrange(&mut order, &parents, &collectives);
            with_branches += usize::from(!parts.is_empty());
            if parts.is_empty() {
                parts.push(Part { end: order.len(), ..Part::default() });
            }

            // Sets of nodes, as bits: those that a node must follow, and those that it does.
            let (mut must, mut does) = (vec![0_u64; order.len()], vec![0_u64; order.len()]);
            for (node, parents) in parents[..count].iter().enumerate() {
                must[node] =
                    parents.iter().fold(0, |set, &parent| set | must[parent] | 1 << parent);
            }
            let (mut start, mut branches, mut ends) = (0, HashMap::new(), Vec::new());
            for Part { end, branch, waits_for, .. } in &parts {
                let done: &mut u64 = branches.entry(branch).or_default();
                for &part in waits_for {
                    assert!(parts[part].is_awaited, "seed {seed}");
                    *done |= ends[part];
                }
                for &node in order[start..*end].iter().filter(|&&node| node < count) {
                    does[node] = *done;
                    *done |= 1 << node;
                }
                ends.push(*done);
                start = *end;
            }
            assert_eq!(start, order.len(), "seed {seed}");
            assert!(must.iter().zip(&does).all(|(must, does)| must & !does == 0), "seed {seed}");
            let waiting = calls.iter().fold(0, |set, (node, _)| set | 1 << node);
            let is_free = |&(node, _): &(usize, _)| (does[node] ^ must[node]) & waiting == 0;
            assert!(calls.iter().all(is_free), "seed {seed}");
        }
        assert!((500..1900).contains(&with_branches), "{with_branches} graphs needed branches");
    }
}
