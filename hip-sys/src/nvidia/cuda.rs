//! The parts of the CUDA driver's interface that the shims use.
//!
//! `.ci/cuda-headers` compiles the constants, structs and functions of this folder against NVIDIA's
//! headers, so they keep their C names. Handles and enums use the names of HIP's equivalents.
#![allow(non_camel_case_types, non_snake_case, unreachable_pub)]

use std::ffi::{c_char, c_int, c_uchar, c_uint, c_ulonglong, c_void};
use std::sync::OnceLock;

use super::Loaded;
use crate::{
    hipError_t, hipEvent_t, hipFunction_t, hipGraph_t, hipGraphExec_t, hipGraphNode_t,
    hipMemAllocationGranularity_flags, hipMemAllocationProp, hipMemGenericAllocationHandle_t,
    hipModule_t, hipStream_t,
};

pub(super) static LOADED: OnceLock<Loaded<Functions>> = OnceLock::new();

pub(super) type CUcontext = *mut c_void;
pub(super) type CUdevice = c_int;
pub(super) type CUdeviceptr = *mut c_void;
pub(super) type CUdevice_attribute = c_uint;
type CUarray = *mut c_void;
type CUfunction_attribute = c_uint;
type CUgraphExecUpdateResult = c_uint;
type CUmemorytype = c_uint;
type CUmemLocationType = c_uint;
type CUmem_advise = c_uint;
type CUoccupancyB2DSize = *const c_void;

pub(super) const CUDA_ERROR_STUB_LIBRARY: c_uint = 34;
pub(super) const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: CUfunction_attribute = 8;
pub(super) const CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED: CUgraphExecUpdateResult = 8;
pub(super) const CU_MEMORYTYPE_UNIFIED: CUmemorytype = 4;
pub(super) const CU_MEM_LOCATION_TYPE_DEVICE: CUmemLocationType = 1;
pub(super) const CU_MEM_LOCATION_TYPE_HOST: CUmemLocationType = 2;

#[repr(C)]
pub struct CUDA_MEMCPY2D {
    pub srcXInBytes: usize,
    pub srcY: usize,
    pub srcMemoryType: CUmemorytype,
    pub srcHost: *const c_void,
    pub srcDevice: CUdeviceptr,
    pub srcArray: CUarray,
    pub srcPitch: usize,
    pub dstXInBytes: usize,
    pub dstY: usize,
    pub dstMemoryType: CUmemorytype,
    pub dstHost: *mut c_void,
    pub dstDevice: CUdeviceptr,
    pub dstArray: CUarray,
    pub dstPitch: usize,
    pub WidthInBytes: usize,
    pub Height: usize,
}

#[repr(C)]
pub struct CUgraphExecUpdateResultInfo {
    pub result: CUgraphExecUpdateResult,
    pub errorNode: hipGraphNode_t,
    pub errorFromNode: hipGraphNode_t,
}

#[repr(C)]
pub struct CUmemLocation {
    pub r#type: CUmemLocationType,
    pub id: c_int,
}

