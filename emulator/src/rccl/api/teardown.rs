//! The end of a communicator: finalize, destroy and abort.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::base::sync::lock;
use crate::base::violation::ViolationKind::{AbortDuringCall, Capture, UseAfterFree};
use crate::ffi::Handle;
use crate::hip::{self, blocking};
use crate::rccl::communicator::{COMMUNICATORS, Call, Communicator, ENDING};
use crate::rccl::error::{Outcome, invalid};
use crate::rccl::quirks;

/// How long RCCL's service thread can take to notice an abort. A busy rank gets all of it, since
/// no program can abort two ranks at the same instant.
const SERVICE_INTERVAL: Duration = Duration::from_millis(500);
/// How long that thread can wait for a processor on a busy machine.
const SERVICE_START: Duration = Duration::from_millis(50);

impl Communicator {
    /// The devices of the ranks in this process.
    fn local_devices(&self) -> impl Iterator<Item = usize> {
        let process = self.mailbox.address.process;
        self.members.iter().filter(move |m| m.address.process == process).map(|m| m.device)
    }

    fn is_sibling_of(&self, other: &Self) -> bool {
        self.members[0].address == other.members[0].address
    }

    fn is_busy(&self) -> bool {
        let last = lock(&self.host).last_eager.clone();
        self.running.load(Relaxed) > 0 || last.is_some_and(|last| !last.is_reached())
    }

    /// What finalize and destroy do before anything is freed.
    fn finish(&self) {
        self.await_graphs_and_drain();
        if quirks::synchronizes_at_end() {
            if hip::state().invalidate_all_captures() {
                Capture.report("RCCL synchronizes the device, so every capture is invalidated");
            }
            blocking::wait_before_internal_free(self.device);
        }
    }

    fn abort(&self) {
        let was_busy = self.is_busy();
        self.mailbox.close();
        if quirks::synchronizes_at_end() {
            // No violation: a program cannot always choose when to abort.
            hip::state().invalidate_all_captures();
            blocking::wait_before_internal_free(self.device);
            let mut siblings: Vec<_> = lock(&COMMUNICATORS).live.values().cloned().collect();
            siblings.retain(|other| self.is_sibling_of(other));
            let start = Instant::now();
            while was_busy
                && start.elapsed() < SERVICE_INTERVAL
                && siblings.iter().any(|sibling| sibling.is_busy() && !sibling.mailbox.is_stopped())
            {
                thread::sleep(Duration::from_micros(200));
            }
            siblings.iter().for_each(|sibling| sibling.lose_connection(self.rank));
        }
        self.await_graphs_and_drain();
    }
}

fn end(handle: Handle, stop: fn(&Communicator)) -> Outcome {
    if handle == Handle::NULL {
        return Ok(());
    }
    let mut communicators = lock(&COMMUNICATORS);
    let communicator = communicators.remove(handle)?;
    let is_last = !communicators.live.values().any(|other| communicator.is_sibling_of(other));
    ENDING.fetch_add(1, Relaxed);
    drop(communicators);
    if !lock(&communicator.host).callers.is_empty() {
        AbortDuringCall.report("a thread is inside a call on the communicator that is being freed");
    }
    if quirks::frees_under_its_service_thread() && communicator.created.elapsed() < SERVICE_START {
        UseAfterFree.report("the service thread may still be setting up the freed communicator");
    }
    stop(&communicator);
    // The last rank of a process frees for all of them.
    let devices = communicator.local_devices();
    devices
        .filter(|&device| is_last || device == communicator.device)
        .for_each(blocking::wait_before_internal_free);
    ENDING.fetch_sub(1, Relaxed);
    Ok(())
}

pub(super) fn destroy(handle: Handle) -> Outcome {
    end(handle, Communicator::finish)
}

pub(super) fn abort(handle: Handle) -> Outcome {
    end(handle, Communicator::abort)
}

pub(super) fn finalize(handle: Handle) -> Outcome {
    let call = Call::enter(handle)?;
    if std::mem::replace(&mut lock(&call.host).finalized, true) {
        return invalid("the communicator is already finalized");
    }
    call.finish();
    Ok(())
}
