//! Working on a stream that a framework owns, and in the captures that it begins.
//!
//! The owner may capture or destroy its stream at any time between our calls, and the per-thread
//! handle names another stream on each thread. So the work goes to a *bridge*, a stream of ours that
//! is ordered with the owner's by events.
//!
//! | file | holds |
//! | --- | --- |
//! | `handle` | [`ExternalStream`] |
//! | `bridge` | the bridges of streams that are not capturing |
//! | `capture` | a bridge that is a fork of the owner's capture |
//! | `chain` | keeping our part of the owner's graph free of branches, on HIP |
//! | `replay` | noticing the launches of the owner's graph |
//!
//! # Invariants
//!
//! - The owner's handle, and events recorded on it, are used only by the calling thread during the
//!   call.
//! - What a foreign graph uses is kept until the driver releases that graph's user object.
//!
//! # Locks
//!
//! `Recording::launches` and then `Recording::in_use` are taken before any stream's enqueue lock. The two
//! lists of bridges are held with no lock taken under them.

mod bridge;
mod capture;
mod chain;
mod handle;
mod replay;

#[cfg(feature = "dlpack")]
pub(crate) use bridge::order;
pub use handle::ExternalStream;
use hip_sys::hipStreamCaptureStatus;

use crate::base::{Call, CaptureRule, Result};
use crate::stream::Stream;

impl ExternalStream {
    /// Runs `enqueue` with a stream whose work comes after the external stream's work so far, and
    /// before its later work. It does not wait for the device, and costs two events and two waits.
    ///
    /// That stream is not the external one, so give its own [`as_raw`](Stream::as_raw) to any library
    /// that `enqueue` calls. Work that it gets after `enqueue` has returned is not ordered.
    ///
    /// The owner's later work runs even if this work fails. A communicator can tell the owner first,
    /// through its failure callback.
    ///
    /// # Errors
    /// Those of `enqueue`, any failure of its work that is known when it returns, and a capture error
    /// if the stream is capturing and that was not [allowed](Self::allow_capture). In the owner's
    /// capture, forks and pinned buffers are refused. None of these refusals harms that capture.
    #[track_caller]
    pub fn run<R>(&self, enqueue: impl FnOnce(&Stream) -> Result<R>) -> Result<R> {
        let call = Call::here("ExternalStream::run");
        let status = self.capture_status()?;
        capture::close_ended();
        match status {
            hipStreamCaptureStatus::hipStreamCaptureStatusNone => bridge::run(self, call, enqueue),
            hipStreamCaptureStatus::hipStreamCaptureStatusInvalidated => {
                Err(call.violates(CaptureRule::Invalidated, None))
            }
            _ if self.allows_capture => capture::run(self, call, enqueue),
            _ => Err(call.violates(CaptureRule::StreamIsCapturing, None).with_note(
                "its owner began the capture; ExternalStream::allow_capture records into it",
            )),
        }
    }
}
