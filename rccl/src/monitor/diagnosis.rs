//! Comparing the ranks' reports, to find why a call does not finish.
//!
//! The calls that match across ranks form one *operation*. An operation waits for another if one of
//! its ranks is still inside that other. The search follows these waits from the calls that timed
//! out, until it meets a rank that is at fault, or a cycle.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ptr;
use std::time::Duration;

use super::identity::{GroupId, Identity, ProcessId};
use super::report::{Departure, Report};
use super::verdict::{Cause, Suspect, Verdict};
use crate::flight::{Call, Channel, OperationState};

/// A rank that has moved on within this time is busy, and not stuck.
const LEAST_STALL: Duration = Duration::from_millis(250);

/// Which causes count first, when the ranks were asked while they ran.
pub(super) const LIVE: &[Cause] = &[
    Cause::Dead,
    Cause::Left,
    Cause::Failed,
    Cause::DifferentCall,
    Cause::Silent,
    Cause::Absent,
    Cause::Cycle,
];
/// The same for saved reports, where one that is missing proves little.
const SAVED: &[Cause] = &[
    Cause::Dead,
    Cause::Left,
    Cause::Failed,
    Cause::DifferentCall,
    Cause::Absent,
    Cause::Cycle,
    Cause::Silent,
];

impl Verdict {
    /// Compares saved reports, and finds why the communicator of `subject` does not finish its calls.
    /// It is `None` if no rank of that communicator has an unfinished call.
    ///
    /// `reports` has one for each rank of each communicator, `subject` among them. A rank that has
    /// none counts as [silent](Cause::Silent), unless the others show another cause.
    pub fn compare(subject: &Report, reports: &[Report]) -> Option<Self> {
        diagnose(subject, reports, SAVED)
    }
}

/// A call that a rank has made.
#[derive(Clone, Copy)]
struct Wait<'a> {
    report: &'a Report,
    /// For a call that was trimmed from the report, this is its graph or the first of its group.
    call: &'a Call,
    channel: Channel,
    position: u64,
}

impl<'a> Wait<'a> {
    fn of(report: &'a Report, call: &'a Call) -> Option<Self> {
        Some(Self { report, call, channel: channel_of(call), position: call.position? })
    }

    /// Each rank that takes part, with the channel of its call.
    fn ranks(self) -> impl Iterator<Item = (usize, Channel)> {
        let (own, channel) = (self.report.rank, self.channel);
        let ranks: Vec<_> = channel.peer().map_or_else(
            || (0..self.report.size).collect(),
            |peer| vec![own.min(peer), own.max(peer)],
        );
        let side = move |rank| (rank, if rank == own { channel } else { channel.mirrored(own) });
        ranks.into_iter().map(side)
    }
}

/// A communicator, the sender and receiver if there are just two, and a position.
type Key = (Option<GroupId>, Option<(usize, usize)>, u64);

/// A process and one of its devices. The reports that share it are of one rank of the job.
type DeviceKey = (Option<ProcessId>, usize);

struct Operation<'a> {
    /// The wait through which the search first came here.
    wait: Wait<'a>,
    /// The operation that it came from.
    source: Option<usize>,
    waits_for: Vec<(usize, Wait<'a>)>,
}

struct Search<'a> {
    subject: &'a Report,
    by_rank: HashMap<(Option<GroupId>, usize), &'a Report>,
    by_device: HashMap<DeviceKey, Vec<&'a Report>>,
    departures: HashMap<(Option<GroupId>, usize), &'a Departure>,
    /// For each rank, one trimmed call that a peer is not known to have made. All would be too many.
    trimmed: HashMap<(Option<GroupId>, usize), Wait<'a>>,
    operations: Vec<Operation<'a>>,
    indices: HashMap<Key, usize>,
    /// The first finding of each cause, and its operation.
    findings: HashMap<Cause, (usize, Verdict)>,
}

pub(super) fn diagnose(subject: &Report, reports: &[Report], order: &[Cause]) -> Option<Verdict> {
    let mut own: Vec<_> = reports.iter().filter(|report| report.group == subject.group).collect();
    own.sort_by_key(|report| report.rank);
    if own.iter().any(|report| report.complaint.is_some()) {
        own.retain(|report| report.complaint.is_some());
    }
    let mut search = Search::new(subject, reports);
    let waits: Vec<_> = own.iter().flat_map(|report| search.running(report)).collect();
    if waits.is_empty() {
        return search.missing_from_split(
            own.iter().filter_map(|it| it.complaint.as_ref().and(Some(it.splits))).max()?,
        );
    }
    waits.into_iter().for_each(|wait| _ = search.reach(wait, None));
    let mut examined = 0;
    while examined < search.operations.len() {
        search.examine(examined);
        examined += 1;
    }
    search.find_cycle();
    let found = order.iter().find_map(|cause| search.findings.remove(cause));
    let (index, verdict) = found.or_else(|| {
        let last = search.operations.iter().position(|operation| operation.waits_for.is_empty())?;
        let all_agree = || search.verdict(Cause::AllAgree, last, Vec::new());
        Some((last, search.compare_earlier_calls(last).unwrap_or_else(all_agree)))
    })?;
    Some(Verdict {
        path: if verdict.cause == Cause::Cycle { Vec::new() } else { search.path_to(index) },
        ..verdict
    })
}

