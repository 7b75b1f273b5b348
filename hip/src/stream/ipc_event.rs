//! Ordering work between processes of the same machine.
//!
//! Only the exporter records, and only the importer asks. HIP looks at the stream that an event was
//! last recorded on, so a query in the recording process could break a capture.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, ptr};

use hip_sys::{hipEvent_t, hipIpcEventHandle_t};

use super::Stream;
use crate::base::sync::{Deadline, lock, poll_until};
use crate::base::{Call, Error, Result};
use crate::buffer::read_format;
use crate::device::Device;
use crate::driver::{Context, Handle, ffi};
use crate::submit::{KeptStream, capture};
use crate::track::{Wait, when_no_collective_runs};
use crate::worker::helper;

const MAGIC: [u8; 4] = *b"HIPE";
const FORMAT: u32 = 1;
const FEATURE: &str = "an event between processes";
/// How long a dropped import gets to fire, before it is leaked.
const TIME_TO_FIRE: Duration = Duration::from_secs(5);

/// An event that this process records, and that others wait for as an [`ImportedEvent`]. It tells
/// them when a buffer from [`export_ipc`](crate::Buffer::export_ipc) is ready.
///
/// Unlike an [`Event`](crate::Event), it is recorded again and again, with [`Stream::record_ipc`]. It
/// fires even if the work before it has failed, so tell the other process of failures by other
/// means. Clones are handles to one event, and dropping the last returns at once.
#[derive(Clone)]
#[doc(alias("hipEventInterprocess", "cudaEventInterprocess"))]
pub struct IpcEvent(Arc<Exported>);

struct Exported {
    device: Device,
    raw: SharedEvent,
    handle: IpcEventHandle,
    /// HIP uses the stream of the last record until the event is destroyed.
    stream: Mutex<Option<KeptStream>>,
}

/// Another process's [`IpcEvent`]. A wait or query is about its latest record at that moment, and
/// succeeds at once if there has been none.
///
/// Clones are handles to one event, and dropping the last returns at once.
#[derive(Clone)]
pub struct ImportedEvent(Arc<Imported>);

struct Imported(SharedEvent);

/// Names an [`IpcEvent`] to another process on this machine. It does not keep the event alive.
///
/// As bytes it is `HIPE`, the format version 1 as a little-endian `u32`, and the driver's 64-byte
/// handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias("hipIpcEventHandle_t", "cudaIpcEventHandle_t", "CUipcEventHandle"))]
pub struct IpcEventHandle([u8; 64]);

/// The driver's event. Its holder destroys it.
struct SharedEvent {
    context: &'static Context,
    raw: Handle<hipEvent_t>,
}

impl IpcEventHandle {
    /// The number of bytes in its stored form.
    pub const LEN: usize = 72;

    /// Its stored form, to send by any means.
    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        bytes.copy_from_slice(&[&MAGIC[..], &FORMAT.to_le_bytes(), &self.0].concat());
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let call = Call::here("IpcEventHandle::from_bytes");
        read_format(call, bytes, MAGIC, FORMAT)?.try_into().map(Self).map_err(|_| {
            call.bad_argument(format!("a handle has {} bytes, not {}", Self::LEN, bytes.len()))
        })
    }
}

impl IpcEvent {
    /// An event for the streams of `device`. Works during a capture.
    pub fn new(device: &Device) -> Result<Self> {
        const FLAGS: u32 = hip_sys::hipEventInterprocess | hip_sys::hipEventDisableTiming;
        let context = device.context()?;
        let _current = context.enter()?;
        let explain = |error| context.explain_refusal(FEATURE, error);
        let (mut raw, mut handle) = (ptr::null_mut(), hipIpcEventHandle_t { reserved: [0; 64] });
        // SAFETY: the output is a live local.
        unsafe { ffi!(context, hipEventCreateWithFlags(&raw mut raw, FLAGS)) }.map_err(explain)?;
        let raw = SharedEvent { context, raw: Handle(raw) };
        // SAFETY: the event is ours, and the output is a live local.
        let exported = unsafe { ffi!(context, hipIpcGetEventHandle(&raw mut handle, raw.raw.0)) };
        if let Err(error) = exported {
            raw.destroy(());
            return Err(explain(error));
        }
        let handle = IpcEventHandle(bytemuck::cast(handle.reserved));
        Ok(Self(Arc::new(Exported {
            device: device.clone(),
            raw,
            handle,
            stream: Mutex::default(),
        })))
    }

    /// The device whose streams can record it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// What another process gives to [`ImportedEvent::open`].
    #[doc(alias("hipIpcGetEventHandle", "cudaIpcGetEventHandle", "cuIpcGetEventHandle"))]
    pub fn handle(&self) -> IpcEventHandle {
        self.0.handle
    }
}

impl ImportedEvent {
    /// Opens the event of another process. Works during a capture.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) before HIP 7. The driver refuses a handle that
    /// this process has exported itself.
    ///
    /// # Safety
    /// `handle` must come unchanged from [`IpcEvent::handle`], since the driver trusts it. The
    /// exporter must keep its event for as long as this process uses it.
    #[doc(alias("hipIpcOpenEventHandle", "cudaIpcOpenEventHandle", "cuIpcOpenEventHandle"))]
    pub unsafe fn open(device: &Device, handle: &IpcEventHandle) -> Result<Self> {
        let context = device.context()?;
        if context.workarounds.refuses_imported_events {
            return Err(Error::unsupported(FEATURE, "HIP 7", context.driver.describe()));
        }
        let _current = context.enter()?;
        let mut raw = ptr::null_mut();
        let handle = hipIpcEventHandle_t { reserved: bytemuck::cast(handle.0) };
        // SAFETY: the caller vouches for the handle, and the output is a live local.
        unsafe { ffi!(context, hipIpcOpenEventHandle(&raw mut raw, handle)) }.map_err(|error| {
            context
                .explain_refusal(FEATURE, error)
                .with_note("a handle cannot be opened by the process that exported it")
        })?;
        Ok(Self(Arc::new(Imported(SharedEvent { context, raw: Handle(raw) }))))
    }

