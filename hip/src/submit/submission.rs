//! One call's exclusive access to a stream.

use std::any::Any;
use std::ffi::c_void;
use std::panic::Location;
use std::sync::Arc;
use std::{fmt, mem};

use super::capture::{self, Capture};
use super::stream_state::{KeptStream, StreamState};
use crate::base::{Call, CaptureRule, Error, Result, process};
use crate::device::Device;
use crate::driver::{Context, ffi};
use crate::memory;
use crate::track::device_wide::{self, Hold};
use crate::track::{
    EnqueueGuard, Marker, Order, Sequence, Serial, Ticket, Timeline, Wait, WorkItem,
};
use crate::worker::helper::OnDrop;

/// A callback that runs each time a graph is launched. See [`Submission::on_replay`].
pub trait Replay: Send + Sync + 'static {
    /// Called just after the graph is enqueued, still within that submission. It must not block.
    fn replayed(&self, launch: &mut Submission<'_>);

    /// Called before the first launch, if a library has added host nodes to a graph of HIP's. That
    /// library then does some of its work on the host while the graph runs.
    #[doc(hidden)]
    fn note_library_host_nodes(&self) {}
}

/// Exclusive access to a stream for enqueuing work, from [`submit`](crate::ext::submit).
///
/// Declare what the work uses, then enqueue it on [`raw_stream`](Self::raw_stream). What is declared
/// outlives the work or, if the stream is capturing, the graph.
pub struct Submission<'env> {
    pub(crate) call: Call,
    stream: &'env StreamState,
    pub(crate) guard: EnqueueGuard<'env>,
    /// Unused in a capture, where nothing runs.
    pub(crate) ticket: Ticket,
    pub(crate) capture: Option<Arc<Capture>>,
}

/// Runs `enqueue` with the stream's enqueue lock held and its device current.
#[inline]
pub(crate) fn submit<'env, R>(
    stream: &'env StreamState,
    call: Call,
    enqueue: impl FnOnce(&mut Submission<'env>) -> Result<R>,
) -> Result<R> {
    make_room(stream, call)?;
    let _current = stream.timeline.context.make_current()?;
    let mut work = Submission::lock(stream, call);
    work.begin()?;
    enqueue(&mut work).map_err(|error| work.explain(error))
}

/// Waits, holding no lock, while too much is queued behind a collective.
#[inline]
pub(crate) fn make_room(stream: &StreamState, call: Call) -> Result<()> {
    process::ensure_usable()?;
    let timeline = &stream.timeline;
    timeline.excess_backlog().map_or(Ok(()), |ticket| await_room(timeline, ticket, call))
}

#[cold]
fn await_room(timeline: &Timeline, ticket: Ticket, call: Call) -> Result<()> {
    timeline.check_open()?;
    timeline.wait(ticket, Wait::forever(call))
}

impl<'env> Submission<'env> {
    /// Call `begin` next. They are separate because moving a submission out of a `Result` is slow.
    #[inline(always)]
    pub(crate) fn lock(stream: &'env StreamState, call: Call) -> Self {
        Self {
            call,
            stream,
            guard: stream.timeline.lock_enqueue(),
            ticket: Ticket::ZERO,
            capture: None,
        }
    }

    #[inline(always)]
    pub(crate) fn begin(&mut self) -> Result<()> {
        let timeline = self.guard.timeline;
        timeline.check_open()?;
        if timeline.is_capturing() || timeline.is_in_foreign_capture()? {
            self.capture = Some(own_capture(timeline, self.call)?);
        } else {
            self.ticket = self.guard.next_ticket();
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn end_library_call(&self) {
        if self.capture.is_none() {
            self.guard.note_library_call();
        }
    }

    #[cold]
    pub(crate) fn explain(&self, error: Error) -> Error {
        match &self.capture {
            Some(capture) => capture.explain(self.call, error),
            None => error,
        }
    }

    #[inline]
    pub(crate) fn timeline(&self) -> &'env Arc<Timeline> {
        &self.stream.timeline
    }

    #[inline]
    pub(crate) fn context(&self) -> &'static Context {
        self.stream.timeline.context
    }

