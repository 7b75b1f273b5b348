//! The run-time state of captures. The public API is in the `graph` layer.
//!
//! A capture's streams are its *members*. The first is the *origin*, and the others are *forks*.
//! The files of this folder each implement a part of [`Capture`].

mod collectives;
mod edges;
mod end;
mod foreign;
mod memory;
mod resources;
mod rules;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use hip_sys::{hipError_t, hipStreamCaptureMode};
use rustc_hash::FxHashMap;

pub(crate) use collectives::CapturedCollective;
use collectives::Collectives;
pub(crate) use edges::CapturedEvent;
pub(crate) use resources::GraphResources;
pub use rules::CaptureMode;
pub(crate) use rules::{allow_host_wait, containing, refuse_if_capturing, require_running};

use crate::base::sync::{SpinMutex, lock};
use crate::base::{Call, CaptureRule, CaptureStart, Error, Result, process};
use crate::driver::{Context, RawEvent, ffi};
use crate::memory::{Allocation, GraphPool, GuardedUse, PoolBlock};
use crate::submit::StreamState;
use crate::track::device_wide::CaptureProtection;
use crate::track::{EnqueueGuard, Id, Sequence, Timeline, Timestamp, Wait};

/// The position of the stream that the capture began on. All others are forks.
const ORIGIN: usize = 0;

pub(crate) struct Capture {
    pub(crate) id: Id,
    pub(crate) start: CaptureStart,
    mode: CaptureMode,
    /// The id of the origin's timeline.
    origin: Id,
    /// Whether other code began the driver's capture, and will own the graph.
    pub(crate) is_foreign: bool,
    context: &'static Context,
    /// The thread that is inside the closure, or zero. Only it records.
    inside: AtomicUsize,
    /// This has its own lock, since other threads look up streams while `state` is locked.
    members: Mutex<Members>,
    /// Keeps calls that would invalidate the capture from starting, until it has ended.
    protection: Mutex<Option<Arc<CaptureProtection>>>,
    /// Gone once the capture has ended.
    state: SpinMutex<Option<CaptureState>>,
}

/// The streams of a capture, in the order in which they joined it.
#[derive(Default)]
struct Members {
    streams: Vec<Arc<StreamState>>,
    /// By the id of the timeline.
    positions: FxHashMap<Id, usize>,
}

impl Members {
    fn push(&mut self, stream: &Arc<StreamState>) {
        self.positions.insert(stream.timeline.id, self.streams.len());
        self.streams.push(Arc::clone(stream));
    }

    fn pop(&mut self) {
        if let Some(stream) = self.streams.pop() {
            self.positions.remove(&stream.timeline.id);
        }
    }
}

pub(crate) struct CaptureState {
    pub(crate) resources: GraphResources,
    /// Set when a call that was abandoned may still use the graph.
    pub(crate) must_leak: bool,
    /// For each member: the pool's clock at the last event of the origin that it has waited for.
    caught_up_to: Vec<Timestamp>,
    events: Vec<RawEvent>,
    /// For each sequence: how many came before it, and the member that has its latest work.
    sequences: BTreeMap<Sequence, (usize, usize)>,
    has_collective: bool,
    collectives: Collectives,
    /// The allocations that have been told that this graph writes to them. The weak reference keeps
    /// each address from being reused.
    written: FxHashMap<usize, Weak<Allocation>>,
    /// For each guarded memory, by address: how each member has used it.
    guarded_users: FxHashMap<usize, BTreeMap<usize, GuardedUse>>,
    /// Blocks that forks used. Nothing orders their reuse, so they are not reused.
    held_blocks: Vec<Arc<PoolBlock>>,
    /// For each member, the buffers that its calls have needed for themselves. A fork that got one of
    /// them next would wait for those calls, so only that member's calls reuse them.
    scratch: FxHashMap<usize, Vec<Arc<Allocation>>>,
}

impl Capture {
    pub(crate) fn begin(
        origin: &Arc<StreamState>,
        call: Call,
        mode: CaptureMode,
        pool: GraphPool,
    ) -> Result<Arc<Self>> {
        Self::open(origin, call, mode, pool, false, |context| {
            let relaxed = hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
            // SAFETY: the stream is open, and the enqueue lock keeps it so.
            unsafe { ffi!(context, hipStreamBeginCapture(origin.timeline.raw(), relaxed)) }
        })
    }

