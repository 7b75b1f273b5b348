//! How a failure spreads to the work that depends on it.
//!
//! An aborted collective ends normally and leaves garbage, so the driver reports nothing. Instead,
//! each stream lists the [`Health`] of everything that its unfinished work depends on. If one of
//! those fails before that work is seen to finish, the stream fails permanently.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::counters::{AtomicSerial, Id, Serial, Ticket};
use crate::base::{Call, Error};

/// A fence is recorded each time a stream gains this many dependencies other than collectives.
const FENCE_EVERY: usize = 256;

static FAILURES: AtomicU64 = AtomicU64::new(0);
static LIVE_FAILURES: AtomicU64 = AtomicU64::new(0);
static FAILURE_SOURCE: OnceLock<fn()> = OnceLock::new();

/// Has `deliver` called each time that the driver reports a collective as done, before its results
/// are trusted. Only the first such function counts.
///
/// A library that hears of other ranks' failures on a background thread uses this to let that thread
/// catch up. `deliver` runs on any thread, with a stream's locks held. It must return soon, and may
/// only fail sequences and check markers.
pub fn deliver_failures_with(deliver: fn()) {
    FAILURE_SOURCE.get_or_init(|| deliver);
}

pub(super) fn deliver_failures() {
    FAILURE_SOURCE.get().into_iter().for_each(|deliver| deliver());
}

/// How many failures this process has seen. Anything that was found healthy needs no new check
/// until this count changes.
#[inline]
pub(crate) fn failure_count() -> u64 {
    FAILURES.load(Ordering::Acquire)
}

/// Whether any failed stream or sequence still exists. If none does, no buffer holds its garbage.
#[inline]
pub(crate) fn has_live_failure() -> bool {
    LIVE_FAILURES.load(Ordering::Acquire) != 0
}

/// An error that makes [`has_live_failure`] true until it is dropped.
#[derive(Debug)]
struct Failure(Error);

impl Failure {
    fn new(error: Error) -> Self {
        LIVE_FAILURES.fetch_add(1, Ordering::SeqCst);
        Self(error)
    }
}

