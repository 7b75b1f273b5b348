//! Launching a graph with branches, on the releases of HIP where that can crash.
//!
//! HIP runs branches on streams of its own, and skips those that share a hardware queue with the
//! launching stream. It has one to spare, and reads past the end of its list when two do. Its
//! streams have normal priority, and each priority has its own queues, so we launch on a stream of
//! another priority.

use hip_sys::hipStream_t;

use crate::device::Device;
use crate::driver::{RawEvent, ffi};
use crate::error::Result;
use crate::stream::{Stream, StreamOptions};

pub(super) struct Detour {
    stream: Stream,
    there: RawEvent,
    back: RawEvent,
}

impl Detour {
    /// For a graph with branches.
    pub(super) fn if_needed(device: &Device) -> Result<Option<Self>> {
        let context = device.context()?;
        if !context.workarounds.detours_branches {
            return Ok(None);
        }
        let highest = StreamOptions::new().priority(*device.priority_range()?.start());
        Ok(Some(Self {
            stream: device.stream_with(highest)?,
            there: RawEvent::recycled(context, RawEvent::UNTIMED)?,
            back: RawEvent::recycled(context, RawEvent::UNTIMED)?,
        }))
    }

    /// Returns the stream to launch on, whose next work comes after that of `origin` so far.
    ///
    /// # Safety
    /// `origin` is an open, eager stream of this device, which is current.
    pub(super) unsafe fn leave(&self, origin: hipStream_t) -> Result<hipStream_t> {
        let own = self.stream.as_raw().cast();
        // SAFETY: the caller vouches for `origin`, and the other stream is ours.
        unsafe { self.order(&self.there, origin, own) }.map(|()| own)
    }

    /// Makes the next work of `origin` come after the launch.
    ///
    /// # Safety
    /// As for `leave`.
    pub(super) unsafe fn rejoin(&self, origin: hipStream_t) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.order(&self.back, self.stream.as_raw().cast(), origin) }
    }

    /// # Safety
    /// Both streams are open, eager and of this device, which is current.
    unsafe fn order(&self, event: &RawEvent, first: hipStream_t, then: hipStream_t) -> Result<()> {
        let context = self.stream.device().core.context;
        // SAFETY: the caller vouches for the streams, and the event is ours.
        unsafe {
            event.record(first)?;
            ffi!(context, hipStreamWaitEvent(then, event.raw(), 0))
        }
    }
}
