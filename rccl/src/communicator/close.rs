//! Ending a communicator on request.

use std::sync::Arc;
use std::time::Duration;

use hip::{Error, Result, ext};

use super::handle::Communicator;
use crate::state::{Ending, closed};
use crate::sync::{Deadline, retry};

impl Communicator {
    /// Fails the communicator for good on this rank, and makes its running work end. Any thread can
    /// call this. It does not wait for that work, and wakes whatever does.
    ///
    /// Our graphs that captured it are destroyed, and their handles then return the error. Work that had
    /// finished stays valid, unless another thread keeps this one from checking on it for 100 ms. With
    /// the [job monitor](crate::monitor), the other ranks fail within a second if they need more of
    /// this one. Without it, they find out by their deadlines.
    ///
    /// The library's abort frees memory, and on AMD invalidates captures. So running work is ended
    /// once the other collectives on the device and those captures have ended, or else after three
    /// seconds. On AMD that also fails this communicator's other ranks in this process, since their
    /// kernels would use the freed memory.
    #[track_caller]
    #[doc(alias = "ncclCommAbort")]
    pub fn abort(&self) {
        if ext::is_running() {
            let (state, place) = (self.state(), std::panic::Location::caller());
            let aborted = Error::aborted(format!("the communicator was aborted at {place}"));
            state.update_progress_before_abort();
            // The news may also come between this test and the failure.
            if state.sequence.check().is_ok() || state.has_unreported_failure() {
                state.abort_over_news(&aborted);
            } else {
                state.fail(aborted);
            }
        }
    }

    /// Has `callback` called with the communicator's failure, which may be an [`abort`](Self::abort).
    /// It is for a host that waits for its own streams, and so would never hear of the failure.
    ///
    /// It runs on a background thread, while the failed work is still stuck. After half a second that
    /// work is aborted all the same, and the host can read its garbage. So set a flag, and do anything
    /// slow afterwards. With the [job monitor](crate::monitor) off, a peer's abort can come first.
    ///
    /// If the communicator has already failed, `callback` is called at once. Communicators that are
    /// made from this one do not inherit it. If it holds a handle, it keeps the communicator open.
    ///
    /// ```
    /// use std::sync::{Arc, OnceLock};
    ///
    /// # rccl::hip::Runtime::builder().fall_back_to_emulator().init()?;
    /// # let comm = rccl::Communicator::init_all(&[rccl::hip::Device::new(0)?])?.remove(0);
    /// let failure = Arc::new(OnceLock::new());
    /// let seen = Arc::clone(&failure);
    /// comm.on_failure(move |error| drop(seen.set(error.to_string())));
    /// comm.abort();
    /// # while failure.get().is_none() {}
    /// assert!(failure.get().unwrap().contains("aborted"));
    /// # Ok::<(), rccl::Error>(())
    /// ```
    pub fn on_failure(&self, callback: impl FnOnce(&Error) + Send + 'static) {
        if ext::is_running() {
            self.state().failure_callbacks.add(Box::new(callback));
        }
    }

    /// Closes the communicator for every handle, and blocks until its work is done and the library
    /// has freed it. Our graphs that captured it are destroyed, and another library's must be gone already.
    /// Every rank should close, or drop, at
    /// about the same time. Ranks in one process are freed together, so only the last of them to
    /// close waits for the library.
    ///
    /// # Errors
    /// - The failure of its last work, if that failed.
    /// - [`Timeout`](hip::ErrorKind::Timeout) if the work outlasts `timeout`. The communicator is then
    ///   aborted, and the error has a [`Verdict`](crate::Verdict) like any other missed deadline.
    /// - `Timeout` if the library outlasts it. The library's call then goes on in the background.
    #[track_caller]
    #[doc(alias("ncclCommDestroy", "ncclCommFinalize"))]
    pub fn close(self, timeout: Duration) -> Result<()> {
        ext::allow_blocking("Communicator::close")?;
        let state = self.state();
        let deadline = Deadline::after(timeout);
        let in_time = |_| {
            if deadline.has_passed() {
                Err(Error::timeout("closing the communicator", timeout).with_rank(state.rank))
            } else {
                Ok(())
            }
        };
        let work = state.await_work(|waited| in_time(waited).map_err(|it| state.fail(it)));
        if let Err(error) = &work {
            state.fail(error.clone());
        } else {
            state.leave("it closed the communicator");
        }
        if work.is_ok() && Arc::strong_count(&self.owner) > 1 {
            // This destroys the graphs that captured it, and makes calls on other handles fail.
            state.sequence.fail(closed());
        }
        let is_idle = state.sequence.last().is_none_or(|last| last.has_ended());
        state.end(if is_idle { Ending::Destroy } else { Ending::Abort });
        work?;
        retry(|| state.outcome_of_ending(), in_time).map_err(|error| {
            let delay = |obstacle| format!("it cannot be freed while {obstacle}");
            state
                .local
                .ending_call()
                .obstacle()
                .map(delay)
                .into_iter()
                .fold(error, Error::with_note)
        })?
    }
}
