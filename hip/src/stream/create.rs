//! Making, adopting and closing streams.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use super::Stream;
use crate::base::sync::{Deadline, poll_until};
use crate::base::{Call, Result, State, process};
use crate::device::Device;
use crate::driver::ffi;
use crate::submit::{StreamState, capture, stream_state};
use crate::track::{Ticket, Timeline, Wait};

/// `hipStreamLegacy` and `hipStreamPerThread` are 1 and 2. Like null, they name no one stream.
const LAST_SPECIAL_HANDLE: usize = 2;

bitflags::bitflags! {
    /// How a stream relates to others.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct StreamFlags: u32 {
        /// Synchronizes with the null stream, as a stream from `hipStreamCreate` does. Only foreign
        /// code uses the null stream, so streams here are non-blocking unless this is set.
        const BLOCKING = 1;
    }
}

/// Settings for [`Device::stream_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[must_use]
pub struct StreamOptions {
    /// Lower numbers run first, and 0 is normal. It is clamped to [`Device::priority_range`].
    pub priority: i32,
    /// None by default.
    pub flags: StreamFlags,
}

impl StreamOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`priority`](Self#structfield.priority).
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Sets [`flags`](Self#structfield.flags).
    pub fn flags(self, flags: StreamFlags) -> Self {
        Self { flags, ..self }
    }
}

impl Device {
    /// A new stream. Works during a capture.
    #[doc(alias(
        "hipStreamCreate",
        "cudaStreamCreate",
        "cuStreamCreate",
        "new_stream",
        "default_stream"
    ))]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(StreamOptions::new())
    }

    /// A new stream with a priority or flags. Works during a capture.
    #[doc(alias(
        "hipStreamCreateWithPriority",
        "hipStreamCreateWithFlags",
        "cudaStreamCreateWithPriority",
        "cudaStreamCreateWithFlags"
    ))]
    pub fn stream_with(&self, options: StreamOptions) -> Result<Stream> {
        let context = self.context()?;
        let _current = context.enter()?;
        let flags = if options.flags.contains(StreamFlags::BLOCKING) {
            0
        } else {
            hip_sys::hipStreamNonBlocking
        };
        let mut raw = ptr::null_mut();
        // SAFETY: the output is a live local.
        unsafe {
            ffi!(context, hipStreamCreateWithPriority(&raw mut raw, flags, options.priority))
        }?;
        // SAFETY: the stream is new, and its `StreamState` destroys it only once it is closed and
        // done.
        let timeline = unsafe { Timeline::new(context, raw, false) };
        Ok(Stream::from_inner(StreamState::new(self, timeline, None)))
    }
}

impl<S: State> Stream<S> {
    /// The priority and flags that the driver gave it.
    #[doc(alias(
        "hipStreamGetPriority",
        "hipStreamGetFlags",
        "cudaStreamGetPriority",
        "cudaStreamGetFlags"
    ))]
    pub fn options(&self) -> Result<StreamOptions> {
        let context = self.device().context()?;
        let _current = context.make_current()?;
        let timeline = &self.inner.timeline;
        let _guard = timeline.lock_enqueue();
        timeline.check_open()?;
        let (mut priority, mut flags) = (0, 0);
        // SAFETY: the enqueue lock keeps the stream open, and the outputs are live locals.
        unsafe {
            ffi!(context, hipStreamGetPriority(timeline.raw(), &raw mut priority))?;
            ffi!(context, hipStreamGetFlags(timeline.raw(), &raw mut flags))?;
        }
        let flags = if flags & hip_sys::hipStreamNonBlocking == 0 {
            StreamFlags::BLOCKING
        } else {
            StreamFlags::empty()
        };
        Ok(StreamOptions { priority, flags })
    }
}

impl Stream {
    /// Adopts somebody else's stream. It is never destroyed here: `owner` is dropped instead, on a
    /// background thread, after the last handle and all work.
    ///
    /// While foreign code has it in a capture, calls on it fail and leave that capture intact. For a
    /// framework's current stream, use [`ExternalStream`](crate::ExternalStream), which has none of
    /// these limits.
    ///
    /// # Errors
    /// The null, legacy and per-thread streams are refused, since using them breaks captures.
    ///
    /// # Safety
    /// `raw` must be a stream of `device`, in its primary context, that lives until `owner` is dropped.
    /// Foreign code must not begin a capture on it while a call here is using it, or while work
    /// enqueued here is unfinished, since a background thread may be asking about that work.
    pub unsafe fn from_raw(
        device: &Device,
        raw: *mut c_void,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let context = device.context()?;
        if raw.addr() <= LAST_SPECIAL_HANDLE {
            return Err(Call::here("Stream::from_raw")
                .bad_argument("the null, legacy and per-thread streams cannot be adopted"));
        }
        // SAFETY: the caller vouches for the stream, and `owner` is kept until it is closed and done.
        let timeline = unsafe { Timeline::new(context, raw.cast(), true) };
        Ok(Self::from_inner(StreamState::new(device, timeline, Some(Box::new(owner)))))
    }

    /// Closes the stream for every handle, and blocks until its work is done and it is destroyed.
    ///
    /// # Errors
    /// - [`Timeout`](crate::ErrorKind::Timeout) if the work or the driver is still busy after
    ///   `timeout`. Closing then goes on in the background.
    /// - The failure of its work, if that failed.
    /// - An error that leaves the stream open, if it is capturing, or if another thread is in a
    ///   call on it until the timeout.
    #[track_caller]
    #[doc(alias("hipStreamDestroy", "cudaStreamDestroy", "cuStreamDestroy"))]
    pub fn close(self, timeout: Duration) -> Result<()> {
        let wait = Wait::new(Call::here("Stream::close"), Deadline::after(timeout));
        process::ensure_usable()?;
        let timeline = &self.inner.timeline;
        let mut guard = timeline.lock_enqueue_within(wait.deadline).ok_or_else(|| {
            wait.timed_out()
                .with_note("another thread is in a call on the stream, so it stays open")
        })?;
        capture::refuse_if_capturing(wait.call, timeline)?;
        stream_state::close(&mut guard);
        drop(guard);
        self.inner.retire();
        poll_until(wait.deadline, || self.inner.destroyed.get().is_some());
        timeline.check(Ticket::MAX)?;
        self.inner.destroyed.get().cloned().unwrap_or_else(|| {
            let is_done = timeline.is_done(timeline.submitted());
            Err(wait.timed_out().with_note(if is_done {
                "its work is done, but hipStreamDestroy has not returned"
            } else {
                "its work is still running"
            }))
        })
    }
}
