//! Graphs: recorded work that can be launched again and again.

mod callbacks;
mod detour;
mod exec;
mod owned;
mod shape;

use std::ffi::{CString, c_void};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;
use std::{fmt, fs, io, ptr};

pub use exec::{GraphExec, GraphUpdate};
use hip_sys::hipGraph_t;
use owned::{Kind, Owned, Slot};

use crate::device::Device;
use crate::driver::ffi;
use crate::error::{Error, Result};
use crate::memory::GraphPool;
use crate::recording::Contents;

/// Work recorded by [`Stream::capture`](crate::Stream::capture). To run it, [`instantiate`](Self::instantiate) it.
///
/// It keeps alive all that it touches: buffers, pinned buffers, modules, communicators, host closures
/// and uploaded bytes. Dropping it returns at once, even during a capture, and its executables stay
/// valid. If a communicator that it uses fails, so does every later call on it.
#[doc(alias(
    "hipGraph_t",
    "cudaGraph_t",
    "CUgraph",
    "CudaGraph",
    "hipGraphDestroy",
    "cudaGraphDestroy"
))]
#[must_use = "captured work runs only when its graph is instantiated and launched"]
pub struct Graph {
    device: Device,
    slot: Arc<Slot>,
}

impl Graph {
    /// # Safety
    /// `raw` is a graph that nothing else owns, and `contents` holds all that it touches.
    pub(crate) unsafe fn new(raw: hipGraph_t, contents: Contents) -> Self {
        let device = contents.device.clone();
        // SAFETY: the caller vouches for both.
        let graph = unsafe { Owned::new(Kind::Graph, raw.cast(), Arc::new(contents)) };
        Self { device, slot: Slot::new(graph) }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The pool that its capture allocated from, for a later capture to share.
    pub fn pool(&self) -> Result<GraphPool> {
        self.slot.with(|graph| Ok(graph.contents().pool.clone()))
    }

    /// Prepares it for launching. This takes host time, but does not wait for the device.
    #[doc(alias("hipGraphInstantiate", "cudaGraphInstantiate", "cuGraphInstantiate"))]
    pub fn instantiate(&self) -> Result<GraphExec> {
        self.slot.with(|graph| GraphExec::new(&self.device, graph))
    }

    /// How many nodes it has.
    #[doc(alias("hipGraphGetNodes", "cudaGraphGetNodes"))]
    pub fn node_count(&self) -> Result<usize> {
        let context = self.device.context()?;
        let _current = context.make_current()?;
        let mut count = 0;
        // SAFETY: the slot keeps the graph alive. With no array, only the count is written.
        self.slot.with(|graph| unsafe {
            let _graphs = context.guard_graphs();
            ffi!(context, hipGraphGetNodes(graph.raw().cast(), ptr::null_mut(), &raw mut count))
        })?;
        Ok(count)
    }

    /// The driver's description of it, in Graphviz's DOT language.
    #[doc(alias("hipGraphDebugDotPrint", "cudaGraphDebugDotPrint"))]
    pub fn to_dot(&self) -> Result<String> {
        let context = self.device.context()?;
        let _current = context.make_current()?;
        // The driver writes only to a path, so give it one that needs no disk and leaves nothing behind.
        let failed =
            |cause: io::Error| Error::io("cannot use an in-memory file for the DOT text", &cause);
        let file = anonymous_file().map_err(failed)?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let c_path = CString::new(path.as_str()).map_err(|cause| failed(cause.into()))?;
        // SAFETY: the slot keeps the graph alive, and the path is a C string.
        self.slot.with(|graph| unsafe {
            let _graphs = context.guard_graphs();
            ffi!(context, hipGraphDebugDotPrint(graph.raw().cast(), c_path.as_ptr(), 0))
        })?;
        Ok(String::from_utf8_lossy(&fs::read(path).map_err(failed)?).into_owned())
    }

    /// The `hipGraph_t` or `CUgraph`, to inspect. It is valid until this is dropped, or a
    /// communicator that it uses fails.
    pub fn as_raw(&self) -> Result<*mut c_void> {
        self.slot.with(|graph| Ok(graph.raw()))
    }
}

fn anonymous_file() -> io::Result<fs::File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"graph.dot".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and so ours.
    Ok(unsafe { fs::File::from_raw_fd(descriptor) })
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device.ordinal()).finish_non_exhaustive()
    }
}
