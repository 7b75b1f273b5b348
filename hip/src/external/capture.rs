//! Recording into a capture that other code began, through a bridge that is a fork of it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use hip_sys::{hipGraph_t, hipStream_t, hipStreamCaptureStatus};

use super::bridge::{order_by, then};
use super::chain::Chain;
use super::handle::{ExternalStream, Key};
use super::replay::{Launches, Progress};
use crate::base::sync::{lock, try_lock};
use crate::base::{Call, Error, Result, process};
use crate::driver::{CaptureInfo, Context, HIP_KEEPS_USER_OBJECTS_SINCE, RawEvent, RawGraph, ffi};
use crate::stream::Stream;
use crate::submit::Capture;
use crate::worker::{helper, poller};

const NO_DESTRUCTOR_SYNC: u32 = hip_sys::hipUserObjectFlags::hipUserObjectNoDestructorSync.0;
const MOVE: u32 = hip_sys::hipUserObjectRetainFlags::hipGraphUserObjectMove.0;

/// Those whose capture has not been seen to end.
static OPEN: Mutex<Vec<Arc<Recording>>> = Mutex::new(Vec::new());
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Our work on one external stream in one capture. The graph's user object owns it.
struct Recording {
    /// The external stream, and the driver's number for the capture.
    key: (Key, u64),
    call: Call,
    /// It lives as long as the graph, since HIP may still be ending the capture when we see it end.
    bridge: Stream,
    capture: Arc<Capture>,
    /// Held while a call records.
    in_use: Mutex<Edges>,
    progress: Arc<Progress>,
    /// Set when the capture has ended.
    launches: Mutex<Option<Launches>>,
    /// Set while a helper is on its way to `launches`. It will enter later launches too.
    has_helper: AtomicBool,
}

/// What orders the bridge's work with the owner's: events on CUDA, and edges of our own on HIP.
#[derive(Default)]
struct Edges {
    events: Vec<RawEvent>,
    chain: Chain,
}

pub(super) fn run<R>(
    external: &ExternalStream,
    call: Call,
    enqueue: impl FnOnce(&Stream) -> Result<R>,
) -> Result<R> {
    let context = external.device().context()?;
    if context.workarounds.loses_user_objects {
        let needs =
            format!("HIP {HIP_KEEPS_USER_OBJECTS_SINCE} to record into another library's capture");
        let found = context.driver.version.to_string();
        return Err(Error::unsupported("hipGraphRetainUserObject", needs, found));
    }
    // SAFETY: the stream is live, and its owner does not use it during this call.
    let CaptureInfo { id, graph, .. } = unsafe { CaptureInfo::of(context, external.raw) }?;
    let key = (external.key(), id);
    let known = lock(&OPEN).iter().find(|recording| recording.key == key).cloned();
    let is_new = known.is_none();
    let recording = known.map_or_else(|| Recording::begin(external, call, key, graph), Ok)?;
    let Recording { bridge, capture, progress, .. } = &*recording;
    if capture.is_inside() {
        return Err(call.bad_state("an enclosing call is recording on this external stream"));
    }
    let mut edges = lock(&recording.in_use);
    let _inside = capture.enter();
    let own = bridge.inner.timeline.raw();
    // SAFETY: the graph is live while this thread's stream captures it.
    let mut graph = unsafe { RawGraph::new(context, graph) };
    if !is_new {
        recording.hand_over(&mut edges.events, external.raw, own)?;
    }
    let start = if context.workarounds.sets_foreign_edges {
        edges.chain.begin_piece(&graph)?;
        Some(capture.last_nodes(own)?)
    } else {
        None
    };
    let record = || {
        if !progress.has_pieces() {
            recording.add_host_node()?;
        }
        enqueue(bridge)
    };
    let finish = || {
        let ended = progress.end_piece(bridge, call);
        // A call that was abandoned may still be using the bridge.
        if let Some(start) = start.filter(|_| !bridge.inner.timeline.is_closed()) {
            // SAFETY: the driver listed `start` for this graph.
            let mut last = unsafe { edges.chain.end_piece(&mut graph, start) }?;
            capture.set_last_nodes(own, &mut last)?;
            capture.with_state(|state| {
                state.resources.report_host_nodes(edges.chain.host_nodes);
                Ok(())
            })?;
        }
        recording.hand_over(&mut edges.events, own, external.raw).and(ended)?;
        capture.await_earlier_owners(call)
    };
    then(record, finish)
}

/// Lets go of the captures that have ended. The poller does that too, a moment later.
#[inline]
pub(super) fn close_ended() {
    if OPEN_COUNT.load(Ordering::Acquire) != 0 {
        let open = lock(&OPEN).clone();
        open.iter().filter(|recording| recording.has_ended()).for_each(|it| it.catch_up());
    }
}

