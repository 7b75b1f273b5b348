//! Our part of a capture that other code began. Its one member is a fork to the driver.

use std::mem;
use std::sync::Arc;

use super::{Capture, CaptureMode, GraphResources};
use crate::base::{Call, CaptureRule, Result};
use crate::submit::stream_state::StreamState;
use crate::track::Wait;

impl Capture {
    /// `fork` makes the driver add `stream` to the foreign capture.
    pub(crate) fn join_foreign(
        stream: &Arc<StreamState>,
        call: Call,
        fork: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Self>> {
        let pool = stream.device.graph_pool();
        Self::open(stream, call, CaptureMode::Relaxed, pool, true, |_| fork())
    }

    /// Refuses what only a graph of ours can do.
    pub(crate) fn require_own(&self, call: Call, reason: &str) -> Result<()> {
        if !self.is_foreign {
            return Ok(());
        }
        let error = self.refuse(call, CaptureRule::NotRecordable);
        Err(error.with_note(format!("the graph is another library's, and {reason}")))
    }

    /// Blocks until the memory that was recorded has left its earlier owners. A launch of ours would
    /// wait for them on the device.
    pub(crate) fn await_earlier_owners(&self, call: Call) -> Result<()> {
        let owners = self.with_state(|state| Ok(state.resources.footprint.earlier_owners()))?;
        owners.iter().flat_map(|all| &all.0).try_for_each(|earlier| {
            earlier.timeline.wait_until_done(earlier.ticket, Wait::forever(call), None)
        })
    }

    /// Call once the foreign capture is over. It closes `stream`, and returns what the graph uses.
    /// That is `None` if it was returned before, or had to be leaked.
    pub(crate) fn leave_foreign(&self, stream: &StreamState) -> Option<GraphResources> {
        let guard = stream.timeline.lock_enqueue();
        let state = self.dissolve()?;
        guard.close();
        guard.leave_capture();
        if state.must_leak {
            mem::forget(state.resources);
            return None;
        }
        Some(state.resources)
    }
}
