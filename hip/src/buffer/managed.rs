//! Managed memory, which the driver moves to whichever processor uses it.

use std::ffi::c_int;
use std::ops::RangeBounds;
use std::{fmt, ptr};

use bytemuck::Pod;
use hip_sys::hipMemoryAdvise;

use super::device::Buffer;
use super::pinned::{PinnedBuffer, PinnedRead, PinnedWrite};
use super::traits::{AsSpan, KernelArg, Memory, Sealed, Span};
use super::view::{byte_size, check_alignment, resolve_range};
use crate::base::{Call, Result};
use crate::device::Device;
use crate::driver::{Attribute, ffi};
use crate::memory::{DirectBlock, GuardKind, GuardedMemory, Placement};
use crate::submit::Operand;

/// Memory that the host and every device use at one address. The driver moves its pages to where
/// they are used, so it can be larger than a device's memory.
///
/// The host accesses it through guards, under the rules of [`PinnedBuffer`]: a guard waits for the
/// work that uses the memory, and such work fails while a guard is open. Clones and views share the
/// memory, and guard it as a whole. Dropping returns at once. The memory is freed in the background
/// after its work and graphs, and is not cached.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// let device = hip::Device::new(0)?;
/// let stream = device.stream()?;
/// let numbers = device.alloc_managed::<u32>(3)?;
/// numbers.write()?.copy_from_slice(&[1, 2, 3]);
/// stream.prefetch(&numbers, &device)?;
/// stream.fill(&numbers.device_view(&device).slice(1..)?, 7)?;
/// assert_eq!(*numbers.read()?, [1, 7, 7]); // waits for the fill
/// # Ok::<(), hip::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "UnifiedSlice")]
pub struct ManagedBuffer<T: Pod> {
    /// The host and the devices take turns with it just as with pinned memory.
    pub(crate) guarded: PinnedBuffer<T>,
    /// The device that allocated it.
    device: Device,
}

/// A place for the pages of a [`ManagedBuffer`]. A `&Device` converts to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryLocation {
    /// The host's memory.
    #[doc(alias("hipCpuDeviceId", "cudaCpuDeviceId"))]
    Host,
    /// That device's memory.
    Device(Device),
}

/// A hint for [`ManagedBuffer::advise`]. It changes only the speed, and never a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias("hipMemoryAdvise", "cudaMemoryAdvise"))]
pub enum Advice {
    /// Whether it is seldom written, so that each reader may keep a copy.
    ReadMostly(bool),
    /// Where its pages should stay, if anywhere.
    PreferredLocation(Option<MemoryLocation>),
    /// Whether that processor should keep it mapped, and so use it where it is without a fault.
    AccessedBy(MemoryLocation, bool),
}

impl From<&Device> for MemoryLocation {
    fn from(device: &Device) -> Self {
        Self::Device(device.clone())
    }
}

impl MemoryLocation {
    pub(crate) fn raw(&self) -> c_int {
        match self {
            Self::Host => hip_sys::compat::hipCpuDeviceId,
            Self::Device(device) => device.inner.context.raw(),
        }
    }
}

impl Device {
    /// Allocates `len` elements of managed memory with unspecified contents. Works during a capture.
    ///
    /// Where HIP cannot move pages, as [`Attribute::ManagedMemory`] tells, it gives pinned memory and
    /// ignores prefetches and advice.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) on an NVIDIA device without
    /// [`Attribute::ConcurrentManagedAccess`], where the host would crash if it used the memory
    /// while any kernel runs.
    #[doc(alias("hipMallocManaged", "cudaMallocManaged", "cuMemAllocManaged", "alloc_unified"))]
    pub fn alloc_managed<T: Pod>(&self, len: usize) -> Result<ManagedBuffer<T>> {
        const FEATURE: &str = "managed memory";
        let (call, context) = (Call::here("Device::alloc_managed"), self.context()?);
        // The drivers refuse a size of zero, and an empty slice still needs an address.
        let bytes = byte_size(call, len, size_of::<T>())?.max(1);
        check_alignment::<T>(call, "managed", DirectBlock::ALIGNMENT)?;
        if context.driver.capabilities.may_lock_managed_memory {
            context.require(Attribute::ConcurrentManagedAccess, FEATURE)?;
        }
        // SAFETY: the output is writable, and gets memory that `hipFree` frees.
        let block = unsafe {
            DirectBlock::new(&self.inner.pool, bytes, Placement::Managed, |start| {
                ffi!(context, hipMallocManaged(start, bytes, hip_sys::hipMemAttachGlobal))
            })
        }
        .map_err(|error| context.explain_refusal(FEATURE, error))?;
        let (address, memory) = (block.address, GuardedMemory::new(block, self.ordinal(), true));
        // SAFETY: the block has that many aligned elements. Its pages come from the system, and any
        // bits are a valid `Pod`.
        let guarded = unsafe { PinnedBuffer::new(memory, address, address, len) };
        Ok(ManagedBuffer { guarded, device: self.clone() })
    }
}

