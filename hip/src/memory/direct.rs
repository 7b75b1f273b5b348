//! Memory that comes straight from the driver, because the pool holds only the ordinary kind.

use std::ffi::c_void;
use std::ptr;

use hip_sys::hipError_t;

use super::address_reuse::{Allocating, free_host};
use super::pool::Pool;
use super::reclaim::await_room;
use super::work_wait::free_later;
use crate::base::Result;
use crate::driver::{Context, ffi};

/// Runs `attempt`, which asks the driver for `bytes`, with the device entered. If the device is
/// full, it waits for dropped memory to be freed, frees the pool's cache, and tries once more.
pub(crate) fn allocate_direct<R>(
    pool: &Pool,
    bytes: usize,
    mut attempt: impl FnMut() -> Result<R>,
) -> Result<R> {
    let mut attempt = || {
        let _allocating = Allocating::begin();
        match pool.context.enter().and_then(|_current| attempt()) {
            Err(error) if error.has_code(hipError_t::hipErrorOutOfMemory) => Ok(None),
            outcome => outcome.map(Some),
        }
    };
    if let Some(memory) = attempt()? {
        return Ok(memory);
    }
    if bytes <= pool.context.properties()?.total_memory {
        await_room(pool, bytes, |_| true)?;
    }
    attempt()?.ok_or_else(|| pool.out_of_memory(bytes))
}

#[derive(Clone, Copy)]
pub(crate) enum Placement {
    Device,
    Managed,
}

/// Memory that `hipFree` frees. Dropping it has that done in the background, so drop it only when
/// no work uses it.
pub(crate) struct DirectBlock {
    context: &'static Context,
    /// Its provenance is exposed.
    pub(crate) address: usize,
    placement: Placement,
}

impl DirectBlock {
    /// The alignment that the drivers promise.
    pub(crate) const ALIGNMENT: usize = 256;

    /// # Safety
    /// If `allocate` succeeds, it has stored null or new memory of that `placement`, which
    /// `hipFree` frees.
    pub(crate) unsafe fn new(
        pool: &Pool,
        bytes: usize,
        placement: Placement,
        allocate: impl Fn(*mut *mut c_void) -> Result<()>,
    ) -> Result<Self> {
        let mut start = ptr::null_mut();
        allocate_direct(pool, bytes, || allocate(&raw mut start))?;
        if start.is_null() {
            return Err(pool.out_of_memory(bytes));
        }
        Ok(Self { context: pool.context, address: start.expose_provenance(), placement })
    }
}

impl Drop for DirectBlock {
    fn drop(&mut self) {
        let Self { context, address, placement } = *self;
        free_later(context, move || {
            let start = ptr::with_exposed_provenance_mut(address);
            // SAFETY: `new`'s caller vouched for the memory, and its only owner is gone.
            let freed = context.enter().and_then(|_current| unsafe {
                let free = || ffi!(context, hipFree(start));
                match placement {
                    Placement::Device => free(),
                    Placement::Managed => free_host(context, start, free),
                }
            });
            if let Err(error) = freed {
                log::warn!("leaking memory: {error}");
            }
        });
    }
}
