//! The state of one rank of a communicator, and the two types that keep it open.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock, Weak};
use std::time::{Duration, Instant};

use hip::ext::{self, Marker, Sequence};
use hip::{Device, Error, Result, Stream};

use super::callbacks::FailureCallbacks;
use super::comm_lock::{CommLock, closed};
use super::local_ranks::LocalRanks;
use super::raw::RawComm;
use super::registrations::{RegistrationId, RegistrationKind, Registrations};
use super::seen_calls::SeenCalls;
use crate::flight::{FlightRecord, FlightRecorder, GraphCalls};
use crate::library::workarounds::{PreviousStream, Workarounds};
use crate::library::{Api, Library};
use crate::monitor::{Complaint, Member};
use crate::options::ResolvedOptions;
use crate::sync::{AtomicBool, SpinMutex, lock, retry};

/// One rank of a communicator. It outlives the user's handles, until its work is done and the C
/// communicator is gone.
pub(crate) struct CommState {
    pub(crate) library: &'static Library,
    pub(crate) device: Device,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) workarounds: Workarounds,
    pub(crate) local: Arc<LocalRanks>,
    /// Orders its work across streams, and holds its failure.
    pub(crate) sequence: Sequence,
    pub(crate) comm_lock: CommLock,
    pub(crate) flight_recorder: SpinMutex<FlightRecorder>,
    /// The recorder's unfinished `QueueLoad` as of its last entry, which can be read without the lock.
    pub(crate) load: AtomicU64,
    pub(crate) seen_calls: SeenCalls,
    pub(crate) registrations: Registrations<Registered>,
    pub(crate) previous_stream: PreviousStream,
    /// Its calls in each graph, by the id of the capture.
    pub(crate) captures: Mutex<Vec<(u64, Weak<CapturedCalls>)>>,
    /// It has a clone for each graph that a call must not overtake, but whose launches are seen late.
    pub(crate) unseen_graphs: Arc<()>,
    pub(crate) failure_callbacks: FailureCallbacks,
    pub(crate) name: Mutex<String>,
    /// Its place in the job monitor, if it has one.
    pub(crate) member: Option<Member>,
    /// For a communicator that a recovery made: the rank that each of its ranks had before.
    pub(crate) previous_ranks: OnceLock<Vec<usize>>,
    /// How many splits it has begun.
    pub(crate) splits: AtomicU64,
    pub(super) inquiry: OnceLock<Inquiry>,
    /// It is not aborted while this has clones.
    pub(super) abort_hold: AbortHold,
    /// The aborts that wait until its peers know of its failure. `None` once they know.
    pub(super) held_aborts: Mutex<Option<Vec<AbortHold>>>,
    /// Set if another rank has failed it while it was idle, and the user has not been told yet.
    pub(super) is_failure_unreported: AtomicBool,
    /// Whether a framework's graph has ever captured it.
    pub(crate) was_captured_externally: AtomicBool,
    /// Set once it has told the other ranks that it is gone.
    pub(super) has_left: OnceLock<()>,
    /// Whether it is on the watchdog's list. Written under `flight_recorder`.
    pub(super) is_watched: AtomicBool,
    /// Set when teardown begins.
    pub(super) is_ending: AtomicBool,
    /// Set when teardown has been put off until the other local ranks end too.
    pub(super) is_deferred: AtomicBool,
    /// Set when the C communicator is gone, or could not be ended.
    pub(super) ended: OnceLock<Result<()>>,
    pub(super) side_stream: Mutex<Option<Stream>>,
    pub(super) options: ResolvedOptions,
    timeout_nanos: AtomicU64,
}

/// Keeps a communicator open. Users, graphs and registrations share it through an `Arc`. When the
/// last of them drops it, the communicator is destroyed after its work.
pub(crate) struct CommOwner(pub(crate) Arc<CommState>);

/// A communicator's calls in one graph. The graph keeps this, and so keeps the communicator open.
pub(crate) struct CapturedCalls {
    pub(crate) owner: Arc<CommOwner>,
    pub(crate) calls: Arc<Mutex<GraphCalls>>,
    /// Whether another library owns the graph.
    pub(crate) is_external: bool,
    /// Set if no call may be made while the graph runs. See `Workarounds::calls_overtake_graphs`. It
    /// holds the communicator's `unseen_graphs` if the graph is external.
    pub(crate) exclusion: OnceLock<Option<Arc<()>>>,
}

/// Keeps a failed communicator from being aborted.
#[derive(Clone, Default)]
pub(super) struct AbortHold(pub(super) Arc<()>);

/// A rank's request for a verdict.
pub(super) struct Inquiry {
    pub(super) complaint: Complaint,
    /// The error that the rank has met, which the verdict is to explain.
    pub(super) error: Error,
    pub(super) began: Instant,
    pub(super) asked: Once,
}

/// One registration. The user and each graph that uses the buffer share it, and dropping the last
/// reference undoes it in the background.
pub(crate) struct Registered {
    pub(crate) owner: Arc<CommOwner>,
    pub(crate) kind: RegistrationKind,
    /// The library's handle as an address, set when its call has returned. It may be null.
    pub(crate) raw: OnceLock<usize>,
    pub(super) id: RegistrationId,
}

