//! What a kind of memory implements so that copies and kernels accept it.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;

use crate::base::{Element, Result};
use crate::submit::{Operand, Reach, Submission};
use crate::track::Access;

/// Memory that the device can copy to and from: a [`Buffer`](crate::Buffer), a
/// [`PinnedBuffer`](crate::PinnedBuffer) or a [`ManagedBuffer`](crate::ManagedBuffer).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Buffer<{T}>` or a `PinnedBuffer<{T}>`",
    note = "slices go through `upload_into` and `download_into`"
)]
pub trait Memory<T: Element>: AsSpan<T> {}

/// Seals [`Memory`]: users cannot name this trait.
pub trait AsSpan<T: Element> {
    #[doc(hidden)]
    fn span(&self) -> Span<'_, T>;
}

/// Some elements of an operand.
#[allow(missing_debug_implementations, reason = "it is public only for sealed traits")]
pub struct Span<'a, T: Element> {
    pub(crate) operand: Operand<'a>,
    /// Its provenance is exposed.
    pub(crate) address: usize,
    pub(crate) len: usize,
    pub(crate) tag: T::ElementTag,
}

impl<'a, T: Element> Span<'a, T> {
    /// Some of its bytes, which lie within it.
    pub(crate) fn bytes(&self, start: usize, len: usize) -> Span<'a, u8> {
        debug_assert!(start + len <= self.len * T::size_from_tag(self.tag));
        Span { operand: self.operand, address: self.address + start, len, tag: () }
    }

    /// Declares that `work` uses the elements, and returns their address.
    #[inline]
    pub(crate) fn declare(
        &self,
        work: &mut Submission<'_>,
        access: Access,
        reach: Reach,
    ) -> Result<*mut c_void> {
        work.declare(self.operand, access, reach)?;
        Ok(ptr::with_exposed_provenance_mut(self.address))
    }
}

/// What a kernel can take: any [`Pod`] by value, and a reference to any [`Memory`] as a pointer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "pass a `Pod` by value, or a buffer by shared reference; a `bool` goes as `u8`, and null as `0_usize`",
    note = "a struct must be `#[repr(C)]` and derive `bytemuck::Pod`, with its padding written out as fields"
)]
#[doc(alias("DeviceRepr", "PushKernelArg"))]
pub trait KernelArg<'a>: Sealed<'a> {}

/// Seals [`KernelArg`]: users cannot name this trait.
pub trait Sealed<'a> {
    /// Calls `add` with the bytes that the kernel gets, and with the memory that they point to.
    #[doc(hidden)]
    fn pass_to(self, add: impl FnOnce(&[u8], Option<Operand<'a>>))
    where
        Self: Sized;
}

impl<T: Pod> KernelArg<'_> for T {}

impl<'a, T: Pod> Sealed<'a> for T {
    #[inline(always)]
    fn pass_to(self, add: impl FnOnce(&[u8], Option<Operand<'a>>)) {
        add(bytemuck::bytes_of(&self), None);
    }
}
