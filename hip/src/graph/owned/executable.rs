//! Ownership of the driver's executables.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, RwLock};
use std::{iter, ptr};

use hip_sys::{hipGraphExec_t, hipGraphExecUpdateResult};

use super::OwnedGraph;
use crate::base::sync::lock;
use crate::base::{Error, Result, process};
use crate::driver::{Handle, ffi, stack};
use crate::graph::slot::HasResources;
use crate::graph::workarounds::layout::Layout;
use crate::graph::workarounds::split::SplitExecutable;
use crate::graph::workarounds::{callbacks, destroy_limit};
use crate::submit::GraphResources;
use crate::track::{Access, Ticket, Timeline, Use};
use crate::worker::helper::{self, OnDrop};

/// An executable, destroyed after its last launch and before what it touches.
pub(crate) struct Executable {
    /// Moved out on drop, so that users' destructors run with the destroy, on a helper thread.
    held: ManuallyDrop<Held>,
    layout: Arc<Layout>,
    /// Its last stream's entry in the resources' `launches`. Another launch on that stream needs no
    /// lock.
    last_launch: Cell<Option<Arc<Use>>>,
    /// Set when a launch has failed halfway, after which its parts may run at any time.
    is_leaked: Cell<bool>,
}

struct Held {
    whole: Handle<hipGraphExec_t>,
    /// What is launched instead of `whole`, if the driver would run that wrongly.
    split: Option<Box<SplitExecutable>>,
    /// The graph whose work it does. It is kept if only that graph holds the user objects which the
    /// work needs.
    source: Option<Arc<OwnedGraph>>,
    /// Of the graph that it was instantiated from. See [`OwnedGraph::copies`].
    copies: Option<Arc<RwLock<()>>>,
    resources: Arc<GraphResources>,
}

impl Executable {
    pub(crate) fn new(graph: &Arc<OwnedGraph>) -> Result<Self> {
        let layout = {
            let _current = graph.raw.context.enter()?;
            graph.layout.for_executable(&graph.raw)?
        };
        let _copying = graph.copies.as_deref().map(RwLock::write);
        let copies = graph.copies.clone();
        let (whole, resources) = (graph.raw.instantiate()?, Arc::clone(graph.resources()));
        let mut exec = Self {
            held: ManuallyDrop::new(Held { whole, split: None, source: None, copies, resources }),
            layout: Arc::clone(&layout),
            last_launch: Cell::default(),
            is_leaked: Cell::new(false),
        };
        if !layout.parts.is_empty() {
            let _current = graph.raw.context.enter()?;
            exec.held.source = Some(Arc::clone(graph));
            let split = Box::new(SplitExecutable::new(&graph.resources().device, &layout.parts)?);
            exec.held.split.insert(split).instantiate(
                &layout,
                &graph.raw,
                0..layout.shape.nodes,
            )?;
        }
        Ok(exec)
    }

    /// The whole graph as one executable of the driver's.
    pub(crate) fn whole(&self) -> Result<hipGraphExec_t> {
        if self.layout.repeats_numbers {
            return Err(Error::invalid_state(
                "HIP gave two nodes of this graph one number, as it can when threads capture at once, \
                 and would skip some of its work; launch it with Stream::launch_graph, or capture it again",
            ));
        }
        Ok(self.held.whole.get())
    }

    /// The driver's executables that a launch runs.
    pub(crate) fn launched(&self) -> impl Iterator<Item = hipGraphExec_t> {
        let Held { whole, split, .. } = &*self.held;
        let whole = split.is_none().then(|| whole.get());
        whole.into_iter().chain(split.iter().flat_map(|split| split.executables()))
    }

    /// Keeps it and its resources until `ticket` is done. The caller holds the enqueue lock.
    #[inline]
    pub(crate) fn note_launch(&self, timeline: &Arc<Timeline>, ticket: Ticket, access: Access) {
        let part = match self.last_launch.take() {
            Some(part) if part.is_by(timeline) => {
                part.note(ticket, access);
                part
            }
            _ => Arc::clone(lock(&self.held.resources.launches).note(timeline, ticket, access)),
        };
        self.last_launch.set(Some(part));
    }

