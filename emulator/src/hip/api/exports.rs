//! The C functions of HIP and hiprtc.
#![allow(non_snake_case, reason = "C names")]

use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};

use hip_sys::rtc::{hiprtcProgram, hiprtcResult};
use hip_sys::*;

use super::rtc as compiler;
use super::{
    allocate, capture, copy, device, event, exec, graph, managed, module, stream, user_object,
    virtual_memory,
};
use crate::base::machine;
use crate::ffi::{self, Export, calls, exports};
use crate::hip::error;

pub(crate) const EXPORTS: &[&[Export]] = &[RUNTIME, COMPAT, OLD_PROPERTIES, RTC, RTC_LISTS, NAMES];

/// The address of a function, or null if the emulated version of HIP lacks it.
pub(crate) fn lookup(name: &str) -> *mut c_void {
    let before_6 = machine::settings().is_ok_and(|settings| settings.hip_version.0 < 6);
    if before_6 && name.ends_with("R0600") {
        return std::ptr::null_mut();
    }
    ffi::lookup(EXPORTS, name)
}

exports! { RUNTIME in Functions, hipError_t;
    hipInit(flags: c_uint) => device::init;
    hipRuntimeGetVersion(out: *mut c_int) => device::version;
    hipDriverGetVersion(out: *mut c_int) => device::version;
    hipGetLastError() => error::take_last;

    hipGetDeviceCount(out: *mut c_int) => device::count;
    hipGetDevice(out: *mut c_int) => device::get;
    hipCtxGetDevice(out: *mut c_int) => device::get;
    hipSetDevice(device: c_int) => device::set;
    hipDeviceGetAttribute(out: *mut c_int, attribute: hipDeviceAttribute_t, device: c_int)
        => device::attribute;
    hipDeviceGetPCIBusId(out: *mut c_char, len: c_int, device: c_int) => device::pci_bus_id;
    hipMemGetInfo(free: *mut usize, total: *mut usize) => device::memory_info;
    hipDeviceCanAccessPeer(out: *mut c_int, device: c_int, peer: c_int) => device::can_access_peer;
    hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint) => device::enable_peer_access;
    hipDeviceGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int)
        => device::priority_range;
    hipDeviceSynchronize() => stream::synchronize_device;

    hipStreamCreateWithPriority(out: *mut hipStream_t, flags: c_uint, priority: c_int)
        => stream::create_with_priority;
    hipStreamCreateWithFlags(out: *mut hipStream_t, flags: c_uint) => stream::create;
    hipStreamDestroy(stream: hipStream_t) => stream::destroy;
    hipStreamQuery(stream: hipStream_t) => stream::query;
    hipStreamSynchronize(stream: hipStream_t) => stream::synchronize;
    hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint) => event::stream_wait;
    hipStreamGetPriority(stream: hipStream_t, out: *mut c_int) => stream::priority;
    hipStreamGetFlags(stream: hipStream_t, out: *mut c_uint) => stream::flags;
    hipLaunchHostFunc(stream: hipStream_t, function: hipHostFn_t, data: *mut c_void)
        => stream::launch_host_function;

    hipStreamIsCapturing(stream: hipStream_t, out: *mut hipStreamCaptureStatus) => capture::status;
    hipStreamBeginCapture(stream: hipStream_t, mode: hipStreamCaptureMode) => capture::begin;
    hipStreamEndCapture(stream: hipStream_t, out: *mut hipGraph_t) => capture::end;
    hipStreamGetCaptureInfo_v2(stream: hipStream_t, status: *mut hipStreamCaptureStatus,
        id: *mut c_ulonglong, graph: *mut hipGraph_t, nodes: *mut *const hipGraphNode_t,
        count: *mut usize) => capture::info;
    hipStreamUpdateCaptureDependencies(stream: hipStream_t, nodes: *mut hipGraphNode_t,
        count: usize, flags: c_uint) => capture::update_dependencies;
    hipThreadExchangeStreamCaptureMode(mode: *mut hipStreamCaptureMode) => capture::exchange_mode;

    hipEventCreateWithFlags(out: *mut hipEvent_t, flags: c_uint) => event::create;
    hipEventDestroy(event: hipEvent_t) => event::destroy;
    hipEventRecord(event: hipEvent_t, stream: hipStream_t) => event::record;
    hipEventQuery(event: hipEvent_t) => event::query;
    hipEventSynchronize(event: hipEvent_t) => event::synchronize;
    hipEventElapsedTime(out: *mut f32, start: hipEvent_t, stop: hipEvent_t) => event::elapsed_time;
    hipIpcGetEventHandle(out: *mut hipIpcEventHandle_t, event: hipEvent_t) => event::ipc_export;
    hipIpcOpenEventHandle(out: *mut hipEvent_t, handle: hipIpcEventHandle_t) => event::ipc_open;

    hipMalloc(out: *mut *mut c_void, size: usize) => allocate::malloc;
    hipFree(pointer: *mut c_void) => allocate::free;
    hipHostMalloc(out: *mut *mut c_void, size: usize, flags: c_uint) => allocate::host_malloc;
    hipHostFree(pointer: *mut c_void) => allocate::address_reuse;
    hipMemGetAddressRange(base: *mut *mut c_void, size: *mut usize, pointer: *mut c_void)
        => allocate::address_range;
    hipIpcGetMemHandle(out: *mut hipIpcMemHandle_t, pointer: *mut c_void) => allocate::ipc_export;
    hipIpcOpenMemHandle(out: *mut *mut c_void, handle: hipIpcMemHandle_t, flags: c_uint)
        => allocate::ipc_open;
    hipIpcCloseMemHandle(pointer: *mut c_void) => allocate::ipc_close;
    hipExtMallocWithFlags(out: *mut *mut c_void, size: usize, flags: c_uint)
        => allocate::malloc_with_flags;
    hipHostRegister(host: *mut c_void, size: usize, flags: c_uint) => allocate::host_register;
    hipHostUnregister(host: *mut c_void) => allocate::host_unregister;
    hipHostGetDevicePointer(out: *mut *mut c_void, host: *mut c_void, flags: c_uint)
        => allocate::host_device_pointer;

    hipMallocManaged(out: *mut *mut c_void, size: usize, flags: c_uint) => managed::malloc;
    hipMemPrefetchAsync(start: *const c_void, len: usize, to: c_int, stream: hipStream_t)
        => managed::prefetch;
    hipMemAdvise(start: *const c_void, len: usize, advice: hipMemoryAdvise, location: c_int)
        => managed::advise;
    hipMemRangeGetAttribute(out: *mut c_void, size: usize, attribute: hipMemRangeAttribute,
        start: *const c_void, len: usize) => managed::range_attribute;

    hipMemGetAllocationGranularity(out: *mut usize, properties: *const hipMemAllocationProp,
        which: hipMemAllocationGranularity_flags) => virtual_memory::granularity;
    hipMemAddressReserve(out: *mut *mut c_void, size: usize, alignment: usize, hint: *mut c_void,
        flags: c_ulonglong) => virtual_memory::reserve;
    hipMemAddressFree(start: *mut c_void, size: usize) => virtual_memory::free_addresses;
    hipMemCreate(out: *mut hipMemGenericAllocationHandle_t, size: usize,
        properties: *const hipMemAllocationProp, flags: c_ulonglong) => virtual_memory::create;
    hipMemRelease(page: hipMemGenericAllocationHandle_t) => virtual_memory::release;
    hipMemMap(start: *mut c_void, size: usize, offset: usize, page: hipMemGenericAllocationHandle_t,
        flags: c_ulonglong) => virtual_memory::map;
    hipMemUnmap(start: *mut c_void, size: usize) => virtual_memory::unmap;
    hipMemSetAccess(start: *mut c_void, size: usize, grants: *const hipMemAccessDesc, count: usize)
        => virtual_memory::set_access;

    hipMemcpy(to: *mut c_void, from: *const c_void, len: usize, kind: hipMemcpyKind) => copy::copy;
    hipMemcpyAsync(to: *mut c_void, from: *const c_void, len: usize, kind: hipMemcpyKind,
        stream: hipStream_t) => copy::copy_async;
    hipMemcpy2DAsync(to: *mut c_void, to_pitch: usize, from: *const c_void, from_pitch: usize,
        width: usize, height: usize, kind: hipMemcpyKind, stream: hipStream_t)
        => copy::copy_2d_async;
    hipMemcpyPeerAsync(to: *mut c_void, to_device: c_int, from: *const c_void, from_device: c_int,
        len: usize, stream: hipStream_t) => copy::copy_peer_async;
    hipMemset(to: *mut c_void, value: c_int, len: usize) => copy::fill;
    hipMemsetD8Async(to: *mut c_void, value: u8, len: usize, stream: hipStream_t)
        => copy::fill_async::<u8>;
    hipMemsetD16Async(to: *mut c_void, value: u16, len: usize, stream: hipStream_t)
        => copy::fill_async::<u16>;
    hipMemsetD32Async(to: *mut c_void, value: c_int, len: usize, stream: hipStream_t)
        => copy::fill_async::<c_int>;

    hipGraphInstantiateWithFlags(out: *mut hipGraphExec_t, graph: hipGraph_t, flags: c_ulonglong)
        => exec::instantiate;
    hipGraphUpload(exec: hipGraphExec_t, stream: hipStream_t) => exec::upload;
    hipGraphLaunch(exec: hipGraphExec_t, stream: hipStream_t) => exec::launch;
    hipGraphExecUpdate(exec: hipGraphExec_t, graph: hipGraph_t, node: *mut hipGraphNode_t,
        result: *mut hipGraphExecUpdateResult) => exec::update;
    hipGraphExecDestroy(exec: hipGraphExec_t) => exec::destroy;
    hipGraphDestroy(graph: hipGraph_t) => graph::destroy;
    hipGraphGetNodes(graph: hipGraph_t, nodes: *mut hipGraphNode_t, count: *mut usize)
        => graph::nodes;
    hipGraphGetEdges(graph: hipGraph_t, from: *mut hipGraphNode_t, to: *mut hipGraphNode_t,
        count: *mut usize) => graph::edges;
    hipGraphAddDependencies(graph: hipGraph_t, from: *const hipGraphNode_t,
        to: *const hipGraphNode_t, count: usize) => graph::set_edges::<true>;
    hipGraphRemoveDependencies(graph: hipGraph_t, from: *const hipGraphNode_t,
        to: *const hipGraphNode_t, count: usize) => graph::set_edges::<false>;
    hipGraphNodeGetType(node: hipGraphNode_t, out: *mut hipGraphNodeType) => graph::node_type;
    hipGraphClone(out: *mut hipGraph_t, graph: hipGraph_t) => graph::clone;
    hipGraphDestroyNode(node: hipGraphNode_t) => graph::destroy_node;
    hipGraphDebugDotPrint(graph: hipGraph_t, path: *const c_char, flags: c_uint)
        => graph::print_dot;
    hipUserObjectCreate(out: *mut hipUserObject_t, data: *mut c_void, destroy: hipHostFn_t,
        count: c_uint, flags: c_uint) => user_object::create;
    hipUserObjectRelease(object: hipUserObject_t, count: c_uint) => user_object::release;
    hipGraphRetainUserObject(graph: hipGraph_t, object: hipUserObject_t, count: c_uint,
        flags: c_uint) => user_object::retain;

    hipModuleLoadData(out: *mut hipModule_t, image: *const c_void) => module::load;
    hipModuleUnload(module: hipModule_t) => module::unload;
    hipModuleGetFunction(out: *mut hipFunction_t, module: hipModule_t, name: *const c_char)
        => module::function;
    hipModuleGetGlobal(address: *mut *mut c_void, size: *mut usize, module: hipModule_t,
        name: *const c_char) => module::global;
    hipModuleLaunchKernel(function: hipFunction_t, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: hipStream_t, arguments: *mut *mut c_void, extra: *mut *mut c_void)
        => module::launch;
    hipModuleLaunchCooperativeKernel(function: hipFunction_t, grid_x: c_uint, grid_y: c_uint,
        grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: hipStream_t, arguments: *mut *mut c_void) => module::launch_cooperative;
    hipFuncGetAttribute(out: *mut c_int, attribute: hipFunction_attribute, function: hipFunction_t)
        => module::attribute;
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(out: *mut c_int, function: hipFunction_t,
        block: c_int, shared_bytes: usize) => module::active_blocks;
    hipModuleOccupancyMaxPotentialBlockSize(grid: *mut c_int, block: *mut c_int,
        function: hipFunction_t, shared_bytes: usize, limit: c_int) => module::potential_block_size;
}

