//! The few calls on events, graphs and kernels that differ between HIP and CUDA.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use super::cuda::{
    AMD_HINTS, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, CUgraphExecUpdateResultInfo, call, status,
    store,
};
use crate::compat::KernelVisitor;
use crate::{
    hipError_t, hipEvent_t, hipFunction_t, hipGraph_t, hipGraphExec_t, hipGraphExecUpdateResult,
    hipGraphNode_t, hipModule_t,
};

pub(super) unsafe extern "C" fn create_event(event: *mut hipEvent_t, flags: c_uint) -> hipError_t {
    // SAFETY: HIP's caller passes a writable handle.
    status(|| unsafe { call!(cuEventCreate(event, flags & !AMD_HINTS)) })
}

pub(super) unsafe extern "C" fn update_graph(
    exec: hipGraphExec_t,
    graph: hipGraph_t,
    error_node: *mut hipGraphNode_t,
    result: *mut hipGraphExecUpdateResult,
) -> hipError_t {
    use hipGraphExecUpdateResult as Outcome;
    if error_node.is_null() || result.is_null() {
        return hipError_t::hipErrorInvalidValue;
    }
    let mut info = CUgraphExecUpdateResultInfo {
        result: Outcome::hipGraphExecUpdateSuccess.0,
        errorNode: null_mut(),
        errorFromNode: null_mut(),
    };
    // SAFETY: `info` is writable, and HIP's caller passes live handles.
    let updated = unsafe { call!(cuGraphExecUpdate_v2(exec, graph, &mut info)) };
    let outcome = match Outcome(info.result) {
        // The driver refused the call before it compared the graphs.
        Outcome::hipGraphExecUpdateSuccess if updated.is_err() => Outcome::hipGraphExecUpdateError,
        Outcome(CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED) => {
            Outcome::hipGraphExecUpdateErrorParametersChanged
        }
        shared => shared,
    };
    // SAFETY: HIP's caller passes writable places.
    status(|| unsafe { store(error_node, info.errorNode).and(store(result, outcome)).and(updated) })
}

pub(super) unsafe extern "C" fn list_kernels(
    module: hipModule_t,
    each: KernelVisitor,
    data: *mut c_void,
) -> hipError_t {
    // SAFETY: the caller passes a live module, and a function that takes `data`. The outputs are
    // live locals, and the array has room for `count`.
    status(|| unsafe {
        let (each, mut count) = (each.ok_or(hipError_t::hipErrorInvalidValue)?, 0);
        call!(cuModuleGetFunctionCount(&mut count, module))?;
        let mut functions = vec![null_mut(); count as usize];
        if count > 0 {
            call!(cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, module))?;
        }
        functions.into_iter().try_for_each(|function| {
            let mut name = null();
            call!(cuFuncGetName(&mut name, function)).map(|()| each(data, name))
        })
    })
}

pub(super) unsafe extern "C" fn set_max_dynamic_shared_bytes(
    function: hipFunction_t,
    bytes: c_int,
) -> hipError_t {
    let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    // SAFETY: the caller passes a live function.
    status(|| unsafe { call!(cuFuncSetAttribute(function, attribute, bytes)) })
}

pub(super) unsafe extern "C" fn best_block_size(
    grid: *mut c_int,
    block: *mut c_int,
    function: hipFunction_t,
    shared_bytes: usize,
    limit: c_int,
) -> hipError_t {
    // SAFETY: HIP's caller passes a live function and two writable `int`s. The callback is optional.
    status(|| unsafe {
        call!(cuOccupancyMaxPotentialBlockSize(grid, block, function, null(), shared_bytes, limit))
    })
}
