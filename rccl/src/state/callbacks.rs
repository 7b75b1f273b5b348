//! The program's functions that are called when a communicator fails.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use hip::{Error, ext};

use crate::sync::lock;

/// The job monitor may be the one that waits, and its peers expect an answer within a second.
const CALLBACK_LIMIT: Duration = Duration::from_millis(500);

type Callback = Box<dyn FnOnce(&Error) + Send>;

#[derive(Default)]
pub(crate) struct FailureCallbacks(Mutex<Stage>);

enum Stage {
    Healthy(Vec<Callback>),
    Failed(Error),
    Ended,
}

impl Default for Stage {
    fn default() -> Self {
        Self::Healthy(Vec::new())
    }
}

impl FailureCallbacks {
    /// Calls it at once if the failure has been reported.
    pub(crate) fn add(&self, callback: Callback) {
        let mut stage = lock(&self.0);
        let failure = match &mut *stage {
            Stage::Healthy(callbacks) => return callbacks.push(callback),
            Stage::Failed(error) => Some(error.clone()),
            Stage::Ended => None,
        };
        drop(stage);
        failure.iter().zip([callback]).for_each(|(error, callback)| callback(error));
    }

    /// Drops the callbacks of a communicator that has ended without a failure.
    pub(super) fn clear(&self) {
        drop(self.take(Stage::Ended));
    }

    fn take(&self, next: Stage) -> Vec<Callback> {
        let mut stage = lock(&self.0);
        let Stage::Healthy(callbacks) = &mut *stage else { return Vec::new() };
        let callbacks = mem::take(callbacks);
        *stage = next;
        callbacks
    }

    /// They run on helpers, since the caller may hold locks that they need.
    pub(super) fn run(&self, error: &Error) {
        let (running, finished) = mpsc::channel::<()>();
        for callback in self.take(Stage::Failed(error.clone())) {
            let (error, running) = (error.clone(), running.clone());
            let started = ext::detach(move || {
                drop(panic::catch_unwind(AssertUnwindSafe(|| callback(&error))));
                drop(running);
            });
            if let Err(cause) = started {
                log::warn!("a failure callback was not called: {cause}");
            }
        }
        drop(running);
        if finished.recv_timeout(CALLBACK_LIMIT) == Err(mpsc::RecvTimeoutError::Timeout) {
            log::warn!(
                "a failure callback has run for {CALLBACK_LIMIT:?}, so the abort goes ahead"
            );
        }
    }
}