    /// `begin` puts the stream in the driver's capture.
    fn open(
        origin: &Arc<StreamState>,
        call: Call,
        mode: CaptureMode,
        pool: GraphPool,
        is_foreign: bool,
        begin: impl FnOnce(&Context) -> Result<()>,
    ) -> Result<Arc<Self>> {
        let context = origin.device.context()?;
        if pool.ordinal() != context.ordinal {
            return Err(call.bad_argument(format!(
                "the pool is of device {}, but the stream is of device {}",
                pool.ordinal(),
                context.ordinal
            )));
        }
        let mut guard = origin.timeline.lock_enqueue();
        prepare(&mut guard, call)?;
        let protection = CaptureProtection::begin();
        if !pool.begin_capture() {
            return Err(call.bad_state("another capture is using this graph pool"));
        }
        let current = thread::current();
        let thread = current.name().map_or_else(|| format!("{:?}", current.id()), str::to_owned);
        let capture = Arc::new(Self {
            id: Id::next(),
            start: CaptureStart { location: call.location, thread },
            mode,
            origin: origin.timeline.id,
            is_foreign,
            context,
            inside: AtomicUsize::new(0),
            members: Mutex::default(),
            protection: Mutex::new(Some(Arc::new(protection))),
            state: SpinMutex::new(Some(CaptureState {
                resources: GraphResources::new(&origin.device, pool),
                must_leak: false,
                caught_up_to: vec![Timestamp::MAX],
                events: Vec::new(),
                sequences: BTreeMap::new(),
                has_collective: false,
                collectives: Collectives::default(),
                written: FxHashMap::default(),
                guarded_users: FxHashMap::default(),
                held_blocks: Vec::new(),
                scratch: FxHashMap::default(),
            })),
        });
        lock(&capture.members).push(origin);
        rules::register(&capture);
        let begun = guard.enter_capture(|| {
            let _current = context.make_current()?;
            begin(context)
        });
        if begun.is_err() {
            capture.dissolve();
        }
        begun.map(|()| capture)
    }

    /// Lets this thread record, until the result is dropped.
    pub(crate) fn enter(&self) -> impl Drop + '_ {
        struct Leave<'a>(&'a AtomicUsize);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.store(0, Ordering::Release);
            }
        }
        self.inside.store(process::thread_token(), Ordering::Release);
        Leave(&self.inside)
    }

    pub(crate) fn is_inside(&self) -> bool {
        self.inside.load(Ordering::Acquire) == process::thread_token()
    }

    pub(crate) fn is_open(&self) -> bool {
        !lock(&self.members).streams.is_empty()
    }

    pub(crate) fn refuse(&self, call: Call, rule: CaptureRule) -> Error {
        call.violates(rule, Some(self.start.clone()))
    }

    /// Turns the driver's error for an invalidated capture into a `CaptureViolation`.
    pub(crate) fn explain(&self, call: Call, error: Error) -> Error {
        if error.has_code(hipError_t::hipErrorStreamCaptureInvalidated) {
            self.invalidated(call)
        } else {
            error
        }
    }

    fn invalidated(&self, call: Call) -> Error {
        let known = lock(&self.protection).as_deref().and_then(CaptureProtection::overlapped_by);
        self.refuse(call, CaptureRule::Invalidated)
            .with_note(known.unwrap_or("a raw call made by other code is the likely cause"))
    }

    fn position_of(&self, timeline: &Timeline) -> Option<usize> {
        // The origin is a member from the capture's start to its end.
        if timeline.id == self.origin {
            return Some(ORIGIN);
        }
        lock(&self.members).positions.get(&timeline.id).copied()
    }

    fn member(&self, call: Call, timeline: &Timeline) -> Result<usize> {
        self.position_of(timeline).ok_or_else(|| self.refuse(call, CaptureRule::OutsideDependency))
    }

    pub(crate) fn with_state<R>(
        &self,
        change: impl FnOnce(&mut CaptureState) -> Result<R>,
    ) -> Result<R> {
        self.state
            .lock()
            .as_mut()
            .map_or_else(|| Err(Error::invalid_state("the capture has ended")), change)
    }

    /// Has the graph keep a kernel, if the capture is still open.
    pub(crate) fn keep_kernel(&self, kernel: &Arc<impl Send + Sync + 'static>) {
        if let Some(state) = &mut *self.state.lock() {
            let share = || Arc::clone(kernel) as _;
            state.resources.kernels.entry(Arc::as_ptr(kernel).addr()).or_insert_with(share);
        }
    }

    /// Has the graph keep `value`, if the capture is still open.
    pub(crate) fn keep(&self, value: Arc<dyn Send + Sync>) {
        if let Some(state) = &mut *self.state.lock() {
            state.resources.retain(value);
        }
    }
}

/// Prepares a stream to enter a capture. Once it is drained, we never need to query its events. On
/// HIP 6.2 to 7.2 such a query would invalidate the capture.
fn prepare(guard: &mut EnqueueGuard<'_>, call: Call) -> Result<()> {
    rules::require_running(guard, call)?;
    guard.drain(Wait::forever(call))
}