/// A graph's launch has a position only in a record of format 1.
fn channel_of(call: &Call) -> Channel {
    call.channel().unwrap_or(Channel::Collectives)
}

fn device_of(report: &Report) -> DeviceKey {
    let identity = report.identity.as_ref().filter(|_| report.group.is_some());
    identity.map_or((None, report.rank), |identity| (Some(identity.process), report.device))
}

fn is_stalled(report: &Report) -> bool {
    let times = report.calls.iter().map(|call| call.ended_at);
    let last_progress =
        times.chain([report.current_call().and_then(|call| call.enqueued_at)]).max().flatten();
    let stall = report
        .taken_at
        .zip(last_progress)
        .map(|(now, then)| now.duration_since(then).unwrap_or_default());
    stall.is_none_or(|stall| stall >= LEAST_STALL)
}

impl<'a> Search<'a> {
    fn new(subject: &'a Report, reports: &'a [Report]) -> Self {
        let mut search = Self {
            subject,
            by_rank: HashMap::new(),
            by_device: HashMap::new(),
            departures: HashMap::new(),
            trimmed: HashMap::new(),
            operations: Vec::new(),
            indices: HashMap::new(),
            findings: HashMap::new(),
        };
        for report in reports {
            search.by_rank.insert((report.group, report.rank), report);
            search.by_device.entry(device_of(report)).or_default().push(report);
            search
                .departures
                .extend(report.departures.iter().map(|left| ((report.group, left.rank), left)));
        }
        let trimmed = |it: &'a Report| Some(((it.group, it.rank), search.unmatched_trimmed(it)?));
        search.trimmed = reports.iter().filter_map(trimmed).collect();
        search
    }

    /// The ranks that have not begun the split with this number, or else those that are silent.
    fn missing_from_split(&self, number: u64) -> Option<Verdict> {
        let (mut absent, mut silent) = (Vec::new(), Vec::new());
        for rank in 0..self.subject.size {
            let key = (self.subject.group, rank);
            match self.by_rank.get(&key) {
                Some(report) if report.splits < number => {
                    absent.push(self.suspect(report, report.calls.last()));
                }
                None if !self.departures.contains_key(&key) => {
                    silent.push(Suspect::new(rank, None))
                }
                _ => {}
            }
        }
        let found = [(Cause::Absent, absent), (Cause::Silent, silent)];
        let (cause, suspects) = found.into_iter().find(|(_, suspects)| !suspects.is_empty())?;
        Some(Verdict::new(cause, self.subject.name.clone(), suspects))
    }

    fn unmatched_trimmed(&self, report: &'a Report) -> Option<Wait<'a>> {
        let call = report.current_call()?;
        let made = |rank| {
            let left = self.departures.get(&(report.group, rank)).map(|left| &left.made);
            left.or_else(|| Some(&self.by_rank.get(&(report.group, rank))?.made))
        };
        let is_unmatched = |wait: &Wait<'a>| {
            wait.ranks()
                .any(|(rank, channel)| made(rank).is_none_or(|it| it.of(channel) < wait.position))
        };
        let wait = |(channel, position)| Wait { report, call, channel, position };
        report.trimmed.channels().map(wait).find(is_unmatched)
    }

    fn running(&self, report: &'a Report) -> impl Iterator<Item = Wait<'a>> + use<'a> {
        let trimmed = self.trimmed.get(&(report.group, report.rank)).copied();
        report.running_calls().iter().filter_map(move |call| Wait::of(report, call)).chain(trimmed)
    }

    /// The index of the operation that this call belongs to.
    fn reach(&mut self, wait: Wait<'a>, source: Option<usize>) -> Option<usize> {
        let rank = wait.report.rank;
        let pair = match wait.channel {
            channel if channel.peer() == Some(rank) => return None,
            Channel::Collectives => None,
            Channel::SendsTo(peer) => Some((rank, peer)),
            Channel::ReceivesFrom(peer) => Some((peer, rank)),
        };
        let key = (wait.report.group, pair, wait.position);
        Some(*self.indices.entry(key).or_insert_with(|| {
            self.operations.push(Operation { wait, source, waits_for: Vec::new() });
            self.operations.len() - 1
        }))
    }

