//! Copies that go through a bounce buffer on the stream's device.
//!
//! See `Workarounds::bounces_foreign_host_copies`. A copy between host memory and that buffer is
//! always safe, whichever device allocated the host memory.

use std::mem::MaybeUninit;

use super::shape::Copy2d;
use crate::base::{Call, Element, Error, Result, State};
use crate::buffer::{AsSpan, Buffer, Span};
use crate::device::Device;
use crate::stream::Stream;
use crate::submit::{Operand, Reach, Submission};
use crate::track::Access;

/// A larger copy goes in parts, so that it needs little of the device's memory.
const MOST_BYTES: usize = 1 << 20;
const PURPOSE: &str =
    "on its device, since it copies host memory and another device allocated a side";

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

    /// The rectangle is not empty, and lies within both sides. They are declared once for all parts,
    /// so that no guard opens between two.
    #[cold]
    pub(super) fn bounce_copy<T: Element>(
        &self,
        call: Call,
        [source, destination]: [&Span<'_, T>; 2],
        shape: Copy2d,
        reach: Reach,
    ) -> Result<()> {
        let size = T::size_from_tag(source.tag);
        let [row_bytes, from_pitch, to_pitch] =
            [shape.width, shape.source_pitch, shape.destination_pitch].map(|count| count * size);
        let most_width = row_bytes.min(MOST_BYTES);
        let most_rows = shape.rows.min(MOST_BYTES / most_width);
        let bounce = self.scratch(call, most_rows * most_width, PURPOSE)?;
        self.submit(call, |work| {
            work.declare_copy(source, destination, reach)?;
            work.declare(bounce.span().operand, Access::Write, reach)?;
            for row in (0..shape.rows).step_by(most_rows) {
                for column in (0..row_bytes).step_by(most_width) {
                    let rows = most_rows.min(shape.rows - row);
                    let width = most_width.min(row_bytes - column);
                    let from =
                        source.bytes(row * from_pitch + column, (rows - 1) * from_pitch + width);
                    let to =
                        destination.bytes(row * to_pitch + column, (rows - 1) * to_pitch + width);
                    let (between, part) =
                        (bounce.span().bytes(0, rows * width), Copy2d::new(rows, width));
                    // SAFETY: all three are declared, and each span is the extent of the part.
                    unsafe {
                        work.copy_rows(&from, &between, part.source_pitch(from_pitch))?;
                        work.copy_rows(&between, &to, part.destination_pitch(to_pitch))?;
                    }
                }
            }
            Ok(())
        })
    }

    pub(super) fn bounce_upload(&self, call: Call, data: &[u8], buffer: &Buffer<u8>) -> Result<()> {
        let bounce = self.scratch(call, data.len().min(MOST_BYTES), PURPOSE)?;
        data.chunks(MOST_BYTES).enumerate().try_for_each(|(index, part)| {
            let between = bounce.slice(..part.len())?;
            self.upload_bytes(call, part, &between)?;
            let to = buffer.span().bytes(index * MOST_BYTES, part.len());
            self.copy_within(call, &between.span(), &to, Reach::OwnDevice)
        })
    }

    pub(super) fn bounce_download(
        &self,
        call: Call,
        buffer: &Buffer<u8>,
        room: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        let bounce = self.scratch(call, room.len().min(MOST_BYTES), PURPOSE)?;
        room.chunks_mut(MOST_BYTES).enumerate().try_for_each(|(index, part)| {
            let between = bounce.slice(..part.len())?;
            let from = buffer.span().bytes(index * MOST_BYTES, part.len());
            self.copy_within(call, &from, &between.span(), Reach::OwnDevice)?;
            self.download_bytes(call, &between, part)
        })
    }

    pub(super) fn bounce_fill(
        &self,
        call: Call,
        buffer: &Buffer<u8>,
        pattern: &[u8],
    ) -> Result<()> {
        let most = buffer.len().min((MOST_BYTES / pattern.len()).max(1) * pattern.len());
        let bounce = self.scratch(call, most, PURPOSE)?;
        self.repeat(call, &bounce, pattern)?;
        self.submit(call, |work| {
            work.declare_copy(&bounce.span(), &buffer.span(), Reach::OwnDevice)?;
            (0..buffer.len()).step_by(most).try_for_each(|start| {
                let len = most.min(buffer.len() - start);
                let (from, to) = (bounce.span().bytes(0, len), buffer.span().bytes(start, len));
                // SAFETY: both are declared, and have that length.
                unsafe { work.copy_rows(&from, &to, Copy2d::new(1, len)) }
            })
        })
    }
}
