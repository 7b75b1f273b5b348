//! Failing a communicator, and the waits that fail it at its deadline.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use hip::{Error, ErrorKind, Result};
use rccl_sys::{compat, ncclResult_t};

use super::comm_lock::CommGuard;
use super::comm_state::{CommState, Inquiry};
use super::live;
use super::local_ranks::Ending;
use crate::monitor::{Cause, Complaint, Dump, Member, Report, Suspect, Verdict};
use crate::sync::{lock, retry};

/// A rank fails by itself if it has had no verdict for this long.
const VERDICT_LIMIT: Duration = Duration::from_millis(2600);
/// The peers hear of a user's abort after this time. Those that abort too then have their own error.
pub(super) const ABORT_GRACE: Duration = Duration::from_millis(250);

impl CommState {
    /// Takes the `CommLock`. If another call holds it until the deadline, the communicator fails.
    #[inline]
    pub(crate) fn lock(self: &Arc<Self>) -> Result<CommGuard<'_>> {
        let guard = retry(|| self.comm_lock.try_lock(), |waited| self.check_waited(waited))?;
        self.sequence.check().map(|()| guard)
    }

    /// For loops that wait on the library: fails the communicator once `waited` is past its deadline.
    pub(crate) fn check_waited(self: &Arc<Self>, waited: Duration) -> Result<()> {
        if waited >= self.timeout() && self.sequence.check().is_ok() {
            self.time_out();
        }
        self.sequence.check()
    }

    /// Acts on a missed deadline. Call it again until the communicator has failed. It does not block.
    pub(super) fn time_out(self: &Arc<Self>) {
        let error = || Error::timeout(self.stuck_operation(), self.timeout());
        self.inquire(error, Some(self.timeout()));
    }

    /// Asks the other ranks why this one has met an error, if it can. Their verdict then fails it.
    fn inquire(self: &Arc<Self>, error: impl FnOnce() -> Error, deadline: Option<Duration>) {
        let inquiry = self.open_inquiry(error, deadline);
        match &self.member {
            Some(member) if inquiry.began.elapsed() < VERDICT_LIMIT => {
                inquiry.asked.call_once(|| member.ask_for_verdict());
            }
            _ => Self::fail_now(&[self], &self.explain(inquiry.error.clone(), None)),
        }
    }

    fn open_inquiry(&self, error: impl FnOnce() -> Error, deadline: Option<Duration>) -> &Inquiry {
        self.inquiry.get_or_init(|| {
            let error = error();
            let complaint = Complaint { reason: error.kind().to_string(), deadline };
            Inquiry { complaint, error, began: Instant::now(), asked: Once::new() }
        })
    }

    /// Fails the communicator, and aborts it in the background. Returns its first failure.
    ///
    /// If the error is a missed deadline, or may be due to a lost rank, this first waits for the verdict.
    pub(crate) fn fail(self: &Arc<Self>, error: Error) -> Error {
        Self::fail_all([self].into_iter(), error)
    }

    /// Like `fail`, for the user's own abort. If the monitor has got there first, the user gets
    /// `Aborted` all the same, as without a monitor.
    pub(crate) fn abort_over_news(self: &Arc<Self>, aborted: &Error) {
        if let ErrorKind::Timeout { is_early: true, .. } = self.fail(aborted.clone()).kind() {
            self.sequence.restate_failure(aborted.clone().with_rank(self.rank).kind());
        }
    }

    /// Fails each of them with this error, and returns the failure of the first.
    #[cold]
    pub(crate) fn fail_all<'a>(states: impl Iterator<Item = &'a Arc<Self>>, error: Error) -> Error {
        let states: Vec<_> = states.collect();
        let deadline = match *error.kind() {
            ErrorKind::Timeout { after, is_early: false, .. } => Some(after),
            _ => None,
        };
        // An error that has failed a communicator before has had its verdict.
        let is_new = error.attachment::<Report>().is_none();
        let (asking, others): (Vec<_>, Vec<_>) = states.iter().copied().partition(|state| {
            is_new && (deadline.is_some() || (state.member.is_some() && is_network_error(&error)))
        });
        let healthy = || asking.iter().filter(|state| state.sequence.check().is_ok());
        healthy().for_each(|state| _ = state.open_inquiry(|| error.clone(), deadline));
        Self::fail_now(&others, &error);
        let ask = |_| {
            healthy().for_each(|state| state.inquire(|| error.clone(), deadline));
            Ok(())
        };
        drop(retry(|| healthy().next().is_none().then_some(()), ask));
        states.first().and_then(|state| state.sequence.check().err()).unwrap_or(error)
    }

    /// All are marked before any peer is told, or the news could reach one of them ahead of `error`.
    fn fail_now(states: &[&Arc<Self>], error: &Error) {
        let _holds: Vec<_> = states.iter().map(|state| state.abort_hold.clone()).collect();
        let newly_failed: Vec<_> =
            states.iter().filter(|state| state.mark_failed(error.clone())).collect();
        newly_failed.iter().for_each(|state| state.spread_failure(error));
        for state in states {
            state.note_failure_reported();
            state.end(Ending::Abort);
        }
    }

    /// Returns whether this is its first failure. The caller holds its abort, since aborted kernels end
    /// as if they had succeeded.
    pub(super) fn mark_failed(self: &Arc<Self>, error: Error) -> bool {
        if self.sequence.check().is_err() {
            return false;
        }
        let error = match error.kind() {
            // In a group, the call that failed may have been another rank's.
            ErrorKind::Library { rank: Some(_), .. } => error,
            _ => error.with_rank(self.rank),
        };
        let is_abort = matches!(error.kind(), ErrorKind::Aborted { .. });
        let report = self.failure_report(&error);
        // The other communicators' reports must show what they wait in, so they are taken first.
        let dump =
            (!is_abort || report.current_call().is_some()).then(|| self.prepare_dump(&report));
        let is_first = self.sequence.fail(error.clone().and_attachment(report));
        if is_first {
            dump.into_iter().flatten().for_each(Dump::write);
            if !is_abort {
                log::error!("aborting a communicator: {error}");
            }
            self.announce_failure();
        }
        is_first
    }

    /// Tells the ranks that this rank's own failure concerns.
    fn spread_failure(self: &Arc<Self>, error: &Error) {
        let Some(member) = &self.member else {
            for spoiled in self.spoiled_communicators() {
                spoiled.hold_abort_of(self);
                spoiled.fail_everywhere(error.clone());
            }
            return;
        };
        if self.unfinished_work().is_none() {
            // It has sent no garbage, so its peers can finish the calls that it has made.
            return member.leave(Cause::Failed, error.kind().to_string(), self.made());
        }
        let is_abort = matches!(error.kind(), ErrorKind::Aborted { .. });
        self.hold_abort_of(self);
        self.sequence.hold_resources(true);
        member.fail(
            self.own_verdict(member, error),
            if is_abort { ABORT_GRACE } else { Duration::ZERO },
        );
    }

    /// Fails the communicator on every rank, even on those that need no more calls of this one.
    pub(crate) fn fail_everywhere(self: &Arc<Self>, error: Error) {
        Self::fail_now(&[self], &error);
        let error = self.sequence.check().err().unwrap_or(error);
        if let Some(member) = &self.member {
            member.fail(self.own_verdict(member, &error), ABORT_GRACE);
        }
    }

    fn own_verdict(&self, member: &Member, error: &Error) -> Verdict {
        let suspect = Suspect::new(self.rank, Some(member.identity().clone()));
        let verdict = Verdict::new(Cause::Failed, lock(&self.name).clone(), vec![suspect]);
        Verdict { reason: Some(error.kind().to_string()), ..verdict }
    }

    /// The other monitored communicators whose unfinished work depends on failed work.
    pub(super) fn spoiled_communicators(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let mut others = live::all();
        others.retain(|other| {
            other.member.is_some()
                && !Arc::ptr_eq(&other.local, &self.local)
                && other.unfinished_work().is_some_and(|work| work.check().is_err())
        });
        others
    }

    /// Any error that the library has met in the background. It does not block.
    pub(crate) fn background_error(&self) -> Option<Error> {
        let error = self.comm_lock.try_lock()?.comm().ok()?.background_error().err()?;
        Some(error.with_attachment(self.flight_record()))
    }

    /// For the watchdog, which must not wait for a verdict.
    pub(super) fn notice_background_error(self: &Arc<Self>) {
        if let Some(error) = self.background_error() {
            self.inquire(|| error, None);
        }
    }
}

fn is_network_error(error: &Error) -> bool {
    let codes =
        [ncclResult_t::ncclSystemError, compat::ncclRemoteError].map(|it| it.0.cast_signed());
    matches!(error.kind(), ErrorKind::Library { code, .. } if codes.contains(code))
}