crate::function_table! {
    fn cuInit(flags: c_uint) -> hipError_t;
    fn cuDriverGetVersion(version: *mut c_int) -> hipError_t;
    fn cuGetErrorName(error: hipError_t, text: *mut *const c_char) -> hipError_t;
    fn cuGetErrorString(error: hipError_t, text: *mut *const c_char) -> hipError_t;

    fn cuDeviceGetCount(count: *mut c_int) -> hipError_t;
    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) -> hipError_t;
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice) -> hipError_t;
    fn cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice) -> hipError_t;
    fn cuDeviceGetPCIBusId(id: *mut c_char, length: c_int, device: CUdevice) -> hipError_t;
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice) -> hipError_t;
    fn cuDeviceCanAccessPeer(answer: *mut c_int, device: CUdevice, peer: CUdevice) -> hipError_t;

    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice) -> hipError_t;
    fn cuCtxGetCurrent(context: *mut CUcontext) -> hipError_t;
    fn cuCtxSetCurrent(context: CUcontext) -> hipError_t;
    fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint) -> hipError_t;

    fn cuMemAlloc_v2(pointer: *mut CUdeviceptr, bytes: usize) -> hipError_t;
    fn cuMemFree_v2(pointer: CUdeviceptr) -> hipError_t;
    fn cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint) -> hipError_t;
    fn cuMemFreeHost(pointer: *mut c_void) -> hipError_t;
    fn cuMemcpy(to: CUdeviceptr, from: CUdeviceptr, bytes: usize) -> hipError_t;
    fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: hipStream_t) -> hipError_t;
    fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: hipStream_t) -> hipError_t;
    fn cuMemcpyPeerAsync(to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext, bytes: usize, stream: hipStream_t) -> hipError_t;
    fn cuMemsetD8_v2(to: CUdeviceptr, value: c_uchar, count: usize) -> hipError_t;
    fn cuMemPrefetchAsync_v2(start: CUdeviceptr, bytes: usize, to: CUmemLocation, flags: c_uint, stream: hipStream_t) -> hipError_t;
    fn cuMemAdvise_v2(start: CUdeviceptr, bytes: usize, advice: CUmem_advise, location: CUmemLocation) -> hipError_t;
    fn cuMemCreate(page: *mut hipMemGenericAllocationHandle_t, bytes: usize, properties: *const hipMemAllocationProp, flags: c_ulonglong) -> hipError_t;
    fn cuMemGetAllocationGranularity(bytes: *mut usize, properties: *const hipMemAllocationProp, which: hipMemAllocationGranularity_flags) -> hipError_t;

    fn cuEventCreate(event: *mut hipEvent_t, flags: c_uint) -> hipError_t;
    fn cuGraphExecUpdate_v2(exec: hipGraphExec_t, graph: hipGraph_t, outcome: *mut CUgraphExecUpdateResultInfo) -> hipError_t;
    fn cuModuleGetFunctionCount(count: *mut c_uint, module: hipModule_t) -> hipError_t;
    fn cuModuleEnumerateFunctions(functions: *mut hipFunction_t, count: c_uint, module: hipModule_t) -> hipError_t;
    fn cuFuncGetName(name: *mut *const c_char, function: hipFunction_t) -> hipError_t;
    fn cuFuncSetAttribute(function: hipFunction_t, attribute: CUfunction_attribute, value: c_int) -> hipError_t;
    fn cuOccupancyMaxPotentialBlockSize(grid: *mut c_int, block: *mut c_int, function: hipFunction_t, shared_for_block: CUoccupancyB2DSize, shared: usize, limit: c_int) -> hipError_t;
}

/// HIP keeps its hints about caches and fences, which CUDA lacks, in the top bits of its flags.
pub(super) const AMD_HINTS: c_uint = 0xf000_0000;

/// Calls a function of the driver, giving a `Result<(), hipError_t>`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match $crate::nvidia::cuda::LOADED.get().and_then(|driver| driver.functions.$function) {
            Some(function) => match function($($argument),*) {
                hipError_t::hipSuccess => Ok(()),
                error => Err(error),
            },
            None => Err(hipError_t::hipErrorNotSupported),
        }
    };
}
pub(super) use call;

/// Runs the body of a shim, so that it can use `?`.
#[inline(always)]
pub(super) fn status(body: impl FnOnce() -> Result<(), hipError_t>) -> hipError_t {
    body().err().unwrap_or(hipError_t::hipSuccess)
}

/// Stores a result where the caller asked for it.
///
/// # Safety
///
/// `place` must be null, which is an error, or writable.
pub(super) unsafe fn store<T>(place: *mut T, value: T) -> Result<(), hipError_t> {
    if place.is_null() {
        return Err(hipError_t::hipErrorInvalidValue);
    }
    // SAFETY: it is not null, so the caller promises that it is writable.
    unsafe { place.write(value) };
    Ok(())
}
