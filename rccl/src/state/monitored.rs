//! What the job monitor does to a rank, and what a rank tells it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hip::Error;

use super::comm_state::CommState;
use super::failure::ABORT_GRACE;
use super::local_ranks::Ending;
use crate::monitor::{Cause, Departure, GroupId, LocalRank, Member, Notice, Report, Verdict};
use crate::sync::lock;

/// For this long after a failure, a rank is not blamed for the calls that it has yet to make elsewhere.
const RECENT: Duration = Duration::from_secs(3);

impl LocalRank for CommState {
    fn name(&self) -> String {
        lock(&self.name).clone()
    }

    fn report(self: Arc<Self>) -> Option<Report> {
        // What it was waiting in may explain another communicator's timeout, which comes just after.
        let at_failure = self.sequence.check().err().and_then(|error| error.attachment().cloned());
        let is_recent = |report: &Report| {
            report.taken_at.is_some_and(|time| time.elapsed().is_ok_and(|age| age < RECENT))
        };
        (!self.has_left()).then(|| at_failure.filter(is_recent).unwrap_or_else(|| self.describe()))
    }

    fn mark(self: Arc<Self>, notice: &Notice) -> Vec<GroupId> {
        if self.check_open().is_ok() && !self.has_left() {
            self.is_failure_unreported.store(self.unfinished_work().is_none(), Ordering::SeqCst);
            self.hold_abort_of(&self);
            self.sequence.hold_resources(true);
            self.mark_failed(self.error_of(notice));
            self.end(Ending::Abort);
        }
        let spoiled = self.spoiled_communicators();
        spoiled.iter().filter_map(|other| other.member.as_ref().map(Member::group)).collect()
    }

    fn abort(&self) {
        self.release_aborts();
    }

    fn has_stopped(&self) -> bool {
        self.unfinished_work().inspect(|work| work.update_in_background()).is_none()
    }

    fn release(&self) {
        self.sequence.hold_resources(false);
    }
}

impl CommState {
    /// Lets the job monitor act on it. If its group has failed already, it fails too.
    pub(crate) fn attach(self: &Arc<Self>) {
        let Some(member) = &self.member else { return };
        if let Some(limit) = self.options.silence_limit {
            member.limit_silence(limit);
        }
        if let Some(notice) = member.attach(Arc::downgrade(self) as _) {
            self.fail_everywhere(self.error_of(&notice));
        }
    }

    /// This rank's error for a failure that the monitor has found.
    fn error_of(&self, notice: &Notice) -> Error {
        let is_own = self.member.as_ref().is_some_and(|member| member.group() == notice.origin);
        let is_waiting = self.flight_recorder.lock().oldest_unfinished().is_some();
        let what = if is_waiting {
            self.stuck_operation()
        } else {
            format!("work on communicator {}", self.name())
        };
        let mut error = match (self.inquiry.get(), notice.deadline) {
            (Some(inquiry), _) => inquiry.error.clone(),
            (None, Some(deadline)) if is_own && is_waiting => Error::timeout(what, deadline),
            (None, _) => Error::early_timeout(what, self.timeout()),
        };
        if !is_own {
            let origin = &notice.verdict.communicator;
            error = error.with_note(format!(
                "it depends on work of communicator {origin}, which has failed:"
            ));
        }
        self.explain(error, Some(&notice.verdict))
    }

    /// Tells the other ranks that this one is gone. Call when its work has ended.
    pub(crate) fn leave(&self, reason: &str) {
        if let Some(member) = self.member.as_ref().filter(|_| !self.has_left()) {
            member.leave(Cause::Left, reason.to_owned(), self.made());
        }
        self.has_left.get_or_init(|| ());
    }

    pub(crate) fn has_unreported_failure(&self) -> bool {
        self.sequence.check().is_err() && self.is_failure_unreported.load(Ordering::SeqCst)
    }

    pub(crate) fn note_failure_reported(&self) {
        self.is_failure_unreported.store(false, Ordering::SeqCst);
    }

    pub(crate) fn has_left(&self) -> bool {
        self.has_left.get().is_some()
    }

    fn departures(&self) -> Vec<Departure> {
        self.member.as_ref().map(Member::departures).unwrap_or_default()
    }

    /// Fails the communicator if a running call needs one that a departed rank never made.
    pub(super) fn notice_departures(self: &Arc<Self>) {
        let departures = self.departures();
        if departures.is_empty() {
            return;
        }
        let report = self.describe();
        let stranded = report.running_calls().iter().find_map(|call| {
            Some((departures.iter().find(|departure| departure.strands(self.rank, call))?, call))
        });
        if let Some((departure, call)) = stranded {
            self.blame(Verdict { call: Some(call.clone()), ..departure.verdict(self.name()) });
        }
    }

    /// Fails the communicator if a rank has departed before it made a call that needs them all.
    pub(crate) fn require_all_ranks(&self, have_all_called: impl FnOnce() -> bool) {
        // In this order, or a rank could make the call and depart between the two.
        if let Some(departure) = self.departures().first().filter(|_| !have_all_called()) {
            self.blame(departure.verdict(self.name()));
        }
    }

    fn blame(&self, verdict: Verdict) {
        if let Some(member) = &self.member {
            let delay = if verdict.cause == Cause::Failed { ABORT_GRACE } else { Duration::ZERO };
            member.fail(verdict, delay);
        }
    }
}
