//! Copies that go through a bounce buffer on the stream's device.
//!
//! See `Workarounds::bounces_foreign_host_copies`. A copy between host memory and that buffer is
//! always safe, whichever device allocated the host memory.

use std::mem::MaybeUninit;

use super::copy::Copy2d;
use crate::base::{Call, Element, Error, Result, State};
use crate::buffer::{AsSpan, Buffer, Span};
use crate::device::Device;
use crate::stream::Stream;
use crate::submit::{Operand, Reach, Submission};

/// A larger copy goes in parts, so that it needs little of the device's memory.
const MOST_BYTES: usize = 8 << 20;

/// Whether one side is host memory, and the other was allocated by a device that is not `own`.
#[inline]
pub(super) fn is_needed(own: &Device, [from, to]: [Operand<'_>; 2]) -> bool {
    from.allocation.guarded().is_some() && is_foreign(own, to)
        || to.allocation.guarded().is_some() && is_foreign(own, from)
}

/// The same for a copy whose other side is host memory of `own`, as in an upload.
fn is_foreign(own: &Device, side: Operand<'_>) -> bool {
    side.home() != Some(own.ordinal()) && own.inner.context.workarounds.bounces_foreign_host_copies
}

impl Submission<'_> {
    /// Checks that a library may copy between two buffers with `hipMemcpyAsync`. A call in place, with
    /// one address for both, copies nothing and so passes.
    ///
    /// # Errors
    /// `Unsupported` on HIP if one is host memory and the other was allocated by another device. HIP
    /// would run that copy on the other device's null stream, which can deadlock.
    #[inline]
    pub fn check_copy<T: Element>(
        &self,
        source: &Buffer<T>,
        destination: &Buffer<T>,
    ) -> Result<()> {
        if source.allocation.guarded().is_none() && destination.allocation.guarded().is_none() {
            return Ok(());
        }
        self.check_host_copy(source, destination)
    }

    #[cold]
    fn check_host_copy<T: Element>(
        &self,
        source: &Buffer<T>,
        destination: &Buffer<T>,
    ) -> Result<()> {
        let (own, sides) = (self.device(), [source.span().operand, destination.span().operand]);
        if source.is_empty() || source.address() == destination.address() || !is_needed(own, sides)
        {
            return Ok(());
        }
        let own = own.ordinal();
        let other = sides.iter().filter_map(Operand::home).find(|&home| home != own).unwrap_or(own);
        Err(Error::unsupported(
            "a library's copy of host memory on HIP",
            "memory that the stream's device allocated",
            format!("memory of device {other} on a stream of device {own}"),
        )
        .with_note("HIP can deadlock or crash on it; allocate that memory on the stream's device, or copy one side through a buffer of that device"))
    }
}

impl<S: State> Stream<S> {
    /// Whether an upload, a download or a wide fill of this buffer needs a bounce buffer.
    pub(super) fn must_bounce<T: Element>(&self, buffer: &Buffer<T>) -> bool {
        let own = self.device();
        !buffer.is_empty() && buffer.device() == own && is_foreign(own, buffer.span().operand)
    }

    /// The rectangle is not empty, and lies within both sides.
    #[cold]
    pub(super) fn bounce_copy<T: Element>(
        &self,
        call: Call,
        [source, destination]: [&Span<'_, T>; 2],
        shape: Copy2d,
        reach: Reach,
    ) -> Result<()> {
        let most = (MOST_BYTES / T::size_from_tag(source.tag)).max(1);
        let width = shape.width.min(most);
        let rows = shape.rows.min(most / width);
        let bounce: Buffer<T> = self.allocate(call, rows * width, source.tag)?;
        for row in (0..shape.rows).step_by(rows) {
            for column in (0..shape.width).step_by(width) {
                let part = Copy2d::new(rows.min(shape.rows - row), width.min(shape.width - column));
                let from = source.skip(row * shape.source_pitch + column);
                let to = destination.skip(row * shape.destination_pitch + column);
                let inward = part.source_pitch(shape.source_pitch);
                self.copy_rectangle(call, from, bounce.span(), inward, reach)?;
                let outward = part.destination_pitch(shape.destination_pitch);
                self.copy_rectangle(call, bounce.span(), to, outward, reach)?;
            }
        }
        Ok(())
    }

    pub(super) fn bounce_upload(&self, call: Call, data: &[u8], buffer: &Buffer<u8>) -> Result<()> {
        self.in_parts(call, buffer, 1, |start, part, bounce| {
            self.upload_bytes(call, &data[start..][..part.len()], bounce)?;
            self.copy_within(call, &bounce.span(), &part.span(), Reach::OwnDevice)
        })
    }

    pub(super) fn bounce_download(
        &self,
        call: Call,
        buffer: &Buffer<u8>,
        room: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        self.in_parts(call, buffer, 1, |start, part, bounce| {
            self.copy_within(call, &part.span(), &bounce.span(), Reach::OwnDevice)?;
            self.download_bytes(call, bounce, &mut room[start..][..part.len()])
        })
    }

    pub(super) fn bounce_fill(
        &self,
        call: Call,
        buffer: &Buffer<u8>,
        pattern: &[u8],
    ) -> Result<()> {
        self.in_parts(call, buffer, pattern.len(), |start, part, bounce| {
            if start == 0 {
                self.repeat(call, bounce, pattern)?;
            }
            self.copy_within(call, &bounce.span(), &part.span(), Reach::OwnDevice)
        })
    }

    /// Gives `transfer` the offset of each part, that part, and as much of one bounce buffer. The
    /// parts are multiples of `unit`.
    fn in_parts(
        &self,
        call: Call,
        buffer: &Buffer<u8>,
        unit: usize,
        mut transfer: impl FnMut(usize, &Buffer<u8>, &Buffer<u8>) -> Result<()>,
    ) -> Result<()> {
        let most = buffer.len().min((MOST_BYTES / unit).max(1) * unit);
        let bounce: Buffer<u8> = self.allocate(call, most, ())?;
        (0..buffer.len()).step_by(most).try_for_each(|start| {
            let len = most.min(buffer.len() - start);
            transfer(start, &buffer.slice(start..start + len)?, &bounce.slice(..len)?)
        })
    }
}
