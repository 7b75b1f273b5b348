//! DLPack's structs in Python's capsules.

use std::ptr::NonNull;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use rccl::hip::dlpack::{Abi, ManagedTensor, Tensor};

use crate::error::exception;

/// Takes the struct out of a capsule that has not been used.
///
/// # Safety
/// `capsule` is a live object, and this thread is attached to Python.
unsafe fn take(capsule: *mut ffi::PyObject) -> Option<ManagedTensor> {
    // SAFETY: DLPack's names promise such a struct, and renaming the capsule makes it ours.
    unsafe {
        let has = |abi: &Abi| ffi::PyCapsule_IsValid(capsule, abi.capsule_name().as_ptr()) != 0;
        let abi = [Abi::Versioned, Abi::Legacy].into_iter().find(has)?;
        let raw = NonNull::new(ffi::PyCapsule_GetPointer(capsule, abi.capsule_name().as_ptr()))?;
        ffi::PyCapsule_SetName(capsule, abi.used_capsule_name().as_ptr());
        Some(ManagedTensor::from_raw(raw, abi))
    }
}

pub(crate) fn import(capsule: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    // SAFETY: a `Bound` is both.
    let managed = unsafe { take(capsule.as_ptr()) };
    Tensor::import(
        managed.ok_or_else(|| PyTypeError::new_err("expected an unused DLPack capsule"))?,
    )
    .map_err(exception)
}

pub(crate) fn export(py: Python<'_>, managed: ManagedTensor) -> PyResult<Bound<'_, PyAny>> {
    unsafe extern "C" fn drop_if_unused(capsule: *mut ffi::PyObject) {
        // SAFETY: Python calls this with the capsule, on an attached thread.
        drop(unsafe { take(capsule) });
    }

    let name = managed.abi().capsule_name().as_ptr();
    // SAFETY: the name is static, and the capsule takes over the struct.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed.into_raw().as_ptr(), name, Some(drop_if_unused));
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}
