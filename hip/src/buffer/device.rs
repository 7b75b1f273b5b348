//! Device memory.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use super::traits::{AsSpan, KernelArg, Memory, Sealed, Span};
use super::view::{self, byte_size, resolve_range};
use crate::base::{Call, DType, Dyn, Element, Error, Numeric, Result, Scalar};
use crate::device::Device;
use crate::memory::{Allocation, AllocationRef};
use crate::submit::{Operand, Reach, Submission};
use crate::track::Access;

/// A range of device memory that holds elements of type `T`.
///
/// It is a reference-counted handle: clones and views share the memory, and making one never blocks
/// or calls the driver. Device memory is never behind a Rust reference, so writing to it needs no
/// `&mut`. To copy the contents, use [`Stream::duplicate`](crate::Stream::duplicate). Two streams
/// that race on it compute wrong numbers, but never use freed memory.
///
/// Dropping the last handle returns at once, on any thread and during a capture. The memory is
/// reused only after all work and graphs that use it.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// let stream = hip::Device::new(0)?.stream()?;
/// let numbers = stream.upload(&[1_u32, 2, 3, 4])?;
/// stream.fill(&numbers.slice(2..)?, 9)?;
/// assert_eq!(stream.download(&numbers)?, [1, 2, 9, 9]);
/// # Ok::<(), hip::Error>(())
/// ```
#[doc(alias(
    "hipDeviceptr_t",
    "CUdeviceptr",
    "CudaSlice",
    "CudaView",
    "hipFree",
    "cudaFree",
    "CudaViewMut",
    "hipFreeAsync",
    "cudaFreeAsync",
    "cuMemFree"
))]
pub struct Buffer<T: Element> {
    pub(crate) allocation: AllocationRef,
    device: Device,
    address: usize,
    len: usize,
    pub(crate) tag: T::ElementTag,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> Buffer<T> {
    #[inline]
    pub(crate) fn new(
        device: &Device,
        allocation: Arc<Allocation>,
        address: usize,
        len: usize,
        tag: T::ElementTag,
    ) -> Self {
        Self {
            allocation: allocation.into(),
            device: device.clone(),
            address,
            len,
            tag,
            element: PhantomData,
        }
    }

    /// Like [`to_bytes`](Self::to_bytes), but the result does not keep the memory alive.
    ///
    /// # Safety
    /// It must not be dropped, nor be used once `self` has gone.
    #[inline]
    pub(super) unsafe fn to_uncounted_bytes(&self) -> ManuallyDrop<Buffer<u8>> {
        let (device, address, len) = (self.device.clone(), self.address, self.size_in_bytes());
        // SAFETY: the copy is never dropped, and `self` keeps what it refers to.
        let allocation = unsafe { std::ptr::read(&raw const self.allocation) };
        ManuallyDrop::new(Buffer {
            allocation,
            device,
            address,
            len,
            tag: (),
            element: PhantomData,
        })
    }

    #[inline]
    fn view<U: Element>(&self, byte_offset: usize, len: usize, tag: U::ElementTag) -> Buffer<U> {
        Buffer::new(
            &self.device,
            Arc::clone(&self.allocation),
            self.address + byte_offset,
            len,
            tag,
        )
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The size of all its elements.
    #[inline]
    pub fn size_in_bytes(&self) -> usize {
        self.len * T::size_from_tag(self.tag)
    }

    /// The size of one element in bytes.
    #[inline]
    pub fn element_size(&self) -> usize {
        T::size_from_tag(self.tag)
    }

    /// The name of its element type, for messages.
    #[inline]
    pub fn element_name(&self) -> &'static str {
        T::name_from_tag(self.tag)
    }

    /// The device that it is on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Where it starts, for comparing and printing. To give the address to foreign code, use
    /// [`device_ptr`](Self::device_ptr), which keeps the memory alive for that work.
    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    #[inline]
    pub(crate) fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// Whether the two share any byte.
    #[inline]
    #[must_use]
    pub fn overlaps<U: Element>(&self, other: &Buffer<U>) -> bool {
        self.address.max(other.address)
            < (self.address + self.size_in_bytes()).min(other.address + other.size_in_bytes())
    }

    /// A view of some of its elements.
    #[inline]
    #[doc(alias = "slice_mut")]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = resolve_range("Buffer::slice", range, self.len)?;
        Ok(self.view(range.start * T::size_from_tag(self.tag), range.len(), self.tag))
    }

    /// Views of the elements before `index`, and of the rest.
    pub fn split_at(&self, index: usize) -> Result<(Self, Self)> {
        Ok((self.slice(..index)?, self.slice(index..)?))
    }

    /// Consecutive views of `len` elements each. The last may be shorter.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the host has no room for that many views.
    pub fn chunks(&self, len: usize) -> Result<Vec<Self>> {
        if len == 0 {
            return Err(
                Call::here("Buffer::chunks").bad_argument("a chunk must have at least one element")
            );
        }
        let chunk = |start: usize| {
            self.view(start * T::size_from_tag(self.tag), len.min(self.len - start), self.tag)
        };
        let (mut chunks, count) = (Vec::new(), self.len.div_ceil(len));
        chunks.try_reserve_exact(count).map_err(|_| {
            Error::out_of_memory(count.saturating_mul(size_of::<Self>()), None).with_note(format!(
                "Buffer::chunks would make {count} views; Buffer::slice makes one"
            ))
        })?;
        chunks.extend((0..self.len).step_by(len).map(chunk));
        Ok(chunks)
    }