exports! { COMPAT in compat::Functions, hipError_t;
    hipGetDevicePropertiesR0600(out: *mut compat::DevicePropertiesR0600, device: c_int)
        => device::properties_r0600;
    hipRsFuncGetParamInfo(function: hipFunction_t, index: usize, offset: *mut usize,
        size: *mut usize) => module::param_info;
    hipRsModuleListKernels(module: hipModule_t, each: compat::KernelVisitor, data: *mut c_void)
        => module::list_kernels;
}

exports! { OLD_PROPERTIES, hipError_t;
    hipGetDeviceProperties(out: *mut compat::DevicePropertiesR0000, device: c_int)
        => device::properties_r0000;
}

exports! { RTC in rtc::Functions, hiprtcResult;
    hiprtcVersion(major: *mut c_int, minor: *mut c_int) => compiler::version;
    hiprtcDestroyProgram(program: *mut hiprtcProgram) => compiler::destroy;
    hiprtcGetProgramLogSize(program: hiprtcProgram, out: *mut usize) => compiler::log_size;
    hiprtcGetProgramLog(program: hiprtcProgram, out: *mut c_char) => compiler::log;
    hiprtcGetCodeSize(program: hiprtcProgram, out: *mut usize) => compiler::code_size;
    hiprtcGetCode(program: hiprtcProgram, out: *mut c_char) => compiler::code;
    hiprtcAddNameExpression(program: hiprtcProgram, expression: *const c_char)
        => compiler::add_name_expression;
    hiprtcGetLoweredName(program: hiprtcProgram, expression: *const c_char, out: *mut *const c_char)
        => compiler::lowered_name;
}

