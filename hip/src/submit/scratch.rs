//! Device memory that a call needs for itself, such as a bounce buffer.
//!
//! Whoever got such memory next would inherit a wait for the call, and so for any collective before
//! it. The user cannot see that coming. So it is freed only once its work is done, or its capture has
//! ended, and until then only the same stream's calls reuse it.

use std::sync::{Arc, Mutex, Weak};

use super::capture::{self, Capture};
use crate::base::Result;
use crate::base::sync::lock;
use crate::memory::Allocation;
use crate::track::{Id, Timeline};

/// The scratch of one stream that no call is using now.
#[derive(Default)]
pub(crate) struct Scratch(Mutex<Vec<Idle>>);

struct Idle {
    allocation: Weak<Allocation>,
    address: usize,
    bytes: usize,
    capture: Option<Id>,
}

impl Scratch {
    /// Calls `enqueue` with an allocation of at least `bytes`, and its address. `allocate` makes one
    /// of a given size on the stream.
    pub(crate) fn lend<R>(
        &self,
        timeline: &Arc<Timeline>,
        bytes: usize,
        allocate: impl FnOnce(usize) -> Result<(Arc<Allocation>, usize)>,
        enqueue: impl FnOnce(Arc<Allocation>, usize) -> Result<R>,
    ) -> Result<R> {
        let open = capture::containing(timeline).filter(|capture| capture.is_inside());
        let capture = open.as_deref().map(|Capture { id, .. }| *id);
        let (allocation, idle) = match self.take(bytes, capture) {
            Some(found) => found,
            None => {
                // Rounding up keeps rising sizes from holding a block each.
                let bytes = bytes.next_power_of_two();
                let (allocation, address) = allocate(bytes)?;
                let weak = Arc::downgrade(&allocation);
                (allocation, Idle { allocation: weak, address, bytes, capture })
            }
        };
        let outcome = enqueue(Arc::clone(&allocation), idle.address);
        lock(&self.0).push(idle);
        match open {
            Some(open) => open.hold(allocation),
            None => timeline.keep_until(timeline.submitted(), allocation),
        }
        outcome
    }

    fn take(&self, bytes: usize, capture: Option<Id>) -> Option<(Arc<Allocation>, Idle)> {
        let mut all = lock(&self.0);
        all.retain(|idle| idle.allocation.strong_count() > 0);
        let index = all.iter().position(|idle| idle.bytes >= bytes && idle.capture == capture)?;
        let idle = all.swap_remove(index);
        Some((idle.allocation.upgrade()?, idle))
    }
}