    #[inline]
    pub(crate) fn raw(&self) -> hip_sys::hipStream_t {
        self.stream.timeline.raw()
    }

    /// The `hipStream_t` or `CUstream` to enqueue on.
    #[inline]
    pub fn raw_stream(&self) -> *mut c_void {
        self.raw().cast()
    }

    /// The stream's device.
    pub fn device(&self) -> &'env Device {
        &self.stream.device
    }

    /// Where the user made the call.
    pub fn location(&self) -> &'static Location<'static> {
        self.call.location
    }

    /// Whether the work is being recorded into a graph.
    #[inline]
    pub fn is_capturing(&self) -> bool {
        self.capture.is_some()
    }

    /// Whether it is being recorded into [another library's graph](crate::ExternalStream::allow_capture).
    /// A launch of that graph is [reported](Replay::replayed) only once it has begun to run.
    #[doc(hidden)]
    pub fn is_in_external_capture(&self) -> bool {
        self.capture.as_ref().is_some_and(|capture| capture.is_foreign)
    }

    /// A number that names the capture within this process, if the work is being captured.
    #[doc(hidden)]
    pub fn capture_id(&self) -> Option<u64> {
        self.capture.as_ref().map(|capture| capture.id.number())
    }

    /// Whether both are eager, or both part of one capture.
    pub fn shares_capture_with(&self, other: &Self) -> bool {
        self.capture.as_ref().map(Arc::as_ptr) == other.capture.as_ref().map(Arc::as_ptr)
    }

    /// Fails with a capture error if the stream is capturing. For work that no graph can replay.
    pub fn require_eager(&self) -> Result<()> {
        self.capture
            .as_ref()
            .map_or(Ok(()), |capture| Err(capture.refuse(self.call, CaptureRule::NotRecordable)))
    }

    /// Keeps `value` until the work is done, or the graph is gone. It is dropped on a background thread.
    pub fn retain(&mut self, value: Arc<dyn Any + Send + Sync>) {
        match &self.capture {
            Some(capture) => capture.keep(value),
            None => self.timeline().keep_until(self.ticket, OnDrop::dropping(value)),
        }
    }

    /// Orders the work after the earlier work of `sequence`, or returns that sequence's failure. If
    /// the work is captured, each launch of the graph is ordered in the same way.
    ///
    /// This blocks like a lock while another thread's submission follows the same sequence. To
    /// avoid deadlock, follow several sequences in ascending order. Within one `submit_all`, follow
    /// each sequence from only one submission.
    #[inline]
    pub fn follow(&mut self, sequence: &Sequence) -> Result<()> {
        sequence.check()?;
        if let Some(capture) = &self.capture {
            return capture.follow(self.call, self.timeline(), sequence);
        }
        let (context, is_collective) = (self.context(), sequence.health().is_collective);
        if is_collective && device_wide::is_running_on(context) {
            device_wide::hold_back_collective(context, Hold::BeforeTracking);
        }
        let serial = self.append_to(sequence.order(), || sequence.check())?;
        self.guard.depend_on(self.ticket, sequence.health(), WorkItem { serial, call: self.call });
        if is_collective {
            memory::note_collective(context);
            if device_wide::is_running_on(context) {
                device_wide::hold_back_collective(context, Hold::AfterTracking);
            }
        }
        // Check again, and the stream's earlier work too. A thread that fails any of it after this
        // point finds this work in the sequence's order.
        self.timeline().check(self.ticket)
    }

    /// Whether enqueuing now could block until a collective has finished, as when the driver's queue
    /// may be full. A call that must end by a deadline then belongs on a [helper](crate::ext::spawn).
    #[inline]
    #[doc(hidden)]
    pub fn may_block(&self) -> bool {
        self.capture.is_none() && {
            self.guard.count_foreign_work();
            device_wide::is_overdue_on(self.guard.timeline.context) || self.guard.is_backlog_full()
        }
    }

    /// Keeps the stream's raw handle valid, for a library that uses it again in a later call.
    #[doc(hidden)]
    pub fn keep_stream(&self) -> KeptStream {
        self.stream.keep_raw_stream()
    }

    /// In a capture, makes the graph keep `listener` and call it at each launch. Otherwise does
    /// nothing.
    pub fn on_replay(&mut self, listener: &Arc<impl Replay>) -> Result<()> {
        let Some(capture) = &self.capture else { return Ok(()) };
        capture.with_state(|state| {
            let hook = || Arc::clone(listener) as _;
            state.resources.hooks.entry(Arc::as_ptr(listener).addr()).or_insert_with(hook);
            Ok(())
        })
    }

    /// The end of this work, unless it is being captured.
    #[inline]
    pub fn marker(&self) -> Option<Marker> {
        self.capture.is_none().then(|| Marker::new(self.timeline(), self.ticket))
    }

    /// Like [`marker`](Self::marker). It is cheaper if `spare` is of the same stream.
    #[inline]
    #[doc(hidden)]
    pub fn marker_reusing(&self, spare: Option<Marker>) -> Option<Marker> {
        match spare.filter(|spare| self.capture.is_none() && spare.is_on(self.timeline())) {
            Some(spare) => Some(Marker { ticket: self.ticket, ..spare }),
            None => self.marker(),
        }
    }

    /// Records an event after this work, so that its marker ends even if the next work never does.
    #[inline]
    pub fn mark_exactly(&mut self) {
        if self.capture.is_none() {
            self.guard.request_fence();
        }
    }

    /// Call this after giving up on a call on another thread that may still enqueue on this stream.
    ///
    /// The stream fails permanently with `error`. It is leaked, and so is any graph that it is
    /// capturing. You must leak the buffers of that call yourself.
    pub fn abandon(&mut self, error: &Error) {
        log::warn!("leaking a stream that an abandoned call may still use");
        self.timeline().fail(error);
        self.stream.leak(&self.guard);
        if let Some(capture) = &self.capture {
            drop(capture.with_state(|state| Ok(mem::replace(&mut state.must_leak, true))));
        }
    }

    /// # Safety
    /// The driver may call `function` with `data` whenever this work runs.
    pub(crate) unsafe fn launch_host_function(
        &self,
        function: unsafe extern "C" fn(*mut c_void),
        data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the stream is open, and the caller vouches for the rest.
        unsafe { ffi!(self.context(), hipLaunchHostFunc(self.raw(), Some(function), data)) }?;
        self.capture.iter().try_for_each(|capture| {
            capture.with_state(|state| {
                state.resources.host_nodes += 1;
                Ok(())
            })
        })
    }

    pub(crate) fn append_to(
        &mut self,
        order: &Order,
        give_up: impl Fn() -> Result<()>,
    ) -> Result<Serial> {
        order.append(self.timeline(), self.ticket, give_up, |last| {
            // Ignore a failure that is already known: it affects this work only through its
            // buffers, which are checked. Inherit the dependencies, since a later failure could
            // corrupt them.
            drop(self.guard.inherit_dependencies(self.ticket, last));
            self.wait_for(last)
        })
    }

    /// Makes the work wait for a ticket of another stream.
    pub(crate) fn wait_for(&self, source: &Marker) -> Result<()> {
        let is_enqueued = self.guard.enqueue_wait(source)?;
        if is_enqueued {
            self.timeline().note_wait(&source.timeline, source.ticket);
            Ok(())
        } else {
            Err(self.call.violates(CaptureRule::StreamIsCapturing, None))
        }
    }
}

/// The capture that this thread may record the stream's work into.
#[cold]
fn own_capture(timeline: &Timeline, call: Call) -> Result<Arc<Capture>> {
    match capture::containing(timeline) {
        Some(capture) if capture.is_inside() => Ok(capture),
        Some(capture) => Err(capture.refuse(call, CaptureRule::OutsideClosure)),
        None => Err(call.violates(CaptureRule::OutsideClosure, None).with_note("foreign code began this capture, so no graph of ours could keep the work's buffers alive")),
    }
}

impl Drop for Submission<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(capture) = &self.capture {
            capture.end_submission(self.timeline());
        }
    }
}

impl fmt::Debug for Submission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission")
            .field("call", &self.call.name)
            .field("is_capturing", &self.is_capturing())
            .finish_non_exhaustive()
    }
}
