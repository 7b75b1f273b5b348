//! Device and pinned memory, and the checks on each access to it.
//!
//! An [`Allocation`] is a [`Mapping`] of host memory and a history of the accesses to it. Work on a
//! stream reaches it through [`Memory`], which checks bounds, the device and races.
//!
//! # Invariants
//!
//! - A [`Region`] keeps its allocation mapped, so an access after a free is reported and cannot
//!   crash the process.
//! - Freed addresses are kept from reuse for a while, so that a late access is recognised.
//!
//! # Locks
//!
//! The table of allocations, the file behind the mappings, and each history and table of pages have a
//! lock. No two of them are held together, and nothing waits for a stream under them.

mod access;
mod allocation;
mod history;
mod mapping;
mod pages;

pub use access::{Memory, Ptr};
pub(crate) use access::{Region, Scope};
#[cfg(feature = "rccl")]
pub(crate) use allocation::POISON;
pub(crate) use allocation::{
    Allocation, Kind, allocate, charge, count, enable_peer_access, find, find_registered, refund,
    register, used_on,
};
pub(crate) use history::Mode;
pub(crate) use mapping::{FileLocation, GRANULE, Mapping, is_mapped};
pub(crate) use pages::{Hint, MappedPage};
