//! Copies between device buffers and pinned buffers.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering;

use hip_sys::hipMemcpyKind;

use super::bounce;
use super::shape::Copy2d;
use crate::base::{Call, Element, Result, State};
use crate::buffer::{AsSpan, Buffer, Memory, Span};
use crate::device::Device;
use crate::driver::{Attribute, ffi};
use crate::stream::Stream;
use crate::submit::{Reach, Submission};
use crate::track::Access;

impl<S: State> Stream<S> {
    /// Copies between two buffers of this device, or between one and a pinned buffer. Either side
    /// can also be a managed buffer. On HIP, a copy within the device's own host memory blocks until
    /// the stream has run it.
    ///
    /// # Errors
    /// If their lengths or types differ, or if they overlap.
    #[inline]
    #[track_caller]
    #[doc(alias(
        "hipMemcpyAsync",
        "hipMemcpyDtoDAsync",
        "cudaMemcpyAsync",
        "memcpy_dtod",
        "cuMemcpyAsync",
        "cuMemcpyDtoDAsync"
    ))]
    pub fn copy<T: Element>(
        &self,
        source: &impl Memory<T>,
        destination: &impl Memory<T>,
    ) -> Result<()> {
        self.copy_within(
            Call::here("Stream::copy"),
            &source.span(),
            &destination.span(),
            Reach::OwnDevice,
        )
    }

    /// Allocates a buffer on this stream, and enqueues copying `source`, of the same device, into it.
    /// Cloning a [`Buffer`] copies only the handle.
    ///
    /// ```
    /// # hip::Runtime::builder().fall_back_to_emulator().init()?;
    /// let stream = hip::Device::new(0)?.stream()?;
    /// let original = stream.upload(&[1, 2, 3])?;
    /// let (shared, separate) = (original.clone(), stream.duplicate(&original)?);
    /// stream.zero(&original)?;
    /// assert_eq!(stream.download(&shared)?, [0, 0, 0]);
    /// assert_eq!(stream.download(&separate)?, [1, 2, 3]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias("clone_dtod", "try_clone"))]
    pub fn duplicate<T: Element>(&self, source: &Buffer<T>) -> Result<Buffer<T>> {
        let destination = self.alloc_like(source, source.len())?;
        self.copy(source, &destination).map(|()| destination)
    }

    /// Like [`copy`](Self::copy), between this device and another, in either direction. It needs no
    /// peer access, but is faster with it.
    #[track_caller]
    #[doc(alias(
        "hipMemcpyPeerAsync",
        "cudaMemcpyPeerAsync",
        "hipMemcpyPeer",
        "cudaMemcpyPeer",
        "cuMemcpyPeerAsync"
    ))]
    pub fn copy_peer<T: Element>(&self, source: &Buffer<T>, destination: &Buffer<T>) -> Result<()> {
        let call = Call::here("Stream::copy_peer");
        self.check_peers(call, source.device(), destination.device())?;
        // Not `hipMemcpyPeerAsync`, which HIP runs at once even on a capturing stream.
        self.copy_within(call, &source.span(), &destination.span(), Reach::AnyDevice)
    }

    /// Copies a rectangle between strided buffers. It takes the same kinds of buffer as
    /// [`copy`](Self::copy), but their lengths may differ. The ranges from the rectangle's first
    /// element to its last must not overlap.
    ///
    /// On AMD each row is a copy of its own if a side is virtual memory, and in a capture if neither
    /// side is memory on this device.
    #[track_caller]
    #[doc(alias(
        "hipMemcpy2DAsync",
        "cudaMemcpy2DAsync",
        "hipMemcpy2D",
        "cudaMemcpy2D",
        "cuMemcpy2DAsync"
    ))]
    pub fn copy_2d<T: Element>(
        &self,
        source: &impl Memory<T>,
        destination: &impl Memory<T>,
        shape: Copy2d,
    ) -> Result<()> {
        let call = Call::here("Stream::copy_2d");
        self.copy_rectangle(call, source.span(), destination.span(), shape, Reach::OwnDevice)
    }

    /// Like [`copy_2d`](Self::copy_2d), between this device and another, in either direction. Unless
    /// this device has [peer access](Device::enable_peer_access) to the other, each row is a copy of
    /// its own.
    #[track_caller]
    #[doc(alias("cudaMemcpy3DPeerAsync", "cuMemcpy3DPeerAsync"))]
    pub fn copy_2d_peer<T: Element>(
        &self,
        source: &Buffer<T>,
        destination: &Buffer<T>,
        shape: Copy2d,
    ) -> Result<()> {
        let call = Call::here("Stream::copy_2d_peer");
        self.check_peers(call, source.device(), destination.device())?;
        self.copy_rectangle(call, source.span(), destination.span(), shape, Reach::AnyDevice)
    }

    /// One end of a copy must be this stream's device.
    fn check_peers(&self, call: Call, from: &Device, to: &Device) -> Result<()> {
        match self.device() {
            own if own == from || own == to => Ok(()),
            own => {
                let [own, from, to] = [own, from, to].map(Device::ordinal);
                Err(call.bad_argument(format!(
                    "a stream of device {own} cannot copy from device {from} to device {to}"
                )))
            }
        }
    }

    pub(super) fn copy_rectangle<T: Element>(
        &self,
        call: Call,
        mut source: Span<'_, T>,
        mut destination: Span<'_, T>,
        shape: Copy2d,
        reach: Reach,
    ) -> Result<()> {
        source.len = shape.extent(call, "source", shape.source_pitch, source.len)?;
        destination.len =
            shape.extent(call, "destination", shape.destination_pitch, destination.len)?;
        if source.len == destination.len && source.len == shape.rows * shape.width {
            return self.copy_within(call, &source, &destination, reach);
        }
        if bounce::is_needed(self.device(), [source.operand, destination.operand]) {
            return self.bounce_copy(call, [&source, &destination], shape, reach);
        }
        self.submit(call, |work| {
            work.declare_copy(&source, &destination, reach)?;
            // SAFETY: both sides are declared, and as long as their extents. There are several rows.
            unsafe { work.copy_rows(&source, &destination, shape) }
        })
    }

    #[inline]
    pub(super) fn copy_within<T: Element>(
        &self,
        call: Call,
        source: &Span<'_, T>,
        destination: &Span<'_, T>,
        reach: Reach,
    ) -> Result<()> {
        if bounce::is_needed(self.device(), [source.operand, destination.operand])
            && source.len == destination.len
            && source.len > 0
        {
            return self.bounce_copy(
                call,
                [source, destination],
                Copy2d::new(1, source.len),
                reach,
            );
        }
        self.submit(call, |work| work.copy_spans(source, destination, reach))
    }
}

