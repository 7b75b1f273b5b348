//! Every test stays on loopback and in its own directory, and reads no process environment.

mod addresses;
mod exchange;
mod files;
mod first_release;
mod fuzz;
mod launchers;
mod names;
mod nesting;
mod pals;
mod scale;
mod sockets;
mod torch_store;

use std::cell::RefCell;
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, iter, thread};

use hip::ext::sync::Deadline;
use hip::{ErrorKind, Result};

use super::launcher::environment;
use super::protocol::message::{Arrival, Message, Token};
use super::{Job, wait};
use crate::UniqueId;
use crate::settings::Variables;

/// For calls that must not time out.
const LONG: Duration = Duration::from_secs(60);
/// For calls that must time out, whoever else has run by then.
const BRIEF: Duration = Duration::from_millis(100);
/// For calls that must time out, after the other ranks have been heard.
const SHORT: Duration = Duration::from_secs(2);

fn id(byte: u8) -> UniqueId {
    UniqueId::from_bytes([byte; 128])
}

fn exchange(job: &Job, timeout: Duration) -> Result<UniqueId> {
    job.exchange_id(timeout, || Ok(id(1)))
}

/// The first message of a client of a job with no identity.
fn arrival(token: u64, rank: usize, size: usize) -> Vec<u8> {
    Message::Arrive(Arrival { token: Token(token), job: Token::NONE, rank, size }).encode()
}

/// Runs `body` on a thread for each job.
fn on_each<T: Send>(jobs: &[Job], body: impl Fn(&Job) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = jobs.iter().map(|job| scope.spawn(|| body(job))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[track_caller]
fn assert_all_meet(jobs: &[Job]) {
    for result in on_each(jobs, |job| exchange(job, LONG)) {
        assert_eq!(result.unwrap(), id(1));
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, text: &str) -> ErrorKind {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(text), "expected {text:?} in: {error}");
    error.kind().clone()
}

fn wait_until<T>(mut condition: impl FnMut() -> Option<T>) -> T {
    let deadline = Deadline::after(LONG);
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(!deadline.has_passed());
        wait::pause(deadline);
    }
}

/// Runs `body`, and also returns the warnings that it logged on this thread.
fn logged<T>(body: impl FnOnce() -> T) -> (T, Vec<String>) {
    thread_local!(static LINES: RefCell<Vec<String>> = RefCell::default());
    struct Logger;
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            let _ = LINES.try_with(|lines| lines.borrow_mut().push(record.args().to_string()));
        }
        fn flush(&self) {}
    }
    // Another test may have installed it already.
    let _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Warn);
    LINES.take();
    (body(), LINES.take())
}

/// Looks names up in `NAME=value;NAME=value`, where the last one counts.
fn with_variables<T>(text: &str, body: impl FnOnce(Variables) -> T) -> T {
    body(Variables(&|name| {
        text.rsplit(';').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
    }))
}

fn job_from(variables: &str) -> Result<Job> {
    with_variables(variables, require)
}

/// Like `Job::from_env`, in a process whose ancestors cannot be seen.
fn require(vars: Variables) -> Result<Job> {
    Job::detect_in(vars, iter::empty())?.ok_or_else(|| environment::no_launcher(vars))
}

/// A port that no other test gets, even in another process, below those that the system hands out.
fn free_port() -> u16 {
    // Holding the same port on another loopback address is the reservation.
    let reserve = |port| {
        let reservation = TcpListener::bind(("127.0.0.3", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok()?;
        std::mem::forget(reservation);
        Some(port)
    };
    (12_000..20_000).find_map(reserve).unwrap()
}

struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Self {
        let path = std::env::temp_dir().join(format!("rccl-test-{}", Token::random()));
        fs::create_dir(&path).unwrap();
        Self(path)
    }

    fn job(&self, rank: usize, size: usize) -> Job {
        Job::file(self.0.join("job"), rank, size).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
