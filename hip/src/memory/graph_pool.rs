//! Memory for buffers that are allocated during a capture.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::arena::BlockId;
use super::{Heap, Pool, reclaim};
use crate::error::Result;
use crate::process;
use crate::sync::lock;
use crate::track::{Order, next_id};

/// Memory that several graphs share for the buffers allocated in their captures.
///
/// Graphs of one pool never run at the same time, so they reuse one another's scratch space. Capture
/// the largest first, and the pool does not grow for the rest. In return, a buffer allocated in a
/// capture is valid only until another graph that used its memory as scratch is launched.
///
/// Get one from [`Device::graph_pool`](crate::Device::graph_pool), and pass it in
/// [`CaptureOptions`](crate::CaptureOptions). Clones are handles to one pool. Its memory goes back to
/// the device's pool when its last handle, graph and buffer are gone.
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
    id: u64,
    pool: &'static Pool,
    heap: OnceLock<&'static Heap>,
    /// Ticks at each free, which stamps the block, and at each launch.
    clock: AtomicU64,
    is_capturing: AtomicBool,
    order: Order,
    footprints: Mutex<Vec<Weak<Footprint>>>,
}

/// The pool memory that one graph writes to, and when it last did.
#[derive(Default)]
pub(crate) struct Footprint {
    /// Sorted and disjoint. Set when the capture ends.
    ranges: OnceLock<Vec<Range<usize>>>,
    last_launch: AtomicU64,
}

/// A block of a graph pool, freed on drop.
pub(crate) struct PoolBlock {
    pool: GraphPool,
    id: BlockId,
    pub(crate) address: usize,
    /// The pool's clock when the block was last freed.
    pub(crate) freed_at: u64,
}

impl GraphPool {
    pub(crate) fn new(pool: &'static Pool) -> Self {
        Self(Arc::new(Shared {
            id: next_id(),
            pool,
            heap: OnceLock::new(),
            clock: AtomicU64::new(0),
            is_capturing: AtomicBool::new(false),
            order: Order::default(),
            footprints: Mutex::default(),
        }))
    }

    pub(crate) fn ordinal(&self) -> usize {
        self.0.pool.context.ordinal
    }

    pub(crate) fn order(&self) -> &Order {
        &self.0.order
    }

    pub(crate) fn now(&self) -> u64 {
        self.0.clock.load(Ordering::Acquire)
    }

    fn tick(&self) -> u64 {
        self.0.clock.fetch_add(1, Ordering::AcqRel) + 1
    }

    fn heap(&self) -> &'static Heap {
        self.0.heap.get_or_init(|| self.0.pool.claim_heap(self.0.id))
    }

    /// Returns false if another capture is using the pool.
    pub(crate) fn begin_capture(&self) -> bool {
        !self.0.is_capturing.swap(true, Ordering::AcqRel)
    }

    pub(crate) fn end_capture(&self, footprint: &Arc<Footprint>, mut ranges: Vec<Range<usize>>) {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let touches = next.start <= merged.end;
            if touches {
                merged.end = merged.end.max(next.end);
            }
            touches
        });
        footprint.ranges.get_or_init(|| ranges);
        let mut footprints = lock(&self.0.footprints);
        footprints.retain(|footprint| footprint.strong_count() > 0);
        footprints.push(Arc::downgrade(footprint));
        self.0.is_capturing.store(false, Ordering::Release);
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<PoolBlock> {
        let block = reclaim::allocate(self.0.pool, self.heap(), bytes)?;
        Ok(PoolBlock {
            pool: self.clone(),
            id: block.id,
            address: block.address,
            freed_at: block.stamp,
        })
    }

    /// The graphs that write to `range`. No later graph can, for as long as it stays allocated.
    pub(crate) fn graphs_using(&self, range: &Range<usize>) -> Vec<Arc<Footprint>> {
        let footprints = lock(&self.0.footprints);
        footprints
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|footprint| footprint.overlaps(range))
            .collect()
    }

    /// Call while holding the pool's place in its order, so that ticks follow the order of launches.
    #[inline]
    pub(crate) fn note_launch(&self, footprint: &Footprint) {
        // Only the order of the ticks matters, and a repeat leaves that as it is.
        let last = footprint.last_launch();
        if last == 0 || last != self.now() {
            footprint.last_launch.store(self.tick(), Ordering::Release);
        }
    }
}

impl Footprint {
    /// Zero if the graph was never launched.
    pub(crate) fn last_launch(&self) -> u64 {
        self.last_launch.load(Ordering::Acquire)
    }

    fn overlaps(&self, range: &Range<usize>) -> bool {
        let ranges = self.ranges.get().map_or(&[][..], Vec::as_slice);
        ranges
            .get(ranges.partition_point(|own| own.end <= range.start))
            .is_some_and(|own| own.start < range.end)
    }
}

impl Drop for PoolBlock {
    fn drop(&mut self) {
        if process::is_running() {
            self.pool.heap().free(self.id, self.pool.0.id, self.pool.tick());
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Graphs hold the pool until their last launch is done, and buffers until their last use is.
        if let Some(heap) = self.heap.get().filter(|_| process::is_running()) {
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
