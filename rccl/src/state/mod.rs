//! The state of one rank of a communicator, and how it fails and ends.
//!
//! | file | holds |
//! | --- | --- |
//! | `comm_state` | [`CommState`], which is one rank, and [`CommOwner`], which keeps it open |
//! | `raw`, `comm_lock` | [`RawComm`], the C communicator, and the lock around it |
//! | `local_ranks` | the ranks of one communicator that share this process, which end together |
//! | `seen_calls` | which calls the library already has connections for |
//! | `registrations`, `registered` | registered buffers, and the work that relies on them |
//! | `failure`, `watchdog` | failing a communicator, and the thread that does so at a deadline |
//! | `callbacks`, `announce` | telling the program of a failure, or ending it |
//! | `monitored` | what the job monitor does to a rank |
//! | `report` | describing a rank, and its failure |
//! | `teardown` | destroying or aborting the C communicator in the background |
//! | `live`, `exit`, `exit_flag` | aborting every communicator when the process exits |
//! | `tasks` | waiting for a call that runs on a helper thread |
//!
//! # References
//!
//! ```text
//! Communicator ─┐
//! graph ────────┼─> CommOwner ─> CommState ─> CommLock ─> RawComm ─> LocalRanks
//! Registered ───┘                    ^
//!                      watchdog, helper threads
//! ```
//!
//! Dropping the last `CommOwner` ends the communicator after its work. Background threads hold only
//! the `CommState`, so they never keep a communicator open. The one reference that points back is
//! weak: `Registrations` finds the `Registered` of a buffer, so that a graph can keep it.
//!
//! # Invariants
//!
//! - The library is called with an `ncclComm_t` only by the holder of its `CommLock`. Teardown takes
//!   the `RawComm` out of the lock, so no call can run during an abort or after it.
//! - A communicator is marked as failed before it is aborted. An aborted kernel ends as if it had
//!   succeeded, so the other order would report garbage as a result.
//! - Nor is it aborted while it has an `AbortHold`. Those last until the job monitor has told every
//!   rank that its garbage could reach.
//! - Only the first failure and the first ending count.
//! - Teardown runs on helper threads. A drop never blocks, and `fail` waits only for a verdict and
//!   briefly for the failure callbacks.
//!
//! # Locks
//!
//! A thread that enqueues takes these in order. It takes several of one kind in the order given.
//!
//! 1. `hip`'s lock of each stream, through `ext::submit` or `ext::submit_all`.
//! 2. Each communicator's `Sequence`, through `Submission::follow`, oldest first.
//! 3. The lock of each device, in `collective::enqueue`, by index.
//! 4. Each `CommLock`, in the order of the sequences.
//!
//! A stuck library call can hold the last two for ever. So a user's thread polls them under the
//! communicator's deadline, the watchdog only tries a `CommLock`, and only helper threads block on one.
//!
//! The other locks are held briefly, never across a call into RCCL, and can be taken under those four:
//!
//! | lock | taken while it is held |
//! | --- | --- |
//! | `CommState::flight_recorder` | the watchdog's `INBOX`, `CommState::captures`, and a graph's calls |
//! | `Registrations` | `hip`'s lock of the capture, and what dropping a buffer takes |
//! | `FORMING`, in `local_ranks` | the state of a `LocalRanks` |
//! | `LocalRanks::members` | the job monitor's commands |
//! | the three in `SeenCalls`, `LIVE`, and the other locks of a `CommState` | nothing |
//!
//! `CommState::side_stream` is held while `hip` creates a stream, and is taken under no other lock.

mod announce;
mod callbacks;
mod comm_lock;
mod comm_state;
pub(crate) mod exit;
mod exit_flag;
mod failure;
pub(crate) mod live;
mod local_ranks;
mod monitored;
mod raw;
mod registered;
mod registrations;
mod report;
mod seen_calls;
pub(crate) mod tasks;
mod teardown;
pub(crate) mod watchdog;

pub(crate) use comm_lock::{CommGuard, closed};
pub(crate) use comm_state::{CapturedCalls, CommOwner, CommState, Registered};
pub(crate) use local_ranks::{CreationKey, Ending, Membership};
pub(crate) use raw::RawComm;
pub(crate) use registrations::RegistrationKind;
pub(crate) use report::hang_advice;
pub(crate) use seen_calls::{CallShape, GroupDigest};
