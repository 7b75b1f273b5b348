//! The verdict on a failure, as data and as text.

use std::fmt;
use std::time::Duration;

use super::identity::Identity;
use crate::flight::{Call, OperationState};
use crate::json::{Json, json_names, json_struct};

/// The text lists this many suspects, and counts the rest.
const MOST_LISTED: usize = 8;

/// Why a communicator failed. All its ranks get the same verdict, as an
/// [attachment](hip::Error::attachment) of their errors and as part of the text.
///
/// ```
/// use rccl::Verdict;
/// use rccl::monitor::Cause;
///
/// fn dead_ranks(error: &rccl::Error) -> Vec<usize> {
///     let verdict = error.attachment::<Verdict>().filter(|verdict| verdict.cause == Cause::Dead);
///     verdict.map(Verdict::ranks).unwrap_or_default()
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// What went wrong.
    pub cause: Cause,
    /// The [name](crate::Communicator::name) of the communicator that failed first. Others fail with it
    /// if their work depends on its work.
    pub communicator: String,
    /// The ranks at fault. In a cycle they are in order, and each waits for the next.
    pub suspects: Vec<Suspect>,
    /// The call that cannot finish. If the ranks made different calls, it is that of the majority,
    /// and may be an earlier one that finished.
    pub call: Option<Call>,
    /// The waits that lead from the call which timed out to [`call`](Self::call), if that is another.
    pub path: Vec<Suspect>,
    /// Whether the ranks made different calls, and no call had the most ranks. All are suspects then.
    pub is_tie: bool,
    /// What a suspect said when it left or failed.
    pub reason: Option<String>,
}

/// The kind of a [`Verdict`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// A rank's process ended without a farewell: it was killed, or it crashed.
    Dead,
    /// A rank closed its communicator, or exited, before it had made a call that another needs.
    Left,
    /// A rank aborted its communicator, or had an error of its own.
    Failed,
    /// A rank does not answer. It may be paused, or cut off by the network.
    Silent,
    /// A rank is alive, but has not made the call.
    Absent,
    /// Ranks made calls of different kinds, lengths, types, operators or roots.
    DifferentCall,
    /// Ranks wait for one another in a cycle, on one communicator or on several.
    Cycle,
    /// Every rank made the same call, so the machine or the network is the likely cause.
    AllAgree,
}

/// A rank that a [`Verdict`] names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Suspect {
    /// The name of the communicator in which it has this rank, if that is not the verdict's own.
    pub communicator: Option<String>,
    /// Its rank there.
    pub rank: usize,
    /// Where it runs, if that is known.
    pub identity: Option<Identity>,
    /// The call that it made instead, or waits in. For an absent rank, it is its last call.
    pub call: Option<Call>,
    /// How long ago it made that call.
    pub age: Option<Duration>,
}

json_struct!(Verdict { cause, communicator, suspects, call, path, is_tie, reason });
json_struct!(Suspect { communicator, rank, identity, call, age = "age_us" });
json_names!(Cause {
    Dead = "dead", Left = "left", Failed = "failed", Silent = "silent", Absent = "absent",
    DifferentCall = "different_call", Cycle = "cycle", AllAgree = "all_agree"
});

impl Verdict {
    pub(crate) fn new(cause: Cause, communicator: String, suspects: Vec<Suspect>) -> Self {
        Self {
            cause,
            communicator,
            suspects,
            call: None,
            path: Vec::new(),
            is_tie: false,
            reason: None,
        }
    }

    /// The rank of each suspect.
    pub fn ranks(&self) -> Vec<usize> {
        self.suspects.iter().map(|suspect| suspect.rank).collect()
    }

    /// The verdict as one line of JSON, with the names of these fields. It is part of format 2 of a
    /// [`Report`](super::Report).
    #[must_use]
    pub fn to_json(&self) -> String {
        self.to_line()
    }

    fn accusation(&self, suspect: &Suspect) -> String {
        let reason = self.reason.as_deref().unwrap_or("it gave no reason");
        let predicate = match (self.cause, &suspect.call) {
            (Cause::Dead, _) => "died".to_owned(),
            (Cause::Left, _) => format!("left without making this call: {reason}"),
            (Cause::Failed, _) => format!("failed: {reason}"),
            (Cause::Silent, _) => "does not answer; it may be paused, or cut off".to_owned(),
            (Cause::Absent, None) => {
                "is alive, but has not made this call, or any other".to_owned()
            }
            (Cause::Absent, Some(last)) => {
                let ago = suspect.age.map(|age| format!(", {:.0} s ago", age.as_secs_f64()));
                let (number, ago) = (last.sequence, ago.unwrap_or_default());
                format!("is alive, but has not made this call; its last was #{number}, {last}{ago}")
            }
            (Cause::DifferentCall, Some(call)) if call.state == OperationState::Done => {
                format!(
                    "made a different call: {call}, which was its #{} and finished",
                    call.sequence
                )
            }
            (Cause::DifferentCall, Some(call)) => format!("made a different call: {call}"),
            _ => return suspect.wait(&self.communicator),
        };
        match &suspect.communicator {
            Some(name) => format!("{suspect} of communicator {name} {predicate}"),
            None => format!("{suspect} {predicate}"),
        }
    }
}

impl Suspect {
    pub(crate) fn new(rank: usize, identity: Option<Identity>) -> Self {
        Self { communicator: None, rank, identity, call: None, age: None }
    }

    fn wait(&self, own_communicator: &str) -> String {
        let name = self.communicator.as_deref().unwrap_or(own_communicator);
        let call = self.call.as_ref().map_or_else(|| "a call".to_owned(), Call::to_string);
        format!("{self} waits in {call}, on communicator {name}")
    }
}

/// Its rank and where it runs, as in `rank 2 (node2, pid 4411)`.
impl fmt::Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}", self.rank)?;
        let Some(identity) = &self.identity else { return Ok(()) };
        match identity.job_rank.filter(|&job_rank| job_rank != self.rank) {
            Some(job_rank) => write!(f, " (rank {job_rank} of the job; {identity})"),
            None => write!(f, " ({identity})"),
        }
    }
}

/// One line for each finding.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |suspects: &[Suspect], line: &dyn Fn(&Suspect) -> String| {
            let more = suspects.len().saturating_sub(MOST_LISTED);
            let more = (more > 0).then(|| format!("and so on for {more} more ranks"));
            suspects.iter().take(MOST_LISTED).map(line).chain(more).collect::<Vec<_>>()
        };
        let mut lines = listed(&self.path, &|waiter| waiter.wait(&self.communicator));
        lines.extend(
            match self.cause {
                Cause::Cycle => Some("these ranks wait for one another in a cycle:"),
                Cause::DifferentCall if self.is_tie => {
                    Some("the ranks made different calls, and it is a tie:")
                }
                Cause::AllAgree => Some(
                    "all ranks agree on this call and have made it, so suspect the machine or the \
                 network, and run `rccl doctor`; if that passes, an earlier call may have differed, \
                 which HIP_RS_CHECK_AGREEMENT=1 finds",
                ),
                _ => None,
            }
            .map(str::to_owned),
        );
        lines.extend(listed(&self.suspects, &|suspect| self.accusation(suspect)));
        let majority =
            self.call.as_ref().filter(|_| self.cause == Cause::DifferentCall && !self.is_tie);
        lines.extend(majority.map(|call| format!("the majority called {call}")));
        f.write_str(&lines.join("\n"))
    }
}