    /// Whether it has fired. Does not wait for it.
    ///
    /// # Errors
    /// A capture error if a capture's [mode](crate::CaptureMode) forbids the call.
    #[track_caller]
    pub fn query(&self) -> Result<bool> {
        capture::allow_host_wait(Call::here("ImportedEvent::query"))?;
        self.0.0.has_fired()
    }

    /// Blocks until it has fired, or gives up after `timeout`. There is no form without a timeout,
    /// because the exporter can die first. It fails as [`query`](Self::query) does.
    #[track_caller]
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        let call = Call::here("ImportedEvent::synchronize_timeout");
        capture::allow_host_wait(call)?;
        let wait = Wait::new(call, Deadline::after(timeout));
        if self.0.0.fires_by(wait.deadline)? { Ok(()) } else { Err(wait.timed_out()) }
    }
}

impl Stream {
    /// Makes `event` fire once the work so far is done. Tell the other process only after this
    /// returns, or it may wait for an earlier record. It cannot be captured.
    #[track_caller]
    pub fn record_ipc(&self, event: &IpcEvent) -> Result<()> {
        let (call, exported) = (Call::here("Stream::record_ipc"), &event.0);
        if exported.device != *self.device() {
            return Err(call.bad_argument(format!(
                "the event is of device {}, but the stream is of device {}",
                exported.device.ordinal(),
                self.device().ordinal()
            )));
        }
        self.submit(call, |work| {
            work.require_eager()?;
            let _current = work.context().enter()?;
            work.retain(Arc::clone(exported) as _);
            let mut stream = lock(&exported.stream);
            // SAFETY: the event outlives the work, and keeps the stream's handle valid.
            unsafe { ffi!(work.context(), hipEventRecord(exported.raw.raw.0, work.raw())) }?;
            *stream = Some(work.keep_stream());
            Ok(())
        })
    }

    /// Makes later work on this stream wait for `event`. It cannot be captured.
    ///
    /// HIP can block the host too until the event fires. If the exporter dies first, the wait may
    /// never end: to bound it, call [`ImportedEvent::synchronize_timeout`] instead.
    #[track_caller]
    pub fn wait_ipc(&self, event: &ImportedEvent) -> Result<()> {
        self.submit(Call::here("Stream::wait_ipc"), |work| {
            work.require_eager()?;
            let _current = work.context().enter()?;
            work.retain(Arc::clone(&event.0) as _);
            // SAFETY: the event outlives the wait.
            unsafe { ffi!(work.context(), hipStreamWaitEvent(work.raw(), event.0.0.raw.0, 0)) }
        })
    }
}

impl SharedEvent {
    /// Only for an event that this process never records.
    fn has_fired(&self) -> Result<bool> {
        let context = self.context;
        let _current = context.enter()?;
        let query =
            context.functions().hipEventQuery.ok_or_else(|| context.missing("hipEventQuery"))?;
        // SAFETY: the event is live, and has no stream here that the driver could look at.
        context.check_ready("hipEventQuery", unsafe { query(self.raw.0) })
    }

    fn fires_by(&self, deadline: Deadline) -> Result<bool> {
        let mut answer = Ok(false);
        poll_until(deadline, || {
            answer = self.has_fired();
            !matches!(answer, Ok(false))
        });
        answer
    }

    fn take(&self) -> Self {
        Self { context: self.context, raw: Handle(self.raw.0) }
    }

    /// Destroys it in the background, and then drops `kept`. HIP waits for the device to do that.
    fn destroy(self, kept: impl Send + 'static) {
        let context = self.context;
        when_no_collective_runs(context, move || {
            // SAFETY: its only holder has given it up, and the work that used it is done.
            let destroyed = context
                .enter()
                .and_then(|_current| unsafe { ffi!(context, hipEventDestroy(self.raw.get())) });
            if let Err(error) = destroyed {
                log::warn!("leaking an event: {error}");
            }
            drop(kept);
        });
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        let stream = self.stream.get_mut().ok().and_then(Option::take);
        self.raw.take().destroy(stream);
    }
}

impl Drop for Imported {
    fn drop(&mut self) {
        let event = self.0.take();
        helper::clean_up(move || match event.fires_by(Deadline::after(TIME_TO_FIRE)) {
            Ok(false) => log::warn!("leaking an imported event, which has not fired"),
            _ => event.destroy(()),
        });
    }
}

impl fmt::Debug for IpcEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IpcEvent").field("device", &self.device().ordinal()).finish_non_exhaustive()
    }
}

impl fmt::Debug for ImportedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImportedEvent").finish_non_exhaustive()
    }
}

impl fmt::Debug for IpcEventHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IpcEventHandle").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_reads_back_and_anything_else_is_refused() {
        let stored = [&b"HIPE\x01\0\0\0"[..], &[7; 64]].concat();
        let handle = IpcEventHandle::from_bytes(&stored).unwrap();
        assert_eq!((handle.0, &handle.to_bytes()[..]), ([7; 64], &stored[..]));
        assert!((0..stored.len()).all(|len| IpcEventHandle::from_bytes(&stored[..len]).is_err()));
        let newer = [&b"HIPE\x02"[..], &stored[5..]].concat();
        assert!(IpcEventHandle::from_bytes(&newer).unwrap_err().to_string().contains("format 2"));
    }
}
