//! A framework that owns its streams and graphs, played with HIP's C functions.

use std::cell::RefCell;
use std::ptr;

use rccl::hip::ext::{self, sys};
use rccl::hip::{Buffer, Device, ExternalStream, Runtime};

use super::eventually;
use super::raw::{ForeignStream, call, status_of};
use crate::harness::Outcome;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StreamKind {
    Null,
    Legacy,
    PerThread,
    Ordinary,
}

impl StreamKind {
    pub const ALL: [Self; 4] = [Self::Null, Self::Legacy, Self::PerThread, Self::Ordinary];
    pub const CAPTURABLE: [Self; 2] = [Self::PerThread, Self::Ordinary];
}

/// The framework on one of its streams. It keeps its device current, as frameworks do.
pub struct Framework {
    device: Device,
    kind: StreamKind,
    own: Option<ForeignStream>,
    events: RefCell<Vec<sys::hipEvent_t>>,
    _current: ext::CurrentDevice,
}

/// An executable whose graph has been destroyed, as PyTorch's is.
pub struct ForeignGraph {
    exec: sys::hipGraphExec_t,
    /// The most edges that leave one node, where the back end can tell.
    pub widest_fork: usize,
}

impl Framework {
    pub fn new(device: &Device, kind: StreamKind) -> Outcome<Self> {
        let own =
            (kind == StreamKind::Ordinary).then(|| ForeignStream::new(device, 0)).transpose()?;
        let (events, _current) = (RefCell::default(), ext::make_current(device)?);
        Ok(Self { device: device.clone(), kind, own, events, _current })
    }

    pub fn raw(&self) -> sys::hipStream_t {
        let special = if self.kind == StreamKind::PerThread { 2 } else { 0 };
        self.own.as_ref().map_or(ptr::without_provenance_mut(special), ForeignStream::raw)
    }

    pub fn stream(&self) -> ExternalStream {
        let raw = if self.kind == StreamKind::Legacy {
            ptr::without_provenance_mut(1)
        } else {
            self.raw()
        };
        // SAFETY: tests use it only while the framework lives.
        unsafe { ExternalStream::new(&self.device, raw.cast()) }
    }

    pub fn capturable_stream(&self) -> ExternalStream {
        // SAFETY: tests record only buffers that the graph can keep, and replay nothing that failed.
        unsafe { self.stream().allow_capture() }
    }

    /// The caller keeps `buffer` until the work is done, here and in `copy`.
    pub fn fill(&self, buffer: &Buffer<u32>, value: u32) {
        let start = ptr::with_exposed_provenance_mut(buffer.address());
        // SAFETY: the fill stays within the buffer.
        unsafe { call!(hipMemsetD32Async(start, value.cast_signed(), buffer.len(), self.raw())) };
    }

    pub fn copy(&self, from: &Buffer<u32>, to: &Buffer<u32>) {
        assert_eq!(from.len(), to.len());
        let (bytes, kind) = (to.size_in_bytes(), sys::hipMemcpyKind::hipMemcpyDeviceToDevice);
        let [from, to] = [from, to].map(|it| ptr::with_exposed_provenance_mut(it.address()));
        // SAFETY: both have that many bytes.
        unsafe { call!(hipMemcpyAsync(to, from, bytes, kind, self.raw())) };
    }

    /// Makes its later work wait for the work so far on `stream`.
    pub fn wait_for(&self, stream: &rccl::hip::Stream) -> Outcome {
        let event = stream.record_event()?;
        // SAFETY: both handles are live.
        unsafe { call!(hipStreamWaitEvent(self.raw(), event.as_raw().cast(), 0)) };
        Ok(())
    }

    /// Makes its later work wait for the work so far on another of its streams, also in a capture.
    pub fn follow(&self, other: &Self) {
        let mut event = ptr::null_mut();
        // SAFETY: both streams are live, and the event is ours. HIP needs it until a capture has ended.
        unsafe {
            call!(hipEventCreateWithFlags(&raw mut event, sys::hipEventDisableTiming));
            call!(hipEventRecord(event, other.raw()));
            call!(hipStreamWaitEvent(self.raw(), event, 0));
        }
        self.events.borrow_mut().push(event);
    }

    /// Captures, and then destroys the graph if it has got one. Returns whether it had.
    pub fn discard(&self, record: impl FnOnce() -> Outcome) -> Outcome<bool> {
        let global = sys::hipStreamCaptureMode::hipStreamCaptureModeGlobal;
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is live, the output is a live local, and the graph is ours.
        unsafe {
            call!(hipStreamBeginCapture(self.raw(), global));
            let recorded = record();
            let has_graph = status_of!(hipStreamEndCapture(self.raw(), &raw mut graph)) == 0;
            if has_graph {
                call!(hipGraphDestroy(graph));
            }
            recorded.map(|()| has_graph)
        }
    }

    pub fn is_idle(&self) -> bool {
        // SAFETY: the stream is live.
        unsafe { status_of!(hipStreamQuery(self.raw())) == 0 }
    }

    /// Like any framework's, it knows nothing of failures.
    #[track_caller]
    pub fn synchronize(&self) {
        eventually("the framework's stream became idle", || self.is_idle());
    }

    pub fn capture(&self, record: impl FnOnce() -> Outcome) -> Outcome<ForeignGraph> {
        let global = sys::hipStreamCaptureMode::hipStreamCaptureModeGlobal;
        let (mut graph, mut exec) = (ptr::null_mut(), ptr::null_mut());
        let (mut from, mut to) = ([ptr::null_mut(); 256], [ptr::null_mut(); 256]);
        // SAFETY: the stream is live, the outputs are live locals, and the graph is ours.
        unsafe {
            call!(hipStreamBeginCapture(self.raw(), global));
            record()?;
            call!(hipStreamEndCapture(self.raw(), &raw mut graph));
            let mut count = 0;
            if ext::functions(Runtime::get()?).hipGraphGetEdges.is_some() {
                call!(hipGraphGetEdges(graph, ptr::null_mut(), ptr::null_mut(), &raw mut count));
                count = count.min(from.len());
            }
            if count > 0 {
                call!(hipGraphGetEdges(graph, from.as_mut_ptr(), to.as_mut_ptr(), &raw mut count));
            }
            let fan_out = |node| from[..count].iter().filter(|&other| other == node).count();
            let widest_fork = from[..count].iter().map(fan_out).max().unwrap_or(0);
            call!(hipGraphInstantiateWithFlags(&raw mut exec, graph, 0));
            call!(hipGraphDestroy(graph));
            Ok(ForeignGraph { exec, widest_fork })
        }
    }

    pub fn replay(&self, graph: &ForeignGraph) {
        // SAFETY: both handles are live.
        unsafe { call!(hipGraphLaunch(graph.exec, self.raw())) };
    }
}

impl Drop for Framework {
    fn drop(&mut self) {
        for event in self.events.take() {
            // SAFETY: the event is ours.
            unsafe { call!(hipEventDestroy(event)) };
        }
        Runtime::get().unwrap().release_external_streams();
    }
}

impl Drop for ForeignGraph {
    fn drop(&mut self) {
        // SAFETY: the executable is ours, and tests wait for its launches.
        unsafe { call!(hipGraphExecDestroy(self.exec)) };
    }
}
