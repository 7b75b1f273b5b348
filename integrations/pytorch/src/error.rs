//! Errors as Python's exceptions, and raising a failure that no call of ours is there to return.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{create_exception, ffi};
use rccl::{Error, ErrorKind};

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

/// Raises `error` in the main thread as soon as that runs Python again, unless it has been raised by
/// then. So the result of a wait for failed work is never used.
pub(crate) fn interrupt(error: Error, is_raised: Arc<AtomicBool>) {
    extern "C" fn raise(data: *mut c_void) -> c_int {
        // SAFETY: it is the box that was leaked below, and Python makes this call once.
        let (error, is_raised) = *unsafe { Box::<(Error, Arc<AtomicBool>)>::from_raw(data.cast()) };
        if is_raised.swap(true, SeqCst) {
            return 0;
        }
        Python::attach(|py| CollectiveError::new_err(error.to_string()).restore(py));
        -1
    }

    let data = Box::into_raw(Box::new((error, is_raised))).cast();
    // SAFETY: neither needs a thread state. If Python refuses the call, the box is only leaked.
    unsafe {
        if ffi::Py_IsInitialized() != 0 {
            ffi::Py_AddPendingCall(Some(raise), data);
        }
    }
}
