//! Work that keeps its order, whichever streams it goes to.

use std::sync::Arc;
use std::time::Duration;

use super::counters::{Serial, Ticket};
use super::timeline::{Marker, Timeline};
use crate::base::Result;
use crate::base::sync::{Backoff, SpinMutex};

#[derive(Default)]
pub(crate) struct Order(SpinMutex<Last>);

#[derive(Default)]
struct Last {
    marker: Option<Marker>,
    serial: Serial,
}

impl Order {
    /// Appends the work at `ticket` to the order, and returns its serial number.
    ///
    /// If the previous work is on another stream, `wait_for` must enqueue a wait for it. While that
    /// work is still being submitted, this blocks like a lock. So all callers must append to
    /// several orders in the same sequence. An error from `give_up` ends the blocking.
    #[inline]
    pub(crate) fn append(
        &self,
        timeline: &Arc<Timeline>,
        ticket: Ticket,
        give_up: impl Fn() -> Result<()>,
        wait_for: impl FnMut(&Marker) -> Result<()>,
    ) -> Result<Serial> {
        if let Last { marker: Some(last), serial } = &mut *self.0.lock()
            && last.is_on(timeline)
        {
            (last.ticket, *serial) = (ticket, serial.next());
            return Ok(*serial);
        }
        self.move_to(timeline, ticket, give_up, wait_for)
    }

    /// The caller holds the stream's enqueue lock, so no other thread can append work on this
    /// stream.
    #[inline(never)]
    fn move_to(
        &self,
        timeline: &Arc<Timeline>,
        ticket: Ticket,
        give_up: impl Fn() -> Result<()>,
        mut wait_for: impl FnMut(&Marker) -> Result<()>,
    ) -> Result<Serial> {
        let mut awaited = Serial::default();
        let mut backoff = Backoff::new(Duration::from_millis(1));
        loop {
            let mut guard = self.0.lock();
            let Last { marker, serial } = &mut *guard;
            match marker {
                Some(last) if awaited != *serial => {
                    let (last, serial) = (last.clone(), *serial);
                    drop(guard);
                    if !last.is_enqueued() {
                        give_up()?;
                        backoff.pause();
                    } else {
                        wait_for(&last)?;
                        awaited = serial;
                    }
                    continue;
                }
                _ => *marker = Some(Marker::new(timeline, ticket)),
            }
            *serial = serial.next();
            return Ok(*serial);
        }
    }

    pub(crate) fn last(&self) -> Option<Marker> {
        self.0.lock().marker.clone()
    }
}
