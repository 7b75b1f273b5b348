//! Devices and their properties.

use std::ffi::{c_char, c_int, c_uint};

use hip_sys::compat::{DevicePropertiesR0000, DevicePropertiesR0600};
use hip_sys::hipDeviceAttribute_t as A;

use crate::base::machine::{machine, processor};
use crate::ffi::{Out, write_c_string};
use crate::hip::device::{
    MAX_BLOCK_THREADS, MAX_GRID, MULTIPROCESSOR_THREADS, MULTIPROCESSORS, PRIORITIES, SHARED_BYTES,
    check, current, warp_size,
};
pub(super) use crate::hip::device::{init, set};
use crate::hip::error::{E, INVALID, Outcome, require, store};
use crate::memory;

pub(super) fn version(out: Out<c_int>) -> Outcome {
    let (major, minor, patch) = machine().hip_version;
    store(out, (major * 10_000_000 + minor * 100_000 + patch) as c_int)
}

pub(super) fn count(out: Out<c_int>) -> Outcome {
    store(out, machine().devices as c_int)?;
    init(0)
}

pub(super) fn get(out: Out<c_int>) -> Outcome {
    store(out, current()? as c_int)
}

pub(super) fn attribute(out: Out<c_int>, attribute: A, device: c_int) -> Outcome {
    let device = check(device)? as u32;
    // The last two digits of an architecture are its minor version and its stepping.
    let model = &processor(&machine().arch)["gfx".len()..];
    let (major, minor) = model[..model.len() - 1].split_at(model.len() - 2);
    let value = match attribute {
        A::hipDeviceAttributeMaxThreadsPerBlock
        | A::hipDeviceAttributeMaxBlockDimX
        | A::hipDeviceAttributeMaxBlockDimY
        | A::hipDeviceAttributeMaxBlockDimZ => MAX_BLOCK_THREADS,
        A::hipDeviceAttributeMaxGridDimX => MAX_GRID[0],
        A::hipDeviceAttributeMaxGridDimY => MAX_GRID[1],
        A::hipDeviceAttributeMaxGridDimZ => MAX_GRID[2],
        A::hipDeviceAttributeMaxSharedMemoryPerBlock
        | A::hipDeviceAttributeSharedMemPerBlockOptin
        | A::hipDeviceAttributeMaxSharedMemoryPerMultiprocessor => SHARED_BYTES,
        A::hipDeviceAttributeTotalConstantMemory | A::hipDeviceAttributeMaxPitch => i32::MAX as u32,
        A::hipDeviceAttributeWarpSize => warp_size(),
        A::hipDeviceAttributeMaxRegistersPerBlock => 65536,
        A::hipDeviceAttributeClockRate | A::hipDeviceAttributeMemoryClockRate => 1_000_000,
        A::hipDeviceAttributeMemoryBusWidth => 64,
        A::hipDeviceAttributeMultiprocessorCount => MULTIPROCESSORS,
        A::hipDeviceAttributeMaxThreadsPerMultiProcessor => MULTIPROCESSOR_THREADS,
        A::hipDeviceAttributeL2CacheSize => 4 << 20,
        A::hipDeviceAttributeComputeCapabilityMajor => major.parse().unwrap_or(0),
        A::hipDeviceAttributeComputeCapabilityMinor => minor.parse().unwrap_or(0),
        A::hipDeviceAttributeConcurrentKernels
        | A::hipDeviceAttributeCooperativeLaunch
        | A::hipDeviceAttributeManagedMemory
        | A::hipDeviceAttributeConcurrentManagedAccess => 1,
        A::hipDeviceAttributeVirtualMemoryManagementSupported => {
            (machine().hip_version.0 >= 6).into()
        }
        A::hipDeviceAttributeIntegrated
        | A::hipDeviceAttributeMemoryPoolsSupported
        | A::hipDeviceAttributeEccEnabled
        | A::hipDeviceAttributePciDeviceId => 0,
        A::hipDeviceAttributePciBusId => device + 1,
        _ => return Err(INVALID),
    };
    store(out, value as c_int)
}

macro_rules! properties {
    ($function:ident, $layout:ty) => {
        pub(super) fn $function(out: Out<$layout>, device: c_int) -> Outcome {
            check(device)?;
            let mut properties = <$layout>::default();
            write_c_string(&mut properties.name, "Emulated GPU");
            write_c_string(&mut properties.gcnArchName, &machine().arch);
            properties.totalGlobalMem = machine().memory;
            store(out, properties)
        }
    };
}
properties!(properties_r0000, DevicePropertiesR0000);
properties!(properties_r0600, DevicePropertiesR0600);

/// # Safety
/// `out` is null, or has room for `len` bytes.
pub(super) unsafe fn pci_bus_id(out: *mut c_char, len: c_int, device: c_int) -> Outcome {
    let id = format!("0000:{:02x}:00.0\0", check(device)? + 1);
    require(!out.is_null() && len >= id.len() as c_int, INVALID)?;
    // SAFETY: `len` was just found to be enough.
    unsafe { out.copy_from(id.as_ptr().cast(), id.len()) };
    Ok(())
}

pub(super) fn memory_info(free: Out<usize>, total: Out<usize>) -> Outcome {
    free.set(machine().memory - memory::used_on(current()?));
    total.set(machine().memory);
    Ok(())
}

pub(super) fn can_access_peer(out: Out<c_int>, device: c_int, peer: c_int) -> Outcome {
    store(out, c_int::from(check(device)? != check(peer)?))
}

pub(super) fn enable_peer_access(peer: c_int, flags: c_uint) -> Outcome {
    let (device, peer) = (current()?, check(peer)?);
    require(flags == 0, INVALID)?;
    require(device != peer, E::hipErrorInvalidDevice)?;
    require(memory::enable_peer_access(device, peer), E::hipErrorPeerAccessAlreadyEnabled)
}

pub(super) fn priority_range(least: Out<c_int>, greatest: Out<c_int>) -> Outcome {
    greatest.set(PRIORITIES.0);
    least.set(PRIORITIES.1);
    Ok(())
}
