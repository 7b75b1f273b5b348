//! The job monitor, with real communicators.

mod garbage;
mod lifetime;
mod partition;
mod recovery;
mod verdicts;

use std::process;

use rccl::hip::Stream;
use rccl::monitor::Cause;
use rccl::{Communicator, ErrorKind, ReduceOp, Result, Verdict};

use super::world::{assert_works, fresh};
use crate::harness::{Group, Outcome, place};

pub fn groups() -> Vec<Group> {
    [
        verdicts::groups(),
        recovery::groups(),
        garbage::groups(),
        lifetime::groups(),
        partition::groups(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// A new communicator of the job, on which every rank has finished a sum.
fn warm() -> Outcome<(Communicator, Stream)> {
    let (comm, stream) = fresh()?;
    assert!(comm.is_monitored());
    assert_works(&comm, &stream)?;
    place().barrier()?;
    Ok((comm, stream))
}

fn sum(comm: &Communicator, stream: &Stream, own: u32) -> Result<u32> {
    let x = stream.upload(&[own])?;
    comm.all_reduce_in_place(stream, &x, ReduceOp::Sum)?;
    Ok(stream.download(&x)?[0])
}

/// Asserts that a call has failed as released programs expect of a lost peer, and with this verdict.
#[track_caller]
fn assert_verdict<T>(result: Result<T>, cause: Cause, ranks: &[usize]) -> Verdict {
    let error = result.map(drop).expect_err("the call succeeded");
    assert!(
        matches!(error.kind(), ErrorKind::Timeout { .. } | ErrorKind::Library { .. }),
        "{error:#?}"
    );
    let verdict = error.attachment::<Verdict>().unwrap_or_else(|| panic!("no verdict in: {error}"));
    assert_eq!((verdict.cause, &verdict.ranks()[..]), (cause, ranks), "{error}");
    let text = error.to_string();
    assert!(verdict.to_string().lines().all(|line| text.contains(line)), "{text}");
    assert_eq!(text.contains("HIP_RS_CHECK_AGREEMENT"), cause == Cause::AllAgree, "{text}");
    verdict.clone()
}

/// The process of each rank.
fn pids() -> Outcome<Vec<u32>> {
    let pids = place().exchange(&process::id().to_ne_bytes())?;
    pids.iter().map(|bytes| Ok(u32::from_ne_bytes(bytes[..].try_into()?))).collect()
}

fn signal(pid: u32, signal: i32) {
    // SAFETY: it has no preconditions. The process is a rank of this case, which has not ended.
    assert_eq!(unsafe { libc::kill(pid.cast_signed(), signal) }, 0);
}

/// Stops one rank's process until the others have run `meanwhile`.
fn while_paused(paused: usize, meanwhile: impl FnOnce() -> Outcome) -> Outcome {
    let (pid, place) = (pids()?[paused], place());
    if place.rank == paused {
        place.skip_exchange(&[])?;
        signal(pid, libc::SIGSTOP);
        return Ok(());
    }
    let is_stopped = || {
        std::fs::read_to_string(format!("/proc/{pid}/status"))
            .is_ok_and(|it| it.contains("(stopped)"))
    };
    crate::support::eventually("the rank stopped", is_stopped);
    let outcome = meanwhile();
    place.barrier()?;
    if place.rank == (paused + 1) % place.size {
        signal(pid, libc::SIGCONT);
    }
    outcome
}
