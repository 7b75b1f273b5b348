//! What both safe crates put in place of locks, clocks and sleeps under loom.

use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::time::Duration;

use loom::sync::atomic::{AtomicBool, Ordering};

/// Loom's own mutex can block a thread in `try_lock`, which the crates rely on never to block.
#[derive(Default)]
pub(crate) struct Mutex<T> {
    is_held: AtomicBool,
    value: std::sync::Mutex<T>,
}

pub(crate) struct MutexGuard<'a, T> {
    value: std::sync::MutexGuard<'a, T>,
    /// After `value`, so that it is released second.
    _held: Held<'a>,
}

struct Held<'a>(&'a AtomicBool);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.swap(false, Ordering::Release);
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// These let it stand in for a `SpinMutex` too.
#[allow(dead_code, reason = "each crate uses only some")]
impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { is_held: AtomicBool::new(false), value: value.into() }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.acquire()
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.try_acquire()
    }
}

/// Statics cannot hold loom's types, so both kinds of mutex are in use. Loom runs its threads on one of the
/// system's, so a model must not contend for a standard one across a switch.
pub(crate) trait Lock {
    type Guard<'a>
    where
        Self: 'a;

    fn acquire(&self) -> Self::Guard<'_>;
    fn try_acquire(&self) -> Option<Self::Guard<'_>>;
}

impl<T> Lock for Mutex<T> {
    type Guard<'a>
        = MutexGuard<'a, T>
    where
        T: 'a;

    fn acquire(&self) -> Self::Guard<'_> {
        loop {
            match self.try_acquire() {
                Some(guard) => return guard,
                None => thread::yield_now(),
            }
        }
    }

    fn try_acquire(&self) -> Option<Self::Guard<'_>> {
        let is_ours = !self.is_held.swap(true, Ordering::Acquire);
        is_ours.then(|| MutexGuard { value: self.value.acquire(), _held: Held(&self.is_held) })
    }
}

impl<T> Lock for std::sync::Mutex<T> {
    type Guard<'a>
        = std::sync::MutexGuard<'a, T>
    where
        T: 'a;

    fn acquire(&self) -> Self::Guard<'_> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn try_acquire(&self) -> Option<Self::Guard<'_>> {
        self.try_lock().ok()
    }
}

/// Accepts a mutex behind a pointer, as the real `lock` does through deref coercion.
macro_rules! forward_lock {
    ($($pointer:ty),*) => {$(
        impl<L: Lock> Lock for $pointer {
            type Guard<'a> = L::Guard<'a> where Self: 'a;

            fn acquire(&self) -> Self::Guard<'_> {
                L::acquire(self)
            }

            fn try_acquire(&self) -> Option<Self::Guard<'_>> {
                L::try_acquire(self)
            }
        }
    )*};
}
forward_lock!(&L, Box<L>, std::sync::Arc<L>);

pub(crate) fn lock<L: Lock>(mutex: &L) -> L::Guard<'_> {
    mutex.acquire()
}

pub(crate) fn try_lock<L: Lock>(mutex: &L) -> Option<L::Guard<'_>> {
    mutex.try_acquire()
}

/// A clock that never advances, since loom must be able to repeat a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instant;

impl Instant {
    pub(crate) fn now() -> Self {
        Self
    }

    pub(crate) fn elapsed(&self) -> Duration {
        Duration::ZERO
    }
}

pub(crate) mod thread {
    pub(crate) use loom::thread::yield_now;

    pub(crate) fn sleep(_: super::Duration) {
        yield_now();
    }
}

/// Loom's default stack is too small for unoptimised code.
pub(crate) fn spawn<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 16).spawn(job).unwrap()
}

/// Runs `model` under every interleaving with up to three preemptions, or `LOOM_MAX_PREEMPTIONS`.
pub(crate) fn explore(model: impl Fn() + Copy + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || spawn(model).join().unwrap());
}
