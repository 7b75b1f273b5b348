//! What one rank tells the others, `rccl status` and `rccl trace` about itself.

use std::time::{Duration, SystemTime};

use hip::{Error, Result};

use super::identity::{GroupId, Identity};
use super::verdict::{Cause, Suspect, Verdict};
use crate::flight::{Call, Channel, OperationState, Tally};
use crate::json::{self, Json, Problem, Value, json_names, json_struct};

const FORMAT: u32 = 2;

/// The state of one rank of one communicator: who it is, and its last calls with their times.
///
/// Get it from [`Communicator::report`](crate::Communicator::report), from an error's
/// [attachments](hip::Error::attachment), or from a file in `HIP_RS_DUMP_DIR`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The communicator's [name](crate::Communicator::name) on this rank.
    pub name: String,
    /// The rank that made the calls.
    pub rank: usize,
    /// The number of ranks.
    pub size: usize,
    /// The rank's device ordinal.
    pub device: usize,
    /// Where the rank runs.
    pub identity: Option<Identity>,
    /// When the report was made, by the rank's own clock.
    pub taken_at: Option<SystemTime>,
    /// The rank's last calls, oldest first.
    pub calls: Vec<Call>,
    /// The first line of the communicator's error, if it has failed.
    pub failure: Option<String>,
    /// The verdict that the ranks reached on that failure.
    pub verdict: Option<Verdict>,
    /// Missing if the communicator has no monitor.
    pub(crate) group: Option<GroupId>,
    /// The calls of the oldest unfinished operation, if that is a graph's launch.
    pub(crate) graph_calls: Vec<Call>,
    pub(crate) made: Tally,
    /// How many splits the rank has begun. They are no entries of the flight record.
    pub(crate) splits: u64,
    /// The last position on each channel, among the running calls that `trim` has removed.
    pub(crate) trimmed: Tally,
    /// Some of the ranks that are known to have left or died.
    pub(crate) departures: Vec<Departure>,
    /// The communicators whose unfinished work is queued ahead of this one's.
    pub(crate) behind: Vec<GroupId>,
    /// Whether a framework has captured it. Such a graph's replay is entered only once it runs, so the
    /// calls that were enqueued behind it can have the wrong positions.
    pub(crate) was_captured_externally: bool,
    /// Set if the rank has asked for a verdict.
    pub(crate) complaint: Option<Complaint>,
}

/// Why a rank asks for a verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Complaint {
    pub(crate) reason: String,
    /// The deadline that has passed. If there is none, the library has reported an error.
    pub(crate) deadline: Option<Duration>,
}

/// The news that a rank will make no more calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Departure {
    pub(crate) rank: usize,
    pub(crate) identity: Identity,
    /// `Dead`, `Left` or `Failed`.
    pub(crate) cause: Cause,
    pub(crate) reason: Option<String>,
    /// The calls that it finished.
    pub(crate) made: Tally,
    /// False for a rank that has only aborted, and so can still take part in a recovery.
    pub(crate) is_gone: bool,
    pub(crate) vote: Vote,
}

/// How far a rank that has departed had got in a recovery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vote {
    None,
    /// Others may have counted its vote, but it is in no new communicator itself.
    Cast,
    /// It may be part of a new communicator.
    Decided,
}

json_names!(Vote { None = "none", Cast = "cast", Decided = "decided" });
json_struct!(Report {
    rank, size, device, group = "communicator", identity, taken_at = "taken_at_us", calls = "entries",
    failure, verdict, complaint; name?, graph_calls?, made?, splits?, trimmed?, departures?, behind?,
    was_captured_externally?
});
json_struct!(Complaint { reason, deadline = "deadline_us" });
json_struct!(Departure { rank, identity, cause, reason, made, is_gone, vote });

impl Departure {
    pub(crate) fn verdict(&self, communicator: String) -> Verdict {
        let suspect = Suspect::new(self.rank, Some(self.identity.clone()));
        Verdict {
            reason: self.reason.clone(),
            ..Verdict::new(self.cause, communicator, vec![suspect])
        }
    }

