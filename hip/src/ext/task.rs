//! Calls that may hang.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::base::sync::{Deadline, lock, try_lock};
use crate::base::{Error, Result, process};
use crate::device::Device;
use crate::memory::free_later;
use crate::worker::helper;

const SPIN_TIME: Duration = Duration::from_micros(100);

/// A job on a helper thread, from [`spawn`]. Dropping it abandons the job, which goes on by itself;
/// its result is then dropped.
#[must_use = "dropping a task abandons it"]
pub struct Task<T>(Arc<Outcome<T>>);

struct Outcome<T> {
    result: Mutex<Option<Result<T>>>,
    is_set: Condvar,
}

/// Starts `job` on a helper thread, with `device` current as by [`make_current`](super::make_current).
///
/// The job must own all that it uses. Exit waits a second for it, and no longer.
pub fn spawn<T: Send + 'static>(
    device: &Device,
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<Task<T>> {
    let outcome = Arc::new(Outcome { result: Mutex::new(None), is_set: Condvar::new() });
    let (context, shared) = (device.inner.context, Arc::clone(&outcome));
    detach(move || {
        let result =
            panic::catch_unwind(AssertUnwindSafe(|| context.enter().and_then(|_current| job())));
        *lock(&shared.result) = Some(
            result.unwrap_or_else(|_| Err(Error::aborted("a job on a helper thread panicked"))),
        );
        shared.is_set.notify_all();
    })?;
    Ok(Task(outcome))
}

/// Starts `job` on a helper thread at once, with no device current and no way to wait for it. Use
/// it for a release that may wait for other releases, and so must not queue behind them.
pub fn detach(job: impl FnOnce() + Send + 'static) -> Result<()> {
    process::ensure_running()?;
    helper::start(job)
}

/// Runs `release` on a helper thread, for a destructor that must not block. It may queue behind
/// other releases. After `fork` or during exit it is leaked instead.
pub fn clean_up(release: impl FnOnce() + Send + 'static) {
    helper::clean_up(release);
}

/// Like [`clean_up`], for a release that waits for the whole device, as freeing memory does. It runs
/// when no collective is unfinished there, since it could deadlock with one. Until then, an allocation
/// that finds the device full waits for it.
pub fn clean_up_device(device: &Device, release: impl FnOnce() + Send + 'static) {
    free_later(device.inner.context, release);
}

impl<T> Task<T> {
    /// Blocks for up to `timeout`, and takes the job's result if it is there.
    pub fn wait(&mut self, timeout: Duration) -> Option<Result<T>> {
        // Most jobs end sooner than a sleeping thread can be woken.
        let spin = Deadline::after(timeout.min(SPIN_TIME));
        while try_lock(&self.0.result).is_none_or(|result| result.is_none()) && !spin.has_passed() {
            thread::yield_now();
        }
        let timeout = timeout.saturating_sub(spin.elapsed());
        let waited = self
            .0
            .is_set
            .wait_timeout_while(lock(&self.0.result), timeout, |result| result.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