    /// A view of its bytes.
    #[inline]
    #[must_use]
    pub fn to_bytes(&self) -> Buffer<u8> {
        self.view(0, self.size_in_bytes(), ())
    }

    /// A view of the same bits as another type. The address must be aligned for that type, and the
    /// size must be a multiple of its size.
    #[doc(alias = "transmute")]
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        let len = view::recount(
            self.address,
            self.size_in_bytes(),
            size_of::<U>(),
            align_of::<U>(),
            &std::any::type_name::<U>(),
        )?;
        Ok(self.view(0, len, ()))
    }

    /// Like [`cast`](Self::cast), to a type chosen at run time.
    pub fn cast_dyn(&self, dtype: DType) -> Result<Buffer<Dyn>> {
        let len =
            view::recount(self.address, self.size_in_bytes(), dtype.size(), dtype.size(), &dtype)?;
        Ok(self.view(0, len, dtype))
    }
}

impl<T: Numeric> Buffer<T> {
    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        T::dtype_from_tag(self.tag)
    }

    /// A view that carries its type as a value.
    #[must_use]
    pub fn to_dyn(&self) -> Buffer<Dyn> {
        self.view(0, self.len, self.dtype())
    }
}

impl Buffer<Dyn> {
    /// A view as the Rust type that it holds. Unlike [`cast`](Self::cast), any other type is an error.
    pub fn downcast<T: Scalar>(&self) -> Result<Buffer<T>> {
        if self.tag != T::DTYPE {
            return Err(Call::here("Buffer::downcast").bad_argument(format!(
                "the buffer holds {}, not {}",
                self.tag,
                T::DTYPE
            )));
        }
        Ok(self.view(0, self.len, ()))
    }
}

impl<T: Pod> Buffer<T> {
    /// Adopts `len` elements of somebody else's device memory.
    ///
    /// `owner` is dropped, on a background thread, after the last view, work and graph that use the
    /// memory. If the pointer is refused, it is dropped at once.
    ///
    /// # Safety
    /// The range must be memory of `device` that stays valid until `owner` is dropped, and that no
    /// Rust reference points into. Work enqueued before this call must be ordered by the caller.
    #[doc(alias = "upgrade_device_ptr")]
    pub unsafe fn from_raw_parts(
        device: &Device,
        pointer: *mut T,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let call = Call::here("Buffer::from_raw_parts");
        let bytes = byte_size(call, len, size_of::<T>())?;
        let address = pointer.expose_provenance();
        if (pointer.is_null() && len > 0)
            || !pointer.is_aligned()
            || address.checked_add(bytes).is_none()
        {
            let name = std::any::type_name::<T>();
            return Err(call.bad_argument(format!(
                "{pointer:p} cannot be the address of {len} elements of {name}"
            )));
        }
        Ok(Self::new(device, Allocation::foreign(owner), address, len, ()))
    }
}

impl<'env> Submission<'env> {
    /// Declares that the work reads `buffer`, and returns its address.
    #[inline]
    pub fn read<T: Element>(&mut self, buffer: &'env Buffer<T>) -> Result<*const c_void> {
        self.declare(buffer.span().operand, Access::Read, Reach::OwnDevice)?;
        Ok(buffer.pointer())
    }

    /// Declares that the work writes, and may read, `buffer`, and returns its address.
    #[inline]
    pub fn write<T: Element>(&mut self, buffer: &'env Buffer<T>) -> Result<*mut c_void> {
        self.declare(buffer.span().operand, Access::Write, Reach::OwnDevice)?;
        Ok(buffer.pointer())
    }
}

impl<T: Element> Memory<T> for Buffer<T> {}

impl<T: Element> AsSpan<T> for Buffer<T> {
    #[inline(always)]
    fn span(&self) -> Span<'_, T> {
        let operand = Operand { allocation: &self.allocation, device: Some(&self.device) };
        Span { operand, address: self.address, len: self.len, tag: self.tag }
    }
}

impl<'a, T: Element> KernelArg<'a> for &'a Buffer<T> {}

impl<'a, T: Element> Sealed<'a> for &'a Buffer<T> {
    #[inline(always)]
    fn pass_to(self, add: impl FnOnce(&[u8], Option<Operand<'a>>)) {
        add(&self.address.to_ne_bytes(), Some(self.span().operand));
    }
}

impl<T: Element> Clone for Buffer<T> {
    #[inline]
    fn clone(&self) -> Self {
        self.view(0, self.len, self.tag)
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("type", &format_args!("{}", T::name_from_tag(self.tag)))
            .field("len", &self.len)
            .field("device", &self.device.ordinal())
            .field("address", &self.pointer())
            .finish()
    }
}
