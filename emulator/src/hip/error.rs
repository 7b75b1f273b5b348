//! Status codes, their names, and each thread's last error.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::sync::OnceLock;

pub(super) use hip_sys::hipError_t as E;

use crate::base::machine;
use crate::base::status::Status;
use crate::ffi::Out;

pub(super) type Outcome<T = ()> = Result<T, E>;

pub(super) const INVALID: E = E::hipErrorInvalidValue;

thread_local! {
    static LAST: Cell<E> = const { Cell::new(E::hipSuccess) };
}

const KNOWN: &[(u32, &CStr, &CStr)] = &[
    (0, c"hipSuccess", c"no error"),
    (1, c"hipErrorInvalidValue", c"invalid argument"),
    (2, c"hipErrorOutOfMemory", c"out of memory"),
    (3, c"hipErrorNotInitialized", c"the runtime did not start"),
    (9, c"hipErrorInvalidConfiguration", c"the launch is too large"),
    (12, c"hipErrorInvalidPitchValue", c"a pitch is smaller than the width"),
    (21, c"hipErrorInvalidMemcpyDirection", c"unknown direction of copy"),
    (100, c"hipErrorNoDevice", c"the emulator was set up with no device"),
    (101, c"hipErrorInvalidDevice", c"invalid device"),
    (200, c"hipErrorInvalidImage", c"not a code object, nor output of the emulator's hiprtc"),
    (201, c"hipErrorInvalidContext", c"an IPC handle cannot be opened by its own process"),
    (209, c"hipErrorNoBinaryForGpu", c"the code was compiled for another architecture"),
    (301, c"hipErrorFileNotFound", c"the file could not be opened"),
    (304, c"hipErrorOperatingSystem", c"a system call failed"),
    (400, c"hipErrorInvalidHandle", c"invalid handle"),
    (401, c"hipErrorIllegalState", c"not possible in this state"),
    (500, c"hipErrorNotFound", c"no such symbol in the module, or none registered in the emulator"),
    (600, c"hipErrorNotReady", c"the work has not finished"),
    (700, c"hipErrorIllegalAddress", c"illegal memory access"),
    (704, c"hipErrorPeerAccessAlreadyEnabled", c"peer access is already enabled"),
    (712, c"hipErrorHostMemoryAlreadyRegistered", c"some of the memory is pinned already"),
    (713, c"hipErrorHostMemoryNotRegistered", c"the memory is not registered"),
    (719, c"hipErrorLaunchFailure", c"the launch failed"),
    (720, c"hipErrorCooperativeLaunchTooLarge", c"the blocks cannot all run at once"),
    (801, c"hipErrorNotSupported", c"not supported"),
    (900, c"hipErrorStreamCaptureUnsupported", c"operation not permitted when stream is capturing"),
    (901, c"hipErrorStreamCaptureInvalidated", c"an earlier error invalidated the capture"),
    (903, c"hipErrorStreamCaptureUnmatched", c"the capture began on another stream"),
    (904, c"hipErrorStreamCaptureUnjoined", c"a fork of the capture was not joined"),
    (905, c"hipErrorStreamCaptureIsolation", c"the wait would cross the edge of a capture"),
    (906, c"hipErrorStreamCaptureImplicit", c"the null stream would depend on a capture"),
    (907, c"hipErrorCapturedEvent", c"the event was last recorded on a capturing stream"),
    (908, c"hipErrorStreamCaptureWrongThread", c"this thread cannot end the capture"),
    (910, c"hipErrorGraphExecUpdateFailure", c"the graphs differ in shape"),
];

impl Status for E {
    const SUCCESS: Self = Self::hipSuccess;
    const FAILURE: Self = Self::hipErrorUnknown;
    const MISCONFIGURED: Self = Self::hipErrorNotInitialized;

    fn from_code(code: u32) -> Self {
        Self(code)
    }

    /// An error stays until it is read, as it does from HIP 7 on.
    fn note_failure(self, function: &'static str, _ran: bool) {
        if self != Self::hipErrorNotReady && function != "hipGetLastError" {
            LAST.set(self);
        }
    }
}

pub(super) fn take_last() -> Result<(), E> {
    Err(LAST.replace(E::hipSuccess))
}

/// A status's name, and its meaning.
pub(crate) fn describe(status: E) -> (&'static CStr, &'static CStr) {
    static BAD_SETTING: OnceLock<CString> = OnceLock::new();
    let unknown = (0, c"hipErrorUnknown", c"unknown error");
    let (_, name, meaning) = *KNOWN.iter().find(|known| known.0 == status.0).unwrap_or(&unknown);
    match machine::settings() {
        Err(error) if status == E::MISCONFIGURED => {
            (name, BAD_SETTING.get_or_init(|| CString::new(error.to_string()).unwrap_or_default()))
        }
        _ => (name, meaning),
    }
}

pub(super) fn require(condition: bool, otherwise: E) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Stores a result that the caller must have room for.
pub(super) fn store<T>(out: Out<T>, value: T) -> Outcome {
    out.required(INVALID).map(|out| out.set(value))
}
