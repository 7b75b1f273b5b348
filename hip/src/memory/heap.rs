//! The memory of one stream or graph pool, and what it can spare for others.

use std::any::Any;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ptr;
use std::sync::Arc;

use super::arena::{Arena, Block, BlockId, Free, GRANULE, Segment};
use super::ledger::{Ledger, Ranges};
use crate::base::sync::SpinMutex;
use crate::track::{Id, Timeline, Timestamp};

/// Segments are multiples of this, which is also the driver's own page size for large allocations.
pub(super) const SEGMENT_STEP: usize = 2 << 20;
/// Requests up to this size have separate segments, so that a small block never keeps a large
/// segment from being freed.
const SMALL: usize = 1 << 20;
/// A segment has room for further blocks only up to this size.
const LARGEST_SHARED_SEGMENT: usize = 256 << 20;
/// A request does not take a segment that is more than this many times the size that it would
/// allocate.
const OVERSIZE: usize = 8;
/// Deferred blocks are reused only once there are this many, and they have grown their tier this
/// many bytes past its peak.
const DEFERRED: (usize, usize) = (4, 64 << 20);

/// How many records of dropped buffers a heap keeps.
const MOST_RECORDS: usize = 32;

/// The host's record of a dropped buffer. Reusing it is cheaper than making another.
pub(super) type Record = Arc<dyn Any + Send + Sync>;

/// Whose heap it is. That decides what its blocks' timestamps mean.
pub(crate) enum Owner {
    Nobody,
    Stream(Arc<Timeline>),
    Graphs(Arc<Ledger>),
}

/// An allocation that its heap had no room for.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) size: usize,
    /// The size of the segment that the heap would like for it.
    pub(super) segment: usize,
    /// The most that the pool can ever have.
    pub(super) ceiling: usize,
}

impl Request {
    pub(super) fn largest_segment(self) -> usize {
        let half_filled = self.size.saturating_mul(2).max(self.segment);
        self.segment.saturating_mul(OVERSIZE).min(self.huge_above().max(half_filled))
    }

    /// A block keeps its whole segment from being freed. That matters if the segment is much of the
    /// device, so a block must fill half of one that is larger than this.
    fn huge_above(self) -> usize {
        (self.ceiling / 16).max(self.segment.min(DEFERRED.1))
    }
}

/// The pool's ceiling and its count of frees. A full device stays full until one of them changes.
pub(super) type Supply = (usize, u64);

pub(crate) struct Heap(SpinMutex<Owned>);

struct Owned {
    owner_id: Id,
    owner: Owner,
    /// For small requests, and for the rest.
    tiers: [Tier; 2],
    /// Its segments that are blocks of another arena, by the id of their own lowest block.
    borrowed: BTreeMap<BlockId, (&'static Heap, BlockId)>,
    /// The bytes and the number of its blocks that are another arena's segments.
    lent: (usize, usize),
    /// Its share of the pool's count of live bytes.
    reported_live: usize,
    /// Set when the device was too full to keep deferring frees.
    full_at: Option<Supply>,
    /// All are of the present owner's buffers.
    records: Vec<Record>,
}

struct Tier {
    arena: Arena,
    /// Dropped blocks that were last used behind a collective, oldest first. If a new buffer reused
    /// one, its first use on another stream would have to wait for that collective.
    deferred: BinaryHeap<Reverse<(Timestamp, BlockId)>>,
    bytes_deferred: usize,
    /// The most bytes that its buffers were seen to hold.
    peak_live: usize,
    /// Whether a buffer from here had its first use on another stream.
    serves_others: bool,
}

impl Tier {
    fn new(number: u8) -> Self {
        let (arena, deferred) = (Arena::new(number), BinaryHeap::new());
        Self { arena, deferred, bytes_deferred: 0, peak_live: 0, serves_others: false }
    }

    fn note_peak(&mut self) {
        let live = self.arena.bytes_in_use - self.bytes_deferred;
        self.peak_live = self.peak_live.clamp(live, self.arena.bytes_reserved);
    }

