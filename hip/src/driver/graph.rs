//! The driver's calls on a graph.

use std::ffi::CString;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::{fs, io, ptr, slice};

use hip_sys::{
    hipGraph_t, hipGraphExec_t, hipGraphNode_t, hipGraphNodeType, hipStream_t,
    hipStreamCaptureStatus,
};

use super::stack;
use crate::base::{Error, Result};
use crate::driver::{Context, Handle, ffi};

/// Edge `i` leads from `from[i]` to `to[i]`.
pub(crate) struct Edges {
    pub(crate) from: Vec<hipGraphNode_t>,
    pub(crate) to: Vec<hipGraphNode_t>,
}

/// What the driver knows of the capture that a stream is in.
pub(crate) struct CaptureInfo {
    pub(crate) id: u64,
    pub(crate) graph: hipGraph_t,
    /// The nodes that the stream's next work depends on.
    pub(crate) last_nodes: Vec<hipGraphNode_t>,
}

impl CaptureInfo {
    /// # Safety
    /// The stream is live, and no other thread is enqueuing on it.
    pub(crate) unsafe fn of(context: &'static Context, stream: hipStream_t) -> Result<Self> {
        let _current = context.make_current()?;
        let mut status = hipStreamCaptureStatus::hipStreamCaptureStatusNone;
        let (mut id, mut graph, mut first, mut count) = (0, ptr::null_mut(), ptr::null(), 0);
        // SAFETY: the stream is live, and the outputs are live locals.
        unsafe {
            ffi!(
                context,
                hipStreamGetCaptureInfo_v2(
                    stream,
                    &raw mut status,
                    &raw mut id,
                    &raw mut graph,
                    &raw mut first,
                    &raw mut count
                )
            )
        }?;
        // SAFETY: the driver's list has that many nodes, and lasts until the stream's next call.
        let nodes = if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count) } };
        Ok(Self { id, graph, last_nodes: nodes.to_vec() })
    }
}

/// A live graph that one thread at a time uses, with its device current.
pub(crate) struct RawGraph {
    pub(crate) context: &'static Context,
    raw: Handle<hipGraph_t>,
}

impl RawGraph {
    /// # Safety
    /// `raw` is a graph of that context's device, which nothing else destroys or edits meanwhile.
    pub(crate) unsafe fn new(context: &'static Context, raw: hipGraph_t) -> Self {
        Self { context, raw: Handle(raw) }
    }

    pub(crate) fn raw(&self) -> hipGraph_t {
        self.raw.0
    }

    pub(crate) fn node_count(&self) -> Result<usize> {
        let (context, mut count) = (self.context, 0);
        let _graphs = context.workarounds.lock_graphs();
        // SAFETY: the graph is live. With no array, only the count is written.
        unsafe { ffi!(context, hipGraphGetNodes(self.raw(), ptr::null_mut(), &raw mut count)) }?;
        Ok(count)
    }

    /// HIP lists them breadth first, from the roots in the order of their capture.
    pub(crate) fn nodes(&self) -> Result<Vec<hipGraphNode_t>> {
        let (context, mut count) = (self.context, self.node_count()?);
        let mut nodes = vec![ptr::null_mut(); count];
        // SAFETY: the graph is live, and the array has room for `count`.
        unsafe { ffi!(context, hipGraphGetNodes(self.raw(), nodes.as_mut_ptr(), &raw mut count)) }?;
        Ok(nodes)
    }

    /// # Safety
    /// They are nodes of this graph.
    pub(crate) unsafe fn count_host_nodes(&self, nodes: &[hipGraphNode_t]) -> Result<usize> {
        nodes.iter().try_fold(0, |count, &node| {
            let mut kind = hipGraphNodeType::hipGraphNodeTypeEmpty;
            // SAFETY: the caller vouches for the node, and the output is a live local.
            unsafe { ffi!(self.context, hipGraphNodeGetType(node, &raw mut kind)) }?;
            Ok(count + usize::from(kind == hipGraphNodeType::hipGraphNodeTypeHost))
        })
    }

    pub(crate) fn edges(&self) -> Result<Edges> {
        let (context, mut count, none) = (self.context, 0, ptr::null_mut());
        // SAFETY: the graph is live. With no arrays, only the count is written.
        unsafe { ffi!(context, hipGraphGetEdges(self.raw(), none, none, &raw mut count)) }?;
        let [mut from, mut to] = [count; 2].map(|count| vec![ptr::null_mut(); count]);
        let (first, second) = (from.as_mut_ptr(), to.as_mut_ptr());
        // SAFETY: the graph is live, and each array has room for `count`.
        unsafe { ffi!(context, hipGraphGetEdges(self.raw(), first, second, &raw mut count)) }?;
        Ok(Edges { from, to })
    }

