//! What tests of every part share.

pub mod framework;
mod hold;
pub mod kernels;
pub mod numbers;
pub mod raw;
mod twins;

use std::fmt::Debug;
use std::io::Write;
use std::path::Path;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

pub use hold::hold;
pub use kernels::Kernels;
use rccl::hip::{self, Backend, CaptureRule, Device, Error, ErrorKind, Runtime};

use crate::harness::{Outcome, place};

/// For a wait that must succeed, however busy the machine is.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// For a wait that must time out.
pub const MOMENT: Duration = Duration::from_millis(50);

/// This rank's device. Ranks share devices if there are too few.
pub fn device() -> hip::Result<Device> {
    Device::new(place().rank % Device::all()?.len())
}

pub fn backend() -> Backend {
    Runtime::get().unwrap().backend()
}

/// The number in an environment variable, or `default` if that is unset or empty.
pub fn setting<T: std::str::FromStr>(variable: &str, default: T) -> T {
    match std::env::var(variable).unwrap_or_default().trim() {
        "" => default,
        text => text.parse().unwrap_or_else(|_| panic!("{variable} is {text:?}, not a count")),
    }
}

/// Waits until all that was dropped has been released.
pub fn settle() -> hip::Result<()> {
    Runtime::get()?.settle(PATIENCE)
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// For steps that prove something only if they take less than one of the crates' own time limits.
///
/// `attempt` gives how long they took and what it saw. This gives what the first one in time saw, and
/// the caller asserts on that, so a wrong outcome is never retried.
#[track_caller]
pub fn first_within<T>(
    limit: Duration,
    mut attempt: impl FnMut() -> Outcome<(Duration, T)>,
) -> Outcome<T> {
    let mut overruns = Vec::new();
    while overruns.len() < 10 {
        match attempt()? {
            (taken, seen) if taken < limit => return Ok(seen),
            (taken, _) => overruns.push(taken),
        }
        settle()?;
    }
    panic!("no attempt took less than {limit:?}: {overruns:?}")
}

/// Runs `job` on a new thread, and waits for it.
pub fn on_another_thread<R: Send>(job: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(job).join())
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Writes a file that other processes see whole or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap())?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}

/// Asserts that a result is an error of a kind, whose message has each of some words. Gives the error.
///
/// `assert_fails!(stream.copy(&a, &b), InvalidArgument, "3 elements")`
macro_rules! assert_fails {
    ($result:expr, $kind:ident $(, $words:expr)* $(,)?) => {{
        let error: rccl::Error = $result.map(drop).expect_err(concat!("expected ", stringify!($kind)));
        let is_kind = matches!(error.kind(), rccl::ErrorKind::$kind { .. });
        assert!(is_kind, "expected {}, got {error:#?}", stringify!($kind));
        $(assert!(error.to_string().contains($words), "expected {:?} in: {error}", $words);)*
        error
    }};
}
pub(crate) use assert_fails;

/// Asserts that a call was refused for breaking `expected`.
#[track_caller]
pub fn assert_refused<T>(result: hip::Result<T>, expected: CaptureRule) -> Error {
    let Err(error) = result else { panic!("the call was allowed, despite {expected:?}") };
    let is_right =
        matches!(error.kind(), ErrorKind::CaptureViolation { rule, .. } if *rule == expected);
    assert!(is_right, "expected {expected:?}, got {error:#?}");
    error
}

/// Like `assert_eq!`, for slices too long to print.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    if let Some(index) = found.iter().zip(expected).position(|(a, b)| a != b) {
        let (len, found, expected) = (found.len(), &found[index], &expected[index]);
        panic!("element {index} of {len} is {found:?}, not {expected:?}");
    }
}

/// Counts the drops of its [`token`](Self::token)s.
#[derive(Default)]
pub struct Drops(Arc<AtomicUsize>);

pub struct DropToken(Arc<AtomicUsize>);

impl Drops {
    pub fn token(&self) -> DropToken {
        DropToken(Arc::clone(&self.0))
    }

    /// The count once the releases that can happen have. Nothing may be waiting for held work.
    pub fn settled(&self) -> Outcome<usize> {
        settle()?;
        Ok(self.now())
    }

    pub fn now(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

impl Drop for DropToken {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

/// An executor that polls only when it is woken, so that a lost wake-up is a hang.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap_or(());
        }
    }
    let (sender, woken) = mpsc::channel();
    let (waker, mut future) = (Waker::from(Arc::new(Signal(sender))), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.recv().unwrap(),
        }
    }
}