    #[inline(never)]
    fn defer(&mut self, block: BlockId, last_use: Timestamp) {
        self.note_peak();
        self.bytes_deferred += self.arena.size_of(block);
        self.deferred.push(Reverse((last_use, block)));
    }

    /// Frees the oldest deferred block, if `is_due` holds for its last use.
    fn free_oldest(&mut self, is_due: impl Fn(Timestamp) -> bool) -> bool {
        let Some(&Reverse((last_use, block))) =
            self.deferred.peek().filter(|oldest| is_due(oldest.0.0))
        else {
            return false;
        };
        self.deferred.pop();
        self.bytes_deferred -= self.arena.size_of(block);
        self.arena.free(block, last_use);
        true
    }

    fn allocate_best_fit(&mut self, size: usize) -> Option<Block> {
        let free = self.arena.free_blocks(size).find(|free| size >= free.least)?;
        Some(self.arena.take(free, size))
    }

    fn allocate_from_deferred(&mut self, size: usize) -> Option<Block> {
        let may_fit =
            self.arena.bytes_reserved - self.arena.bytes_in_use + self.bytes_deferred >= size;
        while may_fit && self.free_oldest(|_| true) {
            if let Some(block) = self.allocate_best_fit(size) {
                return Some(block);
            }
        }
        None
    }
}

/// Tells how much of a free block no unfinished work can touch.
enum Idleness<'a> {
    All,
    Done(&'a Timeline),
    Outside(Ranges),
}

impl Owner {
    fn idleness(&self) -> Idleness<'_> {
        match self {
            Self::Nobody => Idleness::All,
            Self::Stream(timeline) => Idleness::Done(timeline),
            Self::Graphs(ledger) => Idleness::Outside(ledger.ranges_in_use()),
        }
    }
}

impl Idleness<'_> {
    /// The idle bytes at the end of the block.
    fn of(&self, free: &Free) -> usize {
        match self {
            Self::Done(timeline) if !timeline.is_done(free.last_use.ticket()) => 0,
            Self::Outside(ranges) => ranges.clear_end_of(&(free.address..free.address + free.size)),
            _ => free.size,
        }
    }
}

impl Owned {
    #[inline]
    fn tier_for(&mut self, size: usize) -> &mut Tier {
        &mut self.tiers[usize::from(size > SMALL)]
    }

    #[inline]
    fn tier_of(&mut self, block: BlockId) -> &mut Tier {
        &mut self.tiers[usize::from(block.arena & 1)]
    }

    /// Frees the deferred blocks whose collectives have finished.
    fn free_finished_deferred(&mut self) {
        let is_due = |last_use: Timestamp| match &self.owner {
            Owner::Stream(timeline) => !timeline.is_behind_collective(last_use.ticket()),
            _ => true,
        };
        self.tiers.iter_mut().for_each(|tier| while tier.free_oldest(is_due) {});
    }

    fn has_deferred(&self) -> bool {
        self.tiers.iter().any(|tier| !tier.deferred.is_empty())
    }

    fn free_blocks(&mut self, size: usize) -> Vec<Free> {
        self.free_finished_deferred();
        self.tiers.iter_mut().flat_map(|tier| tier.arena.free_blocks(size)).collect()
    }

    /// The smallest block with room for `size`, and how many of its bytes are idle. For the owner
    /// all of them are, since its new work runs after the block's earlier uses.
    fn offer(&mut self, size: usize, is_for_owner: bool) -> Option<(Free, usize)> {
        let blocks = self.free_blocks(size);
        if blocks.is_empty() {
            return None;
        }
        let idleness = if is_for_owner { Idleness::All } else { self.owner.idleness() };
        let offers = blocks.into_iter().map(|free| (free, idleness.of(&free)));
        offers.filter(|&(_, idle)| idle >= size).min_by_key(|(free, _)| free.size)
    }

    fn in_use(&self) -> (usize, usize) {
        let (bytes, blocks) = self.tiers.iter().fold((0, 0), |(bytes, blocks), tier| {
            let Tier { arena, deferred, bytes_deferred, .. } = tier;
            (
                bytes + arena.bytes_in_use - bytes_deferred,
                blocks + arena.blocks_in_use - deferred.len(),
            )
        });
        (bytes - self.lent.0, blocks - self.lent.1)
    }

