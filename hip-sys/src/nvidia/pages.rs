//! Managed and virtual memory, where CUDA describes a location or a page differently.

use std::ffi::{c_int, c_ulonglong, c_void};
use std::mem::offset_of;

use super::cuda::{
    CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_HOST, CUmemLocation, call, status,
};
use crate::compat;
use crate::{
    hipError_t, hipMemAllocationGranularity_flags, hipMemAllocationProp,
    hipMemGenericAllocationHandle_t, hipMemoryAdvise, hipStream_t,
};

fn location(device: c_int) -> CUmemLocation {
    match device {
        compat::hipCpuDeviceId => CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_HOST, id: 0 },
        id => CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id },
    }
}

pub(super) unsafe extern "C" fn prefetch(
    start: *const c_void,
    bytes: usize,
    device: c_int,
    stream: hipStream_t,
) -> hipError_t {
    let (start, to) = (start.cast_mut(), location(device));
    // SAFETY: HIP's caller passes a stream, and managed memory that outlives the work.
    status(|| unsafe { call!(cuMemPrefetchAsync_v2(start, bytes, to, 0, stream)) })
}

pub(super) unsafe extern "C" fn advise(
    start: *const c_void,
    bytes: usize,
    advice: hipMemoryAdvise,
    device: c_int,
) -> hipError_t {
    // SAFETY: HIP's caller passes managed memory.
    status(|| unsafe { call!(cuMemAdvise_v2(start.cast_mut(), bytes, advice.0, location(device))) })
}

/// CUDA's struct is HIP's, except that it has reserved bytes in the place of HIP's last padding.
///
/// # Safety
///
/// `properties` must be null, which is an error, or readable.
unsafe fn without_padding(properties: *const hipMemAllocationProp) -> Result<[u64; 4], hipError_t> {
    const FIELD_BYTES: usize = offset_of!(hipMemAllocationProp, allocFlags) + 4;
    const { assert!(FIELD_BYTES == 28) };
    if properties.is_null() {
        return Err(hipError_t::hipErrorInvalidValue);
    }
    let mut words = [0; 4];
    // SAFETY: both have that many bytes, and there is no padding between the fields.
    unsafe { words.as_mut_ptr().cast::<u8>().copy_from(properties.cast(), FIELD_BYTES) };
    Ok(words)
}

pub(super) unsafe extern "C" fn create(
    page: *mut hipMemGenericAllocationHandle_t,
    bytes: usize,
    properties: *const hipMemAllocationProp,
    flags: c_ulonglong,
) -> hipError_t {
    // SAFETY: HIP's caller passes a writable handle, and null or readable properties.
    status(|| unsafe {
        let properties = without_padding(properties)?;
        call!(cuMemCreate(page, bytes, properties.as_ptr().cast(), flags))
    })
}

pub(super) unsafe extern "C" fn granularity(
    bytes: *mut usize,
    properties: *const hipMemAllocationProp,
    which: hipMemAllocationGranularity_flags,
) -> hipError_t {
    // SAFETY: HIP's caller passes a writable size, and null or readable properties.
    status(|| unsafe {
        let properties = without_padding(properties)?;
        call!(cuMemGetAllocationGranularity(bytes, properties.as_ptr().cast(), which))
    })
}
