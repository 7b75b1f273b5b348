//! The streams that run work on behalf of external ones, outside any capture.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use hip_sys::hipStream_t;

use super::handle::{ExternalStream, Key};
use crate::base::sync::lock;
use crate::base::{Call, Result, process};
use crate::device::Runtime;
use crate::driver::{Context, RawEvent, ffi};
use crate::stream::Stream;
use crate::submit::capture;

/// We never hear that an owner has destroyed its stream, so only this many bridges are kept.
const MOST_BRIDGES: usize = 128;

/// The most recently used comes first. Each external stream has its own, since a shared one would
/// make its collectives wait for another stream's.
static BRIDGES: Mutex<VecDeque<(Key, Stream)>> = Mutex::new(VecDeque::new());

pub(super) fn run<R>(
    external: &ExternalStream,
    call: Call,
    enqueue: impl FnOnce(&Stream) -> Result<R>,
) -> Result<R> {
    let bridge = find(external)?;
    let timeline = &bridge.inner.timeline;
    let order_streams = |from, to| {
        let guard = timeline.lock_enqueue();
        capture::refuse_if_capturing(call, timeline)?;
        // A closed bridge may be gone, or in use by a call that was abandoned.
        if guard.timeline.is_closed() {
            return timeline.check_open();
        }
        // SAFETY: the lock keeps the bridge open, and the other stream is live during this call.
        unsafe { order(timeline.context, from, to) }
    };
    order_streams(external.raw, timeline.raw())?;
    let value = then(|| enqueue(&bridge), || order_streams(timeline.raw(), external.raw))?;
    // The owner will wait for its own stream, which knows nothing of our failures.
    timeline.check(timeline.submitted()).map(|()| value)
}

/// Runs `finish` after `work`, even if that fails or panics: it may have enqueued something first.
pub(super) fn then<R>(
    work: impl FnOnce() -> Result<R>,
    finish: impl FnOnce() -> Result<()>,
) -> Result<R> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let finished = finish();
    let value = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    finished.map(|()| value)
}

/// Makes the later work of `to` wait for the work so far of `from`.
///
/// # Safety
/// Both are live streams of that device.
pub(crate) unsafe fn order(
    context: &'static Context,
    from: hipStream_t,
    to: hipStream_t,
) -> Result<()> {
    // SAFETY: promised by the caller.
    unsafe { order_by(context, &RawEvent::recycled(context, RawEvent::UNTIMED)?, from, to) }
}

/// # Safety
/// As for [`order`].
pub(super) unsafe fn order_by(
    context: &Context,
    event: &RawEvent,
    from: hipStream_t,
    to: hipStream_t,
) -> Result<()> {
    let _current = context.make_current()?;
    // SAFETY: the caller vouches for the streams, and their device is current.
    unsafe {
        event.record(from)?;
        ffi!(context, hipStreamWaitEvent(to, event.raw(), 0))
    }
}

/// A bridge that has failed is replaced, since the external stream itself goes on.
fn find(external: &ExternalStream) -> Result<Stream> {
    let key = external.key();
    let mut bridges = lock(&BRIDGES);
    let known =
        bridges.iter().position(|(known, _)| *known == key).and_then(|at| bridges.remove(at));
    let known = known.inspect(|entry| bridges.push_front(entry.clone()));
    drop(bridges);
    if let Some((_, bridge)) = known
        && bridge.inner.timeline.check_open().is_ok()
    {
        return Ok(bridge);
    }
    let bridge = external.device().stream()?;
    let mut bridges = lock(&BRIDGES);
    let is_full = bridges.len() >= MOST_BRIDGES;
    let stale = bridges.iter().position(|(known, _)| *known == key);
    let _dropped_without_the_lock =
        stale.or(is_full.then_some(MOST_BRIDGES - 1)).and_then(|at| bridges.remove(at));
    bridges.push_front((key, bridge.clone()));
    drop(bridges);
    Ok(bridge)
}

impl Runtime {
    /// Drops the streams that [`ExternalStream::run`] keeps for its next calls, as before a check for
    /// leaks. Their work goes on.
    #[doc(hidden)]
    pub fn release_external_streams(&self) {
        if process::is_running() {
            let _dropped_without_the_lock = std::mem::take(&mut *lock(&BRIDGES));
        }
    }
}
