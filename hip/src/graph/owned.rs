//! Ownership of the driver's graphs and executables.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::{Arc, Mutex, Weak};
use std::task::Poll;

use super::callbacks;
use super::detour::Detour;
use super::shape::Shape;
use crate::driver::{Handle, ffi};
use crate::error::{Error, Result};
use crate::process;
use crate::recording::Contents;
use crate::sequence::Revocable;
use crate::sync::{lock, try_lock};
use crate::track::{Access, Timeline, Use};
use crate::worker::helper::OnDrop;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Graph,
    Exec,
}

/// A driver object, destroyed after its last launch and before what it touches.
pub(super) struct Owned {
    kind: Kind,
    raw: Handle<*mut c_void>,
    /// For an executable, that of the graph which it was instantiated from.
    shape: Shape,
    detour: Option<Detour>,
    /// The part of the contents' launches that it last added to, which spares a repeat their lock.
    last_launch: Cell<Option<Arc<Use>>>,
    /// For a graph, the executables that the driver may have linked to it.
    executables: RefCell<Vec<Weak<Slot>>>,
    /// Moved out on drop, so that users' destructors run with the destroy, on a helper thread.
    contents: ManuallyDrop<Arc<Contents>>,
}

impl Owned {
    /// # Safety
    /// `raw` is a live object of that kind that nothing else owns, and `contents` holds all that it touches.
    pub(super) unsafe fn new(kind: Kind, raw: *mut c_void, contents: Arc<Contents>) -> Self {
        Self {
            kind,
            raw: Handle(raw),
            shape: Shape::default(),
            detour: None,
            last_launch: Cell::default(),
            executables: RefCell::default(),
            contents: ManuallyDrop::new(contents),
        }
    }

    #[inline]
    pub(super) fn raw(&self) -> *mut c_void {
        self.raw.0
    }

    #[inline]
    pub(super) fn contents(&self) -> &Arc<Contents> {
        &self.contents
    }

    /// For a graph.
    pub(super) fn instantiate(&self) -> Result<Self> {
        let context = self.contents.device.core.context;
        // With another device current, HIP 6 crashes here.
        let _current = context.enter()?;
        let shape = self.read_shape()?;
        let mut exec = ptr::null_mut();
        // SAFETY: the graph is live, and the output is a live local.
        unsafe {
            let _guards = (context.guard_graphs(), context.guard_kernels());
            ffi!(context, hipGraphInstantiateWithFlags(&raw mut exec, self.raw().cast(), 0))
        }?;
        // SAFETY: the executable is new, and touches what its graph does.
        let mut exec = unsafe { Self::new(Kind::Exec, exec.cast(), Arc::clone(&self.contents)) };
        if shape.has_branches() {
            exec.detour = Detour::if_needed(&self.contents.device)?;
        }
        exec.shape = shape;
        Ok(exec)
    }

