//! An event, and the point at which it was last recorded.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::capture::Frontier;
use super::shared_event::SharedEvent;
use super::stream::StreamPoint;
use crate::ffi::Handle;

pub(crate) struct Event {
    pub(crate) device: usize,
    pub(crate) timed: bool,
    pub(crate) record: Option<RecordedEvent>,
    /// Set for an event between processes.
    pub(crate) shared: Option<Arc<SharedEvent>>,
}

#[derive(Clone)]
pub(crate) struct RecordedEvent {
    pub(crate) stream: Handle,
    pub(crate) point: EventPoint,
    pub(crate) time: Option<Arc<OnceLock<Instant>>>,
}

#[derive(Clone)]
pub(crate) enum EventPoint {
    Eager(StreamPoint),
    Captured(Frontier),
}

#[cfg(feature = "rccl")]
impl RecordedEvent {
    pub(crate) fn is_reached(&self) -> bool {
        matches!(&self.point, EventPoint::Eager(point) if point.position.is_reached())
    }

    /// Blocks until the event is reached. The library waits like this for its own purposes, so the
    /// wait does not order its caller's later work.
    pub(crate) fn wait_unobserved(&self) {
        if let EventPoint::Eager(point) = &self.point {
            point.position.wait();
        }
    }
}