    /// Whether a call of `caller` needs a call that this rank never made.
    pub(crate) fn strands(&self, caller: usize, call: &Call) -> bool {
        call.channel().zip(call.position).is_some_and(|(channel, position)| {
            channel.peer().is_none_or(|peer| peer == self.rank)
                && self.made.of(channel.mirrored(caller)) < position
        })
    }
}

impl Report {
    /// A number that all ranks of one communicator share. It is missing if the communicator has no
    /// monitor, and in records of format 1.
    pub fn communicator_id(&self) -> Option<u64> {
        self.group.map(|group| group.0)
    }

    /// How many collectives the rank has enqueued, those of graph launches included. Sends and
    /// receives do not count.
    pub fn collective_count(&self) -> u64 {
        self.made.collectives
    }

    /// The oldest call that has not finished.
    pub fn current_call(&self) -> Option<&Call> {
        self.calls.iter().find(|call| self.is_unfinished(call))
    }

    /// The report as one line of JSON, with `"format": 2`. It has every field of a
    /// [flight record's JSON](crate::FlightRecord::to_json), and times in microseconds since 1970.
    #[must_use]
    pub fn to_json(&self) -> String {
        let mut object = self.to_value();
        if let Value::Object(fields) = &mut object {
            fields.insert(0, ("format".into(), FORMAT.to_value()));
        }
        object.dump()
    }

    /// Reads the JSON of a report, or that of a [`FlightRecord`](crate::FlightRecord).
    ///
    /// # Errors
    /// [`InvalidArgument`](hip::ErrorKind::InvalidArgument) says what is wrong with the text.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::read(text)
            .map_err(|problem| Error::invalid_argument(format!("not a flight record: {problem}")))
    }

    fn read(text: &str) -> Result<Self, Problem> {
        let value = json::parse(text.trim_start_matches('\u{feff}'))?;
        let format: u32 = json::field(&value, "format")?;
        if !(1..=FORMAT).contains(&format) {
            return Err(format!("its format is {format}, and this release reads 1 and {FORMAT}"));
        }
        let mut report = Self::from_value(&value)?;
        if report.rank >= report.size || report.size > crate::rendezvous::MAX_SIZE {
            return Err(format!("there is no rank {} of {}", report.rank, report.size));
        }
        if format == 1 {
            report.number_calls();
        }
        Ok(report)
    }

    /// Format 1 has no positions. This takes the calls that it has forgotten for collectives.
    fn number_calls(&mut self) {
        let forgotten = self.calls.first().map_or(0, |first| first.sequence.saturating_sub(1));
        self.made.add(Channel::Collectives, forgotten);
        for call in self.calls.iter_mut().filter(|call| call.state != OperationState::Captured) {
            call.position = Some(self.made.add(call.channel().unwrap_or(Channel::Collectives), 1));
        }
    }

    /// A record of format 1 may have been taken just after the failure, and does not say so.
    pub(crate) fn is_unfinished(&self, call: &Call) -> bool {
        call.state == OperationState::Unfinished
            || (call.state == OperationState::Failed && self.identity.is_none())
    }

    /// The calls that the rank may be running now: the current one, with the rest of its group or graph.
    pub(crate) fn running_calls(&self) -> &[Call] {
        let Some(first) = self.calls.iter().position(|call| self.is_unfinished(call)) else {
            return &[];
        };
        if !self.graph_calls.is_empty() {
            return &self.graph_calls;
        }
        let others = self.calls[first + 1..].iter().take_while(|call| call.is_grouped).count();
        &self.calls[first..=first + others]
    }

    /// Keeps `context` calls on each side of those that are running, so that a message stays small.
    pub(crate) fn trim(&mut self, context: usize) {
        let mut trimmed = Tally::default();
        for call in self.running_calls().iter().skip(2 * context) {
            if let Some((channel, position)) = call.channel().zip(call.position) {
                trimmed.add(channel, position.saturating_sub(trimmed.of(channel)));
            }
        }
        self.trimmed = trimmed;
        let current =
            self.calls.iter().position(|call| self.is_unfinished(call)).unwrap_or(self.calls.len());
        self.calls.truncate(current + 2 * context);
        self.calls.drain(..current.saturating_sub(context));
        self.graph_calls.truncate(2 * context);
    }
}