    /// # Safety
    /// `timeline` is of an open, eager stream of its device, which is current. The launch has been
    /// noted with [`note_launch`](Self::note_launch), so the resources outlive it.
    #[inline]
    pub(crate) unsafe fn launch(&self, timeline: &Timeline) -> Result<()> {
        let (context, stream) = (timeline.context, Handle(timeline.raw()));
        let (whole, layout) = (&self.held.whole, &*self.layout);
        let depth =
            if context.workarounds.launches_on_a_large_stack { layout.shape.nodes } else { 0 };
        let kernels = context.workarounds.lock_kernels();
        let Some(split) = &self.held.split else {
            // SAFETY: the executable is live, and the caller vouches for the rest.
            let launch = || unsafe { ffi!(context, hipGraphLaunch(whole.get(), stream.get())) };
            return stack::with_room_for(depth, context, launch);
        };
        let may_use_threads = kernels.is_none();
        // SAFETY: the caller vouches for all of it.
        let launch = || unsafe { split.launch(layout, stream.get(), may_use_threads) };
        stack::with_room_for(depth, context, launch).inspect_err(|error| {
            // Nothing would tell when this launch ends, so what it writes must never be trusted.
            log::warn!("leaking a graph that was launched only in part: {error}");
            timeline.fail(error);
            self.is_leaked.set(true);
        })
    }

    /// Asks the driver to update it from `graph`, and returns whether that worked. If not, it may
    /// be partly updated and must be dropped. No launch may be running, and its device must be
    /// current.
    pub(crate) fn update(&mut self, graph: &Arc<OwnedGraph>) -> bool {
        let context = graph.raw.context;
        let (exec, new) = (self.held.whole.get(), graph.raw.raw());
        let (mut node, mut reason) =
            (ptr::null_mut(), hipGraphExecUpdateResult::hipGraphExecUpdateSuccess);
        // SAFETY: both are live, no launch is running, and the outputs are live locals.
        let is_updated = self.can_follow(graph)
            && unsafe {
                let _guards =
                    (context.workarounds.lock_graphs(), context.workarounds.lock_kernels());
                ffi!(context, hipGraphExecUpdate(exec, new, &raw mut node, &raw mut reason)).is_ok()
            };
        if is_updated {
            self.last_launch.take();
            self.held.source = context.workarounds.tracks_user_objects.then(|| Arc::clone(graph));
            let old = mem::replace(&mut self.held.resources, Arc::clone(graph.resources()));
            if old.holds_users_values() {
                helper::clean_up(move || drop(old));
            }
        }
        is_updated
    }

    /// Whether the driver may be asked to update it from `graph`.
    fn can_follow(&self, graph: &Arc<OwnedGraph>) -> bool {
        let needs = &graph.raw.context.workarounds;
        let (old, new) = (&self.held.resources, graph.resources());
        // The executable would keep that communicator's plans, and destroying the communicator
        // waits for those.
        let leaves_a_communicator = (old.sequences.iter())
            .any(|old| old.is_collective() && new.sequences.binary_search(old).is_err());
        let needs_rebuilding = needs.compares_edges && self.layout.shape != graph.layout.shape
            || needs.rebuilds_special_copies && (old.has_special_copy || new.has_special_copy)
            || needs.rebuilds_cooperative_launches
                && (old.has_cooperative_launch || new.has_cooperative_launch)
            || needs.tracks_user_objects && leaves_a_communicator
            || !(self.layout.parts.is_empty() && graph.layout.parts.is_empty());
        !needs_rebuilding && old.check().is_ok()
    }
}

impl HasResources for Executable {
    #[inline]
    fn resources(&self) -> &Arc<GraphResources> {
        &self.held.resources
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if !process::is_running() || self.is_leaked.get() {
            return;
        }
        // SAFETY: the field is not used again.
        let held = unsafe { ManuallyDrop::take(&mut self.held) };
        let ordinal = held.resources.device.ordinal();
        let launches = lock(&held.resources.launches).snapshot();
        launches.keep(OnDrop::new(move || destroy_limit::run_limited(ordinal, || held.destroy())));
    }
}

impl Held {
    fn destroy(self) {
        let context = self.resources.device.inner.context;
        if context.workarounds.awaits_callbacks
            && let Err(error) = callbacks::await_those_due(&self.resources.device)
        {
            log::debug!("destroying an executable that its launches may still hold: {error}");
        }
        if !process::is_running() {
            return mem::forget(self);
        }
        let destroyed = context.enter().and_then(|_current| {
            let split = self.split.iter().flat_map(|split| split.executables());
            let _uncopied = self.copies.as_deref().map(RwLock::read);
            let _graphs = context.workarounds.lock_graphs();
            // SAFETY: their only owner is gone, and their launches are done.
            let destroy = |exec| unsafe { ffi!(context, hipGraphExecDestroy(exec)) };
            iter::once(self.whole.get()).chain(split).try_for_each(destroy)
        });
        if let Err(error) = destroyed {
            log::warn!("leaking a graph, and all that it touches: {error}");
            // Destroying a communicator would wait for this graph for ever.
            mem::forget(self);
        } else {
            // Users' destructors may block, so they run outside the limited set of destroying
            // threads.
            helper::clean_up(move || drop(self));
        }
    }
}
