//! The tables that map each of HIP's names to NVIDIA's own function, or to a shim.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use super::{context, device, errors, execution, memory, nvrtc, pages};
use crate::{Functions, Library, compat, rtc};

fn find(library: &Library, name: &str) -> Option<*mut c_void> {
    Some(library.symbol(&CString::new(name).ok()?)).filter(|address| !address.is_null())
}

/// NVIDIA's own function, for those whose signature and constants agree with HIP's. After `or`
/// comes the symbol that older drivers have in its place.
macro_rules! same {
    ($library:ident, $name:ident; $($hip:ident => $nvidia:ident $(or $older:ident)?,)*) => {
        match $name.to_str() {
            $(Ok(stringify!($hip)) => find($library, stringify!($nvidia))
                $(.or_else(|| find($library, stringify!($older))))?,)*
            _ => None,
        }
    };
}

/// A shim, if the library has the functions in brackets, which the shim calls. It is assigned to the
/// table's field of that name so that the compiler checks its signature.
macro_rules! shims {
    ($library:ident, $name:ident, $table:ty; $($hip:ident => $shim:path [$($needs:ident),*],)*) => {
        match $name.to_str() {
            $(Ok(stringify!($hip)) if true $(&& find($library, stringify!($needs)).is_some())* => {
                let mut table = <$table>::default();
                table.$hip = Some($shim);
                table.$hip.map(|function| function as *mut c_void)
            })*
            _ => None,
        }
    };
}

pub(super) fn runtime(driver: &Library, name: &CStr) -> *mut c_void {
    let shim = shims! { driver, name, Functions;
        hipInit => device::init [cuInit],
        hipRuntimeGetVersion => device::get_version [cuDriverGetVersion],
        hipDriverGetVersion => device::get_version [cuDriverGetVersion],
        hipGetErrorName => errors::get_name [],
        hipGetErrorString => errors::get_string [],
        hipGetLastError => errors::get_last [],
        hipGetDeviceCount => device::get_count [cuDeviceGetCount],
        hipDeviceGetAttribute => device::get_attribute [cuDeviceGetAttribute],
        hipDeviceGetPCIBusId => device::get_pci_bus_id [cuDeviceGetPCIBusId],
        hipDeviceCanAccessPeer => device::can_access_peer [cuDeviceCanAccessPeer],
        hipGetDevice => context::get_device [cuCtxGetCurrent, cuCtxSetCurrent],
        hipSetDevice => context::set_device [cuDevicePrimaryCtxRetain, cuCtxSetCurrent],
        hipDeviceEnablePeerAccess => context::enable_peer_access [cuCtxEnablePeerAccess],
        hipMalloc => memory::malloc [cuMemAlloc_v2],
        hipFree => memory::free [cuMemFree_v2],
        hipHostMalloc => memory::host_malloc [cuMemHostAlloc],
        hipHostFree => memory::address_reuse [cuMemFreeHost],
        hipExtMallocWithFlags => memory::malloc_with_flags [cuMemAlloc_v2],
        hipMemPrefetchAsync => pages::prefetch [cuMemPrefetchAsync_v2],
        hipMemAdvise => pages::advise [cuMemAdvise_v2],
        hipMemCreate => pages::create [cuMemCreate],
        hipMemGetAllocationGranularity => pages::granularity [cuMemGetAllocationGranularity],
        hipMemcpy => memory::copy [cuMemcpy],
        hipMemcpyAsync => memory::copy_async [cuMemcpyAsync],
        hipMemcpyPeerAsync => memory::copy_peer_async [cuMemcpyPeerAsync],
        hipMemcpy2DAsync => memory::copy_2d_async [cuMemcpy2DAsync_v2],
        hipMemset => memory::set [cuMemsetD8_v2],
        hipEventCreateWithFlags => execution::create_event [cuEventCreate],
        hipGraphExecUpdate => execution::update_graph [cuGraphExecUpdate_v2],
        hipModuleOccupancyMaxPotentialBlockSize => execution::best_block_size [cuOccupancyMaxPotentialBlockSize],
    };
    let compat_shim = shims! { driver, name, compat::Functions;
        hipGetDevicePropertiesR0600 => device::get_properties [cuDeviceGetName, cuDeviceTotalMem_v2],
        hipRsModuleListKernels => execution::list_kernels [cuModuleGetFunctionCount, cuModuleEnumerateFunctions, cuFuncGetName],
        hipRsFuncSetMaxDynamicSharedBytes => execution::set_max_dynamic_shared_bytes [cuFuncSetAttribute],
    };
    let same = same! { driver, name;
        hipCtxGetDevice => cuCtxGetDevice,
        hipDeviceSynchronize => cuCtxSynchronize,
        hipDeviceGetStreamPriorityRange => cuCtxGetStreamPriorityRange,
        hipMemGetInfo => cuMemGetInfo_v2,

        hipStreamCreateWithFlags => cuStreamCreate,
        hipStreamCreateWithPriority => cuStreamCreateWithPriority,
        hipStreamDestroy => cuStreamDestroy_v2,
        hipStreamQuery => cuStreamQuery,
        hipStreamSynchronize => cuStreamSynchronize,
        hipStreamWaitEvent => cuStreamWaitEvent,
        hipStreamGetPriority => cuStreamGetPriority,
        hipStreamGetFlags => cuStreamGetFlags,
        hipLaunchHostFunc => cuLaunchHostFunc,
        hipStreamIsCapturing => cuStreamIsCapturing,
        hipStreamBeginCapture => cuStreamBeginCapture_v2,
        hipStreamGetCaptureInfo_v2 => cuStreamGetCaptureInfo_v2,
        hipStreamEndCapture => cuStreamEndCapture,
        hipThreadExchangeStreamCaptureMode => cuThreadExchangeStreamCaptureMode,

        hipEventDestroy => cuEventDestroy_v2,
        hipEventRecord => cuEventRecord,
        hipEventQuery => cuEventQuery,
        hipEventSynchronize => cuEventSynchronize,
        hipEventElapsedTime => cuEventElapsedTime_v2 or cuEventElapsedTime,

        hipMallocAsync => cuMemAllocAsync,
        hipFreeAsync => cuMemFreeAsync,
        hipMemsetD8Async => cuMemsetD8Async,
        hipMemsetD16Async => cuMemsetD16Async,
        hipMemsetD32Async => cuMemsetD32Async,
        hipMemGetAddressRange => cuMemGetAddressRange_v2,
        hipIpcGetMemHandle => cuIpcGetMemHandle,
        hipIpcOpenMemHandle => cuIpcOpenMemHandle_v2,
        hipIpcCloseMemHandle => cuIpcCloseMemHandle,
        hipIpcGetEventHandle => cuIpcGetEventHandle,
        hipIpcOpenEventHandle => cuIpcOpenEventHandle,

        hipHostRegister => cuMemHostRegister_v2,
        hipHostUnregister => cuMemHostUnregister,
        hipHostGetDevicePointer => cuMemHostGetDevicePointer_v2,
        hipMallocManaged => cuMemAllocManaged,
        hipMemRangeGetAttribute => cuMemRangeGetAttribute,
        hipMemAddressReserve => cuMemAddressReserve,
        hipMemAddressFree => cuMemAddressFree,
        hipMemRelease => cuMemRelease,
        hipMemMap => cuMemMap,
        hipMemUnmap => cuMemUnmap,
        hipMemSetAccess => cuMemSetAccess,

        hipGraphInstantiateWithFlags => cuGraphInstantiateWithFlags,
        hipGraphUpload => cuGraphUpload,
        hipGraphLaunch => cuGraphLaunch,
        hipGraphExecDestroy => cuGraphExecDestroy,
        hipGraphDestroy => cuGraphDestroy,
        hipUserObjectCreate => cuUserObjectCreate,
        hipUserObjectRelease => cuUserObjectRelease,
        hipGraphRetainUserObject => cuGraphRetainUserObject,
        hipGraphGetNodes => cuGraphGetNodes,
        hipGraphDebugDotPrint => cuGraphDebugDotPrint,

        hipModuleLoadData => cuModuleLoadData,
        hipModuleUnload => cuModuleUnload,
        hipModuleGetFunction => cuModuleGetFunction,
        hipModuleGetGlobal => cuModuleGetGlobal_v2,
        hipModuleLaunchKernel => cuLaunchKernel,
        hipModuleLaunchCooperativeKernel => cuLaunchCooperativeKernel,
        hipFuncGetAttribute => cuFuncGetAttribute,
        hipRsFuncGetParamInfo => cuFuncGetParamInfo,
        hipModuleOccupancyMaxActiveBlocksPerMultiprocessor => cuOccupancyMaxActiveBlocksPerMultiprocessor,
    };
    shim.or(compat_shim).or(same).unwrap_or(null_mut())
}

