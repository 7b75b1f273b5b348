//! Background threads. None wakes while there is nothing to do.

pub(crate) mod helper;
pub(crate) mod poller;

use std::panic::{self, AssertUnwindSafe};

/// Runs code that may reach a user's destructor or waker, so that its panic stops nothing else.
pub(crate) fn contain_panic(job: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(job)) {
        // The payload's destructor is the user's code too.
        if let Err(second) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
        log::error!("a destructor or waker panicked on a background thread");
    }
}

/// Whether every release that has been asked for is done.
pub(crate) fn is_idle() -> bool {
    // Each can hand work to the other, so neither may have finished any between the two looks.
    let before = poller::finished_when_idle();
    before.is_some() && helper::is_idle() && poller::finished_when_idle() == before
}
