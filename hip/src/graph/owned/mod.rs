//! Ownership of the driver's graphs and executables. A graph and its executables refer to each other.

mod executable;

use std::collections::HashMap;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Mutex, RwLock, Weak};

pub(super) use executable::Executable;
use hip_sys::hipGraph_t;

use super::slot::{HasResources, Slot};
use super::workarounds::layout::Layout;
use crate::base::sync::lock;
use crate::base::{Result, process};
use crate::driver::RawGraph;
use crate::submit::{CapturedCollective, GraphResources};
use crate::track::Sequence;
use crate::worker::helper::OnDrop;

type Executables = HashMap<usize, Weak<Slot<Executable>>>;

/// A graph, destroyed after its last launch and before what it touches.
pub(crate) struct OwnedGraph {
    /// Moved out on drop, as `resources` is.
    pub(super) raw: ManuallyDrop<RawGraph>,
    pub(super) layout: Arc<Layout>,
    collectives: Vec<CapturedCollective>,
    /// Present if it has collectives on HIP. Each user object lists the graphs and executables that
    /// hold it. HIP locks that list to destroy one of them, but not to add a copy, and then crashes.
    /// So instantiating takes this for writing, and destroying an executable for reading.
    pub(super) copies: Option<Arc<RwLock<()>>>,
    /// The executables that the driver may have linked to it, by address.
    executables: Mutex<Executables>,
    /// Moved out on drop, so that users' destructors run with the destroy, on a helper thread.
    resources: ManuallyDrop<Arc<GraphResources>>,
}

impl OwnedGraph {
    /// # Safety
    /// `raw` is a graph that nothing else owns, and `resources` holds all that it touches.
    pub(crate) unsafe fn new(raw: hipGraph_t, mut resources: GraphResources) -> Self {
        let has_user_objects = resources.device.inner.context.workarounds.tracks_user_objects
            && resources.sequences.iter().any(Sequence::is_collective);
        Self {
            // SAFETY: the caller vouches for it.
            raw: ManuallyDrop::new(unsafe { RawGraph::new(resources.device.inner.context, raw) }),
            layout: Arc::default(),
            collectives: mem::take(&mut resources.collectives),
            copies: has_user_objects.then(Arc::default),
            executables: Mutex::default(),
            resources: ManuallyDrop::new(Arc::new(resources)),
        }
    }

    /// Applies the workarounds that the graph needs. After an error it must not be launched.
    pub(super) fn lay_out(&mut self) -> Result<()> {
        if self.copies.is_some() {
            let _current = self.raw.context.enter()?;
            // SAFETY: the driver has just listed them.
            let count = unsafe { self.raw.count_host_nodes(&self.raw.nodes()?) }?;
            self.resources.report_host_nodes(count);
        }
        self.layout = Arc::new(Layout::apply(&mut self.raw, &mem::take(&mut self.collectives))?);
        Ok(())
    }

    /// Notes an executable that was made or updated from this graph, so that the graph is not
    /// destroyed during one of its launches. Under NVIDIA's tools a launch reads the graph. Taking
    /// the device's graph lock instead would slow every launch.
    pub(super) fn note_executable(&self, slot: &Arc<Slot<Executable>>) {
        if self.raw.context.workarounds.locks_graphs {
            let mut known = lock(&self.executables);
            if known.len() == known.capacity() {
                known.retain(|_, other| other.strong_count() > 0);
                let live = known.len();
                known.reserve(live);
            }
            known.insert(Arc::as_ptr(slot).addr(), Arc::downgrade(slot));
        }
    }
}

impl HasResources for Arc<OwnedGraph> {
    fn resources(&self) -> &Arc<GraphResources> {
        &self.resources
    }
}

impl Drop for OwnedGraph {
    fn drop(&mut self) {
        if !process::is_running() {
            return;
        }
        // SAFETY: the fields are not used again.
        let (raw, resources) =
            unsafe { (ManuallyDrop::take(&mut self.raw), ManuallyDrop::take(&mut self.resources)) };
        let executables = mem::take(&mut *lock(&self.executables));
        let launches = lock(&resources.launches).snapshot();
        launches.keep(OnDrop::new(move || destroy(raw, resources, &executables)));
    }
}

fn destroy(raw: RawGraph, resources: Arc<GraphResources>, executables: &Executables) {
    let mut executables: Vec<_> = executables.values().filter_map(Weak::upgrade).collect();
    executables.sort_by_key(Arc::as_ptr);
    let destroyed = raw.context.enter().and_then(|_current| {
        let _unlaunched: Vec<_> = executables.iter().map(|slot| slot.0.lock()).collect();
        raw.destroy()
    });
    if let Err(error) = destroyed {
        log::warn!("leaking a graph, and all that it touches: {error}");
        // Destroying a communicator would wait for this graph for ever.
        mem::forget(resources);
    }
}