    fn bytes_reserved(&self) -> usize {
        self.tiers.iter().map(|tier| tier.arena.bytes_reserved).sum()
    }
}

impl Heap {
    pub(super) fn new() -> Self {
        Self(SpinMutex::new(Owned {
            owner_id: Id::NONE,
            owner: Owner::Nobody,
            tiers: [0, 1].map(Tier::new),
            borrowed: BTreeMap::new(),
            lent: (0, 0),
            reported_live: 0,
            full_at: None,
            records: Vec::new(),
        }))
    }

    #[inline(always)]
    pub(super) fn allocate(&self, size: usize) -> Option<(Block, Option<Record>)> {
        let mut heap = self.0.lock();
        let block = heap.tier_for(size).arena.allocate(size)?;
        Some((block, heap.records.pop()))
    }

    /// A block can outlive its heap's owner. That owner's work is then done, so `last_use` is
    /// ignored. One that was last used behind an unfinished collective `is_deferred`.
    #[inline(always)]
    pub(super) fn free(
        &self,
        block: BlockId,
        (owner_id, last_use): (Id, Timestamp),
        is_deferred: bool,
        mut record: Option<Record>,
    ) {
        let mut heap = self.0.lock();
        let is_of_owner = heap.owner_id == owner_id;
        let last_use = if is_of_owner { last_use } else { Timestamp::ZERO };
        if is_deferred {
            heap.tier_of(block).defer(block, last_use);
        } else {
            heap.tier_of(block).arena.free(block, last_use);
        }
        if let Some(record) = record.take_if(|_| is_of_owner && heap.records.len() < MOST_RECORDS) {
            heap.records.push(record);
        }
    }

    /// Takes the smallest deferred block that suits `size`, for work that stays on the owner's stream
    /// and so inherits no wait. Without this, each call behind a collective would defer one more.
    pub(crate) fn take_deferred(&self, size: usize) -> Option<Block> {
        let mut heap = self.0.lock();
        let Tier { arena, deferred, bytes_deferred, .. } = heap.tier_for(size);
        let sized =
            deferred.iter().map(|&Reverse((last_use, id))| (arena.size_of(id), id, last_use));
        let suits = size..=size.max(SEGMENT_STEP);
        let (taken, id, last_use) = sized.filter(|(found, ..)| suits.contains(found)).min()?;
        deferred.retain(|Reverse((_, other))| *other != id);
        *bytes_deferred -= taken;
        Some(Block { id, address: arena.address_of(id), last_use })
    }

    /// Notes that a block's first use was on a stream other than the owner.
    pub(super) fn note_use_by_other(&self, block: BlockId, owner_id: Id) {
        let mut heap = self.0.lock();
        heap.tier_of(block).serves_others |= heap.owner_id == owner_id;
    }

    /// The slow path of [`allocate`](Self::allocate). Returns a block, or else the size of the
    /// segment to add. `capacity` is the device's total memory.
    pub(super) fn search(&self, size: usize, capacity: usize) -> Result<Block, usize> {
        let mut heap = self.0.lock();
        heap.free_finished_deferred();
        let tier = heap.tier_for(size);
        let has_enough_blocks = tier.deferred.len() >= DEFERRED.0;
        tier.note_peak();
        // Deferring costs only the growth past the peak, however many buffers were dropped at once.
        let cost = tier.bytes_deferred.min(tier.arena.bytes_reserved - tier.peak_live);
        let bytes_short = DEFERRED.1.saturating_sub(cost);
        let may_reuse =
            has_enough_blocks && bytes_short == 0 && (!tier.serves_others || cost >= capacity / 2);
        let found = tier.allocate_best_fit(size);
        if let Some(block) =
            found.or_else(|| may_reuse.then(|| tier.allocate_from_deferred(size))?)
        {
            return Ok(block);
        }
        // As a heap grows its segments take several blocks each, which can then merge.
        let wanted = match tier.arena.bytes_reserved / 16 {
            _ if size <= SMALL => size,
            // Equal segments can be reused for one another's requests.
            LARGEST_SHARED_SEGMENT.. => size.max(LARGEST_SHARED_SEGMENT),
            shared => size.max(shared / size * size),
        };
        // A loop that runs ahead of its collectives gets room for all its deferred blocks at once.
        let for_a_loop =
            if has_enough_blocks && cost > 0 { size.saturating_add(bytes_short) } else { 0 };
        Err(wanted.max(for_a_loop).checked_next_multiple_of(SEGMENT_STEP).unwrap_or(size))
    }

