//! Pinned host memory, which the device copies to and from without the host waiting.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::device::Buffer;
use super::host_guard::HostGuard;
use super::traits::{AsSpan, KernelArg, Memory, Sealed, Span};
use super::view::{byte_size, check_alignment, recount, resolve_range};
use crate::base::{Call, Result, process};
use crate::device::Device;
use crate::memory::{Allocation, GuardKind, GuardedMemory, HostBlock, Source};
use crate::submit::{Operand, Reach, Submission};
use crate::track::Access;

/// Page-locked host memory, for copies that overlap with host work. Any device can use it. It comes
/// from [`Device::alloc_pinned`] or [`Device::register_host`].
///
/// The host accesses it through the guards that [`read`](Self::read) and [`write`](Self::write)
/// return, which first wait for its transfers. A transfer or graph launch fails while a guard is
/// open, so the host and the device never race. A graph reads the buffer again at each launch, so
/// use one to give a graph new input.
///
/// A transfer records no event of its own. A guard therefore waits for the first event that was
/// recorded after the transfer or, if there is none, for all work on that stream. To read one
/// result while later work runs, record an event between the two.
///
/// Clones and views share the memory, and guard it as a whole: to fill one part while another is in
/// flight, use two buffers. Dropping returns at once; the memory outlives its transfers and graphs.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// let device = hip::Device::new(0)?;
/// let stream = device.stream()?;
/// let host = device.alloc_pinned::<f32>(3)?;
/// stream.copy(&stream.upload(&[1.0, 2.0, 3.0])?, &host)?;
/// assert_eq!(*host.read()?, [1.0, 2.0, 3.0]); // waits for the copy
/// # Ok::<(), hip::Error>(())
/// ```
#[doc(alias("PinnedHostSlice", "hipHostFree", "cudaFreeHost"))]
pub struct PinnedBuffer<T: Pod> {
    allocation: Arc<Allocation>,
    /// What `allocation` holds.
    pub(crate) memory: Arc<GuardedMemory>,
    /// Where the devices see it.
    address: usize,
    /// Where the host sees it, which can be elsewhere if it is registered. Its provenance is exposed.
    pub(crate) host_address: usize,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl Device {
    /// Allocates `len` zeroed elements of pinned host memory. Works during a capture.
    #[doc(alias("hipHostMalloc", "cudaMallocHost", "cudaHostAlloc", "cuMemHostAlloc"))]
    pub fn alloc_pinned<T: Pod>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        let call = Call::here("Device::alloc_pinned");
        process::ensure_usable()?;
        let bytes = byte_size(call, len, size_of::<T>())?;
        check_alignment::<T>(call, "pinned", HostBlock::ALIGNMENT)?;
        let block = self.inner.host.allocate(bytes)?;
        // SAFETY: the block is at least that large, and is ours alone.
        unsafe { block.start().write_bytes(0, bytes) };
        let address = block.start().expose_provenance();
        // SAFETY: the block holds that many aligned and zeroed elements.
        Ok(unsafe {
            PinnedBuffer::new(
                GuardedMemory::new(block, self.ordinal(), false),
                address,
                address,
                len,
            )
        })
    }
}

impl<T: Pod> PinnedBuffer<T> {
    /// # Safety
    /// `memory` owns `len` aligned and initialised elements at the exposed `host_address`, which the
    /// devices see at `address`. Nothing else uses them.
    pub(super) unsafe fn new(
        memory: Arc<GuardedMemory>,
        address: usize,
        host_address: usize,
        len: usize,
    ) -> Self {
        let allocation = Allocation::new(Source::Guarded(Arc::clone(&memory)));
        Self { allocation, memory, address, host_address, len, element: PhantomData }
    }

