//! All that a graph touches, and so keeps alive.

use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;

use super::CapturedCollective;
use crate::base::Result;
use crate::device::Device;
use crate::memory::{Allocation, Footprint, GraphPool, GuardedMemory, GuardedUse, HostBlock};
use crate::submit::Replay;
use crate::track::{Sequence, Usage};

const SNAPSHOT_BLOCK: usize = 64 << 10;
const SNAPSHOT_ALIGNMENT: usize = 64;

/// What a graph keeps alive. If it holds users' values, it must be dropped on a helper thread.
pub(crate) struct GraphResources {
    pub(crate) device: Device,
    pub(crate) pool: GraphPool,
    pub(crate) footprint: Footprint,
    pub(crate) launches: Arc<Mutex<Usage>>,
    /// Tells the allocations that share `launches` that the graph still exists.
    _is_live: Weak<Mutex<Usage>>,
    /// The allocations that were made outside the capture, by address.
    pub(crate) allocations: FxHashMap<usize, Arc<Allocation>>,
    /// Of those, the ones allocated in another capture, which a launch must find valid.
    pub(crate) borrowed: Vec<Arc<Allocation>>,
    pub(crate) guarded: Vec<(Arc<GuardedMemory>, GuardedUse)>,
    /// The position of each in `guarded`, by address.
    guarded_positions: FxHashMap<usize, usize>,
    /// Sorted, since a launch must follow them in ascending order.
    pub(crate) sequences: Vec<Sequence>,
    /// Noted only where the graph may become a chain.
    pub(crate) collectives: Vec<CapturedCollective>,
    /// The callbacks to run at each launch, by address.
    pub(crate) hooks: FxHashMap<usize, Arc<dyn Replay>>,
    /// Whether it has a 2D copy, or may have one with memory of another device.
    pub(crate) has_special_copy: bool,
    /// How many host nodes this crate has recorded. Any others are a library's.
    pub(crate) host_nodes: usize,
    pub(crate) has_cooperative_launch: bool,
    pub(super) kernels: FxHashMap<usize, Arc<dyn Send + Sync>>,
    retained: FxHashMap<usize, Arc<dyn Send + Sync>>,
    snapshots: Vec<HostBlock>,
    snapshot_bytes: usize,
}

impl GraphResources {
    pub(super) fn new(device: &Device, pool: GraphPool) -> Self {
        let launches = Arc::default();
        Self {
            device: device.clone(),
            footprint: Footprint::new(&pool),
            pool,
            _is_live: Arc::downgrade(&launches),
            launches,
            allocations: FxHashMap::default(),
            borrowed: Vec::new(),
            guarded: Vec::new(),
            guarded_positions: FxHashMap::default(),
            sequences: Vec::new(),
            collectives: Vec::new(),
            hooks: FxHashMap::default(),
            has_special_copy: false,
            host_nodes: 0,
            has_cooperative_launch: false,
            kernels: FxHashMap::default(),
            retained: FxHashMap::default(),
            snapshots: Vec::new(),
            snapshot_bytes: 0,
        }
    }

    pub(crate) fn retain(&mut self, value: Arc<dyn Send + Sync>) {
        self.retained.entry(Arc::as_ptr(&value).addr()).or_insert(value);
    }

    /// Whether dropping it can run a user's destructor, which may block.
    pub(crate) fn holds_users_values(&self) -> bool {
        !self.retained.is_empty() || !self.hooks.is_empty()
    }

    pub(super) fn hold_allocation(&mut self, allocation: &Arc<Allocation>) {
        self.allocations.entry(Arc::as_ptr(allocation).addr()).or_insert_with(|| {
            self.borrowed.extend(allocation.graph_allocation().map(|_| Arc::clone(allocation)));
            Arc::clone(allocation)
        });
    }

    pub(super) fn hold_guarded(&mut self, guarded: &Arc<GuardedMemory>, kind: GuardedUse) {
        let position =
            *self.guarded_positions.entry(Arc::as_ptr(guarded).addr()).or_insert_with(|| {
                self.guarded.push((Arc::clone(guarded), kind));
                self.guarded.len() - 1
            });
        self.guarded[position].1 = self.guarded[position].1.merge(kind);
    }

    /// Copies `bytes` to pinned memory that lives as long as the graph, and returns where.
    pub(crate) fn snapshot(&mut self, bytes: &[u8]) -> Result<*const u8> {
        let has_room = self
            .snapshots
            .last()
            .is_some_and(|block| self.snapshot_bytes + bytes.len() <= block.size());
        if !has_room {
            self.snapshots.push(self.device.inner.host.allocate(bytes.len().max(SNAPSHOT_BLOCK))?);
            self.snapshot_bytes = 0;
        }
        let start =
            self.snapshots[self.snapshots.len() - 1].start().wrapping_add(self.snapshot_bytes);
        self.snapshot_bytes =
            (self.snapshot_bytes + bytes.len()).next_multiple_of(SNAPSHOT_ALIGNMENT);
        // SAFETY: the block has room for `bytes` from `start`, and nothing else has been given that part.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(start)
    }

    /// Tells the hooks if a library has added host nodes, given how many there are in all.
    pub(crate) fn report_host_nodes(&self, count: usize) {
        if count > self.host_nodes {
            self.hooks.values().for_each(|hook| hook.note_library_host_nodes());
        }
    }

    /// Returns the failure of any sequence that the graph has work of.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.sequences.iter().try_for_each(Sequence::check)
    }
}
