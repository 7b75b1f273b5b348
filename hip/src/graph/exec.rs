//! Instantiated graphs, and launching them.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Graph;
use super::owned::{Executable, OwnedGraph};
use super::slot::{HasResources, Slot};
use crate::base::process::{self, Callback};
use crate::base::sync::lock;
use crate::base::{Call, CanLaunchGraph, Error, Result, State};
use crate::device::Device;
use crate::driver::ffi;
use crate::stream::Stream;
use crate::submit::{GraphResources, Submission, capture};
use crate::track::{Access, Marker, Wait, failure_count};

/// A [`Graph`] that is ready for [`Stream::launch_graph`].
///
/// It keeps alive all that the graph touches. Dropping it returns at once, even during a capture;
/// running launches finish first.
#[doc(alias(
    "hipGraphExec_t",
    "cudaGraphExec_t",
    "CUgraphExec",
    "hipGraphExecDestroy",
    "cudaGraphExecDestroy"
))]
#[must_use = "an executable runs only when it is launched"]
pub struct GraphExec {
    device: Device,
    slot: Arc<Slot<Executable>>,
    /// The failure count when its buffers were last found free of garbage.
    checked_failures: AtomicU64,
}

/// How [`GraphExec::update`] applied the new graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GraphUpdate {
    /// The driver changed the parameters of the existing nodes, which is fast.
    InPlace,
    /// The driver could not, usually because the shape differs, so the graph was instantiated anew.
    Rebuilt,
}

