//! A library's calls that wait for whole devices.

use std::fmt;
use std::task::Poll;
use std::time::Duration;

use crate::base::{Call, Result, process};
use crate::device::Device;
use crate::track::Marker;
use crate::track::device_wide::{Guard, Scope, Waiter};
use crate::worker::{helper, poller};

/// A library call that waits for all work on some devices, as one that frees memory does.
///
/// Such a call could deadlock with a collective, so it starts only while none is unfinished there.
/// New collectives then wait for it, for up to two seconds. If collectives keep following one another,
/// they are held back a few times so that the device can drain.
#[derive(Clone)]
#[must_use = "nothing runs until `run` is called"]
pub struct DeviceWideCall(Scope);

impl DeviceWideCall {
    /// A call that waits for these devices.
    pub fn on(devices: &[Device]) -> Self {
        Self(Scope {
            devices: devices.iter().map(|device| device.inner.context).collect(),
            invalidates_captures: None,
            ends_failed_work: false,
        })
    }

    /// Says that the call invalidates every capture in the process, as `hipDeviceSynchronize` does.
    ///
    /// It then starts only while no capture is open, and new captures wait for it for up to five
    /// seconds. If it still invalidates a capture, that capture's error gives `cause`.
    pub fn invalidating_captures(self, cause: &'static str) -> Self {
        Self(Scope { invalidates_captures: Some(cause), ..self.0 })
    }

    /// Says that the call ends failed work, as an abort does. It does not wait for such work.
    pub fn ending_failed_work(self) -> Self {
        Self(Scope { ends_failed_work: true, ..self.0 })
    }

    /// What the call would have to wait for now, in words. Does not block.
    pub fn obstacle(&self) -> Option<String> {
        process::ensure_usable().ok().and_then(|()| self.0.obstacle())
    }

    /// Registers a call that must start now. It waits for nothing and delays nothing, but
    /// [`may_block`](super::Submission::may_block) is true on its devices until the guard is
    /// dropped.
    pub fn announce(&self) -> DeviceWideGuard {
        DeviceWideGuard { _guard: self.0.announce(Duration::ZERO) }
    }

    /// Runs `call` on a helper thread once it has no [obstacle](Self::obstacle), or once
    /// `is_overdue` returns true. `is_overdue` must not block. Keep the guard until the library's
    /// call has returned.
    pub fn run(
        self,
        is_overdue: impl Fn() -> bool + Send + 'static,
        call: impl FnOnce(DeviceWideGuard) + Send + 'static,
    ) {
        let (mut call, mut waiter) = (Some(call), Waiter::new(self.0));
        poller::add(move || {
            let entered =
                waiter.poll().or_else(|| is_overdue().then(|| waiter.scope.enter_regardless()));
            let Some(guard) = entered else { return Poll::Pending };
            if let Some(call) = call.take() {
                helper::clean_up(move || call(DeviceWideGuard { _guard: guard }));
            }
            Poll::Ready(())
        });
    }
}

/// Marks a [`DeviceWideCall`] as running until it is dropped.
#[must_use = "dropping it lets collectives and captures go on"]
pub struct DeviceWideGuard {
    _guard: Guard,
}

impl Marker {
    /// Makes calls that wait for all of `device`, such as frees, wait for this work too. The work may
    /// be of another device, and may have failed. Does not block.
    #[track_caller]
    #[doc(hidden)]
    pub fn delay_frees_on(&self, device: &Device) -> Result<()> {
        let call = Call::here("Marker::delay_frees_on");
        let enqueued = Marker::new(&self.timeline, self.ticket.min(self.timeline.submitted()));
        device.stream()?.submit(call, |work| {
            work.guard.inherit_failed_dependencies(work.ticket, &enqueued);
            work.wait_for(&enqueued)
        })
    }
}

impl fmt::Debug for DeviceWideCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<_> = self.0.devices.iter().map(|context| context.ordinal).collect();
        f.debug_struct("DeviceWideCall").field("devices", &devices).finish_non_exhaustive()
    }
}

impl fmt::Debug for DeviceWideGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceWideGuard").finish_non_exhaustive()
    }
}
