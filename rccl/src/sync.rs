//! Locking and waiting that neither panic nor block for good.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use hip::Result;

/// Locks without regard to poisoning: no lock here is left inconsistent by a caller's panic.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Repeats `attempt` until it gives a value, or `may_go_on`, which is told the time so far, fails.
#[inline]
pub(crate) fn retry<T>(
    mut attempt: impl FnMut() -> Option<T>,
    mut may_go_on: impl FnMut(Duration) -> Result<()>,
) -> Result<T> {
    const YIELDING: Duration = Duration::from_micros(200);
    const LONGEST_SLEEP: Duration = Duration::from_millis(2);
    let mut start = None;
    loop {
        if let Some(value) = attempt() {
            return Ok(value);
        }
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        may_go_on(waited)?;
        if waited < YIELDING {
            thread::yield_now()
        } else {
            thread::sleep((waited / 16).min(LONGEST_SLEEP))
        }
    }
}
