//! Telling the program of a failure, or ending it, before any garbage can be read.

use std::io::Write;

use hip::{ErrorKind, ext};

use super::comm_state::CommState;
use crate::monitor::Dump;

impl CommState {
    /// Call when it has just failed, before its abort and before any peer is told.
    pub(crate) fn announce_failure(&self) {
        let Err(error) = self.sequence.check() else { return };
        if !ext::is_running() {
            return;
        }
        self.failure_callbacks.run(&error);
        let is_harmless = || {
            matches!(error.kind(), ErrorKind::Aborted { .. }) && self.unfinished_work().is_none()
        };
        if self.options.exits_on_failure && !is_harmless() {
            // Not through `log`, which may have no logger.
            drop(writeln!(
                std::io::stderr(),
                "ending the process, since a communicator failed: {error}"
            ));
            Dump::await_all();
            // SAFETY: it has no preconditions. Exit handlers would abort the stuck work, while other
            // threads still wait to read it.
            unsafe { libc::_exit(1) }
        }
    }
}