/// Whether a side is on a device without peer access, or `Workarounds::copies_rows_singly` applies.
fn needs_rows<T: Element>(work: &Submission<'_>, sides: [&Span<'_, T>; 2]) -> bool {
    let is_local = |side: &&Span<'_, T>| {
        side.operand.device == Some(work.device()) && side.operand.allocation.guarded().is_none()
    };
    let own = work.device();
    let lacks_access = |device: &Device| {
        device != own && !own.inner.peers[device.ordinal()].load(Ordering::Acquire)
    };
    sides.iter().filter_map(|side| side.operand.device).any(lacks_access)
        || work.context().workarounds.copies_rows_singly
            && (sides.iter().any(|side| side.operand.allocation.is_virtual())
                || work.capture.is_some() && !sides.iter().any(is_local))
}

/// The direction of a copy and the size of its elements.
#[inline]
fn plan<T: Element>(
    work: &Submission<'_>,
    source: &Span<'_, T>,
    destination: &Span<'_, T>,
) -> Result<(hipMemcpyKind, usize)> {
    let call = work.call;
    if source.tag != destination.tag {
        return Err(call.bad_argument(format_args!(
            "the source holds {}, and the destination {}",
            T::name_from_tag(source.tag),
            T::name_from_tag(destination.tag)
        )));
    }
    let size = T::size_from_tag(source.tag);
    let is_managed = |span: &Span<'_, T>| {
        span.operand.allocation.guarded().is_some_and(|memory| memory.is_managed)
    };
    let kind = match (source.operand.device, destination.operand.device) {
        (Some(_), Some(_)) => hipMemcpyKind::hipMemcpyDeviceToDevice,
        (None, Some(_)) => hipMemcpyKind::hipMemcpyHostToDevice,
        (Some(_), None) => hipMemcpyKind::hipMemcpyDeviceToHost,
        (None, None) if is_managed(source) || is_managed(destination) => {
            work.require_host_fills("a copy between managed memory and other host memory")?;
            hipMemcpyKind::hipMemcpyDefault
        }
        (None, None) => {
            return Err(call.bad_argument("both sides are host memory; copy through their guards"));
        }
    };
    let end = |span: &Span<'_, T>| span.address + span.len * size;
    if source.address.max(destination.address) < end(source).min(end(destination)) {
        return Err(call.bad_argument("the source and the destination overlap"));
    }
    Ok((kind, size))
}