impl Recording {
    fn begin(
        external: &ExternalStream,
        call: Call,
        key: (Key, u64),
        graph: hipGraph_t,
    ) -> Result<Arc<Self>> {
        let (device, context) = (external.device(), external.device().context()?);
        let (bridge, progress) = (device.stream()?, Progress::new(device)?);
        let timeline = &bridge.inner.timeline;
        // It never runs work, and `Device::synchronize` must not take it for a capture of ours.
        timeline.unlist();
        let event = RawEvent::fresh(context, RawEvent::UNTIMED)?;
        // SAFETY: both streams are live during this call.
        let fork = || unsafe { order_by(context, &event, external.raw, timeline.raw()) };
        let capture = match Capture::join_foreign(&bridge.inner, call, fork) {
            Ok(capture) => capture,
            Err(error) => {
                event.destroy();
                return Err(error);
            }
        };
        let (in_use, launches) =
            (Mutex::new(Edges { events: vec![event], ..Edges::default() }), Mutex::default());
        let has_helper = AtomicBool::new(false);
        let recording =
            Arc::new(Self { key, call, bridge, capture, in_use, progress, launches, has_helper });
        if let Err(error) = recording.give_to(graph) {
            recording.catch_up();
            return Err(error);
        }
        let mut open = lock(&OPEN);
        open.push(Arc::clone(&recording));
        OPEN_COUNT.store(open.len(), Ordering::Release);
        drop(open);
        let watched = Arc::downgrade(&recording);
        poller::add(move || match watched.upgrade() {
            Some(recording) if !recording.has_ended() => Poll::Pending,
            ended => {
                helper::clean_up(move || ended.iter().for_each(|it| it.catch_up()));
                Poll::Ready(())
            }
        });
        Ok(recording)
    }

    fn context(&self) -> &'static Context {
        self.bridge.inner.timeline.context
    }

    /// Makes the graph, and the executables that are made from it, hold a reference.
    fn give_to(self: &Arc<Self>, graph: hipGraph_t) -> Result<()> {
        let context = self.context();
        let _current = context.enter()?;
        let (mut object, data) = (ptr::null_mut(), Arc::as_ptr(self).cast_mut().cast());
        // SAFETY: the output is a live local, and `release` gives back the reference taken below.
        // The graph is being captured by the calling thread's stream, so it is live.
        unsafe {
            ffi!(
                context,
                hipUserObjectCreate(
                    &raw mut object,
                    data,
                    Some(Self::release),
                    1,
                    NO_DESTRUCTOR_SYNC
                )
            )?;
            std::mem::forget(Arc::clone(self));
            ffi!(context, hipGraphRetainUserObject(graph, object, 1, MOVE))
                .inspect_err(|_| drop(ffi!(context, hipUserObjectRelease(object, 1))))
        }
    }

    fn add_host_node(self: &Arc<Self>) -> Result<()> {
        let data = Arc::as_ptr(self).cast_mut().cast();
        // SAFETY: the graph's user object keeps `data` alive.
        self.bridge
            .submit(self.call, |work| unsafe { work.launch_host_function(Self::on_launch, data) })
    }

    /// Makes the next node of `to` follow those of `from`, which has followed all of its own.
    fn hand_over(
        &self,
        events: &mut Vec<RawEvent>,
        from: hipStream_t,
        to: hipStream_t,
    ) -> Result<()> {
        let (context, timeline) = (self.context(), &self.bridge.inner.timeline);
        // A call that was abandoned may still be using the bridge.
        if timeline.is_closed() {
            return timeline.check_open();
        }
        if context.workarounds.sets_foreign_edges {
            return self.capture.set_last_nodes(to, &mut self.capture.last_nodes(from)?);
        }
        events.push(RawEvent::fresh(context, RawEvent::UNTIMED)?);
        // SAFETY: both streams are live during this call.
        unsafe { order_by(context, &events[events.len() - 1], from, to) }
    }

    /// Whether the driver has let the bridge out of the capture. Does not block.
    fn has_ended(&self) -> bool {
        let timeline = &self.bridge.inner.timeline;
        let is_active = |status| status == hipStreamCaptureStatus::hipStreamCaptureStatusActive;
        try_lock(&self.in_use).is_some_and(|_unused| {
            timeline.is_closed() || !timeline.capture_status().is_ok_and(is_active)
        })
    }

    /// Call once the capture has ended. It enters the launches that have begun.
    fn catch_up(&self) {
        let mut launches = lock(&self.launches);
        self.has_helper.store(false, Ordering::SeqCst);
        if launches.is_none() {
            let mut edges = lock(&self.in_use);
            *launches = self.capture.leave_foreign(&self.bridge.inner).map(Launches::new);
            std::mem::take(&mut *edges).events.into_iter().for_each(RawEvent::destroy);
            let mut open = lock(&OPEN);
            let _dropped_without_the_lock: Vec<_> =
                open.extract_if(.., |other| ptr::eq(&**other, self)).collect();
            OPEN_COUNT.store(open.len(), Ordering::Release);
            drop(open);
        }
        launches.iter_mut().for_each(|launches| launches.catch_up(&self.progress, self.call));
    }

    /// # Safety
    /// `data` came from an `Arc<Self>` that is still alive.
    unsafe extern "C" fn on_launch(data: *mut c_void) {
        // SAFETY: promised by the caller.
        let this = unsafe {
            Arc::increment_strong_count(data.cast::<Self>());
            Arc::from_raw(data.cast::<Self>())
        };
        this.progress.begin_launch();
        if !process::is_running() || this.has_helper.swap(true, Ordering::SeqCst) {
            return;
        }
        // The driver's thread must not wait for the locks that entering the launch takes.
        let for_helper = Arc::clone(&this);
        if let Err(error) = helper::start(move || for_helper.catch_up()) {
            this.has_helper.store(false, Ordering::SeqCst);
            log::warn!("a graph's replay has no deadline yet: {error}");
        }
    }

    /// # Safety
    /// `data` is the user object's reference to an `Arc<Self>`.
    unsafe extern "C" fn release(data: *mut c_void) {
        // SAFETY: promised by the caller.
        let this = unsafe { Arc::from_raw(data.cast::<Self>()) };
        this.progress.note_graph_gone();
        helper::clean_up(move || this.catch_up());
    }
}
