//! Taking another framework's tensor.

use std::slice;

use dlpack_ffi::{
    DLManagedTensor, DLManagedTensorVersioned, DLPACK_FLAG_BITMASK_READ_ONLY, DLPACK_MAJOR_VERSION,
    DLPackVersion, DLTensor,
};

use super::managed::{Abi, ManagedTensor};
use super::names::{find_device, find_type};
use super::tensor::{MOST_DIMENSIONS, Tensor, count_elements, row_major_strides};
use crate::base::{Call, Result};
use crate::buffer::{Buffer, byte_size};

impl Tensor {
    /// Takes a producer's tensor. Its deleter is called on a background thread, after the last view,
    /// work and graph that use the memory. If the tensor is refused, it is called at once.
    ///
    /// # Errors
    /// If the major version is not 1, the memory is not a device's of this back end, the type is not
    /// a [`DType`](crate::DType), or the elements are not aligned, contiguous and in row-major order.
    #[track_caller]
    #[doc(alias = "from_dlpack")]
    pub fn import(managed: ManagedTensor) -> Result<Self> {
        let call = Call::here("Tensor::import");
        let (tensor, flags) = read(call, &managed)?;
        let device = find_device((tensor.device.device_type.0, tensor.device.device_id))?;
        let dtype = find_type(call, tensor.dtype)?;
        // SAFETY: `managed` keeps the lists that its tensor points to.
        let (shape, len) = unsafe { read_shape(call, &tensor) }?;
        let bytes = byte_size(call, len, dtype.size())?;
        let address = usize::try_from(tensor.byte_offset)
            .ok()
            .and_then(|offset| tensor.data.expose_provenance().checked_add(offset))
            .filter(|_| len == 0 || !tensor.data.is_null())
            .filter(|address| len == 0 || address.is_multiple_of(dtype.size()));
        let Some(address) = address else {
            let DLTensor { data, byte_offset, .. } = tensor;
            return Err(call.bad_argument(format!(
                "{data:p} with an offset of {byte_offset} bytes is not an aligned address of {dtype}"
            )));
        };
        let start = std::ptr::with_exposed_provenance_mut::<u8>(if len == 0 { 0 } else { address });
        // SAFETY: the struct says that this is memory of that device, and `managed` keeps it valid.
        // Its maker has promised that no reference points into it.
        let buffer = unsafe { Buffer::from_raw_parts(&device, start, bytes, managed) }?;
        let is_read_only = flags & u64::from(DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
        Ok(Self { buffer: buffer.cast_dyn(dtype)?, shape, is_read_only })
    }
}

/// The tensor and its flags.
fn read(call: Call, managed: &ManagedTensor) -> Result<(DLTensor, u64)> {
    if managed.abi() == Abi::Legacy {
        // SAFETY: `managed` owns a struct of this kind.
        return Ok((unsafe { managed.raw.cast::<DLManagedTensor>().as_ref() }.dl_tensor, 0));
    }
    // SAFETY: every versioned struct starts with its version.
    let DLPackVersion { major, minor } = unsafe { managed.raw.cast().read() };
    if major != DLPACK_MAJOR_VERSION {
        return Err(call.bad_argument(format!(
            "the tensor is of DLPack {major}.{minor}, and only {DLPACK_MAJOR_VERSION}.x is supported"
        )));
    }
    // SAFETY: `managed` owns a struct of this kind and major version.
    let versioned = unsafe { managed.raw.cast::<DLManagedTensorVersioned>().as_ref() };
    Ok((versioned.dl_tensor, versioned.flags))
}

/// The shape and its number of elements, if those are contiguous.
///
/// # Safety
/// The tensor's shape and strides are null, or have an entry for each dimension.
unsafe fn read_shape(call: Call, tensor: &DLTensor) -> Result<(Vec<usize>, usize)> {
    let Some(ndim) = usize::try_from(tensor.ndim).ok().filter(|&ndim| ndim <= MOST_DIMENSIONS)
    else {
        let found = tensor.ndim;
        return Err(call.bad_argument(format!(
            "the tensor has {found} dimensions, not 0 to {MOST_DIMENSIONS}"
        )));
    };
    let list = |start: *mut i64| match ndim {
        0 => Some(&[][..]),
        // SAFETY: promised by the caller.
        _ => (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, ndim) }),
    };
    let lengths =
        list(tensor.shape).ok_or_else(|| call.bad_argument("the tensor's shape is null"))?;
    let shape: Result<Vec<usize>, _> = lengths.iter().map(|&len| len.try_into()).collect();
    let shape =
        shape.map_err(|_| call.bad_argument(format!("the shape {lengths:?} is negative")))?;
    let len = count_elements(call, &shape)?;
    if let Some(strides) = list(tensor.strides).filter(|_| len > 0) {
        let expected = row_major_strides(&shape);
        // Frameworks give any stride to a dimension of one element.
        if (0..ndim).any(|axis| shape[axis] > 1 && strides[axis] != expected[axis]) {
            return Err(call.bad_argument(format!(
                "the tensor is not contiguous: its shape {shape:?} has the strides {strides:?}, not {expected:?}"
            )));
        }
    }
    Ok((shape, len))
}
