//! A point in time that bounds every wait of a rendezvous.

use std::time::{Duration, Instant};

use crate::settings::LONGEST_TIMEOUT;

#[derive(Clone, Copy, Debug)]
pub(super) struct Deadline {
    start: Instant,
    pub(super) timeout: Duration,
}

impl Deadline {
    pub(super) fn after(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout: timeout.min(LONGEST_TIMEOUT) }
    }

    /// This deadline, or `limit` from now if that is sooner.
    pub(super) fn within(self, limit: Duration) -> Self {
        Self::after(self.remaining().min(limit))
    }

    pub(super) fn extended(self, extra: Duration) -> Self {
        Self { timeout: self.timeout + extra, ..self }
    }

    pub(super) fn remaining(self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }

    /// The remaining time for a socket call, where zero is not allowed.
    pub(super) fn socket_timeout(self) -> Duration {
        self.remaining().max(Duration::from_millis(1))
    }

    pub(super) fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }

    /// Sleeps between polls: briefly at first, then longer, to spare a shared file system or store.
    pub(super) fn pause(self) {
        let pause = self.start.elapsed() / 16;
        let pause = pause.clamp(Duration::from_millis(1), Duration::from_millis(100));
        std::thread::sleep(pause.min(self.remaining()));
    }
}
