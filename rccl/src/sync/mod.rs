//! The lock and wait helpers, which are `hip`'s, and their stand-ins for the loom models.
//!
//! Loom can only reorder what goes through its own types, and `hip` is built with real locks even
//! then. So code takes these names from here, and the models in `models` swap them.

#[cfg(all(test, loom))]
mod modelled;
#[cfg(all(test, loom))]
#[path = "../../../hip/src/base/sync/stand_ins.rs"]
pub(crate) mod stand_ins;

pub(crate) use hip::ext::sync::{Deadline, SpinGuard, SpinMutex};
#[cfg(all(test, loom))]
pub(crate) use modelled::{
    AtomicBool, Mutex as ModelledSpinMutex, MutexGuard as ModelledSpinGuard, detach, lock, retry,
};
#[cfg(not(all(test, loom)))]
pub(crate) use {
    hip::ext::detach,
    hip::ext::sync::{SpinGuard as ModelledSpinGuard, SpinMutex as ModelledSpinMutex, lock, retry},
    std::sync::atomic::AtomicBool,
};