    pub(super) fn is_known_full(&self, supply: Supply) -> bool {
        self.0.lock().full_at == Some(supply)
    }

    /// Allocates from the deferred blocks. For use when the device is full.
    pub(super) fn allocate_from_deferred(&self, size: usize, supply: Supply) -> Option<Block> {
        let mut heap = self.0.lock();
        let block = heap.tier_for(size).allocate_from_deferred(size).or_else(|| {
            // Their memory may also serve a request of the other tier.
            let deferred: usize = heap.tiers.iter().map(|tier| tier.bytes_deferred).sum();
            let other = &mut heap.tiers[usize::from(size <= SMALL)];
            while deferred >= size && other.free_oldest(|_| true) {}
            None
        })?;
        heap.full_at = Some(supply);
        Some(block)
    }

    /// Allocates from a segment that no work uses.
    pub(super) fn adopt(&self, segment: Segment, request: Request) -> Block {
        let is_huge = segment.size > request.huge_above();
        let least = if is_huge && request.size > SMALL { segment.size / 2 } else { 1 };
        let mut heap = self.0.lock();
        heap.full_at = None;
        let arena = &mut heap.tier_for(request.size).arena;
        let free = arena.add_segment(segment, Timestamp::ZERO, least);
        arena.take(free, request.size)
    }

    pub(super) fn set_owner(&self, owner_id: Id, owner: Owner) {
        let mut heap = self.0.lock();
        (heap.owner_id, heap.owner, heap.full_at) = (owner_id, owner, None);
        heap.tiers.iter_mut().for_each(|tier| tier.serves_others = false);
    }

    pub(super) fn disown(&self) {
        let mut heap = self.0.lock();
        (heap.owner_id, heap.owner) = (Id::NONE, Owner::Nobody);
        heap.records.clear();
        heap.free_finished_deferred();
        heap.tiers.iter_mut().for_each(|tier| tier.arena.clear_last_uses());
    }

    /// The bytes and the number of the blocks that buffers hold.
    pub(super) fn in_use(&self) -> (usize, usize) {
        self.0.lock().in_use()
    }

    /// Updates its share of `total`, the pool's live bytes. All of a graph pool's memory counts as
    /// live, since graphs use blocks without holding them.
    pub(super) fn report_live(&self, total: &mut usize) {
        let mut heap = self.0.lock();
        let live = match heap.owner {
            Owner::Graphs(_) => heap.bytes_reserved() - heap.lent.0,
            _ => heap.in_use().0,
        };
        *total = *total + live - heap.reported_live;
        heap.reported_live = live;
    }

    /// The bytes in a stream's unused segments, idle or not.
    pub(super) fn unused_bytes(&self) -> usize {
        let mut heap = self.0.lock();
        if matches!(heap.owner, Owner::Graphs(_)) {
            return 0;
        }
        let blocks = heap.free_blocks(SEGMENT_STEP).into_iter();
        blocks.filter(|free| free.is_whole_segment).map(|free| free.size).sum()
    }

    /// Whether a borrowed segment may be unused, and so go back to its lender once its work is done.
    pub(super) fn may_return_a_loan(&self) -> bool {
        let mut heap = self.0.lock();
        let blocks = heap.free_blocks(GRANULE);
        let is_unused_loan =
            |free: &Free| free.is_whole_segment && heap.borrowed.contains_key(&free.id);
        blocks.iter().any(is_unused_loan) || (heap.has_deferred() && !heap.borrowed.is_empty())
    }

