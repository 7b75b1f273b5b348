//! RCCL. Ranks exchange messages, whether they are threads or processes.
//!
//! A collective starts in [`api`], which checks it and describes it as an [`operation`]. At the end
//! of the [`group`], the operations of each [`communicator`] become one piece of work on a HIP stream.
//! That work is an [`exchange`] of messages over the [`transport`].
//!
//! # Invariants
//!
//! - A group sends everything before it waits for anything, since one thread may drive several ranks.
//! - Ranks that disagree, or lose a peer, hang until they are aborted, as on real RCCL.
//! - What differs between releases is decided in [`quirks`], apart from which functions and types
//!   exist and how 8-bit floats are encoded.
//!
//! # Locks
//!
//! The order is: the table of communicators, one communicator's host state, and then the locks of
//! the transport. A communicator's connections have a lock of their own, which is taken alone. None
//! of these is held together with HIP's state, or while waiting for a peer. Groups belong to a
//! thread and need no lock.

mod error;
mod proxy;
mod quirks;

mod numeric;
mod transport;

mod backlog;
mod operation;

mod communicator;

mod exchange;
mod group;

mod api;

pub(crate) use api::exports::{EXPORTS, lookup};
pub(crate) use communicator::count;
