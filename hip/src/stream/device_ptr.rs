//! Lending a buffer's address to foreign code that enqueues work by itself.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use super::Stream;
use crate::base::{Call, Element, Result, State, process};
use crate::buffer::{AsSpan, Buffer};
use crate::memory::Allocation;
use crate::submit::{Reach, StreamState, capture};
use crate::track::Access;
use crate::worker::poller;

/// A buffer's address, for foreign work on one stream. From [`Buffer::device_ptr`].
///
/// Keep it until that work is enqueued. Dropping it returns at once and counts the work as a use, so
/// that the memory is not reused before the work is done. While one of pinned or managed memory
/// exists, that memory's guards and host closures are refused.
#[must_use = "keep it until the foreign work is enqueued"]
#[doc(alias("SyncOnDrop", "DevicePtrMut"))]
pub struct DevicePtr<T: Element> {
    buffer: Buffer<T>,
    /// `None` in a capture, whose graph has taken the buffer already.
    stream: Option<Arc<StreamState>>,
}

impl<T: Element> Buffer<T> {
    /// Lends its address for work that foreign code, such as BLAS, enqueues on `stream`.
    ///
    /// It blocks only in the cases that [`Stream`] lists. To use the address in a capture, call
    /// this inside the capture's closure, so that the graph keeps the buffer.
    ///
    /// ```
    /// # hip::Runtime::builder().fall_back_to_emulator().init()?;
    /// # unsafe fn sscal(_: *mut std::ffi::c_void, _: usize, _: f32, _: *mut f32) {}
    /// let stream = hip::Device::new(0)?.stream()?;
    /// let x = stream.upload(&[1.0_f32, 2.0])?;
    /// let pointer = x.device_ptr(&stream)?;
    /// // SAFETY: the library enqueues work on that stream, within that many floats.
    /// unsafe { sscal(stream.as_raw(), x.len(), 2.0, pointer.as_ptr()) };
    /// drop(pointer);
    /// # Ok::<(), hip::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "device_ptr_mut")]
    pub fn device_ptr<S: State>(&self, stream: &Stream<S>) -> Result<DevicePtr<T>> {
        stream.submit(Call::here("Buffer::device_ptr"), |work| {
            let guarded = self.allocation.guarded().filter(|_| !work.is_capturing());
            guarded.inspect(|memory| memory.begin_loan());
            work.declare(self.span().operand, Access::Write, Reach::Lent)
                .inspect_err(|_| guarded.into_iter().for_each(|it| it.end_loan(None)))?;
            if let Some(captured) =
                self.allocation.graph_allocation().filter(|_| !work.is_capturing())
            {
                captured.begin_loan(work.timeline());
            }
            Ok(DevicePtr {
                buffer: self.clone(),
                stream: (!work.is_capturing()).then(|| Arc::clone(&stream.inner)),
            })
        })
    }
}

impl<T: Element> DevicePtr<T> {
    /// The device address. The host must not dereference it.
    pub fn as_ptr(&self) -> *mut T::Host {
        self.buffer.pointer().cast()
    }
}

impl<T: Element> Drop for DevicePtr<T> {
    fn drop(&mut self) {
        let Some(stream) = self.stream.take() else { return };
        let allocation = Arc::clone(&self.buffer.allocation);
        // Releasing the enqueue lock can record a fence, which a host closure must not do.
        if process::ensure_usable().is_err() || count_use(&stream, &allocation).is_pending() {
            poller::add(move || count_use(&stream, &allocation));
        }
    }
}

fn count_use(stream: &StreamState, allocation: &Arc<Allocation>) -> Poll<()> {
    let timeline = &stream.timeline;
    let Some(mut guard) = timeline.try_lock_enqueue() else { return Poll::Pending };
    let mut ticket = timeline.submitted();
    if timeline.is_capturing() {
        // The capture began while the address was on loan, and may have recorded work that uses it.
        let keep = |capture: Arc<capture::Capture>| capture.keep(Arc::clone(allocation) as _);
        capture::containing(timeline).into_iter().for_each(keep);
    } else {
        if !timeline.is_closed() {
            ticket = guard.next_ticket();
        }
        allocation.note_use(timeline, ticket, Access::Write);
    }
    if let Some(memory) = allocation.guarded() {
        memory.end_loan(Some((timeline, ticket)));
    }
    allocation
        .graph_allocation()
        .into_iter()
        .for_each(|captured| captured.end_loan(timeline, ticket));
    Poll::Ready(())
}

impl<T: Element> fmt::Debug for DevicePtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DevicePtr").field(&self.buffer).finish()
    }
}