    fn examine(&mut self, index: usize) {
        let wait @ Wait { report: caller, position, .. } = self.operations[index].wait;
        let mut faults: HashMap<Cause, (Vec<Suspect>, Option<String>)> = HashMap::new();
        let mut made = Vec::new();
        for (rank, channel) in wait.ranks() {
            let departure = self.departures.get(&(caller.group, rank)).copied();
            let report = self.by_rank.get(&(caller.group, rank)).copied();
            let mut accuse = |cause, suspect, reason| {
                faults.entry(cause).or_insert((Vec::new(), reason)).0.push(suspect)
            };
            match (departure, report) {
                (Some(left), _) if left.made.of(channel) < position => {
                    accuse(
                        left.cause,
                        self.unknown(caller, rank, Some(&left.identity)),
                        left.reason.clone(),
                    );
                }
                (Some(_), _) => {}
                (None, None) => accuse(Cause::Silent, self.unknown(caller, rank, None), None),
                (None, Some(report)) if report.made.of(channel) < position => {
                    if !self.follow(index, report, is_stalled) {
                        accuse(Cause::Absent, self.suspect(report, report.calls.last()), None);
                    }
                }
                (None, Some(report)) => {
                    let is_match = |call: &&Call| {
                        call.position == Some(position) && channel_of(call) == channel
                    };
                    let call = report.graph_calls.iter().chain(&report.calls).find(is_match);
                    made.extend(call.and_then(|call| Wait::of(report, call)));
                    let is_trimmed = call.is_none() && position <= report.trimmed.of(channel);
                    let running = report.running_calls();
                    let found = running.iter().position(|call| is_match(&call));
                    if is_trimmed || found.is_some() {
                        let earlier = batch_before(running, found.unwrap_or(0)).iter();
                        self.wait_for(index, earlier.filter_map(|call| Wait::of(report, call)));
                        self.follow(index, report, |other| {
                            other.group.is_some_and(|id| report.behind.contains(&id))
                        });
                    } else if call.is_some_and(|call| call.state != OperationState::Done)
                        || is_before(report, channel, position)
                    {
                        self.follow(index, report, |other| ptr::eq(other, report));
                    }
                }
            }
        }
        let accused = faults.into_iter().map(|(cause, (suspects, reason))| Verdict {
            reason,
            ..self.verdict(cause, index, suspects)
        });
        for verdict in accused.chain(self.compare_calls(index, &made)).collect::<Vec<_>>() {
            self.findings.entry(verdict.cause).or_insert((index, verdict));
        }
    }

    /// Makes an operation wait for what some communicators on the device of `report` are running.
    /// Returns whether they are running anything.
    fn follow(
        &mut self,
        index: usize,
        report: &'a Report,
        counts: impl Fn(&Report) -> bool,
    ) -> bool {
        let reports =
            self.by_device[&device_of(report)].iter().copied().filter(|other| counts(other));
        let waits: Vec<_> = reports.flat_map(|report| self.running(report)).collect();
        self.wait_for(index, waits.into_iter())
    }

    fn wait_for(&mut self, index: usize, waits: impl Iterator<Item = Wait<'a>>) -> bool {
        let reached: Vec<_> =
            waits.filter_map(|wait| Some((self.reach(wait, Some(index))?, wait))).collect();
        let is_waiting = !reached.is_empty();
        self.operations[index].waits_for.extend(reached);
        is_waiting
    }

