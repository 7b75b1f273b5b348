//! Driver events, recycled so that dropping one never calls the driver.

use std::ptr;

use hip_sys::{hipEvent_t, hipStream_t};

use super::{Context, Handle, ffi};
use crate::base::{Result, process};

pub(crate) struct RawEvent {
    context: &'static Context,
    raw: Handle<hipEvent_t>,
    flags: u32,
}

impl RawEvent {
    pub(crate) const UNTIMED: u32 = hip_sys::hipEventDisableTiming;

    pub(crate) fn recycled(context: &'static Context, flags: u32) -> Result<Self> {
        let mut spare = context.spare_events.lock();
        match spare.iter().rposition(|&(spare_flags, _)| spare_flags == flags) {
            Some(index) => Ok(Self { context, raw: spare.swap_remove(index).1, flags }),
            None => {
                drop(spare);
                Self::fresh(context, flags)
            }
        }
    }

    pub(crate) fn fresh(context: &'static Context, flags: u32) -> Result<Self> {
        let _current = context.make_current()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the output is a live local.
        unsafe { ffi!(context, hipEventCreateWithFlags(&raw mut raw, flags)) }?;
        Ok(Self { context, raw: Handle(raw), flags })
    }

    pub(crate) fn raw(&self) -> hipEvent_t {
        self.raw.0
    }

    /// # Safety
    /// `stream` is live, and on this event's device, which is current.
    pub(crate) unsafe fn record(&self, stream: hipStream_t) -> Result<()> {
        // SAFETY: the event is ours, and the caller vouches for the stream.
        unsafe { ffi!(self.context, hipEventRecord(self.raw(), stream)) }
    }

    /// # Safety
    /// The stream that it was recorded on is live and not capturing: HIP looks at that stream.
    pub(crate) unsafe fn query(&self) -> Result<bool> {
        let query = self
            .context
            .functions()
            .hipEventQuery
            .ok_or_else(|| self.context.missing("hipEventQuery"))?;
        // SAFETY: the event is ours, and the caller vouches for its stream.
        self.context.check_ready("hipEventQuery", unsafe { query(self.raw()) })
    }

    /// Destroys it instead of recycling it. HIP keeps stale nodes in an event that took part in a
    /// capture.
    pub(crate) fn destroy(self) {
        destroy(self.context, self.raw());
        std::mem::forget(self);
    }

    pub(crate) fn destroy_spare(context: &Context) {
        let spare = std::mem::take(&mut *context.spare_events.lock());
        spare.into_iter().for_each(|(_, raw)| destroy(context, raw.0));
    }
}

fn destroy(context: &Context, raw: hipEvent_t) {
    // SAFETY: both callers give up the only owner of the event.
    let destroyed =
        context.make_current().and_then(|_current| unsafe { ffi!(context, hipEventDestroy(raw)) });
    if let Err(error) = destroyed {
        log::warn!("leaking an event: {error}");
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        if process::is_running() {
            self.context.spare_events.lock().push((self.flags, Handle(self.raw.0)));
        }
    }
}
