//! Describing a rank for the job monitor, and its failure for the user.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use hip::{Error, ErrorKind};

use super::comm_state::CommState;
use super::live;
use crate::flight::{FlightRecord, History, OperationState, Tally};
use crate::library::Symptom;
use crate::monitor::{Cause, Dump, GroupId, Identity, Member, Report, Verdict};
use crate::sync::lock;

/// A timeout prints this many entries on each side of the stuck one. Its attachment has them all.
const PRINTED_AROUND: usize = 4;

/// The note on a timeout that no verdict explains. It suggests the agreement check if that could help.
pub(crate) fn hang_advice(suggests_check: bool) -> String {
    let check = if suggests_check { " (HIP_RS_CHECK_AGREEMENT=1 finds that)" } else { "" };
    format!(
        "a rank has died, is stuck, or made a different call{check}; if none has, the machine is the \
         likely cause, so run `rccl doctor`"
    )
}

/// The index of the oldest unfinished entry. If there is none, the host may be stuck in capturing the
/// newest.
fn stuck_entry(record: &FlightRecord) -> usize {
    let unfinished = record.entries.iter().position(|it| it.state == OperationState::Unfinished);
    unfinished.unwrap_or(record.entries.len().saturating_sub(1))
}

impl CommState {
    pub(super) fn stuck_operation(&self) -> String {
        let record = self.flight_record();
        record.entries.get(stuck_entry(&record)).map_or_else(
            || "a call on the communicator".to_owned(),
            |entry| {
                let (number, operation) = (entry.sequence, entry.operation);
                format!("operation #{number}, {operation} at {},", operation.location)
            },
        )
    }

    /// Adds the verdict, or else advice, and the operations around the stuck one.
    pub(super) fn explain(&self, mut error: Error, verdict: Option<&Verdict>) -> Error {
        // The timeout of a call on the host, such as a split, comes with advice of its own.
        let is_hang = matches!(error.kind(), ErrorKind::Timeout { is_early: false, .. })
            && error.notes().next().is_none();
        let findings = verdict.map(Verdict::to_string).unwrap_or_default();
        error = findings.lines().fold(error, Error::with_note);
        // A verdict that only names the first rank to give up does not explain the hang.
        let explanation = verdict.filter(|it| it.cause != Cause::Failed || it.call.is_some());
        if is_hang
            && explanation.is_none_or(|verdict| {
                matches!(verdict.cause, Cause::AllAgree | Cause::Absent | Cause::Silent)
            })
        {
            error = self.library.with_known_issues(error, Symptom::Hang, &self.device, self.size);
        }
        if is_hang && explanation.is_none() {
            error = error.with_note(hang_advice(!self.checks_agreement()));
        }
        let record = self.flight_record();
        let is_stuck = record.entries.iter().any(|it| it.state == OperationState::Unfinished);
        if is_hang || (is_stuck && verdict.is_some()) {
            let around =
                record.entries.iter().skip(stuck_entry(&record).saturating_sub(PRINTED_AROUND));
            let entries = around.take(2 * PRINTED_AROUND + 1).copied().collect();
            error = error.with_note(FlightRecord { entries, ..record }.to_string());
        }
        verdict.cloned().into_iter().fold(error.with_attachment(record), Error::and_attachment)
    }

    /// The calls that it has made.
    pub(super) fn made(&self) -> Tally {
        self.flight_recorder.lock().history().made
    }

    /// It does not ask the driver how far the calls have got.
    pub(crate) fn describe(self: &Arc<Self>) -> Report {
        let History { calls, graph_calls, made } = self.flight_recorder.lock().history();
        let (member, failure) = (self.member.as_ref(), self.sequence.check().err());
        let unmonitored = || Identity::of_this_process(Default::default(), None);
        Report {
            name: lock(&self.name).clone(),
            rank: self.rank,
            size: self.size,
            device: self.device.ordinal(),
            identity: Some(member.map_or_else(unmonitored, |member| member.identity().clone())),
            taken_at: Some(SystemTime::now()),
            calls,
            failure: failure.as_ref().map(|error| error.kind().to_string()),
            verdict: failure.and_then(|error| error.attachment().cloned()),
            group: member.map(Member::group),
            graph_calls,
            made,
            splits: self.splits.load(Ordering::Relaxed),
            trimmed: Tally::default(),
            departures: Vec::new(),
            behind: self.blocking_groups(),
            was_captured_externally: self.was_captured_externally.load(Ordering::Relaxed),
            complaint: self.inquiry.get().map(|inquiry| inquiry.complaint.clone()),
        }
    }

    /// The report of a rank that is about to be marked as failed.
    pub(super) fn failure_report(self: &Arc<Self>, error: &Error) -> Report {
        Report {
            failure: Some(error.kind().to_string()),
            verdict: error.attachment().cloned(),
            departures: self.member.as_ref().map(Member::departures).unwrap_or_default(),
            ..self.describe()
        }
    }

    /// The other healthy communicators on its device.
    fn others_on_device(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        live::all().into_iter().filter(|other| {
            other.device == self.device && !Arc::ptr_eq(other, self) && other.check_open().is_ok()
        })
    }

    /// The groups whose unfinished work is queued ahead of this one's oldest.
    fn blocking_groups(self: &Arc<Self>) -> Vec<GroupId> {
        let oldest = |state: &Self| Some(state.flight_recorder.lock().oldest_unfinished()?.1);
        let Some(own) = oldest(self) else { return Vec::new() };
        let blocks =
            |other: &Arc<Self>| oldest(other).is_some_and(|it| other.sequence.blocks(&it, &own));
        let blocking = self.others_on_device().filter(blocks);
        blocking.filter_map(|other| other.member.as_ref().map(Member::group)).collect()
    }

    /// The reports that belong with this rank's failure, if a folder is set for them.
    pub(super) fn prepare_dump(self: &Arc<Self>, own: &Report) -> Option<Dump> {
        let folder = self.options.dump_folder.clone()?;
        let others = self.others_on_device().map(|other| (other.local.number, other.describe()));
        Some(Dump { folder, reports: others.chain([(self.local.number, own.clone())]).collect() })
    }
}
