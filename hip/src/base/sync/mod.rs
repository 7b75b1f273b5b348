//! The lock and wait helpers of `hip`. `rccl` uses them too, through `ext::sync`.
//!
//! Code that takes its `Mutex`, `ModelledSpinMutex` and atomics from this module is checked by the loom models.

pub(crate) mod locks;
#[cfg_attr(all(test, loom), path = "modelled.rs")]
mod primitives;
mod spin;
#[cfg(all(test, loom))]
pub(crate) mod stand_ins;
mod wait;

pub(crate) use primitives::{AtomicBool, AtomicU64, Mutex, MutexGuard, lock, try_lock};
pub(crate) use spin::FairSpinMutex;
pub use spin::{SpinGuard, SpinMutex};
#[cfg(not(all(test, loom)))]
pub(crate) use spin::{SpinGuard as ModelledSpinGuard, SpinMutex as ModelledSpinMutex};
#[cfg(all(test, loom))]
pub(crate) use stand_ins::{Mutex as ModelledSpinMutex, MutexGuard as ModelledSpinGuard};
pub use wait::{Backoff, Deadline, poll_until, retry};
pub(crate) use wait::{lock_within, try_within};