    /// For a graph: keeps its destruction apart from the launches of an executable that it gave work to.
    /// Under NVIDIA's tools a launch reads the graph, and a lock of the device's would slow every launch.
    pub(super) fn note_executable(&self, slot: &Arc<Slot>) {
        if self.contents.device.core.context.workarounds.guards_graphs {
            let mut known = self.executables.borrow_mut();
            known.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(slot));
            known.push(Arc::downgrade(slot));
        }
    }

    /// For an executable: keeps it and its contents until `ticket` is done. The caller has the turn.
    #[inline]
    pub(super) fn note_launch(&self, timeline: &Arc<Timeline>, ticket: u64, access: Access) {
        let part = match self.last_launch.take() {
            Some(part) if part.is_by(timeline) => {
                part.note(ticket, access);
                part
            }
            _ => Arc::clone(lock(&self.contents.launches).note(timeline, ticket, access)),
        };
        self.last_launch.set(Some(part));
    }

    /// For an executable.
    ///
    /// # Safety
    /// `timeline` is of an open, eager stream of its device, which is current. The launch is noted in
    /// the contents, so that they outlive it.
    #[inline]
    pub(super) unsafe fn launch(&self, timeline: &Timeline) -> Result<()> {
        let (context, stream) = (timeline.context, timeline.raw());
        let _kernels = context.guard_kernels();
        // SAFETY: the executable is live, and the caller vouches for the rest.
        unsafe {
            let launch = |stream| ffi!(context, hipGraphLaunch(self.raw().cast(), stream));
            let Some(detour) = &self.detour else { return launch(stream) };
            let launched = launch(detour.leave(stream)?);
            // Nothing would tell when this launch ends, so what it writes must never be trusted.
            let give_up = |error: &Error| {
                timeline.fail(error);
                std::mem::forget(Arc::clone(&self.contents));
            };
            launched.and(detour.rejoin(stream).inspect_err(give_up))
        }
    }

    /// For a graph.
    fn read_shape(&self) -> Result<Shape> {
        // SAFETY: the graph is live, and nothing changes one after its capture.
        unsafe { Shape::of(self.contents.device.core.context, self.raw().cast()) }
    }

    /// For an executable: whether the driver may be asked to update it from `graph`.
    pub(super) fn can_follow(&self, graph: &Self) -> bool {
        // HIP takes 1D and 2D copies for one kind of node, and 6.3 crashes once one has become the other.
        let may_confuse_copies = (self.contents.has_2d_copy || graph.contents.has_2d_copy)
            && self.contents.device.core.context.workarounds.checks_graphs;
        !may_confuse_copies
            && self.contents.check().is_ok()
            && graph.read_shape().is_ok_and(|shape| shape == self.shape)
    }

    /// For an executable that now does the work of `graph`, and has no launch running.
    pub(super) fn adopt_contents_of(&mut self, graph: &Self) {
        self.last_launch.take();
        drop(OnDrop::dropping(std::mem::replace(&mut *self.contents, Arc::clone(&graph.contents))));
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !process::is_running() {
            return;
        }
        // SAFETY: the field is not used again.
        let contents = unsafe { ManuallyDrop::take(&mut self.contents) };
        let (kind, raw) = (self.kind, Handle(self.raw.0));
        let launches = lock(&contents.launches).snapshot();
        let executables = self.executables.take();
        launches.keep(OnDrop::new(move || destroy(kind, &raw, contents, &executables)));
    }
}

fn destroy(
    kind: Kind,
    raw: &Handle<*mut c_void>,
    contents: Arc<Contents>,
    executables: &[Weak<Slot>],
) {
    let context = contents.device.core.context;
    if matches!(kind, Kind::Exec)
        && context.workarounds.awaits_callbacks
        && let Err(error) = callbacks::await_those_due(&contents.device)
    {
        log::debug!("destroying an executable that its launches may still hold: {error}");
    }
    let mut executables: Vec<_> = executables.iter().filter_map(Weak::upgrade).collect();
    executables.sort_by_key(Arc::as_ptr);
    // SAFETY: the object's only owner is gone, and its launches are done.
    let destroyed = context.enter().and_then(|_current| unsafe {
        let _unlaunched: Vec<_> = executables.iter().map(|slot| lock(&slot.0)).collect();
        let _graphs = context.guard_graphs();
        match kind {
            Kind::Graph => ffi!(context, hipGraphDestroy(raw.0.cast())),
            Kind::Exec => ffi!(context, hipGraphExecDestroy(raw.0.cast())),
        }
    });
    if let Err(error) = destroyed {
        log::warn!("leaking a graph, and all that it touches: {error}");
        // Destroying a communicator would wait for this graph for ever.
        std::mem::forget(contents);
    }
}

/// The object behind a user's handle, or why it is gone.
///
/// A failed communicator cannot be freed while a graph refers to it, so its graphs are taken away.
pub(super) struct Slot(pub(super) Mutex<Result<Owned>>);

impl Slot {
    pub(super) fn new(owned: Owned) -> Arc<Self> {
        let contents = Arc::clone(&owned.contents);
        let slot = Arc::new(Self(Mutex::new(Ok(owned))));
        slot.revoke_when_failed(&contents);
        slot
    }

    pub(super) fn revoke_when_failed(self: &Arc<Self>, contents: &Contents) {
        contents
            .sequences
            .iter()
            .for_each(|sequence| sequence.revoke_on_failure(Arc::downgrade(self) as _));
    }

    #[inline]
    pub(super) fn with<R>(&self, act: impl FnOnce(&Owned) -> Result<R>) -> Result<R> {
        process::ensure_usable()?;
        let slot = lock(&self.0);
        let owned = slot.as_ref().map_err(Error::clone)?;
        owned.contents.check()?;
        act(owned)
    }
}

impl Revocable for Slot {
    fn revoke(&self) -> Poll<()> {
        let Some(mut slot) = try_lock(&self.0) else { return Poll::Pending };
        // An update may have moved an executable on to healthy work.
        if let Some(error) = slot.as_ref().ok().and_then(|owned| owned.contents.check().err()) {
            *slot = Err(error);
        }
        Poll::Ready(())
    }
}
