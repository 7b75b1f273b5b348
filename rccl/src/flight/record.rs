//! The public snapshot of a flight recorder, as text and as JSON.

use std::fmt;

use super::operation::Operation;

const JSON_FORMAT: u32 = 1;

/// How far an operation has got on this rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OperationState {
    /// It was captured into a graph. Each launch of that graph has an entry of its own.
    Captured,
    /// It is being enqueued, is waiting on its stream, or is running.
    Unfinished,
    /// It finished without an error.
    Done,
    /// It, or work before it, failed. Its output may be garbage.
    Failed,
}

impl fmt::Display for OperationState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Captured => "captured",
            Self::Unfinished => "unfinished",
            Self::Done => "done",
            Self::Failed => "failed",
        })
    }
}

/// One line of a [`FlightRecord`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FlightEntry {
    /// The number of the call among this rank's calls on the communicator, from 1.
    pub sequence: u64,
    /// The call.
    pub operation: Operation,
    /// How far the call has got.
    pub state: OperationState,
}

/// One rank's last operations on a communicator: every unfinished one, and at least 64 in all.
///
/// A [`Report`](crate::monitor::Report) has the same operations with their times, and a
/// [`Verdict`](crate::Verdict) is the result of comparing all ranks' reports. Get the record from
/// [`Communicator::flight_record`](crate::Communicator::flight_record), or from a timeout with
/// [`Error::attachment`](hip::Error::attachment).
///
/// ```
/// fn report(error: &rccl::Error) {
///     if let Some(record) = error.attachment::<rccl::FlightRecord>() {
///         eprintln!("{}", record.to_json());
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FlightRecord {
    /// The rank that made the calls.
    pub rank: usize,
    /// The number of ranks.
    pub size: usize,
    /// The rank's device ordinal.
    pub device: usize,
    /// The operations, oldest first.
    pub entries: Vec<FlightEntry>,
}

impl FlightRecord {
    /// The record as one line of JSON, with `"format": 1`. A missing `op` or `peer` is `null`.
    ///
    /// ```json
    /// {"format":1,"rank":0,"size":2,"device":0,"entries":[{"sequence":1,"kind":"all_reduce","count":4,
    /// "type":"f32","op":"sum","peer":null,"file":"src/main.rs","line":9,"state":"done"}]}
    /// ```
    #[must_use]
    pub fn to_json(&self) -> String {
        let entry = |&FlightEntry { sequence, operation, state }: &FlightEntry| {
            let Operation { kind, count, op, peer, location, .. } = operation;
            nojson::object(move |f| {
                f.member("sequence", sequence)?;
                f.member("kind", kind.name())?;
                f.member("count", count)?;
                f.member("type", operation.element_name())?;
                f.member("op", op.map(|op| op.name()))?;
                f.member("peer", peer)?;
                f.member("file", location.file())?;
                f.member("line", location.line())?;
                f.member("state", state.to_string())
            })
        };
        let record = nojson::object(|f| {
            f.member("format", JSON_FORMAT)?;
            f.member("rank", self.rank)?;
            f.member("size", self.size)?;
            f.member("device", self.device)?;
            f.member("entries", nojson::array(|f| f.elements(self.entries.iter().map(entry))))
        });
        record.to_string()
    }
}

impl fmt::Display for FlightRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "flight record of rank {} of {} on device {}:",
            self.rank, self.size, self.device
        )?;
        if self.entries.is_empty() {
            return f.write_str(" no operations");
        }
        self.entries.iter().try_for_each(|FlightEntry { sequence, operation, state }| {
            write!(f, "\n  #{sequence} {state:<10} {operation} at {}", operation.location)
        })
    }
}
