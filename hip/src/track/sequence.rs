//! Work that keeps its order across streams, and fails together.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, Mutex, Weak, atomic};
use std::task::Poll;

use super::counters::Id;
use super::health::Health;
use super::order::Order;
use super::timeline::Marker;
use crate::base::sync::lock;
use crate::base::{Error, ErrorKind, Result};
use crate::worker::poller;

/// Something that must give up its driver objects when a sequence fails.
pub(crate) trait Revocable: Send + Sync {
    /// Must not block.
    fn revoke(&self) -> Poll<()>;
}

/// Work that runs in order, whichever streams it goes to, and that fails together.
///
/// Each communicator has one. A library handle with a single workspace could have one too. Add work
/// to it with [`Submission::follow`](crate::ext::Submission::follow). Clones are handles to one
/// sequence, and an older sequence compares as less than a newer one.
#[derive(Clone)]
#[doc(alias = "Health")]
pub struct Sequence(Arc<Shared>);

struct Shared {
    id: Id,
    health: Arc<Health>,
    order: Order,
    graphs: Mutex<Vec<Weak<dyn Revocable>>>,
}

impl Sequence {
    /// A sequence of work that finishes by itself.
    pub fn new() -> Self {
        Self::with_health(Health::new(false))
    }

    /// A sequence of work that waits for other processes or devices, and so may never finish.
    ///
    /// Streams cap what is queued behind such work, so that no thread blocks inside the driver, and
    /// no device memory is freed while it runs. Its owner must [`fail`](Self::fail) it if it is stuck.
    pub fn collective() -> Self {
        Self::with_health(Health::new(true))
    }

    fn with_health(health: Health) -> Self {
        Self(Arc::new(Shared {
            id: Id::next(),
            health: Arc::new(health),
            order: Order::default(),
            graphs: Mutex::default(),
        }))
    }

    /// Fails it permanently. Returns whether this was the first failure, which is the one that is
    /// kept.
    ///
    /// Call this before you abort stuck work. Each stream that has unfinished work of the sequence
    /// then fails with `error`, and so does everything that depends on that work. Graphs that
    /// captured some of its work are destroyed once their running launches end. It never blocks or
    /// calls the driver.
    pub fn fail(&self, error: Error) -> bool {
        let is_first = self.0.health.fail(error);
        self.revoke_graphs();
        is_first
    }

    /// Has its failure, if it has one, reported from now on as being of this kind.
    #[doc(hidden)]
    pub fn restate_failure(&self, kind: &ErrorKind) {
        self.0.health.failure().into_iter().for_each(|failure| failure.restate(kind));
    }

    /// Returns its failure, if it has one.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.health.failure().cloned().map_or(Ok(()), Err)
    }

    /// The end of its work so far, graph launches included.
    pub fn last(&self) -> Option<Marker> {
        self.0.order.last()
    }

    /// While `hold` is on, the sequence's failed work does not count as ended, so the memory that it
    /// uses is neither freed nor reused. This is for work whose peers may still write to that memory.
    /// Turn it on before the work is aborted, and off again within a bounded time.
    #[doc(hidden)]
    pub fn hold_resources(&self, hold: bool) {
        self.0.health.is_held.store(hold, atomic::Ordering::SeqCst);
    }

    /// Whether `work` is queued behind `oldest`, which must be this sequence's oldest unfinished work.
    /// It is meant for explaining a hang, and can be wrong about work that is still moving.
    #[doc(hidden)]
    pub fn blocks(&self, oldest: &Marker, work: &Marker) -> bool {
        work.is_behind(oldest, &self.0.health)
    }

    pub(crate) fn is_collective(&self) -> bool {
        self.0.health.is_collective
    }

    pub(crate) fn health(&self) -> &Arc<Health> {
        &self.0.health
    }

    pub(crate) fn order(&self) -> &Order {
        &self.0.order
    }

    pub(crate) fn revoke_on_failure(&self, graph: Weak<dyn Revocable>) {
        let mut graphs = lock(&self.0.graphs);
        if graphs.len() == graphs.capacity() {
            graphs.retain(|graph| graph.strong_count() > 0);
            let live = graphs.len();
            graphs.reserve(live);
        }
        graphs.push(graph);
        drop(graphs);
        if self.0.health.failure().is_some() {
            self.revoke_graphs();
        }
    }

    fn revoke_graphs(&self) {
        let graphs = std::mem::take(&mut *lock(&self.0.graphs));
        for graph in graphs {
            poller::add(move || graph.upgrade().map_or(Poll::Ready(()), |graph| graph.revoke()));
        }
    }
}

impl Default for Sequence {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Sequence {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Sequence {}

impl PartialOrd for Sequence {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Sequence {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.id.cmp(&other.0.id)
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence")
            .field("id", &self.0.id)
            .field("failure", &self.0.health.failure())
            .finish()
    }
}
