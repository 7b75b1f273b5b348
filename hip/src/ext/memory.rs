//! Memory that a library takes from the driver, and gives back, by itself.

use crate::base::{Result, process};
use crate::device::Device;
use crate::memory::{self, AllocationHold, Progress};

/// Call before a library allocates about `bytes` on `device`. If the driver has less than that free,
/// the pool gives back its idle cache.
///
/// It never waits for another rank, and does not promise the memory: nothing is freed while a
/// collective is unfinished on the device. With an empty pool it makes no driver call, and with
/// enough free memory it only asks how much that is. It works inside [`submit`](super::submit).
pub fn reserve_for_library(device: &Device, bytes: usize) -> Result<()> {
    process::ensure_driver_allowed()?;
    // Inside a submission, the progress of its stream cannot be seen.
    let may_wait = process::ensure_usable().is_ok();
    memory::make_room(&device.inner.pool, bytes, |work| may_wait && work != Progress::Collective)
}

/// Like [`reserve_for_library`], for an allocation that must have all of `bytes`. It also waits for
/// the collectives that keep the cache from being freed, as [`Stream::alloc`](crate::Stream::alloc)
/// does, and for up to a second for frees that could harm the allocation, such as those in
/// [`while_library_frees`].
///
/// # Errors
/// [`OutOfMemory`](crate::ErrorKind::OutOfMemory), naming the collective, if it stops waiting for one.
pub fn await_room_for_library(device: &Device, bytes: usize) -> Result<()> {
    process::ensure_usable()?;
    memory::make_room(&device.inner.pool, bytes, |_| true).inspect(|()| AllocationHold::await_all())
}

/// Runs `call`, in which a library frees pinned memory of its own.
///
/// With several AMD GPUs, such a free can take with it what another thread allocates meanwhile. So
/// there this crate's allocations from the driver wait for `call`, for up to five seconds, and
/// `call` waits up to half a second for those that have begun.
pub fn while_library_frees<R>(device: &Device, call: impl FnOnce() -> R) -> R {
    let _hold = device.inner.context.workarounds.repeats_host_frees.then(AllocationHold::begin);
    call()
}
