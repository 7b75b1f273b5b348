//! Deadlines and polling loops.

use std::time::Duration;

use super::primitives::{Instant, Mutex, MutexGuard, hint, lock, thread, try_lock};
use crate::base::error::Result;

/// The time at which a wait gives up. It may be [never](Self::NEVER).
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    timeout: Option<(Instant, Duration)>,
}

impl Deadline {
    /// A deadline that never passes.
    pub const NEVER: Self = Self { timeout: None };

    /// A deadline `timeout` from now. Any duration is allowed.
    pub fn after(timeout: Duration) -> Self {
        Self { timeout: Some((Instant::now(), timeout)) }
    }

    /// This deadline, or `limit` from now if that is sooner.
    #[must_use]
    pub fn within(self, limit: Duration) -> Self {
        Self::after(self.remaining().min(limit))
    }

    /// A deadline that is `extra` later.
    #[must_use]
    pub fn extended(self, extra: Duration) -> Self {
        let extend = |(start, timeout): (_, Duration)| (start, timeout.saturating_add(extra));
        Self { timeout: self.timeout.map(extend) }
    }

    pub(crate) fn is_never(self) -> bool {
        self.timeout.is_none()
    }

    /// Whether the time is up.
    pub fn has_passed(self) -> bool {
        self.timeout.is_some_and(|(start, timeout)| start.elapsed() >= timeout)
    }

    /// The time that was allowed.
    pub fn timeout(self) -> Duration {
        self.timeout.map_or(Duration::MAX, |(_, timeout)| timeout)
    }

    /// The time since it was set. It is zero for [`NEVER`](Self::NEVER).
    pub fn elapsed(self) -> Duration {
        self.timeout.map_or(Duration::ZERO, |(start, _)| start.elapsed())
    }

    /// The time that is left.
    pub fn remaining(self) -> Duration {
        self.timeout().saturating_sub(self.elapsed())
    }
}

/// Paces a polling loop. It spins, then yields, then sleeps for a small share of the time waited so
/// far. A long wait therefore costs little processor time, and ends only slightly late.
#[derive(Debug)]
pub struct Backoff {
    yields_from: Duration,
    sleeps_from: Duration,
    /// A sleep lasts the time waited so far divided by this, within the two bounds below.
    divisor: u32,
    shortest_sleep: Duration,
    longest_sleep: Duration,
    start: Option<Instant>,
}

impl Backoff {
    /// For a wait that must end promptly. It stays awake for `spin`, and then sleeps for 1/128 of the
    /// time so far, up to 1 ms.
    pub fn new(spin: Duration) -> Self {
        Self {
            yields_from: Duration::from_micros(30),
            sleeps_from: spin,
            divisor: 128,
            ..Self::sleeping(Duration::from_micros(20), Duration::from_millis(1))
        }
    }

    /// For a slow or costly poll. It always sleeps, for 1/16 of the time so far within these bounds.
    pub const fn sleeping(shortest_sleep: Duration, longest_sleep: Duration) -> Self {
        Self {
            yields_from: Duration::ZERO,
            sleeps_from: Duration::ZERO,
            divisor: 16,
            shortest_sleep,
            longest_sleep,
            start: None,
        }
    }

    /// How long it sleeps once the wait has lasted `waited`. For a caller that sleeps in its own way.
    pub fn sleep_time(&self, waited: Duration) -> Duration {
        (waited / self.divisor).max(self.shortest_sleep).min(self.longest_sleep)
    }

    /// Pauses between two polls.
    pub fn pause(&mut self) {
        let waited = self.waited();
        self.pause_after(waited);
    }

    fn waited(&mut self) -> Duration {
        self.start.get_or_insert_with(Instant::now).elapsed()
    }

    fn pause_after(&self, waited: Duration) {
        if waited >= self.sleeps_from {
            thread::sleep(self.sleep_time(waited));
        } else if waited >= self.yields_from {
            thread::yield_now();
        } else {
            hint::spin_loop();
        }
    }
}

/// Polls `is_done` until it returns true or the deadline passes. Returns its last answer.
pub fn poll_until(deadline: Deadline, mut is_done: impl FnMut() -> bool) -> bool {
    let mut backoff = Backoff::new(Duration::ZERO);
    loop {
        if is_done() {
            return true;
        }
        if deadline.has_passed() {
            return false;
        }
        backoff.pause();
    }
}

/// Repeats `attempt` until it gives a value. Between attempts it calls `may_go_on` with the time
/// waited so far, and stops if that fails. It yields for 200 µs, and then sleeps for up to 2 ms.
#[inline]
pub fn retry<T>(
    mut attempt: impl FnMut() -> Option<T>,
    mut may_go_on: impl FnMut(Duration) -> Result<()>,
) -> Result<T> {
    // Made late, so that a first attempt that succeeds costs nothing more.
    let mut backoff = None;
    loop {
        if let Some(value) = attempt() {
            return Ok(value);
        }
        let backoff = backoff.get_or_insert(Backoff {
            sleeps_from: Duration::from_micros(200),
            ..Backoff::sleeping(Duration::ZERO, Duration::from_millis(2))
        });
        let waited = backoff.waited();
        may_go_on(waited)?;
        backoff.pause_after(waited);
    }
}

/// Like `lock`, but gives up at the deadline. For a lock whose holder may be stuck in the driver.
pub(crate) fn lock_within<T>(mutex: &Mutex<T>, deadline: Deadline) -> Option<MutexGuard<'_, T>> {
    if deadline.is_never() {
        return Some(lock(mutex));
    }
    try_within(deadline, || try_lock(mutex))
}

/// Repeats an attempt at a lock until it succeeds or the deadline passes.
pub(crate) fn try_within<G>(deadline: Deadline, attempt: impl Fn() -> Option<G>) -> Option<G> {
    let mut backoff = Backoff::new(Duration::from_micros(100));
    loop {
        match attempt() {
            None if !deadline.has_passed() => backoff.pause(),
            outcome => return outcome,
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::base::error::Error;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn deadlines_take_any_duration() {
        let longest = Deadline::after(Duration::MAX).extended(HOUR);
        assert!(!longest.has_passed() && longest.remaining() > HOUR);
        assert_eq!(longest.within(HOUR).timeout(), HOUR);
        assert_eq!(Deadline::NEVER.extended(HOUR).remaining(), Duration::MAX);
        let passed = Deadline::after(Duration::ZERO);
        assert!(passed.within(HOUR).has_passed() && !passed.extended(HOUR).has_passed());
    }

    #[test]
    fn sleeps_grow_with_the_wait_within_their_bounds() {
        let backoff = Backoff::sleeping(Duration::from_millis(1), Duration::from_millis(100));
        let sleeps = [0, 160, 9000].map(|ms| backoff.sleep_time(Duration::from_millis(ms)));
        assert_eq!(sleeps, [1, 10, 100].map(Duration::from_millis));
    }

    #[test]
    fn a_retry_ends_with_a_value_or_with_the_callers_error() {
        let mut answers = [None, None, Some(7)].into_iter();
        assert_eq!(retry(|| answers.next().flatten(), |_| Ok(())).unwrap(), 7);
        let refused = retry(|| None::<u8>, |_| Err(Error::aborted("enough")));
        assert_eq!(refused.unwrap_err().to_string(), "enough");
    }
}
