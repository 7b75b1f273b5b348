//! Making a communicator without some of its ranks.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use hip::ext::{self, ffi};
use hip::{Error, Result};
use rccl_sys::compat;

use super::blocking::deadline_check;
use super::child::{child_of, to_c_int};
use super::create::Creation;
use super::handle::{Communicator, default_name};
use crate::library::Feature;
use crate::library::workarounds::SelfExchange;
use crate::monitor::{Cause, Member, Verdict};
use crate::state::{CommState, RawComm, closed, tasks};
use crate::sync::Deadline;

impl Communicator {
    /// Makes a communicator without the `excluded` ranks, with the rest in the same order. Needs
    /// [`Feature::Shrink`].
    ///
    /// Every remaining rank must call it, and no excluded one. It blocks until this communicator's work
    /// is done and all those have called, and cannot be captured.
    #[track_caller]
    #[doc(alias = "ncclCommShrink")]
    pub fn shrink(&self, excluded: &[usize]) -> Result<Self> {
        let mut excluded = self.prepare_shrink(excluded)?;
        let state = Arc::clone(self.state());
        self.await_own_work()?;
        if self.is_monitored() && !state.local.are_all(state.size) {
            // An excluded rank may have died or failed. That aborts some ranks before others.
            let is_excused = |verdict: &Verdict| {
                matches!(verdict.cause, Cause::Dead | Cause::Failed)
                    && !verdict.ranks().iter().any(|&rank| is_kept(&excluded, rank))
            };
            return match state.sequence.check() {
                Err(error) if !error.attachment().is_some_and(is_excused) => Err(error),
                _ => self.create_anew(&excluded),
            };
        }
        let member = self.place_without(&excluded)?;
        let child = self.call_with_peers("shrinking the communicator", move |parent| {
            shrink(&state, parent, &mut excluded, compat::NCCL_SHRINK_DEFAULT)
        })?;
        self.adopt_child(child.ok_or_else(no_child)?, default_name(), member)
    }

    /// Like [`shrink`](Self::shrink), but [`abort`](Self::abort)s this communicator instead of
    /// waiting for its work. Use it to carry on when an excluded rank has died.
    ///
    /// With the [job monitor](crate::monitor) it also works after this communicator has failed, and
    /// [`recover`](Self::recover) finds the dead ranks by itself.
    ///
    /// Without the monitor, call it before the deadline passes, for example after a
    /// [`synchronize_timeout`](hip::Stream::synchronize_timeout). A communicator that has already
    /// failed is gone: create a new one instead. On AMD, running work also fails three seconds
    /// after another rank in this process was aborted with running work.
    #[track_caller]
    #[doc(alias = "NCCL_SHRINK_ABORT")]
    pub fn abort_and_shrink(&self, excluded: &[usize]) -> Result<Self> {
        let mut excluded = self.prepare_shrink(excluded)?;
        self.state().update_progress_before_abort();
        let aborted = Error::aborted(format!(
            "the communicator was aborted and shrunk at {}",
            std::panic::Location::caller()
        ))
        .with_rank(self.rank());
        if self.is_monitored() {
            // The monitor may have aborted some ranks already, and the library cannot shrink those.
            self.state().abort_over_news(&aborted);
            return self.create_anew(&excluded);
        }
        let (state, reason) = (Arc::clone(self.state()), aborted.clone());
        // A rank that failed only because another local rank was aborted can still be shrunk.
        let check_exists =
            |state: &CommState| if state.is_ending() { state.check_open() } else { Ok(()) };
        check_exists(&state)?;
        let exchange =
            if state.workarounds.shrink_misses_running_work && state.running_work().is_some() {
                Some(SelfExchange::new(&state.device, &state.sequence)?)
            } else {
                None
            };
        let mut task = ext::spawn(self.device(), move || {
            let guard = state.comm_lock.lock();
            let parent = check_exists(&state).and_then(|()| guard.comm())?;
            if state.sequence.fail(reason) {
                state.announce_failure();
            }
            if let Some(exchange) = &exchange {
                let rank = to_c_int("rank", state.rank)?;
                // SAFETY: the lock is held, and the exchange was made for this communicator.
                unsafe { exchange.enqueue(&state.api(), parent.pointer(), rank) }?;
            }
            shrink(&state, parent, &mut excluded, compat::NCCL_SHRINK_ABORT)
        })?;
        let in_time = deadline_check(
            "shrinking the communicator",
            Deadline::after(self.timeout()),
            [self.device()],
        );
        let child = tasks::wait(&mut task, in_time).and_then(|outcome| outcome);
        self.state().fail(aborted);
        let child = child.map_err(|error| error.with_rank(self.rank()))?;
        self.adopt_child(child.ok_or_else(no_child)?, default_name(), None)
    }

    #[track_caller]
    fn create_anew(&self, excluded: &[c_int]) -> Result<Self> {
        let state = self.state();
        let creation = Creation::new(state.library, state.options(), default_name());
        creation.for_group(&state.device, &mut self.place_without(excluded)?)
    }

    /// This rank's place in the job monitor among the remaining ranks.
    fn place_without(&self, excluded: &[c_int]) -> Result<Option<Member>> {
        let Some(member) = &self.state().member else { return Ok(None) };
        let is_open = || if self.state().has_left() { Err(closed()) } else { Ok(()) };
        is_open()?;
        let remaining = (0..self.size()).filter(|&rank| is_kept(excluded, rank)).collect();
        let in_time =
            deadline_check("shrinking the communicator", Deadline::after(self.timeout()), []);
        member.shrink(remaining).wait(|| is_open().and_then(|()| in_time()))
    }

    #[track_caller]
    fn prepare_shrink(&self, excluded: &[usize]) -> Result<Vec<c_int>> {
        self.state().library.require(Feature::Shrink)?;
        let mut ranks = excluded.to_vec();
        ranks.sort_unstable();
        ranks.dedup();
        let problem = match ranks.last() {
            None => "no rank is excluded".to_owned(),
            Some(&last) if last >= self.size() => {
                format!("rank {last} is not one of the {} ranks", self.size())
            }
            Some(_) if ranks.contains(&self.rank()) => {
                format!("rank {} is excluded, and so must not call it", self.rank())
            }
            Some(_) => {
                ext::allow_blocking("Communicator::shrink")?;
                return ranks.into_iter().map(|rank| to_c_int("rank", rank)).collect();
            }
        };
        Err(Error::invalid_argument(format!("cannot shrink the communicator: {problem}")))
    }
}

fn shrink(
    state: &CommState,
    parent: &RawComm,
    excluded: &mut [c_int],
    flags: c_int,
) -> Result<Option<RawComm>> {
    let count = to_c_int("number of ranks", excluded.len())?;
    // SAFETY: having `parent` means holding its lock. The library may sort the list, which has that
    // many entries, and the output is a live local.
    unsafe {
        child_of(state, parent, None, |parent, child| {
            let (api, list) = (state.api().compat(), excluded.as_mut_ptr());
            ffi!(api, ncclCommShrink(parent, list, count, child, ptr::null_mut(), flags))
        })
    }
}

/// `excluded` is in order.
fn is_kept(excluded: &[c_int], rank: usize) -> bool {
    c_int::try_from(rank).is_ok_and(|rank| excluded.binary_search(&rank).is_err())
}

fn no_child() -> Error {
    Error::library("ncclCommShrink", 0, "it succeeded, but gave no communicator", None)
}
