//! The calls that an open capture forbids. They are refused here, before the driver can see them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Capture;
use crate::base::sync::SpinMutex;
use crate::base::{Call, CaptureRule, Result, process};
use crate::track::{EnqueueGuard, Timeline};

/// Where queries and host waits on *other* streams and events are refused while a capture is open.
///
/// Such a call inside a capture is usually a bug: it runs once, and no replay repeats it. It cannot
/// harm the capture in any mode, because the driver itself is always told to be relaxed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias("hipStreamCaptureMode", "cudaStreamCaptureMode"))]
pub enum CaptureMode {
    /// On every thread.
    Global,
    /// Inside the capture's closure.
    #[default]
    ThreadLocal,
    /// Nowhere.
    Relaxed,
}

static OPEN: SpinMutex<Vec<Arc<Capture>>> = SpinMutex::new(Vec::new());
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

pub(super) fn register(capture: &Arc<Capture>) {
    OPEN.lock().push(Arc::clone(capture));
    OPEN_COUNT.fetch_add(1, Ordering::AcqRel);
}

pub(super) fn unregister(capture: &Capture) {
    OPEN.lock().retain(|open| !std::ptr::eq(&**open, capture));
    OPEN_COUNT.fetch_sub(1, Ordering::AcqRel);
}

/// The capture that a stream is part of.
pub(crate) fn containing(timeline: &Timeline) -> Option<Arc<Capture>> {
    OPEN.lock().iter().find(|capture| capture.position_of(timeline).is_some()).cloned()
}

/// For calls that make no sense on a capturing stream, from any thread.
#[inline]
pub(crate) fn refuse_if_capturing(call: Call, timeline: &Timeline) -> Result<()> {
    if timeline.is_capturing() {
        return Err(call.violates(
            CaptureRule::StreamIsCapturing,
            containing(timeline).map(|capture| capture.start.clone()),
        ));
    }
    Ok(())
}

/// Fails unless the stream is open, and in no capture of ours or of foreign code.
pub(crate) fn require_running(guard: &EnqueueGuard<'_>, call: Call) -> Result<()> {
    guard.timeline.check_open()?;
    refuse_if_capturing(call, guard.timeline)?;
    if guard.timeline.is_in_foreign_capture()? {
        return Err(call.violates(CaptureRule::StreamIsCapturing, None));
    }
    Ok(())
}

/// For queries and host waits on streams and events that are part of no capture.
#[inline]
pub(crate) fn allow_host_wait(call: Call) -> Result<()> {
    process::ensure_usable()?;
    if OPEN_COUNT.load(Ordering::Acquire) == 0 {
        return Ok(());
    }
    let forbids = |capture: &&Arc<Capture>| match capture.mode {
        CaptureMode::Global => true,
        CaptureMode::ThreadLocal => capture.is_inside(),
        CaptureMode::Relaxed => false,
    };
    match OPEN.lock().iter().find(forbids) {
        Some(capture) => Err(capture.refuse(call, CaptureRule::ForbiddenByMode).with_note(
            format!("the mode is {:?}; CaptureMode::Relaxed allows this call", capture.mode),
        )),
        None => Ok(()),
    }
}