impl<T: Pod> ManagedBuffer<T> {
    fn view<U: Pod>(&self, guarded: PinnedBuffer<U>) -> ManagedBuffer<U> {
        ManagedBuffer { guarded, device: self.device.clone() }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.guarded.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.guarded.is_empty()
    }

    /// The size of all its elements.
    pub fn size_in_bytes(&self) -> usize {
        self.guarded.size_in_bytes()
    }

    /// Where it starts. See [`PinnedBuffer::address`].
    pub fn address(&self) -> usize {
        self.guarded.address()
    }

    /// A view of some of its elements.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = resolve_range("ManagedBuffer::slice", range, self.len())?;
        Ok(self.view(self.guarded.slice(range)?))
    }

    /// A view of its bytes.
    #[must_use]
    pub fn to_bytes(&self) -> ManagedBuffer<u8> {
        self.view(self.guarded.to_bytes())
    }

    /// A view of the same bits as another type. See [`PinnedBuffer::cast`].
    pub fn cast<U: Pod>(&self) -> Result<ManagedBuffer<U>> {
        Ok(self.view(self.guarded.cast()?))
    }

    /// The same memory as a buffer of `device`. See [`PinnedBuffer::device_view`].
    #[must_use]
    pub fn device_view(&self, device: &Device) -> Buffer<T> {
        self.guarded.device_view(device)
    }

    /// Blocks until the work that uses it is done, and lends it for reading. It fails as
    /// [`PinnedBuffer::read`] does.
    #[track_caller]
    pub fn read(&self) -> Result<PinnedRead<'_, T>> {
        self.guarded.open(Call::here("ManagedBuffer::read"), GuardKind::Shared).map(PinnedRead)
    }

    /// Blocks until the work that uses it is done, and lends it for writing. It fails as
    /// [`PinnedBuffer::write`] does.
    #[track_caller]
    pub fn write(&self) -> Result<PinnedWrite<'_, T>> {
        self.guarded.open(Call::here("ManagedBuffer::write"), GuardKind::Exclusive).map(PinnedWrite)
    }

    /// Tells the driver how the pages of this view will be used. It takes effect at once, not in
    /// stream order, and works during a capture.
    #[doc(alias("hipMemAdvise", "cudaMemAdvise", "cuMemAdvise"))]
    pub fn advise(&self, advice: Advice) -> Result<()> {
        use hipMemoryAdvise as A;
        let context = self.device.context()?;
        let own = context.raw();
        let (advice, location) = match advice {
            Advice::ReadMostly(true) => (A::hipMemAdviseSetReadMostly, own),
            Advice::ReadMostly(false) => (A::hipMemAdviseUnsetReadMostly, own),
            Advice::PreferredLocation(Some(at)) => (A::hipMemAdviseSetPreferredLocation, at.raw()),
            Advice::PreferredLocation(None) => (A::hipMemAdviseUnsetPreferredLocation, own),
            Advice::AccessedBy(user, true) => (A::hipMemAdviseSetAccessedBy, user.raw()),
            Advice::AccessedBy(user, false) => (A::hipMemAdviseUnsetAccessedBy, user.raw()),
        };
        if self.is_empty() {
            return Ok(());
        }
        let _current = context.enter()?;
        let (start, bytes) = (ptr::with_exposed_provenance(self.address()), self.size_in_bytes());
        // SAFETY: the range is live managed memory, whose contents do not change.
        unsafe { ffi!(context, hipMemAdvise(start, bytes, advice, location)) }
            .map_err(|error| context.explain_refusal("this advice", error))
    }
}

impl<T: Pod> Memory<T> for ManagedBuffer<T> {}

impl<T: Pod> AsSpan<T> for ManagedBuffer<T> {
    #[inline(always)]
    fn span(&self) -> Span<'_, T> {
        self.guarded.span()
    }
}

impl<'a, T: Pod> KernelArg<'a> for &'a ManagedBuffer<T> {}

impl<'a, T: Pod> Sealed<'a> for &'a ManagedBuffer<T> {
    #[inline(always)]
    fn pass_to(self, add: impl FnOnce(&[u8], Option<Operand<'a>>)) {
        (&self.guarded).pass_to(add);
    }
}

impl<T: Pod> fmt::Debug for ManagedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManagedBuffer")
            .field("type", &format_args!("{}", std::any::type_name::<T>()))
            .field("len", &self.len())
            .finish()
    }
}