// HIP 7 made these lists const, so no one signature matches every header.
exports! { RTC_LISTS, hiprtcResult;
    hiprtcCreateProgram(out: *mut hiprtcProgram, source: *const c_char, name: *const c_char,
        count: c_int, headers: *const *const c_char, header_names: *const *const c_char)
        => compiler::create;
    hiprtcCompileProgram(program: hiprtcProgram, count: c_int, options: *const *const c_char)
        => compiler::compile;
}

exports!(NAMES = hipGetErrorName, hipGetErrorString, hiprtcGetErrorString);

const _: fn(&mut Functions, &mut compat::Functions, &mut rtc::Functions) = |hip, compat, rtc| {
    hip.hipGetErrorName = Some(hipGetErrorName);
    hip.hipGetErrorString = Some(hipGetErrorString);
    compat.hipGetDevicePropertiesR0000 = Some(hipGetDeviceProperties);
    rtc.hiprtcGetErrorString = Some(hiprtcGetErrorString);
};

extern "C" fn hipGetErrorName(status: hipError_t) -> *const c_char {
    calls::count("hipGetErrorName");
    error::describe(status).0.as_ptr()
}

extern "C" fn hipGetErrorString(status: hipError_t) -> *const c_char {
    calls::count("hipGetErrorString");
    error::describe(status).1.as_ptr()
}

extern "C" fn hiprtcGetErrorString(status: hiprtcResult) -> *const c_char {
    calls::count("hiprtcGetErrorString");
    compiler::describe(status).as_ptr()
}