pub(super) fn compiler(library: &Library, name: &CStr) -> *mut c_void {
    let shim = shims! { library, name, rtc::Functions;
        hiprtcCompileProgram => nvrtc::compile [nvrtcCompileProgram],
        hiprtcGetCodeSize => nvrtc::get_code_size [nvrtcGetPTXSize],
        hiprtcGetCode => nvrtc::get_code [nvrtcGetPTX],
    };
    let same = same! { library, name;
        hiprtcVersion => nvrtcVersion,
        hiprtcGetErrorString => nvrtcGetErrorString,
        hiprtcCreateProgram => nvrtcCreateProgram,
        hiprtcDestroyProgram => nvrtcDestroyProgram,
        hiprtcGetProgramLogSize => nvrtcGetProgramLogSize,
        hiprtcGetProgramLog => nvrtcGetProgramLog,
        hiprtcAddNameExpression => nvrtcAddNameExpression,
        hiprtcGetLoweredName => nvrtcGetLoweredName,
    };
    shim.or(same).unwrap_or(null_mut())
}

#[cfg(test)]
mod tests {
    use std::ptr::without_provenance_mut;

    use super::*;

    /// A driver whose symbols have their position in `names`, from 1, as their address.
    fn driver(names: &'static [&'static CStr]) -> Library {
        Library::from_lookup(None, |name| {
            without_provenance_mut(names.iter().position(|&it| it == name).map_or(0, |at| at + 1))
        })
    }

    #[test]
    fn what_an_old_driver_lacks_is_null() {
        let old = driver(&[c"cuLaunchKernel", c"cuGraphExecUpdate", c"cuMemAlloc"]);
        assert_eq!(runtime(&old, c"hipModuleLaunchKernel").addr(), 1);
        for name in [c"hipGraphExecUpdate", c"hipMalloc", c"hipRsFuncGetParamInfo"] {
            assert!(runtime(&old, name).is_null(), "{name:?}");
        }
        assert!(runtime(&old, c"cuLaunchKernel").is_null());
    }

    #[test]
    fn the_newer_spelling_comes_first() {
        let both = driver(&[c"cuEventElapsedTime", c"cuEventElapsedTime_v2"]);
        assert_eq!(runtime(&both, c"hipEventElapsedTime").addr(), 2);
        assert_eq!(runtime(&driver(&[c"cuEventElapsedTime"]), c"hipEventElapsedTime").addr(), 1);
    }
}
