//! The memory that a host closure can borrow.

use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use bytemuck::Pod;

use super::managed::ManagedBuffer;
use super::pinned::PinnedBuffer;
use crate::memory::GuardedMemory;

/// What [`Stream::run_on_host_with`](crate::Stream::run_on_host_with) lends to its closure: a
/// [`PinnedBuffer`], a [`ManagedBuffer`], a tuple of up to four of these, or a `Vec` of them.
#[diagnostic::on_unimplemented(
    message = "a host closure cannot borrow `{Self}`",
    note = "pass a clone of a `PinnedBuffer` or a `ManagedBuffer`, or a tuple or a `Vec` of those"
)]
pub trait HostData: AsParts + Send + 'static {
    /// What the closure gets: a mutable slice in the place of each buffer.
    type Slices<'a>;

    /// # Safety
    /// The parts do not overlap, and nothing else uses them while the result lives.
    #[doc(hidden)]
    unsafe fn lend(&mut self) -> Self::Slices<'_>;
}

/// Seals [`HostData`]: users cannot name this trait.
pub trait AsParts {
    #[doc(hidden)]
    fn add_parts(&self, parts: &mut Vec<HostPart>);
}

/// One buffer of some [`HostData`].
#[allow(missing_debug_implementations, reason = "it is public only for sealed traits")]
pub struct HostPart {
    pub(crate) memory: Arc<GuardedMemory>,
    /// The host's addresses of its bytes.
    pub(crate) bytes: Range<usize>,
}

impl<T: Pod> HostData for PinnedBuffer<T> {
    type Slices<'a> = &'a mut [T];

    unsafe fn lend(&mut self) -> &mut [T] {
        let start = ptr::with_exposed_provenance_mut(self.host_address);
        // SAFETY: the buffer keeps that many valid elements, which the caller has to itself.
        unsafe { slice::from_raw_parts_mut(start, self.len()) }
    }
}

impl<T: Pod> AsParts for PinnedBuffer<T> {
    fn add_parts(&self, parts: &mut Vec<HostPart>) {
        let bytes = self.host_address..self.host_address + self.size_in_bytes();
        parts.push(HostPart { memory: Arc::clone(&self.memory), bytes });
    }
}

impl<T: Pod> HostData for ManagedBuffer<T> {
    type Slices<'a> = &'a mut [T];

    unsafe fn lend(&mut self) -> &mut [T] {
        // SAFETY: the caller's promise is the same.
        unsafe { self.guarded.lend() }
    }
}

impl<T: Pod> AsParts for ManagedBuffer<T> {
    fn add_parts(&self, parts: &mut Vec<HostPart>) {
        self.guarded.add_parts(parts);
    }
}

impl<D: HostData> HostData for Vec<D> {
    type Slices<'a> = Vec<D::Slices<'a>>;

    unsafe fn lend(&mut self) -> Self::Slices<'_> {
        // SAFETY: the caller's promise covers each item.
        self.iter_mut().map(|item| unsafe { item.lend() }).collect()
    }
}

impl<D: HostData> AsParts for Vec<D> {
    fn add_parts(&self, parts: &mut Vec<HostPart>) {
        self.iter().for_each(|item| item.add_parts(parts));
    }
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),+))+) => {$(
        impl<$($item: HostData),+> HostData for ($($item,)+) {
            type Slices<'a> = ($($item::Slices<'a>,)+);

            unsafe fn lend(&mut self) -> Self::Slices<'_> {
                // SAFETY: the caller's promise covers each item.
                unsafe { ($(self.$index.lend(),)+) }
            }
        }

        impl<$($item: HostData),+> AsParts for ($($item,)+) {
            fn add_parts(&self, parts: &mut Vec<HostPart>) {
                $(self.$index.add_parts(parts);)+
            }
        }
    )+};
}

tuples! { (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }
