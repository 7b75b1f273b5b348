//! The interface for binding another GPU library on top of this crate. `rccl` is built on it.
//!
//! - [`submit`] gives you a stream's raw handle, and keeps alive the memory that your work uses. It
//!   works the same way in a capture.
//! - A [`Sequence`] keeps a library's work in order, and passes its failure on to dependent work.
//! - [`spawn`] runs a call that may hang on a helper thread, so that you can stop waiting for it.
//! - [`clean_up_device`] runs a release that waits for a whole device, at a time when it cannot
//!   deadlock.
//!
//! The closure of [`submit`] runs with the stream locked. It must not wait for another thread that
//! may use that stream, and most other calls into this crate fail inside it.
//!
//! ```
//! use std::ffi::c_void;
//!
//! use hip::{Buffer, Result, State, Stream, ext};
//!
//! type Axpy = unsafe extern "C" fn(*mut c_void, usize, *const f32, *mut f32) -> i32;
//!
//! /// # Safety
//! /// `axpy` must enqueue work on its stream that stays within the `n` floats of each array.
//! #[track_caller]
//! unsafe fn add<S: State>(axpy: Axpy, stream: &Stream<S>, x: &Buffer<f32>, y: &Buffer<f32>) -> Result<()> {
//!     ext::submit(stream, "add", |work| {
//!         let n = x.len().min(y.len());
//!         let (x, y) = (work.read(x)?, work.write(y)?);
//!         // SAFETY: both have `n` floats, and outlive the work.
//!         match unsafe { axpy(work.raw_stream(), n, x.cast(), y.cast()) } {
//!             0 => Ok(()),
//!             code => Err(hip::Error::library("axpy", code, "refused", None)),
//!         }
//!     })
//! }
//! ```

mod device_wide;
mod enqueue;
mod memory;
mod runtime;
mod task;

pub use enqueue::{submit, submit_all, untyped};
pub use hip_sys as sys;
pub use memory::{await_room_for_library, reserve_for_library, while_library_frees};
pub use runtime::{
    CurrentDevice, allow_blocking, functions, is_running, library, make_current, rccl_library_path,
    stop_for_exit,
};
pub use task::{Task, clean_up, clean_up_device, detach, spawn};

pub use crate::stream::DevicePtr;
pub use crate::submit::{Replay, Submission};
pub use crate::track::{Marker, Sequence};
// Any release may change what is hidden, here or on a type, so `rccl` needs our exact version.
#[doc(hidden)]
pub use crate::{
    buffer::ByteView,
    device::{VISIBILITY_VARIABLES, describe_visibility},
    driver::ffi,
    ext::device_wide::{DeviceWideCall, DeviceWideGuard},
    submit::KeptStream,
    track::deliver_failures_with,
};

/// The lock and wait helpers that `rccl` shares with this crate. They are not a stable interface.
#[doc(hidden)]
pub mod sync {
    pub use crate::base::sync::locks::{lock, try_lock};
    pub use crate::base::sync::{Backoff, Deadline, SpinGuard, SpinMutex, poll_until, retry};
}
