//! Setting every element of a buffer.

use bytemuck::Pod;
use hip_sys::hipMemcpyKind;

use crate::base::{Call, Element, Result, State};
use crate::buffer::Buffer;
use crate::driver::ffi;
use crate::stream::Stream;

impl<S: State> Stream<S> {
    /// Like [`alloc`](Self::alloc), and enqueues setting every byte to zero.
    #[track_caller]
    #[doc(alias = "alloc_zeros")]
    pub fn alloc_zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let call = Call::here("Stream::alloc_zeroed");
        let buffer = self.allocate(call, len, ())?;
        self.repeat(call, &buffer, &[0]).map(|()| buffer)
    }

    /// Sets every byte to zero.
    #[track_caller]
    #[doc(alias("hipMemsetAsync", "cudaMemsetAsync", "memset_zeros", "hipMemset", "cudaMemset"))]
    pub fn zero<T: Element>(&self, buffer: &Buffer<T>) -> Result<()> {
        self.repeat(Call::here("Stream::zero"), buffer, &[0])
    }

    /// Sets every element to `value`. Unless that repeats every 1, 2 or 4 aligned bytes, it blocks where
    /// [`upload_into`](Self::upload_into) does.
    #[track_caller]
    #[doc(alias(
        "hipMemsetD8Async",
        "hipMemsetD16Async",
        "hipMemsetD32Async",
        "cuMemsetD32Async",
        "cuMemsetD8Async",
        "cuMemsetD16Async"
    ))]
    pub fn fill<T: Pod>(&self, buffer: &Buffer<T>, value: T) -> Result<()> {
        self.repeat(Call::here("Stream::fill"), buffer, bytemuck::bytes_of(&value))
    }

    /// The buffer's size is a multiple of the pattern's.
    pub(super) fn repeat<T: Element>(
        &self,
        call: Call,
        buffer: &Buffer<T>,
        pattern: &[u8],
    ) -> Result<()> {
        let bytes = buffer.size_in_bytes();
        let repeats_every = |step: &usize| {
            buffer.address().is_multiple_of(*step)
                && pattern.chunks(*step).all(|chunk| pattern.get(..*step) == Some(chunk))
        };
        let unit = [1, 2, 4]
            .iter()
            .find(|step| bytes == 0 || repeats_every(step))
            .map(|&step| &pattern[..step]);
        if unit.is_none() {
            if self.must_bounce(buffer) {
                return self.bounce_fill(call, &buffer.to_bytes(), pattern);
            }
            self.upload_bytes(call, pattern, &buffer.to_bytes().slice(..pattern.len())?)?;
        }
        self.submit(call, |work| {
            let start = work.write(buffer)?;
            let (context, stream) = (work.context(), work.raw());
            // SAFETY: each call writes within the buffer, which outlives it, at an aligned address. The
            // halves of each copy do not overlap.
            unsafe {
                match unit {
                    _ if bytes == 0 => Ok(()),
                    Some(&[byte]) => ffi!(context, hipMemsetD8Async(start, byte, bytes, stream)),
                    Some(&[a, b]) => ffi!(
                        context,
                        hipMemsetD16Async(start, u16::from_ne_bytes([a, b]), bytes / 2, stream)
                    ),
                    Some(&[a, b, c, d]) => ffi!(
                        context,
                        hipMemsetD32Async(
                            start,
                            i32::from_ne_bytes([a, b, c, d]),
                            bytes / 4,
                            stream
                        )
                    ),
                    // The driver has no wider fill, so double the part that is done.
                    _ => std::iter::successors(Some(pattern.len()), |done| done.checked_mul(2))
                        .take_while(|&done| done < bytes)
                        .try_for_each(|done| {
                            work.copy(
                                start,
                                start.wrapping_byte_add(done),
                                done.min(bytes - done),
                                hipMemcpyKind::hipMemcpyDeviceToDevice,
                            )
                        }),
                }
            }
        })
    }
}
