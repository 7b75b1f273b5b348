//! The handle of a stream that other code owns.

use std::ffi::c_void;
use std::ptr;

use hip_sys::{hipStream_t, hipStreamCaptureStatus};

use crate::base::{Result, process};
use crate::device::Device;
use crate::driver::ffi;

/// `hipStreamLegacy` and `hipStreamPerThread`, which CUDA numbers in the same way.
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

/// Whatever stream a framework is on: an ordinary one, the null stream, the per-thread stream, or one
/// in that framework's capture.
///
/// Making one costs nothing, so make one for each call. Nothing uses the handle once
/// [`run`](Self::run) has returned, and its owner may then capture or destroy the stream.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// # let current_stream = std::ptr::null_mut();
/// let device = hip::Device::current()?;
/// // SAFETY: the framework says that this is its stream on that device.
/// let theirs = unsafe { hip::ExternalStream::new(&device, current_stream) };
/// let ones = theirs.run(|stream| stream.upload(&[1.0_f32; 4]))?;
/// assert_eq!(theirs.run(|stream| stream.download(&ones))?, [1.0; 4]);
/// # Ok::<(), hip::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("hipStreamPerThread", "cudaStreamPerThread", "hipStreamLegacy", "cudaStreamLegacy"))]
pub struct ExternalStream {
    device: Device,
    pub(crate) raw: hipStream_t,
    pub(super) allows_capture: bool,
}

/// Tells one external stream from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    device: usize,
    handle: usize,
    /// Zero unless the handle is the per-thread one.
    thread: usize,
}

impl ExternalStream {
    /// Names a `hipStream_t` or `CUstream`. It makes no driver call.
    ///
    /// # Safety
    /// Whenever this value is used, `raw` must be null, the legacy or per-thread handle, or a live
    /// stream of `device` in its primary context.
    pub unsafe fn new(device: &Device, raw: *mut c_void) -> Self {
        let raw = if raw.addr() == LEGACY { ptr::null_mut() } else { raw.cast() };
        Self { device: device.clone(), raw, allows_capture: false }
    }

    /// Lets [`run`](Self::run) record into the owner's capture, if the stream is in one.
    ///
    /// On AMD it needs HIP 6.3. The owner's graph then keeps alive the buffers, kernels and
    /// communicators of that work. Each of its replays has a deadline, and an entry in each
    /// communicator's flight record. Nothing can refuse a replay, so check the communicators' health
    /// first: after a failure it gives garbage.
    ///
    /// # Safety
    /// - Memory from [`Buffer::from_raw_parts`](crate::Buffer::from_raw_parts) that the work uses
    ///   must be valid at every replay.
    /// - The owner must wait for an executable's launches before it destroys that executable.
    /// - On HIP, a graph that an executable was updated from must outlive that executable's launches.
    #[must_use]
    pub unsafe fn allow_capture(self) -> Self {
        Self { allows_capture: true, ..self }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether its owner is capturing it now.
    pub fn is_capturing(&self) -> Result<bool> {
        Ok(self.capture_status()? != hipStreamCaptureStatus::hipStreamCaptureStatusNone)
    }

    pub(super) fn capture_status(&self) -> Result<hipStreamCaptureStatus> {
        let context = self.device.context()?;
        let _current = context.make_current()?;
        let mut status = hipStreamCaptureStatus::hipStreamCaptureStatusNone;
        // SAFETY: the stream is live, as `new` was promised, and the output is a live local.
        unsafe { ffi!(context, hipStreamIsCapturing(self.raw, &raw mut status)) }?;
        Ok(status)
    }

    pub(super) fn key(&self) -> Key {
        let handle = self.raw.addr();
        let thread = if handle == PER_THREAD { process::thread_token() } else { 0 };
        Key { device: self.device.ordinal(), handle, thread }
    }
}