    fn compare_calls(&self, index: usize, made: &[Wait<'a>]) -> Option<Verdict> {
        if made.iter().any(|wait| wait.report.was_captured_externally) {
            return None;
        }
        let mut sides: BTreeMap<String, Vec<Wait<'a>>> = BTreeMap::new();
        made.iter().for_each(|&wait| sides.entry(wait.call.signature()).or_default().push(wait));
        let mut sides: Vec<_> = sides.into_values().collect();
        sides.sort_by_key(|side| Reverse(side.len()));
        let [largest, second, ..] = &sides[..] else { return None };
        let is_tie = largest.len() == second.len();
        let mut odd = sides[usize::from(!is_tie)..].concat();
        odd.sort_by_key(|wait| wait.report.rank);
        let suspects = odd.iter().map(|wait| self.suspect(wait.report, Some(wait.call))).collect();
        let call = (!is_tie).then(|| largest[0].call.clone());
        Some(Verdict { is_tie, call, ..self.verdict(Cause::DifferentCall, index, suspects) })
    }

    /// Finds the first reported collective of that communicator on which the ranks differed. Such calls
    /// can finish, and leave the connections out of step for a later one.
    fn compare_earlier_calls(&self, index: usize) -> Option<Verdict> {
        let Report { group, size, .. } = *self.operations[index].wait.report;
        let mut by_position: BTreeMap<u64, Vec<Wait<'a>>> = BTreeMap::new();
        for &report in (0..size).filter_map(|rank| self.by_rank.get(&(group, rank))) {
            let is_done = |call: &&Call| {
                call.state == OperationState::Done && call.channel() == Some(Channel::Collectives)
            };
            for wait in
                report.calls.iter().filter(is_done).filter_map(|call| Wait::of(report, call))
            {
                by_position.entry(wait.position).or_default().push(wait);
            }
        }
        // The ranks that still have a call in their records may not be the majority.
        let mut of_all = by_position.values().filter(|made| made.len() == size);
        of_all.find_map(|made| self.compare_calls(index, made))
    }

    /// Searches depth first, without recursion, since a cycle can be as long as the job is large.
    fn find_cycle(&mut self) {
        let mut next_edge = vec![0; self.operations.len()];
        let mut is_on_stack = vec![false; self.operations.len()];
        for start in 0..self.operations.len() {
            let mut stack = vec![(start, self.operations[start].wait)];
            while let Some(&(index, _)) = stack.last() {
                is_on_stack[index] = true;
                let Some(&(next, wait)) = self.operations[index].waits_for.get(next_edge[index])
                else {
                    is_on_stack[index] = false;
                    stack.pop();
                    continue;
                };
                next_edge[index] += 1;
                if is_on_stack[next] {
                    let rest = stack
                        .iter()
                        .skip_while(|(index, _)| *index != next)
                        .skip(1)
                        .map(|&(_, wait)| wait);
                    let cycle = [wait].into_iter().chain(rest);
                    let mut suspects: Vec<_> =
                        cycle.map(|wait| self.suspect(wait.report, Some(wait.call))).collect();
                    let lowest =
                        (0..suspects.len()).min_by_key(|&at| suspects[at].rank).unwrap_or(0);
                    suspects.rotate_left(lowest);
                    self.findings
                        .insert(Cause::Cycle, (next, self.verdict(Cause::Cycle, next, suspects)));
                    return;
                }
                stack.push((next, wait));
            }
        }
    }

    fn path_to(&self, index: usize) -> Vec<Suspect> {
        let steps = std::iter::successors(Some(&self.operations[index]), |operation| {
            Some(&self.operations[operation.source?])
        });
        let waits =
            steps.filter(|operation| operation.source.is_some()).map(|operation| operation.wait);
        let mut path: Vec<_> =
            waits.map(|wait| self.suspect(wait.report, Some(wait.call))).collect();
        path.reverse();
        path
    }

    fn verdict(&self, cause: Cause, index: usize, suspects: Vec<Suspect>) -> Verdict {
        let call = Some(self.operations[index].wait.call.clone());
        Verdict { call, ..Verdict::new(cause, self.subject.name.clone(), suspects) }
    }

    fn suspect(&self, report: &Report, call: Option<&Call>) -> Suspect {
        let times = report.taken_at.zip(call.and_then(|call| call.enqueued_at));
        let age = times.and_then(|(now, then)| now.duration_since(then).ok());
        Suspect {
            call: call.cloned(),
            age,
            ..self.unknown(report, report.rank, report.identity.as_ref())
        }
    }

    /// A rank of the same communicator as `peer`, about whose calls nothing is known.
    fn unknown(&self, peer: &Report, rank: usize, identity: Option<&Identity>) -> Suspect {
        let communicator = (peer.group != self.subject.group).then(|| peer.name.clone());
        Suspect { communicator, ..Suspect::new(rank, identity.cloned()) }
    }
}

/// Of a graph's calls, those that must end just before the one at `index` can start.
fn batch_before(calls: &[Call], index: usize) -> &[Call] {
    let start_of = |index| calls.iter().take(index + 1).rposition(|call| !call.is_grouped);
    let end = start_of(index).unwrap_or(0);
    &calls[end.checked_sub(1).and_then(start_of).unwrap_or(0)..end]
}

/// Whether the rank is known not to have finished a call that was cut from its report.
fn is_before(report: &Report, channel: Channel, position: u64) -> bool {
    let is_earlier =
        |call: &Call| channel_of(call) == channel && call.position.is_some_and(|at| at < position);
    report.calls.iter().any(|call| report.is_unfinished(call) && is_earlier(call))
}
