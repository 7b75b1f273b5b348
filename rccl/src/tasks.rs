//! Waiting for library calls that run on helper threads, and giving up on them.

use std::time::{Duration, Instant};

use hip::ext::Task;
use hip::{Error, Result};

use crate::rank::HANG_ADVICE;

/// How soon a wait notices that it should give up.
const POLL: Duration = Duration::from_millis(10);

/// The task's outcome, or else the error with which `may_go_on` gave up on it.
pub(crate) fn wait<T>(
    task: &mut Task<T>,
    mut may_go_on: impl FnMut() -> Result<()>,
) -> Result<Result<T>> {
    loop {
        match task.wait(POLL) {
            Some(outcome) => return Ok(outcome),
            None => may_go_on()?,
        }
    }
}

/// Waits for one task of each of several ranks. Whichever fails first leaves the others waiting, so
/// none is waited for alone.
pub(crate) fn wait_for_all<T>(
    mut tasks: Vec<(usize, Task<T>)>,
    mut may_go_on: impl FnMut() -> Result<()>,
) -> Result<Vec<T>> {
    let mut results: Vec<Option<T>> = tasks.iter().map(|_| None).collect();
    loop {
        for ((rank, task), result) in tasks.iter_mut().zip(&mut results) {
            if result.is_none() {
                *result = task.wait(POLL).transpose().map_err(|error| error.with_rank(*rank))?;
            }
        }
        if results.iter().all(Option::is_some) {
            return Ok(results.into_iter().flatten().collect());
        }
        may_go_on()?;
    }
}

/// A check that fails once `timeout` has passed since `start`.
pub(crate) fn deadline(what: &str, start: Instant, timeout: Duration) -> impl Fn() -> Result<()> {
    move || {
        if start.elapsed() < timeout {
            Ok(())
        } else {
            Err(Error::timeout(what, timeout).with_note(HANG_ADVICE))
        }
    }
}
