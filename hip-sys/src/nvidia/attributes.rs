//! Device attributes, which HIP and CUDA number differently.

use super::cuda::CUdevice_attribute;
use crate::hipDeviceAttribute_t;

macro_rules! attributes {
    ($($hip:ident => $cuda:ident = $number:literal,)*) => {
        pub(super) fn to_cuda(attribute: hipDeviceAttribute_t) -> Option<CUdevice_attribute> {
            match attribute {
                $(hipDeviceAttribute_t::$hip => Some($number),)*
                _ => None,
            }
        }
    };
}

attributes! {
    hipDeviceAttributeMaxThreadsPerBlock => CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
    hipDeviceAttributeMaxBlockDimX => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X = 2,
    hipDeviceAttributeMaxBlockDimY => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y = 3,
    hipDeviceAttributeMaxBlockDimZ => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z = 4,
    hipDeviceAttributeMaxGridDimX => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5,
    hipDeviceAttributeMaxGridDimY => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y = 6,
    hipDeviceAttributeMaxGridDimZ => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z = 7,
    hipDeviceAttributeMaxSharedMemoryPerBlock => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
    hipDeviceAttributeSharedMemPerBlockOptin => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    hipDeviceAttributeMaxSharedMemoryPerMultiprocessor => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
    hipDeviceAttributeTotalConstantMemory => CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY = 9,
    hipDeviceAttributeWarpSize => CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
    hipDeviceAttributeMaxRegistersPerBlock => CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 12,
    hipDeviceAttributeClockRate => CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
    hipDeviceAttributeMemoryClockRate => CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = 36,
    hipDeviceAttributeMemoryBusWidth => CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37,
    hipDeviceAttributeMultiprocessorCount => CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    hipDeviceAttributeMaxThreadsPerMultiProcessor => CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    hipDeviceAttributeL2CacheSize => CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
    hipDeviceAttributeComputeCapabilityMajor => CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    hipDeviceAttributeComputeCapabilityMinor => CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    hipDeviceAttributeIntegrated => CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
    hipDeviceAttributeConcurrentKernels => CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS = 31,
    hipDeviceAttributeCooperativeLaunch => CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH = 95,
    hipDeviceAttributeManagedMemory => CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY = 83,
    hipDeviceAttributeMemoryPoolsSupported => CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
    hipDeviceAttributeEccEnabled => CU_DEVICE_ATTRIBUTE_ECC_ENABLED = 32,
    hipDeviceAttributePciBusId => CU_DEVICE_ATTRIBUTE_PCI_BUS_ID = 33,
    hipDeviceAttributePciDeviceId => CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID = 34,
    hipDeviceAttributeMaxPitch => CU_DEVICE_ATTRIBUTE_MAX_PITCH = 11,
    hipDeviceAttributeConcurrentManagedAccess => CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS = 89,
    hipDeviceAttributeVirtualMemoryManagementSupported => CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102,
}
