//! A mutex for the locks that every call takes.

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::locks::lock;
use super::wait::Backoff;

/// A mutex whose waiters poll: they spin, then yield, then sleep.
///
/// Nobody needs waking, so unlocking is a plain store, and it costs half of what the standard one
/// does. It is not fair, so use it only where threads seldom meet. A panic does not poison it.
#[derive(Default)]
pub struct SpinMutex<T> {
    is_held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value, so sharing the mutex only ever sends it.
unsafe impl<T: Send> Sync for SpinMutex<T> {}

// The types that hold one were unwind-safe with the standard mutex, whose poison we ignore too.
impl<T> std::panic::UnwindSafe for SpinMutex<T> {}
impl<T> std::panic::RefUnwindSafe for SpinMutex<T> {}

/// Holds a [`SpinMutex`].
#[must_use]
pub struct SpinGuard<'a, T> {
    mutex: &'a SpinMutex<T>,
    /// Makes it `Sync` only if the value is.
    value: PhantomData<&'a mut T>,
}

impl<T> SpinMutex<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self { is_held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    /// Returns `None` at once if another thread holds it.
    #[inline]
    pub fn try_lock(&self) -> Option<SpinGuard<'_, T>> {
        let is_ours = !self.is_held.swap(true, Ordering::Acquire);
        is_ours.then(|| SpinGuard { mutex: self, value: PhantomData })
    }

    /// Waits until it is free.
    #[inline]
    pub fn lock(&self) -> SpinGuard<'_, T> {
        loop {
            match self.try_lock() {
                Some(guard) => return guard,
                None => await_release(&self.is_held),
            }
        }
    }
}

#[cold]
fn await_release(is_held: &AtomicBool) {
    let mut backoff = Backoff::new(Duration::from_micros(200));
    while is_held.load(Ordering::Relaxed) {
        backoff.pause();
    }
}

/// A [`SpinMutex`] for a lock that one thread's loop holds nearly all the time. A waiter's polls would
/// seldom fall in the gaps, so waiters form a queue, and a thread that comes back joins it.
pub(crate) struct FairSpinMutex<T> {
    mutex: SpinMutex<T>,
    waiters: AtomicUsize,
    /// Held by the waiter that is next.
    queue: Mutex<()>,
}

impl<T> FairSpinMutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { mutex: SpinMutex::new(value), waiters: AtomicUsize::new(0), queue: Mutex::new(()) }
    }

    /// It may go ahead of the queue.
    pub(crate) fn try_lock(&self) -> Option<SpinGuard<'_, T>> {
        self.mutex.try_lock()
    }

    #[inline]
    pub(crate) fn lock(&self) -> SpinGuard<'_, T> {
        if self.waiters.load(Ordering::Relaxed) == 0
            && let Some(guard) = self.mutex.try_lock()
        {
            return guard;
        }
        self.lock_in_turn()
    }

    #[cold]
    fn lock_in_turn(&self) -> SpinGuard<'_, T> {
        self.waiters.fetch_add(1, Ordering::Relaxed);
        let _next = lock(&self.queue);
        let guard = self.mutex.lock();
        self.waiters.fetch_sub(1, Ordering::Relaxed);
        guard
    }
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.mutex.value.get() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard, and it is borrowed exclusively.
        unsafe { &mut *self.mutex.value.get() }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.mutex.is_held.store(false, Ordering::Release);
    }
}

impl<T> fmt::Debug for SpinMutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpinMutex").field("is_held", &self.is_held).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for SpinGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpinGuard").finish_non_exhaustive()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::{panic, thread};

    use super::*;

    #[test]
    fn one_thread_holds_it_at_a_time() {
        let count = SpinMutex::new(0);
        let add = || {
            for round in 0..20_000 {
                let mut guard = count.lock();
                let before = *guard;
                (round % 1000 == 0).then(thread::yield_now);
                *guard = before + 1;
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(add))));
        assert_eq!(*count.lock(), 80_000);
    }

    #[test]
    fn a_refused_try_leaves_it_held_and_a_panic_frees_it() {
        let mutex = SpinMutex::new(());
        let outcome = panic::catch_unwind(|| {
            let _held = mutex.lock();
            let tries = [mutex.try_lock().is_some(), mutex.try_lock().is_some()];
            panic::resume_unwind(Box::new(tries))
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&[false; 2]));
        assert!(mutex.try_lock().is_some());
    }
}