impl<'env> Submission<'env> {
    /// Enqueues a copy between two buffers of the stream's device, as [`Stream::copy`] does.
    ///
    /// # Errors
    /// Also those of [`check_copy`](Self::check_copy).
    pub fn copy_buffer<T: Element>(
        &mut self,
        source: &'env Buffer<T>,
        destination: &'env Buffer<T>,
    ) -> Result<()> {
        self.check_copy(source, destination)?;
        // `submit_all` makes no device current.
        let _current = self.context().make_current()?;
        self.copy_spans(&source.span(), &destination.span(), Reach::OwnDevice)
    }

    #[inline]
    fn copy_spans<T: Element>(
        &mut self,
        source: &Span<'_, T>,
        destination: &Span<'_, T>,
        reach: Reach,
    ) -> Result<()> {
        if source.len != destination.len {
            return Err(self.call.bad_argument(format_args!(
                "the source has {} elements, and the destination {}",
                source.len, destination.len
            )));
        }
        let (kind, size) = self.declare_copy(source, destination, reach)?;
        let [from, to] =
            [source.address, destination.address].map(ptr::with_exposed_provenance_mut);
        // SAFETY: both have that many bytes, do not overlap, and outlive the copy.
        unsafe { self.copy(from, to, source.len * size, kind) }
    }

    /// Checks the sides of a copy, and declares them. Returns what [`plan`] does.
    #[inline]
    pub(super) fn declare_copy<T: Element>(
        &mut self,
        source: &Span<'_, T>,
        destination: &Span<'_, T>,
        reach: Reach,
    ) -> Result<(hipMemcpyKind, usize)> {
        let planned = plan(self, source, destination)?;
        self.declare(source.operand, Access::Read, reach)?;
        self.declare(destination.operand, Access::Write, reach).map(|()| planned)
    }

    /// # Safety
    /// Both sides are declared, and the rectangle lies within them. Its pitches in bytes do not overflow.
    pub(super) unsafe fn copy_rows<T: Element>(
        &self,
        source: &Span<'_, T>,
        destination: &Span<'_, T>,
        shape: Copy2d,
    ) -> Result<()> {
        let (mut kind, size) = plan(self, source, destination)?;
        // Told that a view of host memory is the device's, HIP runs a graph's 2D copy only as it
        // instantiates the graph.
        let is_view = |side: &Span<'_, T>| {
            side.operand.device.and(side.operand.allocation.guarded()).is_some()
        };
        if is_view(source) || is_view(destination) {
            kind = hipMemcpyKind::hipMemcpyDefault;
        }
        let [width, from_pitch, to_pitch] =
            [shape.width, shape.source_pitch, shape.destination_pitch].map(|count| count * size);
        let [from, to] =
            [source.address, destination.address].map(ptr::with_exposed_provenance_mut::<c_void>);
        let (context, rows) = (self.context(), shape.rows);
        let is_whole = rows > 1 && !needs_rows(self, [source, destination]);
        if is_whole && from_pitch.max(to_pitch) <= context.attribute(Attribute::MaxPitch)? {
            self.note_special_copy()?;
            // SAFETY: both rectangles lie within their buffers, which outlive the copy.
            return unsafe {
                ffi!(
                    context,
                    hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, rows, kind, self.raw())
                )
            };
        }
        // SAFETY: as above, row by row.
        (0..rows).try_for_each(|row| unsafe {
            let from = from.wrapping_byte_add(row * from_pitch);
            self.copy(from, to.wrapping_byte_add(row * to_pitch), width, kind)
        })
    }

    /// # Safety
    /// Both ranges are valid for `bytes`, are of the kinds that `kind` says, do not overlap, and
    /// outlive the copy.
    #[inline]
    pub(super) unsafe fn copy(
        &self,
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
        kind: hipMemcpyKind,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the memory, and the enqueue lock keeps the stream open.
        unsafe { ffi!(self.context(), hipMemcpyAsync(to, from, bytes, kind, self.raw())) }
    }
}
