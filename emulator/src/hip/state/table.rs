//! The tables of all objects, and the lookup of streams.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use crate::base::resources::Resources;
use crate::base::sync::lock;
use crate::ffi::{Handle, Objects};
use crate::hip::device;
use crate::hip::error::{E, INVALID, Outcome};
use crate::hip::object::{Capture, Event, Exec, Graph, PhysicalPage, Stream, StreamPoint};
use crate::kernel::{Function, Module};

/// `hipStreamLegacy`, which is another name for the null stream, and `hipStreamPerThread`.
const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

/// All handles. Nothing blocks, and no closure of a user is dropped, while this is locked.
static STATE: Mutex<State> = Mutex::new(State {
    streams: Objects::new("stream", E::hipErrorInvalidHandle),
    null_streams: BTreeMap::new(),
    thread_streams: Vec::new(),
    user_objects: Objects::new("user object", INVALID),
    captures: BTreeMap::new(),
    events: Objects::new("event", E::hipErrorInvalidHandle),
    graphs: Objects::new("graph", INVALID),
    execs: Objects::new("executable graph", INVALID),
    modules: Objects::new("module", E::hipErrorInvalidHandle),
    functions: Objects::new("function", E::hipErrorInvalidHandle),
    physical_pages: Objects::new("physical memory", INVALID),
});

pub(crate) struct State {
    pub(crate) streams: Objects<Stream, E>,
    /// By device; made on first use.
    pub(crate) null_streams: BTreeMap<usize, Handle>,
    /// By device and thread; made on first use.
    thread_streams: Vec<((usize, ThreadId), Handle)>,
    /// Each with the number of references that its creator holds.
    pub(crate) user_objects: Objects<(Arc<dyn Any + Send + Sync>, u32), E>,
    pub(crate) captures: BTreeMap<Handle, Capture>,
    pub(crate) events: Objects<Event, E>,
    pub(crate) graphs: Objects<Graph, E>,
    pub(crate) execs: Objects<Exec, E>,
    pub(crate) modules: Objects<Arc<Module>, E>,
    pub(crate) functions: Objects<Function, E>,
    pub(crate) physical_pages: Objects<Arc<PhysicalPage>, E>,
}

pub(crate) fn state() -> MutexGuard<'static, State> {
    lock(&STATE)
}

pub(crate) fn is_null(stream: Handle) -> bool {
    stream <= LEGACY
}

impl State {
    /// Replaces the null or the per-thread handle by the stream that it names on this thread.
    pub(crate) fn resolve(&mut self, stream: Handle) -> Outcome<Handle> {
        if stream == PER_THREAD {
            let key = (device::current()?, thread::current().id());
            if let Some(&(_, known)) = self.thread_streams.iter().find(|(known, _)| *known == key) {
                return Ok(known);
            }
            let made = self.streams.add(Stream::new(key.0, 0, 0));
            self.thread_streams.push((key, made));
            return Ok(made);
        }
        if !is_null(stream) {
            return Ok(stream);
        }
        device::current().map(|device| self.null_stream(device))
    }

    pub(crate) fn null_stream(&mut self, device: usize) -> Handle {
        let null = self.null_streams.entry(device);
        *null.or_insert_with(|| self.streams.add(Stream::new(device, 0, 0)))
    }

    pub(crate) fn stream(&mut self, stream: Handle) -> Outcome<&mut Stream> {
        let stream = self.resolve(stream)?;
        self.streams.get(stream)
    }

    /// A stream that is about to get work: the null stream and blocking streams wait for each
    /// other.
    pub(crate) fn stream_for_work(&mut self, handle: Handle) -> Outcome<&mut Stream> {
        let stream = self.stream(handle)?;
        let (device, blocking) = (stream.device, stream.is_blocking());
        let earlier = if is_null(handle) {
            self.ends(|other| other.device == device && other.is_blocking())
        } else {
            let null = self.null_streams.get(&device).filter(|_| blocking);
            null.map(|null| self.streams.live[null].end()).into_iter().collect()
        };
        let stream = self.stream(handle)?;
        earlier.iter().for_each(|point| stream.wait_for(point));
        Ok(stream)
    }

    pub(crate) fn ends(&self, select: impl Fn(&Stream) -> bool) -> Vec<StreamPoint> {
        self.streams.live.values().filter(|stream| select(stream)).map(Stream::end).collect()
    }
}

pub(crate) fn count(resources: &mut Resources) {
    let state = state();
    resources.streams =
        state.streams.live.len() - state.null_streams.len() - state.thread_streams.len();
    resources.captures = state.captures.len();
    resources.events = state.events.live.len();
    resources.graphs = state.graphs.live.len();
    resources.graph_execs = state.execs.live.len();
    resources.modules = state.modules.live.len();
    resources.physical_pages = state.physical_pages.live.len();
}
