//! Device memory that grows and shrinks in place.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::device::Buffer;
use super::view::{byte_size, check_alignment};
use crate::base::{Call, Error, Result, process};
use crate::device::Device;
use crate::driver::Attribute;
use crate::memory::{Allocation, DirectBlock, VirtualRange};

const FEATURE: &str = "virtual memory";
const DEFAULT_PAGE_SIZE: usize = 2 << 20;

/// Device memory that grows and shrinks without moving, as a KV cache needs.
///
/// It reserves addresses for its whole capacity, and takes memory from the driver a page at a time.
/// [`buffer`](Self::buffer) is an ordinary [`Buffer`] of its present length, for kernels, copies,
/// collectives and graphs. Such a buffer stays valid whatever happens later: it keeps all the pages
/// that were in use when it was taken. Devices that can reach this one are given access too.
///
/// All of it works during a capture. Dropping it returns at once.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// let device = hip::Device::new(0)?;
/// let stream = device.stream()?;
/// let mut cache = hip::VirtualBuffer::<f32>::new(&device, 1 << 30)?;
/// cache.resize(2)?;
/// stream.upload_into(&[1.0, 2.0], cache.buffer())?;
/// cache.resize(1 << 20)?;
/// assert_eq!(stream.download(&cache.buffer().slice(..2)?)?, [1.0, 2.0]);
/// cache.resize(0)?; // gives the pages back
/// # Ok::<(), hip::Error>(())
/// ```
#[doc(alias(
    "hipMemAddressReserve",
    "cuMemAddressReserve",
    "hipMemAddressFree",
    "cuMemAddressFree"
))]
pub struct VirtualBuffer<T: Pod> {
    range: Arc<VirtualRange>,
    capacity: usize,
    /// Its allocation holds the pages that its elements lie in.
    buffer: Buffer<T>,
}

impl<T: Pod> VirtualBuffer<T> {
    /// Reserves addresses for `capacity` elements, which may be far more than the device holds. It
    /// starts empty. Its pages have 2 MiB, or the next size that the device allows.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) without [`Attribute::VirtualMemory`], and
    /// before HIP 7.
    pub fn new(device: &Device, capacity: usize) -> Result<Self> {
        Self::with_page_size(device, capacity, DEFAULT_PAGE_SIZE)
    }

    /// Like [`new`](Self::new), with pages of at least `page_size` bytes. Larger pages take fewer
    /// calls of the driver, and smaller ones waste less.
    ///
    /// # Errors
    /// As for `new`, and also if `page_size` is zero or more than the device's memory.
    #[doc(alias("hipMemGetAllocationGranularity", "cuMemGetAllocationGranularity"))]
    pub fn with_page_size(device: &Device, capacity: usize, page_size: usize) -> Result<Self> {
        let (call, context) = (Call::here("VirtualBuffer::new"), device.context()?);
        let bytes = byte_size(call, capacity, size_of::<T>())?;
        check_alignment::<T>(call, "device", DirectBlock::ALIGNMENT)?;
        context.require(Attribute::VirtualMemory, FEATURE)?;
        if context.workarounds.refuses_virtual_memory {
            return Err(Error::unsupported(FEATURE, "HIP 7", context.driver.describe()));
        }
        let most = context.properties()?.total_memory;
        if !(1..=most).contains(&page_size) {
            return Err(
                call.bad_argument(format!("a page can have 1 to {most} bytes, not {page_size}"))
            );
        }
        // Enabling peer access does not cover this memory, and RCCL's kernels use peers' buffers.
        let mut users = Vec::new();
        for user in Device::all()? {
            users.extend(user.can_access_peer(device)?.then_some(user.inner.context));
        }
        let range = VirtualRange::granularity(context)
            .map(|granularity| page_size.next_multiple_of(granularity))
            .and_then(|page_size| {
                VirtualRange::reserve(&device.inner.pool, bytes, page_size, users)
            })
            .map_err(|error| context.explain_refusal(FEATURE, error))?;
        let allocation = Allocation::of_pages(range.hold_mapped(0));
        Ok(Self { buffer: Buffer::new(device, allocation, range.address, 0, ()), range, capacity })
    }

    /// Its elements. The address never changes.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// The most elements that it can have.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The bytes that it takes from the driver, or gives back, at a time.
    pub fn page_size(&self) -> usize {
        self.range.page_size
    }

    /// The device memory that it has now, including pages that it has yet to give back.
    pub fn mapped_bytes(&self) -> usize {
        self.range.mapped_bytes()
    }

    /// Changes its length. The elements that remain keep their contents, and new ones have
    /// unspecified contents.
    ///
    /// Growing into a new page calls the driver, which can wait for the device's work. Shrinking
    /// returns at once. The pages go back to the driver in the background, once no buffer or graph
    /// keeps them, the work enqueued by then is done, and no collective is unfinished.
    ///
    /// # Errors
    /// If `len` is past the capacity, or the device is full even without the pool's cache. The
    /// length is then unchanged.
    #[doc(alias(
        "hipMemCreate",
        "hipMemMap",
        "hipMemSetAccess",
        "hipMemUnmap",
        "hipMemRelease",
        "cuMemCreate",
        "cuMemMap",
        "cuMemSetAccess",
        "cuMemUnmap",
        "cuMemRelease"
    ))]
    pub fn resize(&mut self, len: usize) -> Result<()> {
        process::ensure_usable()?;
        if len > self.capacity {
            return Err(Call::here("VirtualBuffer::resize").bad_argument(format!(
                "{len} elements are past its capacity of {}",
                self.capacity
            )));
        }
        let [pages, old_pages] =
            [len, self.len()].map(|len| (len * size_of::<T>()).div_ceil(self.page_size()));
        let old = &self.buffer.allocation;
        let allocation = match pages.cmp(&old_pages) {
            std::cmp::Ordering::Equal => Arc::clone(old),
            std::cmp::Ordering::Less => old.resized(self.range.hold_mapped(pages)),
            std::cmp::Ordering::Greater => old.resized(self.range.hold(pages)?),
        };
        self.buffer = Buffer::new(self.buffer.device(), allocation, self.range.address, len, ());
        Ok(())
    }
}

impl<T: Pod> fmt::Debug for VirtualBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VirtualBuffer")
            .field("buffer", &self.buffer)
            .field("capacity", &self.capacity)
            .field("mapped_bytes", &self.mapped_bytes())
            .finish()
    }
}
