//! Names and descriptions of errors. The codes themselves need no translation.

use std::ffi::{CStr, c_char};
use std::ptr;

use super::cuda::call;
use crate::hipError_t;

macro_rules! shared_codes {
    ($($hip:ident == $cuda:ident,)*) => {
        /// HIP's name, with a zero at its end, for a code that means the same to both.
        fn shared_name(error: hipError_t) -> Option<&'static str> {
            match error {
                $(hipError_t::$hip => Some(concat!(stringify!($hip), "\0")),)*
                _ => None,
            }
        }
    };
}

shared_codes! {
    hipSuccess == CUDA_SUCCESS,
    hipErrorInvalidValue == CUDA_ERROR_INVALID_VALUE,
    hipErrorOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY,
    hipErrorNotInitialized == CUDA_ERROR_NOT_INITIALIZED,
    hipErrorDeinitialized == CUDA_ERROR_DEINITIALIZED,
    hipErrorNoDevice == CUDA_ERROR_NO_DEVICE,
    hipErrorInvalidDevice == CUDA_ERROR_INVALID_DEVICE,
    hipErrorInvalidImage == CUDA_ERROR_INVALID_IMAGE,
    hipErrorInvalidContext == CUDA_ERROR_INVALID_CONTEXT,
    hipErrorMapFailed == CUDA_ERROR_MAP_FAILED,
    hipErrorUnmapFailed == CUDA_ERROR_UNMAP_FAILED,
    hipErrorAlreadyMapped == CUDA_ERROR_ALREADY_MAPPED,
    hipErrorNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU,
    hipErrorNotMapped == CUDA_ERROR_NOT_MAPPED,
    hipErrorECCNotCorrectable == CUDA_ERROR_ECC_UNCORRECTABLE,
    hipErrorUnsupportedLimit == CUDA_ERROR_UNSUPPORTED_LIMIT,
    hipErrorContextAlreadyInUse == CUDA_ERROR_CONTEXT_ALREADY_IN_USE,
    hipErrorPeerAccessUnsupported == CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
    hipErrorInvalidKernelFile == CUDA_ERROR_INVALID_PTX,
    hipErrorInvalidSource == CUDA_ERROR_INVALID_SOURCE,
    hipErrorFileNotFound == CUDA_ERROR_FILE_NOT_FOUND,
    hipErrorSharedObjectSymbolNotFound == CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND,
    hipErrorSharedObjectInitFailed == CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
    hipErrorOperatingSystem == CUDA_ERROR_OPERATING_SYSTEM,
    hipErrorInvalidHandle == CUDA_ERROR_INVALID_HANDLE,
    hipErrorIllegalState == CUDA_ERROR_ILLEGAL_STATE,
    hipErrorNotFound == CUDA_ERROR_NOT_FOUND,
    hipErrorNotReady == CUDA_ERROR_NOT_READY,
    hipErrorIllegalAddress == CUDA_ERROR_ILLEGAL_ADDRESS,
    hipErrorLaunchOutOfResources == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
    hipErrorLaunchTimeOut == CUDA_ERROR_LAUNCH_TIMEOUT,
    hipErrorPeerAccessAlreadyEnabled == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
    hipErrorPeerAccessNotEnabled == CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
    hipErrorContextIsDestroyed == CUDA_ERROR_CONTEXT_IS_DESTROYED,
    hipErrorAssert == CUDA_ERROR_ASSERT,
    hipErrorLaunchFailure == CUDA_ERROR_LAUNCH_FAILED,
    hipErrorCooperativeLaunchTooLarge == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
    hipErrorNotSupported == CUDA_ERROR_NOT_SUPPORTED,
    hipErrorStreamCaptureUnsupported == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
    hipErrorStreamCaptureInvalidated == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
    hipErrorStreamCaptureMerge == CUDA_ERROR_STREAM_CAPTURE_MERGE,
    hipErrorStreamCaptureUnmatched == CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
    hipErrorStreamCaptureUnjoined == CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
    hipErrorStreamCaptureIsolation == CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
    hipErrorStreamCaptureImplicit == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
    hipErrorCapturedEvent == CUDA_ERROR_CAPTURED_EVENT,
    hipErrorStreamCaptureWrongThread == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
    hipErrorGraphExecUpdateFailure == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
    hipErrorUnknown == CUDA_ERROR_UNKNOWN,
}

/// The name and description of a code that the shims return and the driver does not have.
fn own_error(error: hipError_t) -> Option<(&'static CStr, &'static CStr)> {
    Some(match error {
        hipError_t::hipErrorInvalidPitchValue => {
            (c"hipErrorInvalidPitchValue", c"a row is wider than its pitch")
        }
        hipError_t::hipErrorInvalidMemcpyDirection => {
            (c"hipErrorInvalidMemcpyDirection", c"invalid kind of copy")
        }
        hipError_t::hipErrorInsufficientDriver => {
            (c"hipErrorInsufficientDriver", c"this libcuda is the toolkit's stub, not a driver")
        }
        _ => return None,
    })
}

pub(super) extern "C" fn get_name(error: hipError_t) -> *const c_char {
    let shared = shared_name(error).map(|name| name.as_ptr().cast());
    shared.or(own_error(error).map(|(name, _)| name.as_ptr())).unwrap_or_else(|| {
        // SAFETY: `text` is writable.
        from_driver(c"hipErrorUnknown", |text| unsafe { call!(cuGetErrorName(error, text)) })
    })
}

pub(super) extern "C" fn get_string(error: hipError_t) -> *const c_char {
    own_error(error).map(|(_, description)| description.as_ptr()).unwrap_or_else(|| {
        // SAFETY: `text` is writable.
        from_driver(c"unknown error", |text| unsafe { call!(cuGetErrorString(error, text)) })
    })
}

/// CUDA gives null for a code that it does not know. HIP never does.
fn from_driver(
    fallback: &'static CStr,
    ask: impl FnOnce(&mut *const c_char) -> Result<(), hipError_t>,
) -> *const c_char {
    let mut text = ptr::null();
    if ask(&mut text).is_ok() && !text.is_null() { text } else { fallback.as_ptr() }
}

pub(super) extern "C" fn get_last() -> hipError_t {
    hipError_t::hipSuccess
}
