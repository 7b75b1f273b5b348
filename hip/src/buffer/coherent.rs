//! Device memory that running kernels of several devices can share.

use bytemuck::Pod;

use super::device::Buffer;
use super::view::{byte_size, check_alignment};
use crate::base::{Call, Result};
use crate::device::Device;
use crate::driver::ffi;
use crate::memory::{Allocation, DirectBlock, Placement, Source};

/// `hipDeviceMallocUncached`, which the headers of HIP 5 lack.
const UNCACHED: u32 = 3;

impl Device {
    /// Allocates `len` elements with unspecified contents, which other devices and processes can
    /// see change while a kernel runs, given system-scope atomics or fences. AMD's ordinary memory
    /// promises that only once the kernel has ended. All of NVIDIA's device memory is like this.
    ///
    /// It works during a capture. The memory is not part of the pool: it is freed in the background
    /// after its work and graphs, so allocate it once and keep it.
    #[doc(alias("hipExtMallocWithFlags", "hipDeviceMallocFinegrained"))]
    pub fn alloc_fine_grained<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let call = Call::here("Device::alloc_fine_grained");
        self.alloc_with_flags(call, "fine-grained memory", hip_sys::hipDeviceMallocFinegrained, len)
    }

    /// Like [`alloc_fine_grained`](Self::alloc_fine_grained), for memory that the device's caches
    /// never hold, as flags between devices need.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) on NVIDIA, which has no such memory.
    #[doc(alias = "hipDeviceMallocUncached")]
    pub fn alloc_uncached<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.alloc_with_flags(
            Call::here("Device::alloc_uncached"),
            "uncached memory",
            UNCACHED,
            len,
        )
    }

    fn alloc_with_flags<T: Pod>(
        &self,
        call: Call,
        feature: &'static str,
        flags: u32,
        len: usize,
    ) -> Result<Buffer<T>> {
        let (context, bytes) = (self.context()?, byte_size(call, len, size_of::<T>())?);
        check_alignment::<T>(call, "device", DirectBlock::ALIGNMENT)?;
        if bytes == 0 {
            return Ok(Buffer::new(self, Allocation::new(Source::Empty), 0, 0, ()));
        }
        // SAFETY: the output is writable, and gets memory that `hipFree` frees.
        let block = unsafe {
            DirectBlock::new(&self.inner.pool, bytes, Placement::Device, |start| {
                ffi!(context, hipExtMallocWithFlags(start, bytes, flags))
            })
        }
        .map_err(|error| context.explain_refusal(feature, error))?;
        let address = block.address;
        Ok(Buffer::new(self, Allocation::foreign(block), address, len, ()))
    }
}