    /// Removes every edge, and returns them.
    pub(crate) fn take_edges(&mut self) -> Result<Edges> {
        let edges = self.edges()?;
        // SAFETY: the driver has just listed them.
        unsafe { self.remove_edges(&edges) }.map(|()| edges)
    }

    /// # Safety
    /// They are edges of this graph.
    pub(crate) unsafe fn remove_edges(&mut self, edges: &Edges) -> Result<()> {
        let (from, to, count) = (edges.from.as_ptr(), edges.to.as_ptr(), edges.from.len());
        // SAFETY: the arrays hold that many edges, for which the caller vouches.
        unsafe { ffi!(self.context, hipGraphRemoveDependencies(self.raw(), from, to, count)) }
    }

    /// Makes each of `nodes` wait for the one before.
    ///
    /// # Safety
    /// They are nodes of this graph.
    pub(crate) unsafe fn link(&mut self, nodes: &[hipGraphNode_t]) -> Result<()> {
        let [_, later @ ..] = nodes else { return Ok(()) };
        let (from, to) = (nodes.as_ptr(), later.as_ptr());
        // SAFETY: the caller vouches for the nodes, and both arrays have as many as `later`.
        unsafe { ffi!(self.context, hipGraphAddDependencies(self.raw(), from, to, later.len())) }
    }

    /// Calls `act` with a temporary copy of the nodes at those positions. The graph must be a
    /// chain.
    pub(crate) fn with_part<R>(
        &self,
        part: Range<usize>,
        act: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let (context, mut raw) = (self.context, ptr::null_mut());
        // SAFETY: the graph is live, and the output is a live local that then holds a new graph.
        let mut copy = unsafe {
            let _kernels = context.workarounds.lock_kernels();
            ffi!(context, hipGraphClone(&raw mut raw, self.raw()))?;
            Self::new(context, raw)
        };
        let outcome = copy.keep_only(part).and_then(|()| act(&copy));
        let destroyed = copy.destroy();
        outcome.and_then(|value| destroyed.map(|()| value))
    }

    fn keep_only(&mut self, part: Range<usize>) -> Result<()> {
        let nodes = self.nodes()?;
        // HIP 5 miscounts the edges of a node that is destroyed with them.
        self.take_edges()?;
        for &node in nodes[..part.start].iter().chain(&nodes[part.end..]) {
            // SAFETY: it is a node of this graph, and is not used again.
            unsafe { ffi!(self.context, hipGraphDestroyNode(node)) }?;
        }
        // SAFETY: these are the nodes that are left.
        unsafe { self.link(&nodes[part]) }
    }

    /// A new executable, which the caller must destroy.
    pub(crate) fn instantiate(&self) -> Result<Handle<hipGraphExec_t>> {
        let context = self.context;
        // With another device current, HIP 6 crashes here.
        let _current = context.enter()?;
        let recurses = context.workarounds.instantiates_on_a_large_stack;
        stack::with_room_for(if recurses { self.node_count()? } else { 0 }, context, || {
            let _guards = (context.workarounds.lock_graphs(), context.workarounds.lock_kernels());
            let mut exec = ptr::null_mut();
            // SAFETY: the graph is live, and the output is a live local.
            unsafe { ffi!(context, hipGraphInstantiateWithFlags(&raw mut exec, self.raw(), 0)) }?;
            Ok(Handle(exec))
        })
    }

    pub(crate) fn to_dot(&self) -> Result<String> {
        // The driver writes only to a path, so give it one that needs no disk and leaves nothing behind.
        let failed =
            |cause: io::Error| Error::io("cannot use an in-memory file for the DOT text", &cause);
        let file = anonymous_file().map_err(failed)?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let c_path = CString::new(path.as_str()).map_err(|cause| failed(cause.into()))?;
        // SAFETY: the graph is live, and the path is a C string.
        unsafe {
            let _graphs = self.context.workarounds.lock_graphs();
            ffi!(self.context, hipGraphDebugDotPrint(self.raw(), c_path.as_ptr(), 0))
        }?;
        Ok(String::from_utf8_lossy(&fs::read(path).map_err(failed)?).into_owned())
    }

    pub(crate) fn destroy(self) -> Result<()> {
        let _graphs = self.context.workarounds.lock_graphs();
        // SAFETY: this was the graph's only owner.
        unsafe { ffi!(self.context, hipGraphDestroy(self.raw())) }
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
