//! Ending a rank's C communicator, without harm to other communicators, ranks or captures.
//!
//! A helper thread takes the communicator out of its lock, and then goes one of three ways:
//!
//! - A borrowed communicator is only dropped.
//! - An abort happens within [`LONGEST_ABORT_DELAY`] if work may be running, to stop that work.
//! - Any other ending is put off until every local rank has ended too.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hip::ext::{self, DeviceWideGuard};
use hip::{Error, ErrorKind, Result};
use rccl_sys::compat;

use super::comm_lock::closed;
use super::comm_state::{CommOwner, CommState};
use super::local_ranks::Ending;
use super::raw::RawComm;
use super::{exit_flag, live};
use crate::library::workarounds::LATE_FREES;
use crate::sync::{Deadline, detach, lock, retry};

/// How long the abort of running work waits for other collectives and for captures.
const LONGEST_ABORT_DELAY: Duration = Duration::from_secs(3);

impl Drop for CommOwner {
    fn drop(&mut self) {
        let state = Arc::clone(&self.0);
        if !ext::is_running() {
            return std::mem::forget(state);
        }
        let reason =
            if std::thread::panicking() { "it panicked" } else { "it dropped the communicator" };
        // If the work is stuck, the watchdog aborts the communicator first.
        self.0.after_work(move || {
            state.leave(reason);
            state.end(Ending::Destroy);
        });
    }
}

impl CommState {
    /// Ends the C communicator in the background, once no call is inside it. Only the first
    /// call has an effect. The job monitor may hold it back for a few seconds.
    pub(crate) fn end(self: &Arc<Self>, ending: Ending) {
        if self.is_ending.swap(true, Ordering::AcqRel) {
            return;
        }
        let state = Arc::clone(self);
        let job = move || {
            drop(retry(|| (!state.is_abort_held()).then_some(()), |_| Ok(())));
            let raw = state.comm_lock.lock().take();
            lock(&state.side_stream).take();
            match raw.filter(|raw| !raw.is_borrowed()) {
                Some(raw) if ending == Ending::Abort && state.may_be_running() => {
                    state.abort_soon(raw)
                }
                Some(raw) => state.end_with_local_ranks(raw, ending),
                None => state.report_end(Ok(())),
            }
        };
        if let Err(error) = detach(job) {
            self.report_end(Err(error));
        }
    }

    /// Another library's graph counts, since nothing can refuse its launches, or see them queued.
    fn may_be_running(&self) -> bool {
        self.running_work().is_some() || self.has_external_graph()
    }

    fn has_external_graph(&self) -> bool {
        let captures = lock(&self.captures).clone();
        captures.iter().filter_map(|(_, calls)| calls.upgrade()).any(|calls| calls.is_external)
    }

    pub(super) fn is_abort_held(&self) -> bool {
        Arc::strong_count(&self.abort_hold.0) > 1
    }

    /// Holds back the abort of `other` until this communicator's peers know of its failure.
    pub(super) fn hold_abort_of(&self, other: &Self) {
        if let Some(holds) = &mut *lock(&self.held_aborts) {
            holds.push(other.abort_hold.clone());
        }
    }

    pub(super) fn release_aborts(&self) {
        lock(&self.held_aborts).take();
    }

    /// The outcome of the ending, or `None` while it is in progress. A rank that only waits for other
    /// local ranks to be dropped counts as ended.
    pub(crate) fn outcome_of_ending(&self) -> Option<Result<()>> {
        let awaits_others = self.is_deferred.load(Ordering::Acquire) && self.local.is_in_use();
        self.ended.get().cloned().or(awaits_others.then_some(Ok(())))
    }

    fn end_with_local_ranks(self: Arc<Self>, raw: RawComm, ending: Ending) {
        let state = Arc::clone(&self);
        raw.end_with_local_ranks(ending, move |outcome| state.report_freed(outcome));
        self.is_deferred.store(true, Ordering::Release);
    }

    /// Aborts once no other collective or capture would be harmed, or else after the longest delay.
    fn abort_soon(self: Arc<Self>, raw: RawComm) {
        let deadline = Deadline::after(LONGEST_ABORT_DELAY);
        let is_overdue = move || deadline.has_passed() || exit_flag::is_set();
        self.local.ending_call().ending_failed_work().run(is_overdue, move |guard| {
            if self.may_be_running() {
                self.abort_now(raw, guard);
            } else {
                self.end_with_local_ranks(raw, Ending::Abort);
            }
        });
    }

    fn abort_now(&self, raw: RawComm, _guard: DeviceWideGuard) {
        let mut others = live::all();
        others.retain(|other| Arc::ptr_eq(&other.local, &self.local) && other.rank != self.rank);
        let frees_early = self.workarounds.abort_frees_shared_connections;
        if frees_early {
            others.iter().for_each(|other| self.disconnect(other));
        }
        self.report_freed(raw.abort());
        let have_ended = || others.iter().all(|other| other.ended.get().is_some());
        let is_over = |waited| waited >= LATE_FREES || exit_flag::is_set();
        let in_time = |waited| if is_over(waited) { Err(closed()) } else { Ok(()) };
        drop(retry(|| (!frees_early || have_ended()).then_some(()), in_time));
    }

    /// Fails another local rank, and holds back our abort's frees until its kernels have stopped
    /// using the connections that they share.
    fn disconnect(&self, other: &Arc<Self>) {
        let message = format!("rank {} was aborted, and it shares this process", self.rank);
        let lost = match self.sequence.check() {
            // The other rank would have timed out too.
            Err(cause) if matches!(cause.kind(), ErrorKind::Timeout { .. }) => {
                cause.with_note(message)
            }
            cause => {
                let code = compat::ncclRemoteError.0.cast_signed();
                let lost =
                    Error::library("the communicator", code, message, Some(other.device.ordinal()));
                let cause = cause.err().map(|cause| format!("the cause: {cause}"));
                cause.into_iter().fold(lost, Error::with_note).with_rank(other.rank)
            }
        };
        let work = other.running_work();
        if other.sequence.fail(lost) {
            other.announce_failure();
        }
        // Look again, since it may have enqueued more work just before it failed.
        let work = other.running_work().or(work);
        if work.is_some() || other.has_external_graph() {
            other.end(Ending::Abort);
        }
        if let Some(Err(error)) = work.map(|work| work.delay_frees_on(&self.device)) {
            log::warn!("aborting a rank while another may use its memory: {error}");
        }
    }

    fn report_freed(&self, outcome: Result<()>) {
        if outcome.is_ok() {
            self.registrations.clear();
        }
        self.report_end(outcome);
    }

    fn report_end(&self, outcome: Result<()>) {
        self.previous_stream.clear();
        self.failure_callbacks.clear();
        if let Err(error) =
            self.ended.get_or_init(|| outcome.map_err(|error| error.with_rank(self.rank)))
        {
            log::warn!("leaking a communicator: {error}");
        }
    }
}
