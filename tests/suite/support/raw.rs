//! HIP's C functions, for tests that play the part of foreign code.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use rccl::hip::ext::{self, sys};
use rccl::hip::{Backend, Device, Runtime, Version, emulator};

use super::backend;
use crate::harness::{Need, Outcome};

pub static FUNCTIONS: LazyLock<&sys::Functions> =
    LazyLock::new(|| ext::functions(Runtime::get().unwrap()));

/// Calls a C function, and gives its status. The caller supplies the `unsafe`.
macro_rules! status_of {
    ($name:ident($($argument:expr),*)) => {
        $crate::support::raw::FUNCTIONS.$name
            .expect(concat!("the back end lacks ", stringify!($name)))($($argument),*).0
    };
}
pub(crate) use status_of;

/// Like `status_of!`, for a call that must succeed.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        assert_eq!($crate::support::raw::status_of!($name($($argument),*)), 0, stringify!($name))
    };
}
pub(crate) use call;

/// Earlier releases of HIP return errors for forbidden calls, but never invalidate a capture.
pub const FRAGILE_CAPTURES: Need = Need::That("a runtime that invalidates captures", |machine| {
    machine.runtime.version() >= Version::new(6, 2, 0)
});

/// Asserts that the emulator, if it is in use, saw raw calls break a capture and nothing else.
#[track_caller]
pub fn forgive_broken_capture() {
    let found = emulator::take_violations();
    assert_eq!(found.is_empty(), backend() != Backend::Emulator, "{found:?}");
    assert!(found.iter().all(|v| v.kind == emulator::ViolationKind::Capture), "{found:?}");
}

/// A stream that the safe API did not make. Dropping it destroys it.
pub struct ForeignStream(Device, usize);

impl ForeignStream {
    pub fn new(device: &Device, priority: i32) -> Outcome<Self> {
        let _current = ext::make_current(device)?;
        let mut raw = ptr::null_mut();
        // SAFETY: the output is a live local.
        unsafe {
            call!(hipStreamCreateWithPriority(&raw mut raw, sys::hipStreamNonBlocking, priority))
        };
        Ok(Self(device.clone(), raw.expose_provenance()))
    }

    pub fn raw(&self) -> sys::hipStream_t {
        ptr::with_exposed_provenance_mut(self.1)
    }
}

impl Drop for ForeignStream {
    fn drop(&mut self) {
        let _current = ext::make_current(&self.0).unwrap();
        // SAFETY: the stream is ours.
        unsafe { call!(hipStreamDestroy(self.raw())) };
    }
}

/// Device memory that the safe API did not allocate. Dropping it frees it.
pub struct ForeignMemory(Device, usize);

impl ForeignMemory {
    pub fn new(device: &Device, bytes: usize) -> Outcome<Self> {
        let _current = ext::make_current(device)?;
        let mut raw = ptr::null_mut();
        // SAFETY: the output is a live local.
        unsafe { call!(hipMalloc(&raw mut raw, bytes)) };
        Ok(Self(device.clone(), raw.expose_provenance()))
    }

    pub fn raw(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.1)
    }
}

impl Drop for ForeignMemory {
    fn drop(&mut self) {
        let _current = ext::make_current(&self.0).unwrap();
        // SAFETY: the memory is ours.
        unsafe { call!(hipFree(self.raw())) };
    }
}
