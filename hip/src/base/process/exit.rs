//! At exit, keeps the GPU libraries from shutting down while that would crash or hang.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{EXITING, RUNNING, STATE};
use crate::base::sync::{Deadline, poll_until};

/// How long exit waits for background threads to leave the libraries.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

static BACKGROUND_CALLS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD_ROLE: Cell<u8> = const { Cell::new(0) };
}

const HAS_CALLED: u8 = 1;
const HAS_LOADED: u8 = 2;

#[inline]
pub(crate) fn note_driver_call() {
    THREAD_ROLE.set(THREAD_ROLE.get() | HAS_CALLED);
}

/// Call on the thread that has loaded a driver with `Workarounds::exits_only_on_loading_thread`.
pub(crate) fn guard_exit_on_other_threads() {
    extern "C" fn check_thread() {
        if THREAD_ROLE.get() == HAS_CALLED {
            stop_for_exit();
            skip_remaining_handlers("");
        }
    }

    THREAD_ROLE.set(HAS_LOADED);
    // SAFETY: the handler is a plain function. If it cannot be added, exit goes on as usual.
    unsafe { libc::atexit(check_thread) };
}

/// Held by a background thread while it may be in a library, so that exit waits for it.
pub(crate) struct BackgroundCall(());

impl BackgroundCall {
    pub(crate) fn begin() -> Option<Self> {
        BACKGROUND_CALLS.fetch_add(1, Ordering::SeqCst);
        let call = Self(());
        (STATE.load(Ordering::SeqCst) == RUNNING).then_some(call)
    }
}

impl Drop for BackgroundCall {
    fn drop(&mut self) {
        BACKGROUND_CALLS.fetch_sub(1, Ordering::SeqCst);
    }
}

pub(crate) extern "C" fn stop_for_exit() {
    let have_left = || BACKGROUND_CALLS.load(Ordering::SeqCst) == 0;
    if STATE.compare_exchange(RUNNING, EXITING, Ordering::SeqCst, Ordering::SeqCst).is_ok()
        && !poll_until(Deadline::after(EXIT_TIMEOUT), have_left)
    {
        skip_remaining_handlers(
            "hip: a background call is stuck, so the remaining exit handlers are skipped\n",
        );
    }
}

/// Ends the process after the current exit handler. A library's own handlers would free what a
/// stuck thread still uses, or wait for a kernel that never ends.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn skip_remaining_handlers(notice: &str) {
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn end_now(status: c_int, _: *mut c_void) {
        // SAFETY: null means all of C's streams, and `_exit` has no preconditions.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(status);
        }
    }

    // Not through `log`: the logger's thread-local state may be gone.
    // SAFETY: the text is live.
    unsafe { libc::write(libc::STDERR_FILENO, notice.as_ptr().cast(), notice.len()) };
    // A handler that is added during exit runs next. Unlike `atexit`, `on_exit` passes it the status.
    // SAFETY: the handler is a plain function. If it cannot be added, exit goes on as usual.
    unsafe { on_exit(end_now, null_mut()) };
}

/// Only glibc tells a handler the exit status, and the GPU libraries need glibc.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn skip_remaining_handlers(_notice: &str) {}
