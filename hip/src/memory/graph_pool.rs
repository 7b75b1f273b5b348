//! Memory for buffers that are allocated during a capture.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::arena::{BlockId, GRANULE};
use super::growth;
use super::heap::{Heap, Owner};
use super::ledger::Ledger;
use super::pool::Pool;
use crate::base::{Result, process};
use crate::track::{Clock, Id, Order, Timestamp};

/// Memory that several graphs share for the buffers allocated in their captures.
///
/// Graphs of one pool never run at the same time, so they reuse one another's scratch space. Capture
/// the largest first, and the pool does not grow for the rest. In return, a buffer allocated in a
/// capture is valid only until another graph that used its memory as scratch is launched.
///
/// Get one from [`Device::graph_pool`](crate::Device::graph_pool), and pass it in
/// [`CaptureOptions`](crate::CaptureOptions). Clones are handles to one pool. Memory that its
/// graphs and buffers no longer use returns to the device's cache.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// let device = hip::Device::new(0)?;
/// let mut stream = device.stream()?;
/// let options = hip::CaptureOptions::new().pool(&device.graph_pool());
/// let mut by_batch_size = Vec::new();
/// for batch in [64, 8, 1] {
///     let (graph, output) = stream.capture_with(options.clone(), |cap| cap.alloc_zeroed::<f32>(batch))?;
///     by_batch_size.push((graph.instantiate()?, output));
/// }
/// # Ok::<(), hip::Error>(())
/// ```
#[derive(Clone)]
pub struct GraphPool(Arc<Shared>);

struct Shared {
    id: Id,
    pool: &'static Pool,
    /// The second heap is for isolated blocks, whose users must not wait for the capture's earlier
    /// work.
    heaps: [OnceLock<&'static Heap>; 2],
    /// Advances at each free, and gives the block its timestamp.
    clock: Clock,
    is_capturing: AtomicBool,
    order: Order,
    ledger: Arc<Ledger>,
}

/// A block of a graph pool, freed on drop.
pub(crate) struct PoolBlock {
    pub(super) pool: GraphPool,
    heap: &'static Heap,
    id: BlockId,
    pub(crate) range: Range<usize>,
    /// The pool's clock when the block was last freed.
    pub(crate) freed_at: Timestamp,
}

impl GraphPool {
    pub(crate) fn new(pool: &'static Pool) -> Self {
        Self(Arc::new(Shared {
            id: Id::next(),
            pool,
            heaps: Default::default(),
            clock: Clock::default(),
            is_capturing: AtomicBool::new(false),
            order: Order::default(),
            ledger: Arc::default(),
        }))
    }

    pub(crate) fn ordinal(&self) -> usize {
        self.0.pool.context.ordinal
    }

    pub(crate) fn order(&self) -> &Order {
        &self.0.order
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    fn heap(&self, is_isolated: bool) -> &'static Heap {
        let Shared { id, pool, heaps, ledger, .. } = &*self.0;
        heaps[usize::from(is_isolated)]
            .get_or_init(|| pool.claim_heap(*id, Owner::Graphs(Arc::clone(ledger))))
    }

    #[inline]
    pub(super) fn ledger(&self) -> &Arc<Ledger> {
        &self.0.ledger
    }

    /// Returns false if another capture is using the pool.
    pub(crate) fn begin_capture(&self) -> bool {
        !self.0.is_capturing.swap(true, Ordering::AcqRel)
    }

    pub(super) fn end_capture(&self) {
        self.0.is_capturing.store(false, Ordering::Release);
    }

    /// Allocates for the capture that is using the pool. An isolated block reuses only other
    /// isolated blocks.
    pub(super) fn allocate(&self, bytes: usize, is_isolated: bool) -> Result<PoolBlock> {
        let heap = self.heap(is_isolated);
        let (block, _) = growth::allocate(self.0.pool, heap, bytes)?;
        let range = block.address..block.address + bytes.next_multiple_of(GRANULE);
        self.0.ledger.note_allocation(range.clone());
        Ok(PoolBlock { pool: self.clone(), heap, id: block.id, range, freed_at: block.last_use })
    }
}

impl Drop for PoolBlock {
    fn drop(&mut self) {
        if process::is_running() {
            self.pool.ledger().forget_uses(&self.range);
            self.heap.free(self.id, (self.pool.0.id, self.pool.0.clock.tick()), false, None);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Graphs hold the pool until their last launch is done, and buffers until their last use is.
        for heap in self.heaps.iter().filter_map(OnceLock::get).filter(|_| process::is_running()) {
            self.pool.release_heap(heap);
        }
    }
}

impl fmt::Debug for GraphPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphPool")
            .field("id", &self.0.id)
            .field("device", &self.ordinal())
            .finish()
    }
}