    /// What it could give once its stream's work is done: the bytes in its unused segments, and the
    /// size of its largest free block.
    pub(super) fn reclaimable(&self, may_get_loans_back: bool) -> (usize, usize) {
        let mut heap = self.0.lock();
        let blocks = heap.free_blocks(GRANULE).into_iter();
        // What a returned or a deferred block will merge with is not known.
        match heap.owner {
            _ if may_get_loans_back && heap.lent.0 > 0 => {
                let reserved = heap.bytes_reserved() - heap.in_use().0;
                (reserved, reserved)
            }
            Owner::Graphs(_) => (0, 0),
            _ if heap.has_deferred() => {
                let cached = heap.bytes_reserved() - heap.in_use().0 - heap.lent.0;
                (cached, cached)
            }
            _ => blocks.fold((0, 0), |(unused, largest), free| {
                (unused + usize::from(free.is_whole_segment) * free.size, largest.max(free.size))
            }),
        }
    }

    /// A stream's smallest idle segment that suits the request.
    pub(super) fn take_idle_segment(&self, request: Request) -> Option<Segment> {
        let mut heap = self.0.lock();
        if matches!(heap.owner, Owner::Graphs(_)) {
            return None;
        }
        let blocks = heap.free_blocks(request.size.max(SEGMENT_STEP)).into_iter();
        let idleness = heap.owner.idleness();
        let suits = |free: &Free| {
            free.is_whole_segment
                && free.size <= request.largest_segment()
                && idleness.of(free) == free.size
                && !heap.borrowed.contains_key(&free.id)
        };
        let free = blocks.filter(suits).min_by_key(|free| free.size)?;
        Some(heap.tier_of(free.id).arena.remove_segment(free))
    }

    /// Moves its idle segments to `spare`, or back to their lenders. Returns whether any went back.
    pub(super) fn release_idle_segments(&self, spare: &mut BTreeSet<Segment>) -> bool {
        let mut heap = self.0.lock();
        let mut unused = heap.free_blocks(GRANULE);
        unused.retain(|free| free.is_whole_segment);
        if unused.is_empty() {
            return false;
        }
        let idleness = heap.owner.idleness();
        unused.retain(|free| idleness.of(free) == free.size);
        let mut loans = Vec::new();
        for free in unused {
            let segment = heap.tier_of(free.id).arena.remove_segment(free);
            match heap.borrowed.remove(&free.id) {
                Some(loan) => loans.push(loan),
                None => drop(spare.insert(segment)),
            }
            heap.full_at = None;
        }
        drop(heap);
        for &(lender, block) in &loans {
            let mut lender = lender.0.lock();
            let size = lender.tier_of(block).arena.size_of(block);
            lender.lent = (lender.lent.0 - size, lender.lent.1 - 1);
            lender.tier_of(block).arena.free(block, Timestamp::ZERO);
        }
        !loans.is_empty()
    }

    /// The size of the block that [`lend`](Self::lend) would take from.
    pub(super) fn smallest_offer(&self, borrower: &Self, request: Request) -> Option<usize> {
        self.0.lock().offer(request.size, ptr::eq(self, borrower)).map(|(free, _)| free.size)
    }

    /// Makes part of a free block a segment of `borrower`, and allocates from that.
    pub(super) fn lend(&'static self, borrower: &Self, request: Request) -> Option<Block> {
        let is_own = ptr::eq(self, borrower);
        let mut heap = self.0.lock();
        let (free, idle) = heap.offer(request.size, is_own)?;
        if is_own && usize::from(free.id.arena) == usize::from(request.size > SMALL) {
            return Some(heap.tier_of(free.id).arena.take(free, request.size));
        }
        let size = if request.size > SMALL { request.size } else { idle.min(SEGMENT_STEP) };
        let loan = heap.tier_of(free.id).arena.take_end(free, size);
        heap.lent = (heap.lent.0 + size, heap.lent.1 + 1);
        drop(heap);

        let mut heap = borrower.0.lock();
        let last_use = if is_own { loan.last_use } else { Timestamp::ZERO };
        let arena = &mut heap.tier_for(request.size).arena;
        let segment = arena.add_segment(Segment { address: loan.address, size }, last_use, 1);
        let block = arena.take(segment, request.size);
        heap.borrowed.insert(segment.id, (self, loan.id));
        Some(block)
    }
}
