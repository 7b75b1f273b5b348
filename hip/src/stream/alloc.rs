//! Allocating device memory.

use std::sync::Arc;

use bytemuck::Pod;

use super::Stream;
use crate::base::{Call, DType, Dyn, Element, ErrorKind, Result, State, process};
use crate::buffer::{Buffer, byte_size};
use crate::memory::{self, Allocation, Block, GRANULE, Source};
use crate::submit::{Capture, capture};
use crate::track::Timeline;

impl<S: State> Stream<S> {
    /// Allocates `len` elements with unspecified contents: any bits are a valid `T`.
    ///
    /// Memory comes from a caching pool, so once that is warm this makes no driver call. If the
    /// device is full, it waits for the work that still uses dropped buffers, collectives included.
    /// Inside a capture the memory comes from the [`GraphPool`](crate::GraphPool), and the buffer
    /// is valid once the graph has been launched.
    #[inline]
    #[doc(alias("hipMalloc", "hipMallocAsync", "cudaMalloc", "cudaMallocAsync", "cuMemAlloc"))]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate(Call::here("Stream::alloc"), len, ())
    }

    /// Like [`alloc`](Self::alloc), for a type chosen at run time.
    #[inline]
    pub fn alloc_dyn(&self, dtype: DType, len: usize) -> Result<Buffer<Dyn>> {
        self.allocate(Call::here("Stream::alloc_dyn"), len, dtype)
    }

    /// Like [`alloc`](Self::alloc), with the element type of `model`. That can be a type chosen at
    /// run time.
    #[inline]
    pub fn alloc_like<T: Element>(&self, model: &Buffer<T>, len: usize) -> Result<Buffer<T>> {
        self.allocate(Call::here("Stream::alloc_like"), len, model.tag)
    }

    #[inline]
    pub(crate) fn allocate<T: Element>(
        &self,
        call: Call,
        len: usize,
        tag: T::ElementTag,
    ) -> Result<Buffer<T>> {
        process::ensure_usable()?;
        let bytes = byte_size(call, len, T::size_from_tag(tag))?;
        if align_of::<T::Host>() > GRANULE {
            return Err(call.bad_argument(format_args!(
                "device memory is aligned to {GRANULE} bytes, not {}",
                align_of::<T::Host>()
            )));
        }
        let stream = &*self.inner;
        let timeline = &stream.timeline;
        if timeline.is_closed() {
            timeline.check_open()?;
        }
        let special =
            (bytes == 0 || timeline.is_capturing()).then(|| outside_heap(timeline, bytes));
        let (allocation, address) = match special.flatten() {
            Some(allocated) => allocated?,
            None => {
                let (block, record) =
                    memory::allocate(&stream.device.inner.pool, stream.memory.heap, bytes)?;
                (Allocation::pooled(timeline, stream.memory.heap, block, record), block.address)
            }
        };
        Ok(Buffer::new(&stream.device, allocation, address, len, tag))
    }

    /// A buffer that a call needs for itself, and uses only on this stream. It is not empty. `purpose`
    /// goes into the error if there is no room.
    pub(crate) fn scratch(&self, call: Call, bytes: usize, purpose: &str) -> Result<Buffer<u8>> {
        process::ensure_usable()?;
        let (timeline, heap) = (&self.inner.timeline, self.inner.memory.heap);
        let reuse =
            |block: Block| Ok((Allocation::pooled(timeline, heap, block, None), block.address));
        let special = match capture_of(timeline) {
            Some(capture) => Some(capture.allocate_scratch(timeline, bytes)),
            None => heap.take_deferred(bytes).map(reuse),
        };
        let buffer = match special {
            Some(found) => found.map(|(it, at)| Buffer::new(self.device(), it, at, bytes, ())),
            None => self.allocate(call, bytes, ()),
        };
        buffer.map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory { .. } => {
                error.with_note(format!("{} needs a buffer {purpose}", call.name))
            }
            _ => error,
        })
    }
}

/// An allocation and its address, if it is empty or belongs to a capture.
#[cold]
#[inline(never)]
fn outside_heap(timeline: &Timeline, bytes: usize) -> Option<Result<(Arc<Allocation>, usize)>> {
    if bytes == 0 {
        return Some(Ok((Allocation::new(Source::Empty), 0)));
    }
    Some(capture_of(timeline)?.allocate(timeline, bytes))
}

/// The capture that this thread is recording on that stream.
fn capture_of(timeline: &Timeline) -> Option<Arc<Capture>> {
    capture::containing(timeline).filter(|capture| capture.is_inside())
}
