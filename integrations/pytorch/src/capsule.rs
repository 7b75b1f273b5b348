//! DLPack's structs in Python's capsules.

use std::mem;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use rccl::hip::dlpack::{Abi, ManagedTensor, Tensor};

use crate::error::exception;
use crate::main_thread;

/// Imported tensors that no work uses any more. Their deleters run on Python's threads.
struct Released {
    tensors: Vec<ManagedTensor>,
    is_scheduled: bool,
}

static RELEASED: Mutex<Released> =
    Mutex::new(Released { tensors: Vec::new(), is_scheduled: false });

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
    // The main thread may be blocked for long.
    delete_released(capsule.py());
    // SAFETY: a `Bound` is both.
    let managed = unsafe { take(capsule.as_ptr()) };
    let managed =
        managed.ok_or_else(|| PyTypeError::new_err("expected an unused DLPack capsule"))?;
    Tensor::import(managed.released_by(release)).map_err(exception)
}

fn release(managed: ManagedTensor) {
    let mut released = RELEASED.lock().unwrap_or_else(PoisonError::into_inner);
    released.tensors.push(managed);
    // Python queues only a few jobs, and a failure must find room there.
    released.is_scheduled = released.is_scheduled
        || main_thread::schedule(|| {
            RELEASED.lock().unwrap_or_else(PoisonError::into_inner).is_scheduled = false;
            Python::attach(delete_released);
            Ok(())
        });
}

fn delete_released(_attached: Python<'_>) {
    let tensors = mem::take(&mut RELEASED.lock().unwrap_or_else(PoisonError::into_inner).tensors);
    drop(tensors);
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