    /// The caller has checked that the view lies within this, and is aligned.
    fn view<U: Pod>(&self, byte_offset: usize, len: usize) -> PinnedBuffer<U> {
        PinnedBuffer {
            allocation: Arc::clone(&self.allocation),
            memory: Arc::clone(&self.memory),
            address: self.address + byte_offset,
            host_address: self.host_address + byte_offset,
            len,
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A view of some of its elements.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = resolve_range("PinnedBuffer::slice", range, self.len)?;
        Ok(self.view(range.start * size_of::<T>(), range.len()))
    }

    /// The size of all its elements.
    pub fn size_in_bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// Where kernels see it, for a struct or a table of pointers. Give such a launch
    /// [`uses`](crate::Launch::uses) with a [`device_view`](Self::device_view). The host's address
    /// is that of a guard's slice, and can differ for registered memory.
    #[doc(alias("hipHostGetDevicePointer", "cudaHostGetDevicePointer"))]
    pub fn address(&self) -> usize {
        self.address
    }

    /// A view of its bytes.
    #[must_use]
    pub fn to_bytes(&self) -> PinnedBuffer<u8> {
        self.view(0, self.size_in_bytes())
    }

    /// A view of the same bits as another type. The address must be aligned for that type, and the
    /// size must be a multiple of its size.
    pub fn cast<U: Pod>(&self) -> Result<PinnedBuffer<U>> {
        let (bytes, name) = (self.size_in_bytes(), std::any::type_name::<U>());
        let count = |address| recount(address, bytes, size_of::<U>(), align_of::<U>(), &name);
        count(self.address).and(count(self.host_address)).map(|len| self.view(0, len))
    }

    /// The same memory as a buffer of `device`, for collectives, fills, BLAS and all else that takes
    /// a [`Buffer`]. Nothing is copied. Its uses count as transfers, so guards wait for them.
    ///
    /// Before HIP 7 only kernels and [`Buffer::device_ptr`] take it, and the rest gives `Unsupported`.
    #[must_use]
    pub fn device_view(&self, device: &Device) -> Buffer<T> {
        Buffer::new(device, Arc::clone(&self.allocation), self.address, self.len, ())
    }

    /// Blocks until its transfers are done, and lends it for reading.
    ///
    /// # Errors
    /// If a write guard is open, if failed work wrote to it, or if it must wait where a capture's mode
    /// forbids that.
    #[track_caller]
    pub fn read(&self) -> Result<PinnedRead<'_, T>> {
        self.open(Call::here("PinnedBuffer::read"), GuardKind::Shared).map(PinnedRead)
    }

    /// Blocks until its transfers are done, and lends it for writing.
    ///
    /// # Errors
    /// As for [`read`](Self::read), and also if a read guard is open.
    #[track_caller]
    pub fn write(&self) -> Result<PinnedWrite<'_, T>> {
        self.open(Call::here("PinnedBuffer::write"), GuardKind::Exclusive).map(PinnedWrite)
    }

    pub(super) fn open(&self, call: Call, kind: GuardKind) -> Result<HostGuard<'_, T>> {
        // SAFETY: `new`'s caller vouched for the elements, and a view lies within them.
        unsafe { HostGuard::open(call, &self.memory, kind, self.host_address, self.len) }
    }
}

impl<'env> Submission<'env> {
    /// Declares that the work may read and write `buffer`, and returns its address.
    pub fn pinned<T: Pod>(&mut self, buffer: &'env PinnedBuffer<T>) -> Result<*mut c_void> {
        buffer.span().declare(self, Access::Write, Reach::Lent)
    }
}

impl<T: Pod> Memory<T> for PinnedBuffer<T> {}

impl<T: Pod> AsSpan<T> for PinnedBuffer<T> {
    #[inline(always)]
    fn span(&self) -> Span<'_, T> {
        let operand = Operand { allocation: &self.allocation, device: None };
        Span { operand, address: self.address, len: self.len, tag: () }
    }
}

impl<'a, T: Pod> KernelArg<'a> for &'a PinnedBuffer<T> {}

impl<'a, T: Pod> Sealed<'a> for &'a PinnedBuffer<T> {
    #[inline(always)]
    fn pass_to(self, add: impl FnOnce(&[u8], Option<Operand<'a>>)) {
        add(&self.address.to_ne_bytes(), Some(self.span().operand));
    }
}

impl<T: Pod> Clone for PinnedBuffer<T> {
    fn clone(&self) -> Self {
        self.view(0, self.len)
    }
}

impl<T: Pod> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer")
            .field("type", &format_args!("{}", std::any::type_name::<T>()))
            .field("len", &self.len)
            .finish()
    }
}

/// A pinned or managed buffer as a slice. Transfers and graph launches that use it fail until this is
/// dropped.
#[must_use]
pub struct PinnedRead<'a, T: Pod>(pub(super) HostGuard<'a, T>);

/// A pinned or managed buffer as a mutable slice. Transfers and graph launches that use it fail until
/// this is dropped.
#[must_use]
pub struct PinnedWrite<'a, T: Pod>(pub(super) HostGuard<'a, T>);

impl<T: Pod> Deref for PinnedRead<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.elements()
    }
}

impl<T: Pod> Deref for PinnedWrite<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.elements()
    }
}

impl<T: Pod> DerefMut for PinnedWrite<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: `write` opened the guard as exclusive.
        unsafe { self.0.elements_mut() }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for PinnedRead<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for PinnedWrite<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
