//! Making a communicator from the survivors of one that has failed.

use std::time::{Duration, Instant};

use hip::ext::{self, sync::poll_until};
use hip::{Error, Result};

use super::create::Creation;
use super::handle::Communicator;
use crate::monitor::Member;
use crate::state::closed;
use crate::sync::Deadline;

/// The library may report a lost connection this long before the monitor reports the death.
const NOTICE_DELAY: Duration = Duration::from_secs(1);
/// The monitor answers within this time after the deadline.
const ANSWER_DELAY: Duration = Duration::from_secs(3);

impl Communicator {
    /// Makes a communicator of the ranks that can go on, in the same order. It needs the
    /// [job monitor](crate::monitor), and cannot be captured.
    ///
    /// Every survivor calls it. It aborts this communicator if that has not failed yet, so that the
    /// other ranks notice. It then waits, up to the [deadline](Self::timeout), for each rank that is alive
    /// to call it too or to drop its communicator. It waits only a second for a rank that is silent, or
    /// that a verdict has blamed for a hang. If a rank dies meanwhile, the rest go on without it.
    ///
    /// Streams and buffers that the failure has spoiled stay spoiled, so make new ones. Some ranks may
    /// have finished an operation that failed on others, so agree on where to resume.
    ///
    /// ```no_run
    /// # fn train(_: &rccl::Communicator) -> rccl::Result<()> { Ok(()) }
    /// let mut comm = rccl::Communicator::from_env()?;
    /// while let Err(error) = train(&comm) {
    ///     eprintln!("{error}");
    ///     comm = comm.recover()?;
    ///     eprintln!("going on with the former ranks {:?}", comm.previous_ranks());
    /// }
    /// # Ok::<(), rccl::Error>(())
    /// ```
    ///
    /// # Errors
    /// - [`Timeout`](hip::ErrorKind::Timeout) if too many ranks are silent. The ranks that go on must
    ///   outnumber those, and must then be at least half of all. So a partition never gives two jobs.
    /// - [`Aborted`](hip::ErrorKind::Aborted) if the others have gone on without this rank.
    /// - [`InvalidState`](hip::ErrorKind::InvalidState) if the communicator has no monitor, or is closed.
    #[track_caller]
    #[doc(alias("MPIX_Comm_shrink", "ncclCommRevoke"))]
    pub fn recover(&self) -> Result<Self> {
        ext::allow_blocking("Communicator::recover")?;
        let state = self.state();
        if state.has_left() {
            return Err(closed());
        }
        if state.member.is_none() && state.size > 1 {
            return Err(Error::invalid_state(
                "a recovery needs the job monitor, and this communicator has none; create it from a Job \
                 or with all its ranks in one process, and leave HIP_RS_MONITOR on for every rank",
            ));
        }
        state.update_progress_before_abort();
        let caller = std::panic::Location::caller();
        state.fail_everywhere(Error::aborted(format!(
            "the communicator was aborted for a recovery at {caller}"
        )));

        let mut previous_ranks: Vec<usize> = (0..state.size).collect();
        // A group that failed before it had a communicator. Each has fewer ranks than the one before.
        let mut failed: Option<Member> = None;
        loop {
            let parent = failed.as_ref().or(state.member.as_ref());
            let mut member = parent.map(|parent| self.await_survivors(parent)).transpose()?;
            if let Some(member) = &member {
                previous_ranks =
                    member.previous_ranks().iter().map(|&rank| previous_ranks[rank]).collect();
            }
            let creation = Creation::new(state.library, state.options(), self.name());
            match creation.for_group(&state.device, &mut member) {
                Ok(comm) => {
                    comm.state().previous_ranks.get_or_init(|| previous_ranks);
                    return Ok(comm);
                }
                Err(error) => failed = Some(member.filter(has_lost_a_rank).ok_or(error)?),
            }
        }
    }

    /// For a communicator that [`recover`](Self::recover) made: the rank that each of its ranks had in
    /// the one that it replaces. It is empty for any other.
    pub fn previous_ranks(&self) -> &[usize] {
        self.state().previous_ranks.get().map_or(&[], Vec::as_slice)
    }

    fn await_survivors(&self, parent: &Member) -> Result<Member> {
        let deadline = Deadline::after(self.timeout());
        let no_quorum = || {
            Error::timeout("the recovery", deadline.timeout()).with_rank(self.rank()).with_note(
                "too few ranks have asked to recover and can be reached; the rest may be going on by \
                 themselves",
            )
        };
        let limit = deadline.extended(ANSWER_DELAY);
        let request = parent.recover(Instant::now() + deadline.timeout());
        request.wait(|| if limit.has_passed() { Err(no_quorum()) } else { Ok(()) })?.ok_or_else(|| {
            if deadline.has_passed() {
                return no_quorum();
            }
            Error::aborted(format!(
                "rank {} cannot recover, because the survivors of this communicator have already been chosen",
                self.rank()
            ))
        })
    }
}

fn has_lost_a_rank(member: &Member) -> bool {
    poll_until(Deadline::after(NOTICE_DELAY), || member.departures().iter().any(|it| it.is_gone))
}