impl Drop for Failure {
    fn drop(&mut self) {
        LIVE_FAILURES.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Whether some ordered work has failed. Its items have rising serial numbers.
#[derive(Debug, Default)]
pub(crate) struct Health {
    failure: OnceLock<Failure>,
    /// The last item that was seen to finish before any failure.
    confirmed: AtomicSerial,
    /// Whether the work waits for other ranks, and so may never finish.
    pub(crate) is_collective: bool,
    /// While this is set, failed work that has stopped does not count as done.
    pub(super) is_held: AtomicBool,
}

impl Health {
    pub(crate) fn new(is_collective: bool) -> Self {
        Self { is_collective, ..Self::default() }
    }

    /// Returns whether this was the first failure, which is the one that is kept.
    pub(crate) fn fail(&self, error: Error) -> bool {
        let is_first = self.failure.set(Failure::new(error)).is_ok();
        FAILURES.fetch_add(1, Ordering::SeqCst);
        is_first
    }

    #[inline]
    pub(crate) fn failure(&self) -> Option<&Error> {
        self.failure.get().map(|failure| failure.0.as_restated())
    }
}

/// One submission's share of the work of a [`Health`].
#[derive(Clone, Copy)]
pub(crate) struct WorkItem {
    pub(crate) serial: Serial,
    /// The call that enqueued it.
    pub(crate) call: Call,
}

/// Tickets `first..=last` of a stream depend on `health`, up to its item `latest`.
struct Dependency {
    health: Arc<Health>,
    latest: WorkItem,
    first: Ticket,
    last: Ticket,
    /// The ticket and serial of the last item that this stream itself ran. Only that can be
    /// confirmed here: an inherited item may come after the event that the stream waited for.
    own: Option<(Ticket, Serial)>,
}

/// The dependencies that a stream takes on by waiting for another.
pub(super) type Inheritance = Vec<(Arc<Health>, WorkItem)>;

impl Dependency {
    fn new(health: &Arc<Health>, latest: WorkItem, ticket: Ticket) -> Self {
        Self { health: Arc::clone(health), latest, first: ticket, last: ticket, own: None }
    }

    fn key(&self) -> (usize, Serial) {
        (Arc::as_ptr(&self.health).addr(), self.latest.serial)
    }
}

/// What one stream's work depends on, and where it went wrong.
#[derive(Default)]
pub(super) struct Dependencies {
    /// Dependencies on collectives. There is one for each communicator, so the list is short.
    collectives: Vec<Dependency>,
    /// Dependencies on other work, such as host closures, in ticket order. There is one for each
    /// item.
    others: VecDeque<Dependency>,
    keys_of_others: HashSet<(usize, Serial)>,
    /// For each stream that this one has waited for, the ticket up to which we have copied its
    /// `others`.
    inherited: HashMap<Id, Ticket>,
    /// The failure count when the dependencies were last checked.
    noticed_at: u64,
    /// The first ticket whose results cannot be trusted, and why.
    failure: Option<(Ticket, Failure)>,
}

impl Dependencies {
    #[inline]
    pub(super) fn add(
        &mut self,
        health: &Arc<Health>,
        item: WorkItem,
        ticket: Ticket,
        is_own: bool,
        completed: Ticket,
    ) {
        let own = is_own.then_some((ticket, item.serial));
        let new = || Dependency { own, ..Dependency::new(health, item, ticket) };
        if !health.is_collective {
            self.add_other(new());
        } else if let Some(dependency) =
            self.collectives.iter_mut().find(|dependency| Arc::ptr_eq(&dependency.health, health))
        {
            (dependency.last, dependency.own) = (ticket, own.or(dependency.own));
            if item.serial > dependency.latest.serial {
                dependency.latest = item;
            }
        } else {
            self.collectives.push(new());
        }
        if health.failure().is_some() {
            // The stream may have been found healthy after that failure was counted, so force a
            // check.
            self.noticed_at = u64::MAX;
            self.notice_failures(completed);
        }
    }

    #[inline(never)]
    fn add_other(&mut self, dependency: Dependency) {
        if self.keys_of_others.insert(dependency.key()) {
            self.others.push_back(dependency);
        }
    }

    /// Whether there are so many that a fence should be recorded, to let finished ones be removed.
    pub(super) fn wants_fence(&self) -> bool {
        !self.others.is_empty() && self.others.len().is_multiple_of(FENCE_EVERY)
    }

    /// The ticket of `source` up to which its `others` have been copied here.
    pub(super) fn inherited_from(&self, source: Id) -> Ticket {
        self.inherited.get(&source).copied().unwrap_or(Ticket::ZERO)
    }

    pub(super) fn note_inherited(&mut self, source: Id, ticket: Ticket) {
        if !self.others.is_empty() {
            let known = self.inherited.entry(source).or_default();
            *known = ticket.max(*known);
        }
    }

    /// What a stream inherits by waiting for `ticket`, if it has inherited up to `known` already.
    /// For a collective, the item may be later than the one at `ticket`.
    pub(super) fn covering(&self, known: Ticket, ticket: Ticket) -> Inheritance {
        let new = self
            .others
            .range(self.others.partition_point(|dependency| dependency.first <= known)..);
        let collectives = self.collectives.iter().filter(|dependency| dependency.first <= ticket);
        let covering = collectives.chain(new.take_while(|dependency| dependency.first <= ticket));
        covering.map(|dependency| (Arc::clone(&dependency.health), dependency.latest)).collect()
    }

    pub(super) fn fail(&mut self, ticket: Ticket, error: &Error) {
        let is_first = self.failure.is_none();
        if self.failure.as_ref().is_none_or(|&(first_bad, _)| ticket < first_bad) {
            self.failure = Some((ticket, Failure::new(error.clone())));
        }
        if is_first {
            FAILURES.fetch_add(1, Ordering::SeqCst);
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// The failure that makes the results of `ticket` untrustworthy. Tickets up to `completed` were
    /// checked when they finished.
    pub(super) fn failure_at(&mut self, ticket: Ticket, completed: Ticket) -> Option<&Error> {
        self.notice_failures(completed);
        self.failure
            .as_ref()
            .filter(|&&(first_bad, _)| first_bad <= ticket)
            .map(|(_, failure)| failure.0.as_restated())
    }

    /// Checks the work from `was_completed` to `completed`, which the driver has just reported as
    /// done. A failure is set before its abort starts, so work that the abort ended is seen as
    /// failed.
    pub(super) fn advance(&mut self, was_completed: Ticket, completed: Ticket) {
        self.notice_failures(was_completed);
        let first_bad = self.failure.as_ref().map_or(Ticket::MAX, |&(first_bad, _)| first_bad);
        let stays_open = |dependency: &Dependency| {
            if let Some((ticket, serial)) = dependency.own
                && ticket <= completed
                && ticket < first_bad
            {
                dependency.health.confirmed.raise_to(serial);
            }
            dependency.last > completed
        };
        self.collectives.retain(stays_open);
        while let Some(oldest) = self.others.front().filter(|oldest| !stays_open(oldest)) {
            self.keys_of_others.remove(&oldest.key());
            self.others.pop_front();
        }
        if self.others.is_empty() {
            self.inherited.clear();
        }
    }

    /// The first failed ticket, if that and later ones must not count as done yet.
    pub(super) fn first_held(&mut self, completed: Ticket) -> Option<Ticket> {
        let is_held = |dependency: &Dependency| dependency.health.is_held.load(Ordering::SeqCst);
        if !self.collectives.iter().any(is_held) {
            return None;
        }
        self.notice_failures(completed);
        self.failure.as_ref().map(|&(first_bad, _)| first_bad)
    }

    /// Whether `ticket` waits for unfinished work of `health` on another stream.
    pub(super) fn inherits(&self, health: &Arc<Health>, ticket: Ticket) -> bool {
        self.collectives.iter().any(|dependency| {
            Arc::ptr_eq(&dependency.health, health)
                && dependency.first <= ticket
                && dependency.latest.serial > health.confirmed.load()
        })
    }

    /// The first ticket that may be waiting for another rank, and the last call on its communicator.
    pub(super) fn first_collective(&self) -> Option<(Ticket, Call)> {
        let first = self.collectives.iter().min_by_key(|dependency| dependency.first);
        first.map(|dependency| (dependency.first, dependency.latest.call))
    }

    fn notice_failures(&mut self, completed: Ticket) {
        // A failure is set before it is counted, and an abort begins only after that.
        let failures = failure_count();
        if std::mem::replace(&mut self.noticed_at, failures) == failures {
            return;
        }
        let failed = self.collectives.iter().chain(&self.others).filter_map(|dependency| {
            let error = dependency.health.failure()?;
            (dependency.latest.serial > dependency.health.confirmed.load())
                .then_some((dependency.first, error))
        });
        if let Some((first, error)) = failed.min_by_key(|&(first, _)| first) {
            let error = error.clone();
            self.fail(first.max(completed + 1), &error);
        }
    }
}