impl GraphExec {
    pub(super) fn new(device: &Device, graph: &Arc<OwnedGraph>) -> Result<Self> {
        let slot = Slot::new(Executable::new(graph)?);
        graph.note_executable(&slot);
        Ok(Self { device: device.clone(), slot, checked_failures: AtomicU64::new(0) })
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Makes it do the work of `graph` from now on, and keep that graph's resources instead.
    ///
    /// Blocks until its running launches are done, and so cannot be captured.
    ///
    /// # Errors
    /// If it must be rebuilt and that fails, its launches return that error until an update
    /// succeeds.
    #[track_caller]
    #[doc(alias("hipGraphExecUpdate", "cudaGraphExecUpdate", "cuGraphExecUpdate"))]
    pub fn update(&mut self, graph: &Graph) -> Result<GraphUpdate> {
        let call = Call::here("GraphExec::update");
        let context = self.device.context()?;
        if graph.device != self.device {
            return Err(call.bad_argument(format!(
                "the graph is of device {}, and the executable of device {}",
                graph.device.ordinal(),
                context.ordinal
            )));
        }
        let launches = self
            .slot
            .with(|exec| Ok(lock(&exec.resources().launches).snapshot()))
            .unwrap_or_default();
        for Marker { timeline, ticket } in launches.unfinished() {
            capture::allow_host_wait(call)?;
            timeline.wait_until_done(ticket, Wait::forever(call), None)?;
        }
        let _current = context.enter()?;
        *self.checked_failures.get_mut() = 0;
        graph.slot.with(|graph| {
            let mut slot = self.slot.0.lock();
            let old =
                slot.as_ref().map(|exec| exec.resources().sequences.clone()).unwrap_or_default();
            let outcome = if slot.as_mut().is_ok_and(|exec| exec.update(graph)) {
                Ok(GraphUpdate::InPlace)
            } else {
                *slot = Executable::new(graph);
                slot.as_ref().map(|_| GraphUpdate::Rebuilt).map_err(Error::clone)
            };
            drop(slot);
            graph.note_executable(&self.slot);
            for sequence in &graph.resources().sequences {
                if old.binary_search(sequence).is_err() || sequence.check().is_err() {
                    self.slot.revoke_when_failed(sequence);
                }
            }
            outcome
        })
    }

    /// The `hipGraphExec_t` or `CUgraphExec`. It is valid until this is updated or dropped, or a
    /// communicator that it uses fails. Launches made through it keep nothing alive. Where graphs
    /// run as a [chain](crate::GraphSchedule::Chain), such launches also run independent
    /// collectives one after another.
    ///
    /// # Errors
    /// Rarely, on HIP 7.0 to 7.13, if another thread was capturing at the same time and HIP would
    /// skip nodes. [`Stream::launch_graph`] still runs such a graph correctly.
    pub fn as_raw(&self) -> Result<*mut c_void> {
        self.slot.with(|exec| Ok(exec.whole()?.cast()))
    }

    /// Fails if one of the buffers that the graph uses holds garbage.
    #[inline]
    fn check_buffers(&self, resources: &GraphResources) -> Result<()> {
        let failures = failure_count();
        if failures != self.checked_failures.load(Ordering::Relaxed) {
            resources.allocations.values().try_for_each(|allocation| allocation.check_writes())?;
            self.checked_failures.store(failures, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl<S: State> Stream<S> {
    /// Enqueues all the work of a graph. Its cost does not depend on how many buffers the graph owns.
    ///
    /// Launches of graphs that share a pool run one after another, even on different streams. If the
    /// graph holds collectives, every rank must launch it. It cannot be captured.
    ///
    /// # Errors
    /// If a guard of one of its pinned buffers is open, or if one of its communicators has failed.
    /// After a launch that meets a failure, the buffers that were allocated in the capture may no
    /// longer be valid, and nor may those of other graphs that share their memory.
    #[track_caller]
    #[doc(alias("hipGraphLaunch", "cudaGraphLaunch", "cuGraphLaunch", "replay"))]
    pub fn launch_graph(&self, exec: &GraphExec) -> Result<()>
    where
        S: CanLaunchGraph,
    {
        let call = Call::here("Stream::launch_graph");
        self.with_exec(call, exec, |work, owned| {
            let resources = &**owned.resources();
            resources
                .guarded
                .iter()
                .try_for_each(|(memory, kind)| work.use_guarded(memory, *kind))?;
            work.append_to(resources.pool.order(), || resources.check())?;
            exec.check_buffers(resources)?;
            let claim = work.claim_graph_memory(resources)?;
            resources.sequences.iter().try_for_each(|sequence| work.follow(sequence))?;
            owned.note_launch(work.timeline(), work.ticket, Access::Write);
            // SAFETY: the submission is eager and holds the stream, and the launch was just noted.
            unsafe { owned.launch(work.timeline()) }?;
            claim.keep();
            if !resources.hooks.is_empty() {
                announce_launch(resources, work);
            }
            Ok(())
        })
    }

    /// Enqueues moving a graph to the device, so that its first launch is as fast as the rest. It
    /// cannot be captured.
    #[track_caller]
    #[doc(alias("hipGraphUpload", "cudaGraphUpload", "cuGraphUpload"))]
    pub fn upload_graph(&self, exec: &GraphExec) -> Result<()>
    where
        S: CanLaunchGraph,
    {
        self.with_exec(Call::here("Stream::upload_graph"), exec, |work, owned| {
            let resources = owned.resources();
            work.append_to(resources.pool.order(), || resources.check())?;
            owned.note_launch(work.timeline(), work.ticket, Access::Read);
            let _kernels = work.context().workarounds.lock_kernels();
            owned.launched().try_for_each(|exec| {
                // SAFETY: the executable is live, and now outlives the upload.
                unsafe { ffi!(work.context(), hipGraphUpload(exec, work.raw())) }
            })
        })
    }

    #[inline]
    fn with_exec(
        &self,
        call: Call,
        exec: &GraphExec,
        enqueue: impl FnOnce(&mut Submission<'_>, &Executable) -> Result<()>,
    ) -> Result<()> {
        if exec.device != *self.device() {
            return Err(call.bad_argument(format!(
                "the graph is of device {}, but the stream is of device {}",
                exec.device.ordinal(),
                self.device().ordinal()
            )));
        }
        process::ensure_usable()?;
        capture::refuse_if_capturing(call, &self.inner.timeline)?;
        self.submit(call, |work| {
            capture::refuse_if_capturing(call, work.timeline())?;
            exec.slot.with(|owned| enqueue(work, owned))
        })
    }
}

fn announce_launch(resources: &GraphResources, work: &mut Submission<'_>) {
    for hook in resources.hooks.values() {
        process::inside(Callback::Submission, || hook.replayed(work));
    }
}

impl fmt::Debug for GraphExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphExec").field("device", &self.device.ordinal()).finish_non_exhaustive()
    }
}
