//! The host's access to memory that it shares with the device.

use std::marker::PhantomData;
use std::time::Duration;
use std::{ptr, slice};

use bytemuck::Pod;

use crate::base::sync::{Deadline, poll_until};
use crate::base::{Call, Result, process};
use crate::memory::{GuardKind, GuardedMemory};
use crate::submit::capture;
use crate::track::{Marker, Usage, Wait};

/// A dropped `DevicePtr` ends its loan in the background if another thread holds its stream.
const TIME_TO_END_LOANS: Duration = Duration::from_secs(1);

/// Lends elements to the host. No transfer runs or can begin while it exists.
pub(super) struct HostGuard<'a, T> {
    memory: &'a GuardedMemory,
    kind: GuardKind,
    address: usize,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<'a, T: Pod> HostGuard<'a, T> {
    /// Blocks until the memory's transfers are done.
    ///
    /// # Safety
    /// `address` is exposed, and points to `len` aligned and initialised elements within `memory`.
    pub(super) unsafe fn open(
        call: Call,
        memory: &'a GuardedMemory,
        kind: GuardKind,
        address: usize,
        len: usize,
    ) -> Result<Self> {
        process::ensure_usable()?;
        let transfers =
            memory.open_guard(kind).map_or_else(|| open_after_loans(call, memory, kind), Ok)?;
        let guard = Self { memory, kind, address, len, element: PhantomData };
        for Marker { timeline, ticket } in transfers.unfinished() {
            if !timeline.query(call, ticket).unwrap_or(false) {
                capture::allow_host_wait(call)?;
                timeline.wait_until_done(ticket, Wait::forever(call), None)?;
            }
        }
        transfers.check_writes()?;
        Ok(guard)
    }

    pub(super) fn elements(&self) -> &[T] {
        // SAFETY: `open`'s caller vouched for the range. The guard keeps out the device and other
        // writers, and lends the elements mutably only through `&mut self`.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.address), self.len) }
    }

    /// # Safety
    /// The guard is exclusive.
    pub(super) unsafe fn elements_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `elements`; this guard is the only one, and it is borrowed mutably.
        unsafe {
            slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(self.address), self.len)
        }
    }
}

#[cold]
fn open_after_loans(call: Call, memory: &GuardedMemory, kind: GuardKind) -> Result<Usage> {
    if !poll_until(Deadline::after(TIME_TO_END_LOANS), || !memory.is_on_loan()) {
        return Err(call.bad_state("a `DevicePtr` of this memory exists; drop that first"));
    }
    memory.open_guard(kind).ok_or_else(|| call.bad_state("another guard of this buffer is open"))
}

impl<T> Drop for HostGuard<'_, T> {
    fn drop(&mut self) {
        self.memory.close_guard(self.kind);
    }
}
