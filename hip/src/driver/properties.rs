//! What a device says about itself.

use hip_sys::hipDeviceAttribute_t;

/// The fixed facts about a device. [`Device::attribute`](crate::Device::attribute) has more.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias("hipDeviceProp_t", "cudaDeviceProp"))]
pub struct Properties {
    /// The marketing name.
    pub name: String,
    /// The compiler target with its features, such as `gfx942:sramecc+:xnack-` or `sm_90`.
    pub target: String,
    /// Device memory in bytes.
    pub total_memory: usize,
    /// Compute units.
    pub multiprocessor_count: usize,
    /// Threads in a wavefront.
    pub warp_size: usize,
    /// The most threads in one block.
    pub max_threads_per_block: usize,
    /// The largest block, per axis.
    pub max_block: [usize; 3],
    /// The largest grid in blocks, per axis.
    pub max_grid: [usize; 3],
    /// The most shared memory in one block, in bytes.
    pub max_shared_memory_per_block: usize,
    /// Whether the GPU is part of the processor.
    pub integrated: bool,
}

impl Properties {
    /// The target without its features, such as `gfx942`.
    pub fn architecture(&self) -> &str {
        self.target.split(':').next().unwrap_or_default()
    }
}

macro_rules! attributes {
    ($($(#[$doc:meta])+ $variant:ident = $raw:ident,)+) => {
        /// A number that [`Device::attribute`](crate::Device::attribute) can ask for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[doc(alias("hipDeviceAttribute_t", "cudaDeviceAttr", "CUdevice_attribute"))]
        pub enum Attribute {
            $($(#[$doc])+ $variant,)+
        }

        impl Attribute {
            /// Every attribute.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            pub(super) fn raw(self) -> hipDeviceAttribute_t {
                match self {
                    $(Self::$variant => hipDeviceAttribute_t::$raw,)+
                }
            }
        }
    };
}

attributes! {
    /// The most threads in one block.
    MaxThreadsPerBlock = hipDeviceAttributeMaxThreadsPerBlock,
    /// The largest block along x.
    MaxBlockDimX = hipDeviceAttributeMaxBlockDimX,
    /// The largest block along y.
    MaxBlockDimY = hipDeviceAttributeMaxBlockDimY,
    /// The largest block along z.
    MaxBlockDimZ = hipDeviceAttributeMaxBlockDimZ,
    /// The most blocks along x.
    MaxGridDimX = hipDeviceAttributeMaxGridDimX,
    /// The most blocks along y.
    MaxGridDimY = hipDeviceAttributeMaxGridDimY,
    /// The most blocks along z.
    MaxGridDimZ = hipDeviceAttributeMaxGridDimZ,
    /// Shared memory per block, in bytes.
    MaxSharedMemoryPerBlock = hipDeviceAttributeMaxSharedMemoryPerBlock,
    /// Shared memory per compute unit, in bytes.
    MaxSharedMemoryPerMultiprocessor = hipDeviceAttributeMaxSharedMemoryPerMultiprocessor,
    /// Constant memory in bytes.
    TotalConstantMemory = hipDeviceAttributeTotalConstantMemory,
    /// Threads in a wavefront.
    WarpSize = hipDeviceAttributeWarpSize,
    /// 32-bit registers per block.
    MaxRegistersPerBlock = hipDeviceAttributeMaxRegistersPerBlock,
    /// The peak clock in kHz.
    ClockRate = hipDeviceAttributeClockRate,
    /// The peak memory clock in kHz.
    MemoryClockRate = hipDeviceAttributeMemoryClockRate,
    /// The memory bus in bits.
    MemoryBusWidth = hipDeviceAttributeMemoryBusWidth,
    /// Compute units.
    MultiprocessorCount = hipDeviceAttributeMultiprocessorCount,
    /// Resident threads per compute unit.
    MaxThreadsPerMultiprocessor = hipDeviceAttributeMaxThreadsPerMultiProcessor,
    /// The second-level cache in bytes.
    L2CacheSize = hipDeviceAttributeL2CacheSize,
    /// The major compute capability.
    ComputeCapabilityMajor = hipDeviceAttributeComputeCapabilityMajor,
    /// The minor compute capability.
    ComputeCapabilityMinor = hipDeviceAttributeComputeCapabilityMinor,
    /// 1 if the GPU is part of the processor.
    Integrated = hipDeviceAttributeIntegrated,
    /// 1 if kernels can run side by side.
    ConcurrentKernels = hipDeviceAttributeConcurrentKernels,
    /// 1 if the device has cooperative launches.
    CooperativeLaunch = hipDeviceAttributeCooperativeLaunch,
    /// 1 if the device has managed memory.
    ManagedMemory = hipDeviceAttributeManagedMemory,
    /// 1 if error correction is on.
    EccEnabled = hipDeviceAttributeEccEnabled,
    /// The PCI bus number.
    PciBusId = hipDeviceAttributePciBusId,
    /// The PCI device number.
    PciDeviceId = hipDeviceAttributePciDeviceId,
    /// The largest pitch of a 2D copy, in bytes.
    MaxPitch = hipDeviceAttributeMaxPitch,
    /// 1 if the host can use managed memory while the device runs kernels.
    ConcurrentManagedAccess = hipDeviceAttributeConcurrentManagedAccess,
    /// 1 if the device has [virtual memory](crate::VirtualBuffer).
    VirtualMemory = hipDeviceAttributeVirtualMemoryManagementSupported,
}
