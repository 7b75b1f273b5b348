//! Declarations that are the same whichever headers the crate was built against: both layouts of the
//! device properties, and the functions that the NVIDIA adapter adds to HIP.
//!
//! HIP 6 changed the layout of the device properties, and gave the function that fills them a new
//! symbol. A header declares only one of the two under the plain name, but a program that runs on
//! HIP 5 and on later releases needs both.
#![allow(non_snake_case, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_void};

use crate::{hipError_t, hipFunction_t, hipModule_t};

/// Stands for the host where a call on managed memory takes a device.
pub const hipCpuDeviceId: c_int = -1;

macro_rules! device_properties {
    ($(#[$doc:meta])* $name:ident { size: $size:literal, memory: $memory:literal, arch: $arch:literal }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name {
            /// The marketing name, ended by a zero byte.
            pub name: [u8; 256],
            before_memory: [u8; $memory - 256],
            /// The device's memory in bytes.
            pub totalGlobalMem: usize,
            before_arch: [u8; $arch - $memory - size_of::<usize>()],
            /// The architecture and its features, such as `gfx942:xnack-`, ended by a zero byte.
            pub gcnArchName: [u8; 256],
            rest: [u8; $size - $arch - 256],
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is an integer or an array of them.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

device_properties! {
    /// `hipDeviceProp_t` of HIP 6 and later.
    DevicePropertiesR0600 { size: 1472, memory: 288, arch: 1160 }
}

device_properties! {
    /// `hipDeviceProp_t` of HIP 5.
    DevicePropertiesR0000 { size: 792, memory: 256, arch: 396 }
}

/// What `hipRsModuleListKernels` calls.
pub type KernelVisitor = Option<unsafe extern "C" fn(data: *mut c_void, symbol: *const c_char)>;

crate::function_table! {
    /// Reads a device's properties on HIP 6 and later.
    fn hipGetDevicePropertiesR0600(properties: *mut DevicePropertiesR0600, device: c_int) -> hipError_t;
    /// The symbol `hipGetDeviceProperties`, which keeps HIP 5's layout in every release.
    fn hipGetDevicePropertiesR0000(properties: *mut DevicePropertiesR0000, device: c_int) -> hipError_t = "hipGetDeviceProperties";
    /// The offset and size of a kernel's parameter; `hipErrorInvalidValue` past the last one.
    /// It is not part of HIP: only the NVIDIA adapter and the emulator have it.
    fn hipRsFuncGetParamInfo(function: hipFunction_t, index: usize, offset: *mut usize, size: *mut usize) -> hipError_t;
    /// Raises a kernel's limit on dynamic shared memory. HIP has no such limit, so only the NVIDIA
    /// adapter has this function.
    fn hipRsFuncSetMaxDynamicSharedBytes(function: hipFunction_t, bytes: c_int) -> hipError_t;
    /// Calls `each` with `data` and the symbol of each kernel of a module. Only the NVIDIA adapter and
    /// the emulator have it.
    fn hipRsModuleListKernels(module: hipModule_t, each: KernelVisitor, data: *mut c_void) -> hipError_t;
}