impl CommState {
    pub(crate) fn new(
        library: &'static Library,
        device: &Device,
        raw: RawComm,
        options: ResolvedOptions,
        name: String,
        member: Option<Member>,
    ) -> Result<Arc<Self>> {
        let (rank, size) = raw.identity()?;
        let member = member.filter(|it| size > 1 && (it.rank(), it.size()) == (rank, size));
        let member = member.or_else(|| raw.local.member(rank, size));
        let state = Self {
            library,
            device: device.clone(),
            rank,
            size,
            workarounds: library.workarounds(size),
            local: Arc::clone(&raw.local),
            sequence: Sequence::collective(),
            comm_lock: CommLock::new(raw),
            flight_recorder: SpinMutex::default(),
            load: AtomicU64::new(0),
            seen_calls: SeenCalls::default(),
            registrations: Registrations::new(),
            is_watched: AtomicBool::new(false),
            ended: OnceLock::new(),
            is_ending: AtomicBool::new(false),
            is_deferred: AtomicBool::new(false),
            side_stream: Mutex::default(),
            previous_stream: PreviousStream::default(),
            captures: Mutex::default(),
            unseen_graphs: Arc::default(),
            failure_callbacks: FailureCallbacks::default(),
            name: Mutex::new(name),
            member,
            previous_ranks: OnceLock::new(),
            splits: AtomicU64::new(0),
            inquiry: OnceLock::new(),
            abort_hold: AbortHold::default(),
            held_aborts: Mutex::new(Some(Vec::new())),
            is_failure_unreported: AtomicBool::new(false),
            was_captured_externally: AtomicBool::new(false),
            has_left: OnceLock::new(),
            options,
            timeout_nanos: AtomicU64::new(0),
        };
        state.set_timeout(state.options.timeout);
        Ok(Arc::new(state))
    }

    /// The library's functions, for calls that concern this rank.
    #[inline]
    pub(crate) fn api(&self) -> Api<'static> {
        self.library.api(Some(self.device.ordinal()))
    }

    #[inline]
    pub(crate) fn checks_agreement(&self) -> bool {
        self.options.checks_agreement && self.size > 1
    }

    /// A stream for this crate's own work, which never captures.
    pub(crate) fn side_stream(&self) -> Result<Stream> {
        let mut slot = lock(&self.side_stream);
        self.sequence.check()?;
        let stream = slot.take().map_or_else(|| self.device.stream(), Ok)?;
        Ok(slot.insert(stream).clone())
    }

    pub(crate) fn options(&self) -> ResolvedOptions {
        let mut options = self.options.clone();
        options.timeout = self.timeout();
        options
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_nanos(self.timeout_nanos.load(Ordering::Relaxed))
    }

    pub(crate) fn set_timeout(&self, timeout: Duration) {
        self.timeout_nanos
            .store(u64::try_from(timeout.as_nanos()).unwrap_or(u64::MAX), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn is_ending(&self) -> bool {
        self.is_ending.load(Ordering::Acquire)
    }

    /// Returns an error if the communicator has failed or been closed.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        self.sequence.check()?;
        if self.is_ending() { Err(closed()) } else { Ok(()) }
    }

    /// The end of its work so far, unless that work has left the device.
    pub(crate) fn running_work(&self) -> Option<Marker> {
        self.sequence.last().inspect(Marker::update).filter(|last| !last.has_stopped())
    }

    /// Like `running_work`, but it does not ask the driver, so the work may have ended by now.
    pub(super) fn unfinished_work(&self) -> Option<Marker> {
        self.sequence.last().filter(|last| !last.has_stopped())
    }

    /// Blocks until all work so far has ended, or `keep_waiting` fails. No capture mode forbids
    /// this wait.
    pub(crate) fn await_work(
        &self,
        mut keep_waiting: impl FnMut(Duration) -> Result<()>,
    ) -> Result<()> {
        let Some(last) = self.sequence.last() else { return Ok(()) };
        let has_ended = || {
            last.update();
            last.has_ended().then_some(())
        };
        retry(has_ended, |waited| last.check().and_then(|()| keep_waiting(waited)))?;
        last.check()
    }

    /// Asks the driver how far the unfinished operations have got, without waiting for them.
    pub(crate) fn update_progress(&self) {
        let markers = self.flight_recorder.lock().unfinished_markers();
        markers.iter().rev().for_each(Marker::update);
    }

    /// Like `update_progress`. An abort fails all work that has not been seen to finish, so this does
    /// not give up as soon as it meets a waiting thread's query.
    pub(crate) fn update_progress_before_abort(&self) {
        let markers = self.flight_recorder.lock().unfinished_markers();
        Marker::update_all_in_turn(markers.iter().rev());
    }

    pub(crate) fn flight_record(&self) -> FlightRecord {
        FlightRecord {
            rank: self.rank,
            size: self.size,
            device: self.device.ordinal(),
            entries: self.flight_recorder.lock().entries(),
        }
    }

    /// Runs `release` on a helper thread, once the work so far has ended.
    pub(crate) fn after_work(&self, release: impl FnOnce() + Send + 'static) {
        match self.sequence.last() {
            Some(marker) => marker.clean_up_after(release),
            None => ext::clean_up(release),
        }
    }
}
