//! The reports of one communicator's ranks, as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, SystemTime};

use rccl::monitor::{Call, Report};
use rccl::{OperationState, Verdict};
use serde_json::{Value, json};

use crate::output;
use crate::units::counted;

/// The text lists this many ranks that have no report.
const MOST_LISTED: usize = 16;

pub(super) struct Communicator {
    /// In the order of the ranks, and never empty.
    pub(super) reports: Vec<Report>,
    pub(super) verdict: Option<Verdict>,
    /// Whether the reports may be of several communicators, which cannot be told apart.
    is_ambiguous: bool,
}

/// Sorts reports by communicator, oldest first. Those for which `is_stuck` holds get a verdict.
pub(super) fn sort(
    reports: Vec<Report>,
    is_stuck: impl Fn(&Communicator) -> bool,
) -> Vec<Communicator> {
    let mut sorted: BTreeMap<_, BTreeMap<usize, Report>> = BTreeMap::new();
    // Of several reports of one rank, the last to be inserted is kept.
    let mut reports = reports;
    reports.sort_by_key(|report| (report.failure.is_some(), report.taken_at));
    let mut ambiguous = BTreeSet::new();
    for report in reports {
        // Without a monitor there is no id, so the name has to do.
        let id = report.communicator_id().ok_or_else(|| report.name.clone());
        let (key, owner) = ((id, report.size), (report.identity.clone(), report.device));
        let replaced = sorted.entry(key.clone()).or_default().insert(report.rank, report);
        if replaced.is_some_and(|other| (other.identity, other.device) != owner) {
            ambiguous.insert(key);
        }
    }
    let monitored = sorted.iter().filter(|((id, _), _)| id.is_ok());
    let monitored: Vec<_> = monitored.flat_map(|(_, ranks)| ranks.values().cloned()).collect();
    let judge = |(key, ranks): ((Result<_, _>, _), BTreeMap<_, Report>)| {
        let (reports, is_ambiguous) = (ranks.into_values().collect(), ambiguous.contains(&key));
        let mut comm = Communicator { reports, verdict: None, is_ambiguous };
        let all = if key.0.is_ok() { &monitored } else { &comm.reports };
        let agreed = comm.reports.iter().find_map(|report| report.verdict.clone());
        comm.verdict = agreed.or_else(|| {
            (!is_ambiguous && is_stuck(&comm)).then(|| Verdict::compare(comm.first(), all))?
        });
        comm
    };
    let mut communicators: Vec<_> = sorted.into_iter().map(judge).collect();
    communicators.sort_by_key(|comm| comm.first().calls.first().map(|call| call.enqueued_at));
    communicators
}

/// How long before its report a rank began to wait in its current call.
pub(super) fn wait_of(report: &Report) -> Option<Duration> {
    let current = report.current_call()?;
    let start: SystemTime =
        current.enqueued_at.max(last_of(report).and_then(|last| last.ended_at))?;
    report.taken_at?.duration_since(start).ok()
}

fn last_of(report: &Report) -> Option<&Call> {
    report.calls.iter().rfind(|call| call.state == OperationState::Done)
}

/// Text from a file or from another process must not be able to steer the terminal.
pub(super) fn print(text: &str) -> io::Result<()> {
    output::line(text.replace(char::is_control, "\u{fffd}"))
}

impl Communicator {
    pub(super) fn first(&self) -> &Report {
        &self.reports[0]
    }

    pub(super) fn name(&self) -> &str {
        Some(self.first().name.as_str()).filter(|name| !name.is_empty()).unwrap_or("(unnamed)")
    }

    pub(super) fn missing_ranks(&self) -> Vec<usize> {
        let is_missing =
            |rank: &usize| self.reports.binary_search_by_key(rank, |it| it.rank).is_err();
        (0..self.first().size).filter(is_missing).collect()
    }

    /// How many fewer collectives a rank has made than the one that has made the most.
    fn lags(&self) -> impl Iterator<Item = (&Report, u64)> {
        let most = self.reports.iter().map(Report::collective_count).max().unwrap_or(0);
        self.reports.iter().map(move |report| (report, most - report.collective_count()))
    }

    pub(super) fn print(&self) -> io::Result<()> {
        print(&format!("communicator {}, {}", self.name(), counted(self.first().size, "rank")))?;
        let describe = |call: Option<&Call>| {
            call.map_or_else(|| "none".to_owned(), |call| format!("#{} {call}", call.sequence))
        };
        for (report, lag) in self.lags() {
            let identity = report.identity.as_ref();
            let job_rank = identity.and_then(|it| it.job_rank).filter(|&rank| rank != report.rank);
            let job_rank =
                job_rank.map(|rank| format!("rank {rank} of the job; ")).unwrap_or_default();
            let place = identity.map(|identity| format!("{identity}, ")).unwrap_or_default();
            let lag =
                (lag > 0).then(|| format!(" is behind by {}", counted(lag as usize, "collective")));
            let wait = wait_of(report).map(|wait| format!(", for {:.1} s", wait.as_secs_f64()));
            let Report { rank, device, .. } = report;
            print(&format!(
                "  rank {rank} ({job_rank}{place}device {device}){}",
                lag.unwrap_or_default()
            ))?;
            print(&format!("    last:    {}", describe(last_of(report))))?;
            print(&format!(
                "    current: {}{}",
                describe(report.current_call()),
                wait.unwrap_or_default()
            ))?;
            report
                .failure
                .iter()
                .try_for_each(|failure| print(&format!("    failure: {failure}")))?;
        }
        let missing = self.missing_ranks();
        if !missing.is_empty() {
            let listed: Vec<_> = missing.iter().take(MOST_LISTED).map(usize::to_string).collect();
            let more = if missing.len() > MOST_LISTED { ", ..." } else { "" };
            print(&format!(
                "  no report from {}: {}{more}",
                counted(missing.len(), "rank"),
                listed.join(", ")
            ))?;
        }
        if self.is_ambiguous {
            print(
                "  these reports are of several communicators or runs, so they are not compared; \
                 put those of each in a folder of its own",
            )?;
        }
        let Some(verdict) = &self.verdict else { return Ok(()) };
        print("  verdict:")?;
        verdict.to_string().lines().try_for_each(|line| print(&format!("    {line}")))
    }

    pub(super) fn to_json(&self) -> io::Result<Value> {
        let rank = |(report, lag): (&Report, u64)| -> io::Result<Value> {
            let mut value: Value = serde_json::from_str(&report.to_json())?;
            value["last"] = last_of(report).map(|call| call.sequence).into();
            value["current"] = report.current_call().map(|call| call.sequence).into();
            value["behind_by"] = lag.into();
            Ok(value)
        };
        let verdict = self.verdict.as_ref().map(|it| serde_json::from_str::<Value>(&it.to_json()));
        Ok(json!({
            "name": self.name(),
            "size": self.first().size,
            "verdict": verdict.transpose()?,
            "is_ambiguous": self.is_ambiguous,
            "missing_ranks": self.missing_ranks(),
            "ranks": self.lags().map(rank).collect::<io::Result<Vec<_>>>()?,
        }))
    }
}
