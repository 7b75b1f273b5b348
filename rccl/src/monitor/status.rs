//! Asking the monitors of this machine for their reports.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{fs, thread};

use hip::ext::sync::{Deadline, poll_until};
use hip::{Error, Result};

use super::identity::ProcessId;
use super::net::card::{self, SOCKET_PREFIX};
use super::net::handshake::Greeting;
use super::report::Report;

/// The most that is read from one process.
const MAX_STATUS: u64 = 256 << 20;

/// What one process on this machine said about its ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProcessStatus {
    /// The id of the process.
    pub pid: u32,
    /// A report for each of its communicators. It is `None` if the process did not answer in time.
    pub reports: Option<Vec<Report>>,
}

/// Asks each of this user's processes that has a monitor for its reports, and waits up to `timeout` for
/// them. It does not disturb their jobs, and needs no GPU. Root sees every user's processes.
///
/// It finds the processes that share this one's network namespace.
///
/// # Errors
/// If `/proc/net/unix` cannot be read, or a thread cannot be started. A process that does not answer
/// is no error.
pub fn status(timeout: Duration) -> Result<Vec<ProcessStatus>> {
    const SOCKETS: &str = "/proc/net/unix";
    let table =
        fs::read(SOCKETS).map_err(|cause| Error::io(format!("cannot read {SOCKETS}"), &cause))?;
    let table = String::from_utf8_lossy(&table);
    let names = table
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('@')?.strip_prefix(SOCKET_PREFIX));
    let processes: BTreeSet<ProcessId> = names.filter_map(|name| name.parse().ok()).collect();
    let deadline = Deadline::after(timeout);
    let mut found: Vec<_> = thread::scope(|scope| {
        let start =
            |process| thread::Builder::new().spawn_scoped(scope, move || ask(process, deadline));
        let threads = processes.into_iter().map(start).collect::<io::Result<Vec<_>>>()?;
        Ok(threads.into_iter().filter_map(|thread| thread.join().ok()?).collect())
    })
    .map_err(|cause| Error::io("cannot start a thread", &cause))?;
    found.sort_by_key(|status: &ProcessStatus| status.pid);
    Ok(found)
}

/// `None` if the process has ended, or belongs to another user.
fn ask(process: ProcessId, deadline: Deadline) -> Option<ProcessStatus> {
    let mut stream = UnixStream::from(
        mio::net::UnixStream::connect_addr(&card::unix_address(process).ok()?).ok()?,
    );
    let peer = card::peer_of(&stream).filter(|peer| card::may_read(card::this_user(), peer.uid))?;
    stream.write_all(Greeting::Status {}.encode().as_bytes()).ok()?;
    let (mut answer, mut stream) = (Vec::new(), stream.take(MAX_STATUS));
    let is_whole = poll_until(deadline, || stream.read_to_end(&mut answer).is_ok());
    let reports =
        String::from_utf8_lossy(&answer).lines().map(Report::from_json).collect::<Result<_>>();
    Some(ProcessStatus {
        pid: peer.pid.cast_unsigned(),
        reports: reports.ok().filter(|_| is_whole),
    })
}
