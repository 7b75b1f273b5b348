//! Allocation and copies. With unified addressing, the driver tells from an address where it is.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use super::context::primary;
use super::cuda::{AMD_HINTS, CU_MEMORYTYPE_UNIFIED, CUDA_MEMCPY2D, call, status, store};
use crate::{hipError_t, hipMemcpyKind, hipStream_t};

pub(super) unsafe extern "C" fn malloc(pointer: *mut *mut c_void, bytes: usize) -> hipError_t {
    // SAFETY: HIP's caller passes null or a writable pointer.
    status(|| unsafe {
        store(pointer, null_mut())?;
        if bytes == 0 { Ok(()) } else { call!(cuMemAlloc_v2(pointer, bytes)) }
    })
}

/// System-scope atomics and fences work on all of NVIDIA's device memory.
pub(super) unsafe extern "C" fn malloc_with_flags(
    pointer: *mut *mut c_void,
    bytes: usize,
    flags: c_uint,
) -> hipError_t {
    if flags > crate::hipDeviceMallocFinegrained {
        return hipError_t::hipErrorNotSupported;
    }
    // SAFETY: HIP's caller passes null or a writable pointer.
    unsafe { malloc(pointer, bytes) }
}

pub(super) unsafe extern "C" fn host_malloc(
    pointer: *mut *mut c_void,
    bytes: usize,
    flags: c_uint,
) -> hipError_t {
    // SAFETY: HIP's caller passes null or a writable pointer.
    status(|| unsafe {
        store(pointer, null_mut())?;
        if bytes == 0 { Ok(()) } else { call!(cuMemHostAlloc(pointer, bytes, flags & !AMD_HINTS)) }
    })
}

pub(super) unsafe extern "C" fn free(pointer: *mut c_void) -> hipError_t {
    // SAFETY: HIP's caller gives up memory from `hipMalloc`.
    status(|| if pointer.is_null() { Ok(()) } else { unsafe { call!(cuMemFree_v2(pointer)) } })
}

pub(super) unsafe extern "C" fn address_reuse(pointer: *mut c_void) -> hipError_t {
    // SAFETY: HIP's caller gives up memory from `hipHostMalloc`.
    status(|| if pointer.is_null() { Ok(()) } else { unsafe { call!(cuMemFreeHost(pointer)) } })
}

fn check_kind(kind: hipMemcpyKind) -> Result<(), hipError_t> {
    /// `hipMemcpyDeviceToDeviceNoCU`, which older headers lack.
    const WITHOUT_KERNEL: c_uint = 1024;
    if kind.0 <= hipMemcpyKind::hipMemcpyDefault.0 || kind.0 == WITHOUT_KERNEL {
        Ok(())
    } else {
        Err(hipError_t::hipErrorInvalidMemcpyDirection)
    }
}

pub(super) unsafe extern "C" fn copy(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    kind: hipMemcpyKind,
) -> hipError_t {
    status(|| {
        check_kind(kind)?;
        // SAFETY: HIP's caller passes two ranges of that length.
        unsafe { call!(cuMemcpy(to, from.cast_mut(), bytes)) }
    })
}

pub(super) unsafe extern "C" fn copy_async(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    kind: hipMemcpyKind,
    stream: hipStream_t,
) -> hipError_t {
    status(|| {
        check_kind(kind)?;
        // SAFETY: HIP's caller passes a stream and two ranges of that length that outlive the copy.
        unsafe { call!(cuMemcpyAsync(to, from.cast_mut(), bytes, stream)) }
    })
}

pub(super) unsafe extern "C" fn copy_peer_async(
    to: *mut c_void,
    to_device: c_int,
    from: *const c_void,
    from_device: c_int,
    bytes: usize,
    stream: hipStream_t,
) -> hipError_t {
    status(|| {
        let (to_context, from_context) = (primary(to_device)?, primary(from_device)?);
        let from = from.cast_mut();
        // SAFETY: HIP's caller passes a stream and two ranges of that length that outlive the copy.
        unsafe { call!(cuMemcpyPeerAsync(to, to_context, from, from_context, bytes, stream)) }
    })
}

pub(super) unsafe extern "C" fn copy_2d_async(
    to: *mut c_void,
    to_pitch: usize,
    from: *const c_void,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: hipMemcpyKind,
    stream: hipStream_t,
) -> hipError_t {
    status(|| {
        check_kind(kind)?;
        if width == 0 || height == 0 {
            return Ok(());
        }
        if width > to_pitch.min(from_pitch) {
            return Err(hipError_t::hipErrorInvalidPitchValue);
        }
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcHost: null(),
            srcDevice: from.cast_mut(),
            srcArray: null_mut(),
            srcPitch: from_pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CU_MEMORYTYPE_UNIFIED,
            dstHost: null_mut(),
            dstDevice: to,
            dstArray: null_mut(),
            dstPitch: to_pitch,
            WidthInBytes: width,
            Height: height,
        };
        // SAFETY: the driver reads `copy` before it returns, and HIP's caller passes a stream and
        // two rectangles of that size that outlive the copy.
        unsafe { call!(cuMemcpy2DAsync_v2(&copy, stream)) }
    })
}

pub(super) unsafe extern "C" fn set(to: *mut c_void, value: c_int, bytes: usize) -> hipError_t {
    // SAFETY: HIP's caller passes a range of that length.
    status(|| unsafe { call!(cuMemsetD8_v2(to, value as u8, bytes)) })
}
