//! Errors as Python's exceptions, and raising a failure that no call of ours is there to return.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::create_exception;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rccl::{Error, ErrorKind};

use crate::main_thread;

/// One cause fails all the communicators that it reaches within this time. They make one exception.
const SAME_CAUSE: Duration = Duration::from_secs(1);

static LAST_RAISED: Mutex<Option<Instant>> = Mutex::new(None);

create_exception!(
    rccl_torch,
    CollectiveError,
    PyRuntimeError,
    "A collective or the GPU has failed."
);

pub(crate) fn exception(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidArgument { .. } | ErrorKind::InvalidSetting { .. } => {
            PyValueError::new_err(error.to_string())
        }
        _ => CollectiveError::new_err(error.to_string()),
    }
}

/// Notes that Python is being given a communicator's failure. Returns whether that is news.
pub(crate) fn note_raised() -> bool {
    let mut last = LAST_RAISED.lock().unwrap_or_else(PoisonError::into_inner);
    last.replace(Instant::now()).is_none_or(|last| last.elapsed() > SAME_CAUSE)
}

/// Raises `error` in the main thread, so that the result of a wait for failed work is never used.
pub(crate) fn interrupt(error: &Error) {
    let message = error.to_string();
    let raise = move || if note_raised() { Err(CollectiveError::new_err(message)) } else { Ok(()) };
    if !main_thread::schedule(raise) {
        eprintln!("rccl_torch: {error}");
    }
}
