//! Making communicators from part of another.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use hip::{Error, Result, ext};
use rccl_sys::{compat, ncclComm_t};

use super::Communicator;
use crate::library::{Feature, ffi};
use crate::rank::Rank;
use crate::raw::RawComm;
use crate::tasks;

impl Communicator {
    /// Makes one communicator for each `color`, with ranks in the order of `key`, then of rank. A rank
    /// whose color is `None` gets none. Needs [`Feature::Split`].
    ///
    /// Every rank must call it. It blocks until this communicator's work is done and all have called,
    /// and cannot be captured. If the deadline passes, this communicator fails.
    ///
    /// ```no_run
    /// let world = rccl::Communicator::from_env()?;
    /// // Ranks 0 to 3 form one communicator, 4 to 7 the next, and so on.
    /// let tensor_parallel = world.split(world.rank() / 4, world.rank())?.expect("it has a color");
    /// # Ok::<(), rccl::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias("ncclCommSplit", "MPI_Comm_split"))]
    pub fn split(&self, color: impl Into<Option<usize>>, key: usize) -> Result<Option<Self>> {
        Ok(Self::split_all([(self, color.into(), key)])?.pop().flatten())
    }

    /// Like [`split`](Self::split), for several ranks that one thread drives. Each comes with its color
    /// and its key.
    #[track_caller]
    pub fn split_all<'a>(
        ranks: impl IntoIterator<Item = (&'a Self, Option<usize>, usize)>,
    ) -> Result<Vec<Option<Self>>> {
        let mut parts = Vec::new();
        for (comm, color, key) in ranks {
            comm.state().library.require(Feature::Split)?;
            let color =
                color.map_or(Ok(compat::NCCL_SPLIT_NOCOLOR), |color| to_c_int("color", color))?;
            parts.push((comm, color, to_c_int("key", key)?));
        }
        ext::allow_blocking("Communicator::split")?;
        parts.iter().try_for_each(|(comm, ..)| comm.await_own_work())?;
        let start = |&(comm, color, key): &(&Self, c_int, c_int)| {
            let rank = Arc::clone(comm.state());
            // SAFETY: the pass is held, no work is running, and the output is a live local. With no
            // settings, the child gets its parent's.
            comm.start_with_peers(move |parent| unsafe {
                child_of(&rank, |child| {
                    ffi!(
                        rank.library,
                        rank.ordinal(),
                        compat.ncclCommSplit(parent.pointer(), color, key, child, ptr::null_mut())
                    )
                })
            })
        };
        let started = parts.iter().map(|part| Ok((part.0.rank(), start(part)?)));
        let parents = || parts.iter().map(|&(comm, ..)| comm);
        let timeout = parents().map(Self::timeout).min().unwrap_or_default();
        let are_healthy = || parents().try_for_each(|comm| comm.state().sequence.check());
        let in_time = tasks::deadline("splitting the communicator", Instant::now(), timeout);
        let may_go_on = || are_healthy().and_then(|()| in_time());
        let children = tasks::wait_for_all(started.collect::<Result<_>>()?, may_go_on)
            // Each may be in the middle of the call, with no peer left to finish it.
            .map_err(|error| Rank::fail_all(parents().map(Self::state), error))?;
        parents().zip(children).map(|(comm, child)| comm.adopt_child(child)).collect()
    }

    /// Makes a communicator without the `excluded` ranks, with the rest in the same order. Needs
    /// [`Feature::Shrink`].
    ///
    /// Every remaining rank must call it, and no excluded one. It blocks until this communicator's work
    /// is done and all those have called, and cannot be captured.
    #[track_caller]
    #[doc(alias = "ncclCommShrink")]
    pub fn shrink(&self, excluded: &[usize]) -> Result<Self> {
        let mut excluded = self.prepare_shrink(excluded)?;
        self.await_own_work()?;
        let rank = Arc::clone(self.state());
        let child = self.call_with_peers("shrinking the communicator", move |parent| {
            shrink(&rank, parent, &mut excluded, compat::NCCL_SHRINK_DEFAULT)
        })?;
        self.adopt_child(child)?.ok_or_else(no_child)
    }

    /// Like [`shrink`](Self::shrink), but [`abort`](Self::abort)s this communicator instead of waiting for
    /// its work. It is the way on when an excluded rank has died.
    ///
    /// Call it before the deadline passes, as after a [`synchronize_timeout`](hip::Stream::synchronize_timeout).
    /// A communicator that has already failed is gone: create a new one instead.
    #[track_caller]
    #[doc(alias = "NCCL_SHRINK_ABORT")]
    pub fn abort_and_shrink(&self, excluded: &[usize]) -> Result<Self> {
        let mut excluded = self.prepare_shrink(excluded)?;
        self.update_progress();
        let aborted = Error::aborted(format!(
            "the communicator was aborted and shrunk at {}",
            std::panic::Location::caller()
        ))
        .with_rank(self.rank());
        let (rank, reason) = (Arc::clone(self.state()), aborted.clone());
        let mut task = self.start_with_peers(move |parent| {
            rank.sequence.fail(reason);
            shrink(&rank, parent, &mut excluded, compat::NCCL_SHRINK_ABORT)
        })?;
        let in_time = tasks::deadline("shrinking the communicator", Instant::now(), self.timeout());
        let child = tasks::wait(&mut task, in_time).and_then(|outcome| outcome);
        self.state().fail(aborted);
        self.adopt_child(child.map_err(|error| error.with_rank(self.rank()))?)?.ok_or_else(no_child)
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

    /// The watchdog bounds this wait.
    fn await_own_work(&self) -> Result<()> {
        self.state().await_work(|_| self.state().sequence.check())
    }

    fn adopt_child(&self, child: Option<RawComm>) -> Result<Option<Self>> {
        let parent = self.state();
        child
            .map(|raw| Self::from_raw_comm(parent.library, &parent.device, raw, parent.settings()))
            .transpose()
    }
}

fn shrink(
    rank: &Rank,
    parent: &RawComm,
    excluded: &mut [c_int],
    flags: c_int,
) -> Result<Option<RawComm>> {
    let count = to_c_int("number of ranks", excluded.len())?;
    // SAFETY: having `parent` means holding its pass. The library may sort the list, which has that
    // many entries, and the output is a live local.
    unsafe {
        child_of(rank, |child| {
            ffi!(
                rank.library,
                rank.ordinal(),
                compat.ncclCommShrink(
                    parent.pointer(),
                    excluded.as_mut_ptr(),
                    count,
                    child,
                    ptr::null_mut(),
                    flags
                )
            )
        })
    }
}

/// # Safety
/// If `derive` succeeds, it has left its argument null, or set it to a new blocking communicator on
/// the parent's device.
unsafe fn child_of(
    parent: &Rank,
    derive: impl FnOnce(*mut ncclComm_t) -> Result<()>,
) -> Result<Option<RawComm>> {
    let mut child = ptr::null_mut();
    derive(&raw mut child)?;
    // SAFETY: the caller vouches for it.
    Ok((!child.is_null())
        .then(|| unsafe { RawComm::new(parent.library, &parent.device, child, None) }))
}

fn to_c_int(what: &str, value: usize) -> Result<c_int> {
    c_int::try_from(value).map_err(|_| {
        Error::invalid_argument(format!("the {what} {value} is more than {}", c_int::MAX))
    })
}

fn no_child() -> Error {
    Error::library("ncclCommShrink", 0, "it succeeded, but gave no communicator", None)
}
