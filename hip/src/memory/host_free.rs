//! Keeps a free of host memory from freeing another allocation too.
//!
//! HIP frees the address of pinned or managed memory once for each device. If another thread gets
//! that address in between, its new memory is freed under it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::time::Duration;

use crate::base::Result;
use crate::base::sync::{Deadline, lock, poll_until};
use crate::driver::{Context, ffi};
use crate::track::Id;

/// How long a library's call delays allocations. There is a limit because the call may be waiting
/// for another rank, or for work that an allocating thread holds up.
const HOLDS_ALLOCATIONS: Duration = Duration::from_secs(5);
/// How long running allocations delay a library's call. One may be stuck behind what it aborts.
const AWAITS_ALLOCATIONS: Duration = Duration::from_millis(500);

static STATE: Mutex<State> = Mutex::new(State { allocations: 0, holds: BTreeMap::new() });

struct State {
    allocations: usize,
    holds: BTreeMap<Id, Deadline>,
}

/// Frees pinned or managed memory, with `usual` where that does no harm. The device is entered.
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

/// Hold this across any call that gives the driver new addresses, except of pinned memory, for
/// which HIP has a lock. Blocks while there is an [`AllocationHold`].
pub(crate) fn begin_allocation(context: &Context) -> Option<impl Drop + use<>> {
    struct Allocating;
    impl Drop for Allocating {
        fn drop(&mut self) {
            lock(&STATE).allocations -= 1;
        }
    }

    context.workarounds.repeats_host_frees.then(|| {
        let limit = Deadline::after(HOLDS_ALLOCATIONS);
        poll_until(Deadline::NEVER, || {
            let mut state = lock(&STATE);
            let may_begin = limit.has_passed() || state.holds.values().all(|end| end.has_passed());
            state.allocations += usize::from(may_begin);
            may_begin
        });
        Allocating
    })
}

/// Delays allocations on all devices while a library frees host memory of its own.
pub(crate) struct AllocationHold(Id);

impl AllocationHold {
    /// Blocks until the running allocations end.
    pub(crate) fn begin(context: &Context) -> Option<Self> {
        context.workarounds.repeats_host_frees.then(|| {
            let id = Id::next();
            lock(&STATE).holds.insert(id, Deadline::after(HOLDS_ALLOCATIONS));
            poll_until(Deadline::after(AWAITS_ALLOCATIONS), || lock(&STATE).allocations == 0);
            Self(id)
        })
    }
}

impl Drop for AllocationHold {
    fn drop(&mut self) {
        lock(&STATE).holds.remove(&self.0);
    }
}
