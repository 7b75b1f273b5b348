//! When the driver must not be called: after `fork`, during exit, and inside callbacks.

mod exit;

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering};

pub(crate) use exit::{
    BackgroundCall, guard_exit_on_other_threads, note_driver_call, stop_for_exit,
};

use crate::base::{Error, Result};

const RUNNING: u8 = 0;
const FORKED: u8 = 1;
const EXITING: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);

/// Code that this crate runs for the user, and that must not call back into it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callback {
    HostClosure,
    Submission,
}

thread_local! {
    static INSIDE: Cell<Option<Callback>> = const { Cell::new(None) };
}

/// False after `fork` and during exit, when locks and the driver may be in any state.
#[inline]
pub(crate) fn is_running() -> bool {
    STATE.load(Ordering::Relaxed) == RUNNING
}

/// Fails after `fork`, during exit, and inside a callback.
#[inline]
pub(crate) fn ensure_usable() -> Result<()> {
    if is_running() && INSIDE.get().is_none() { Ok(()) } else { Err(refusal()) }
}

/// Like [`ensure_usable`], for the few calls that are allowed inside a callback.
pub(crate) fn ensure_running() -> Result<()> {
    if is_running() { Ok(()) } else { Err(refusal()) }
}

/// Like [`ensure_usable`], but allowed inside a submission. For calls that reach the driver and
/// take no lock. The driver forbids them in a host closure.
pub(crate) fn ensure_driver_allowed() -> Result<()> {
    if INSIDE.get() == Some(Callback::HostClosure) { Err(refusal()) } else { ensure_running() }
}

#[cold]
fn refusal() -> Error {
    Error::invalid_state(match (STATE.load(Ordering::Relaxed), INSIDE.get()) {
        (FORKED, _) => "the GPU runtime does not survive fork; start the child with exec instead",
        (EXITING, _) => "the process is exiting, and the GPU runtime may be gone",
        (_, Some(Callback::Submission)) => {
            "hip cannot be called from inside an ext::submit closure, which holds the stream"
        }
        _ => "hip cannot be called from inside a host closure, which stalls its stream",
    })
}

/// Runs `callback`. Calls that it makes into this crate return an error.
#[inline]
pub(crate) fn inside<R>(kind: Callback, callback: impl FnOnce() -> R) -> R {
    struct Restore(Option<Callback>);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            INSIDE.set(self.0);
        }
    }
    let _restore = Restore(INSIDE.replace(Some(kind)));
    callback()
}

/// A number that no other live thread has. It is never zero.
pub(crate) fn thread_token() -> usize {
    INSIDE.with(|cell| std::ptr::from_ref(cell).addr())
}

/// Call after the driver has started: exit handlers run in reverse, and ours must run before its.
pub(crate) fn install_hooks() {
    extern "C" fn in_forked_child() {
        STATE.store(FORKED, Ordering::SeqCst);
    }

    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // SAFETY: both handlers are plain functions, and the fork handler only stores to an atomic.
        let status = unsafe {
            libc::pthread_atfork(None, None, Some(in_forked_child)) | libc::atexit(stop_for_exit)
        };
        if status != 0 {
            log::warn!("cannot install the fork and exit handlers");
        }
    });
}
