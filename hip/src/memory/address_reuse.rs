//! Keeps a free from harming the allocation that gets the same addresses next.
//!
//! Some calls of HIP give addresses back to the system, and then act on them once more. If another
//! thread has allocated them in between, HIP frees or forgets that thread's memory.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::time::Duration;

use crate::base::Result;
use crate::base::sync::{Deadline, lock, poll_until};
use crate::driver::{Context, ffi};
use crate::track::Id;

/// How long such a call delays allocations. There is a limit because the call may be waiting for
/// another rank, or for work that an allocating thread holds up.
const HOLDS_ALLOCATIONS: Duration = Duration::from_secs(5);
/// The same for a library's allocations, which spend the time of a call with a deadline.
const HOLDS_LIBRARIES: Duration = Duration::from_secs(1);
/// How long running allocations delay such a call. One may be stuck behind what an abort would end.
const AWAITS_ALLOCATIONS: Duration = Duration::from_millis(500);

static STATE: Mutex<State> = Mutex::new(State { allocations: 0, holds: BTreeMap::new() });

struct State {
    allocations: usize,
    holds: BTreeMap<Id, Deadline>,
}

impl State {
    fn holds_allocations(&self) -> bool {
        self.holds.values().any(|end| !end.has_passed())
    }
}

/// Frees pinned or managed memory, with `usual` where that does no harm. The device is entered.
///
/// A hold would last while the free waits for the device, and would not protect other libraries.
///
/// # Safety
/// `start` is what the driver returned for the memory, and nothing uses it.
pub(crate) unsafe fn free_host(
    context: &Context,
    start: *mut c_void,
    usual: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !context.workarounds.repeats_host_frees {
        return usual();
    }
    // SAFETY: the caller vouches for the memory. In these releases this call frees host memory of
    // any origin, and does so once.
    unsafe { ffi!(context, hipHostUnregister(start)) }
}

/// Marks a call that gives the driver new addresses as running, until it is dropped.
pub(crate) struct Allocating(());

impl Allocating {
    /// Blocks while there is an [`AllocationHold`].
    pub(crate) fn begin() -> Self {
        let limit = Deadline::after(HOLDS_ALLOCATIONS);
        poll_until(Deadline::NEVER, || {
            let mut state = lock(&STATE);
            let may_begin = !state.holds_allocations() || limit.has_passed();
            state.allocations += usize::from(may_begin);
            may_begin
        });
        Self(())
    }
}

impl Drop for Allocating {
    fn drop(&mut self) {
        lock(&STATE).allocations -= 1;
    }
}

/// Delays allocations on all devices, until it is dropped.
pub(crate) struct AllocationHold(Id);

impl AllocationHold {
    /// Blocks until the running allocations end.
    pub(crate) fn begin() -> Self {
        let id = Id::next();
        lock(&STATE).holds.insert(id, Deadline::after(HOLDS_ALLOCATIONS));
        poll_until(Deadline::after(AWAITS_ALLOCATIONS), || lock(&STATE).allocations == 0);
        Self(id)
    }

    /// Call before a library allocates. Its call may wait for peers, so it cannot delay a hold.
    pub(crate) fn await_all() {
        poll_until(Deadline::after(HOLDS_LIBRARIES), || !lock(&STATE).holds_allocations());
    }
}

impl Drop for AllocationHold {
    fn drop(&mut self) {
        lock(&STATE).holds.remove(&self.0);
    }
}
