//! DLPack's names for devices and element types.

use dlpack_ffi::{DLDataType, DLDataTypeCode as Code, DLDevice, DLDeviceType};

use crate::base::{Backend, Call, DType, Result};
use crate::device::Device;

/// What `__dlpack_device__` returns for memory of `device`: a device type and an id. The emulator
/// counts as ROCm.
pub fn device_of(device: &Device) -> (u32, i32) {
    let DLDevice { device_type, device_id } = name_of(device);
    (device_type.0, device_id)
}

pub(super) fn name_of(device: &Device) -> DLDevice {
    let context = device.inner.context;
    let is_cuda = context.driver.backend == Backend::Nvidia;
    let device_type = if is_cuda { DLDeviceType::kDLCUDA } else { DLDeviceType::kDLROCM };
    DLDevice { device_type, device_id: context.raw() }
}

/// The device that a result of `__dlpack_device__` names.
///
/// # Errors
/// If it names host memory, or another vendor's.
#[track_caller]
pub fn find_device((device_type, id): (u32, i32)) -> Result<Device> {
    let call = Call::here("dlpack::find_device");
    let (found, own) = (DLDeviceType(device_type), name_of(&Device::new(0)?).device_type);
    let is_managed = (own, found) == (DLDeviceType::kDLCUDA, DLDeviceType::kDLCUDAManaged);
    if found != own && !is_managed {
        let (found, own) = (memory_name(found), memory_name(own));
        return Err(call.bad_argument(format!("the tensor is in {found}, not in {own}")));
    }
    let negative = |_| call.bad_argument(format!("the tensor is on device {id}"));
    Device::new(usize::try_from(id).map_err(negative)?)
}

fn memory_name(kind: DLDeviceType) -> String {
    match kind {
        DLDeviceType::kDLCPU => "CPU memory".into(),
        DLDeviceType::kDLCUDA | DLDeviceType::kDLCUDAManaged => "a CUDA device's memory".into(),
        DLDeviceType::kDLROCM => "a ROCm device's memory".into(),
        DLDeviceType::kDLCUDAHost | DLDeviceType::kDLROCMHost => "pinned host memory".into(),
        DLDeviceType(other) => format!("the memory of device type {other}"),
    }
}

pub(super) fn type_of(dtype: DType) -> DLDataType {
    let code = match dtype {
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => Code::kDLInt,
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => Code::kDLUInt,
        DType::F16 | DType::F32 | DType::F64 => Code::kDLFloat,
        DType::BF16 => Code::kDLBfloat,
        DType::F8E4M3 => Code::kDLFloat8_e4m3fn,
        DType::F8E4M3Fnuz => Code::kDLFloat8_e4m3fnuz,
        DType::F8E5M2 => Code::kDLFloat8_e5m2,
        DType::F8E5M2Fnuz => Code::kDLFloat8_e5m2fnuz,
    };
    DLDataType { code: code.0 as u8, bits: 8 * dtype.size() as u8, lanes: 1 }
}

pub(super) fn find_type(call: Call, named: DLDataType) -> Result<DType> {
    let DLDataType { code, bits, lanes } = named;
    let is_named = |&dtype: &DType| {
        let known = type_of(dtype);
        (known.code, known.bits, known.lanes) == (code, bits, lanes)
    };
    DType::ALL.iter().copied().find(is_named).ok_or_else(|| {
        let kind = match Code(code.into()) {
            Code::kDLInt => "int".into(),
            Code::kDLUInt => "uint".into(),
            Code::kDLFloat => "float".into(),
            Code::kDLComplex => "complex".into(),
            Code::kDLBool => "bool".into(),
            _ => format!("type code {code}"),
        };
        let lanes = if lanes == 1 { String::new() } else { format!(" in {lanes} lanes") };
        call.bad_argument(format!(
            "the tensor's elements are {kind} of {bits} bits{lanes}, which is not a DType"
        ))
    })
}
