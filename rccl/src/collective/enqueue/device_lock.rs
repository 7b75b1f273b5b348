//! One lock for each device, which is held across the library's enqueuing calls.
//!
//! Calls on two communicators of one device must not run in parallel, since the library can keep one
//! launch order for both.

use std::sync::Arc;

use hip::Result;
use smallvec::SmallVec;

use crate::state::CommState;
use crate::sync::{SpinGuard, SpinMutex, retry};

/// On a machine with more devices than this, several share a lock.
static DEVICE_LOCKS: [SpinMutex<()>; 64] = [const { SpinMutex::new(()) }; 64];

type DeviceGuard = SpinGuard<'static, ()>;

#[inline]
fn index_of(state: &CommState) -> usize {
    state.device.ordinal() % DEVICE_LOCKS.len()
}

/// Locks the communicator's device. If another call holds it until the deadline, the communicator fails.
#[inline]
pub(super) fn lock(state: &Arc<CommState>) -> Result<DeviceGuard> {
    let mutex = &DEVICE_LOCKS[index_of(state)];
    retry(|| mutex.try_lock(), |waited| state.check_waited(waited))
}

/// Locks the devices of all these communicators, each once and in ascending order.
pub(super) fn lock_all(states: &[&Arc<CommState>]) -> Result<SmallVec<[DeviceGuard; 1]>> {
    let mut states = SmallVec::<[_; 1]>::from_slice(states);
    states.sort_by_key(|state| index_of(state));
    states.dedup_by_key(|state| index_of(state));
    states.into_iter().map(lock).collect()
}
