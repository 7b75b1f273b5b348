//! Enqueuing plans: everything between a checked call and the library.

mod cold;
mod few;
mod primitives;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard};

use hip::ext::{self, Replay, Submission};
use hip::{Error, Result, Stream};

use self::few::{Few, map_few, try_map_few};
use crate::handle::Handle;
use crate::library::Feature;
use crate::operation::Plan;
use crate::rank::Rank;
use crate::record::{Operation, OperationKind};
use crate::sync::{lock, retry, try_lock};
use crate::watchdog;

/// Calls on two communicators of one device must not run in parallel. Devices past this many share.
static DEVICE_TURNS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

/// A plan, and where it goes.
pub(crate) struct Item<'a> {
    pub(crate) handle: &'a Arc<Handle>,
    pub(crate) stream: &'a Stream,
    pub(crate) plan: Plan,
}

/// A plan, as the library is given it.
#[derive(Clone, Copy)]
struct Routed<'a> {
    rank: &'a Arc<Rank>,
    stream: usize,
    plan: &'a Plan,
}

impl Item<'_> {
    #[inline]
    pub(crate) fn rank(&self) -> &Arc<Rank> {
        &self.handle.0
    }
}

#[inline]
#[track_caller]
pub(crate) fn issue_one(item: &Item<'_>) -> Result<()> {
    ext::submit(item.stream, item.plan.operation.kind.name(), |work| {
        issue(std::slice::from_mut(work), &[(item, 0)], false)
    })
}

/// Issues all as one C group.
#[track_caller]
pub(crate) fn issue_together(items: &[Item<'_>]) -> Result<()> {
    let Some(first) = items.first() else { return Ok(()) };
    if items.iter().any(|item| item.stream.is_capturing() != first.stream.is_capturing()) {
        return Err(mixed_captures());
    }
    // A communicator's operations all go to its first stream, which its others join and then follow.
    let lead = |item: &Item<'_>| {
        items
            .iter()
            .find(|other| Arc::ptr_eq(other.handle, item.handle))
            .map_or(first.stream, |other| other.stream)
    };
    let mut leads: Vec<&Stream> = Vec::new();
    let mut joins: Vec<(&Stream, &Stream)> = Vec::new();
    let mut routed = Vec::with_capacity(items.len());
    for item in items {
        let lead = lead(item);
        if !leads.contains(&lead) {
            leads.push(lead);
        }
        if lead != item.stream && !joins.contains(&(lead, item.stream)) {
            joins.push((lead, item.stream));
        }
        routed.push((item, leads.iter().position(|known| *known == lead).unwrap_or(0)));
    }
    for (lead, other) in &joins {
        lead.wait_stream(other)?;
    }
    ext::submit_all(&leads, "Group::launch", |works| issue(works, &routed, true))?;
    for (lead, other) in &joins {
        other.wait_stream(lead)?;
    }
    Ok(())
}

fn mixed_captures() -> Error {
    Error::invalid_argument(
        "the streams of a group must all be eager, or all be part of one capture",
    )
}

/// Each item comes with the index of its submission. All items of a communicator share one.
#[inline]
fn issue<'env>(
    works: &mut [Submission<'env>],
    items: &[(&'env Item<'_>, usize)],
    is_group: bool,
) -> Result<()> {
    if !works.iter().all(|work| work.shares_capture_with(&works[0])) {
        return Err(mixed_captures());
    }
    let is_capturing = works[0].is_capturing();
    let mut owners = Cow::Borrowed(items);
    if is_group {
        owners.to_mut().sort_by(|(a, _), (b, _)| a.rank().sequence.cmp(&b.rank().sequence));
        owners.to_mut().dedup_by(|(a, _), (b, _)| Arc::ptr_eq(a.handle, b.handle));
    }

    // Up to the recording below, an error leaves the communicators as they were.
    for &(item, index) in items {
        declare(&mut works[index], item)?;
    }
    for &(item, index) in &*owners {
        works[index].follow(&item.rank().sequence)?;
        works[index].on_replay(item.handle)?;
    }
    for &(item, index) in items {
        if let Some((from, to)) = &item.plan.local_copy {
            works[index].copy_buffer(from, to)?;
        }
    }
    for &(item, index) in items {
        record(item.rank(), &mut works[index], item.plan.operation);
    }

    let ranks = map_few(&owners, |(item, _)| item.rank());
    let route = |&(item, index): &(&'env Item<'_>, usize)| Routed {
        rank: item.rank(),
        stream: works[index].raw_stream().expose_provenance(),
        plan: &item.plan,
    };
    let routed = map_few(items, route);
    // While capturing, the library may register buffers with its peers, however often it has run.
    let outcome = if routed
        .iter()
        .all(|routed| routed.is_warm(is_group) && (!is_capturing || routed.rank.size == 1))
    {
        take_device_turns(&ranks).and_then(|_turns| primitives::enqueue(&ranks, &routed, is_group))
    } else {
        cold::enqueue(works, &ranks, &routed, is_group)
    };
    // Peers may have their half of the operation by now, and nothing can take it back.
    outcome.map_err(|error| Rank::fail_all(ranks.iter().copied(), error))
}

#[inline]
fn declare<'env>(work: &mut Submission<'env>, item: &'env Item<'_>) -> Result<()> {
    let (rank, plan) = (item.rank(), &item.plan);
    rank.sequence.check()?;
    if rank.is_ending() {
        return Err(crate::raw::closed());
    }
    if work.is_capturing() && rank.size > 1 {
        rank.library.require(Feature::Capture)?;
    }
    plan.steps.iter().try_for_each(|step| primitives::require(rank.library, step.primitive))?;
    plan.source.iter().try_for_each(|buffer| work.read(buffer).map(drop))?;
    plan.destination.iter().try_for_each(|buffer| work.write(buffer).map(drop))?;
    if rank.registry.was_ever_used() {
        plan.buffers().for_each(|buffer| rank.registry.note_use(work, buffer));
    }
    Ok(())
}

/// Enters an operation in the flight recorder, which starts its deadline.
#[inline]
fn record(rank: &Arc<Rank>, work: &mut Submission<'_>, operation: Operation) {
    if rank.size > 1 {
        // Otherwise a timeout could not tell this operation from a later one that is stuck.
        work.mark_exactly();
    }
    let mut recorder = lock(&rank.recorder);
    recorder.push(operation, work.marker());
    if !work.is_capturing() {
        watchdog::watch(rank);
    }
}

#[inline]
fn take_device_turns(ranks: &[&Arc<Rank>]) -> Result<Few<MutexGuard<'static, ()>>> {
    let mut turns = map_few(ranks, |&rank| (rank.device.ordinal() % DEVICE_TURNS.len(), rank));
    if turns.len() > 1 {
        turns.sort_by_key(|&(turn, _)| turn);
        turns.dedup_by_key(|&mut (turn, _)| turn);
    }
    try_map_few(&turns, |&(turn, rank)| {
        retry(|| try_lock(&DEVICE_TURNS[turn]), |waited| rank.check_waited(waited))
    })
}

impl Routed<'_> {
    #[inline]
    fn is_warm(&self, is_group: bool) -> bool {
        let warmth = &self.rank.warmth;
        self.plan.steps.iter().all(|step| warmth.is_warm(step.shape(is_group), step.count))
    }
}

impl Replay for Handle {
    fn replayed(&self, launch: &mut Submission<'_>) {
        record(
            &self.0,
            launch,
            Operation::without_data(OperationKind::GraphLaunch, launch.location()),
        );
    }
}
