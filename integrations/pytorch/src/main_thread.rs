//! Having Python's main thread do something as soon as it runs Python again.

use std::ffi::{c_int, c_void};

use pyo3::ffi;
use pyo3::prelude::*;

type Job = Box<dyn FnOnce() -> PyResult<()> + Send>;

/// An error of `job` is raised wherever that thread is. Returns false if Python has refused the job.
pub(crate) fn schedule(job: impl FnOnce() -> PyResult<()> + Send + 'static) -> bool {
    extern "C" fn run(data: *mut c_void) -> c_int {
        // SAFETY: it is the box that was leaked below, and Python makes this call once.
        let job = unsafe { Box::<Job>::from_raw(data.cast()) };
        job().map_err(|error| Python::attach(|py| error.restore(py))).map_or(-1, |()| 0)
    }

    let data = Box::into_raw(Box::<Job>::new(Box::new(job))).cast();
    // SAFETY: neither needs a thread state. If Python refuses the call, the box is only leaked.
    unsafe { ffi::Py_IsInitialized() != 0 && ffi::Py_AddPendingCall(Some(run), data) == 0 }
}
