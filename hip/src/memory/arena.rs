//! Carves blocks out of segments in constant time: two-level segregated fit.
//!
//! This is only bookkeeping: it never touches the memory. Each free block keeps the time of its
//! last use.

use std::iter;

use crate::track::Timestamp;

/// The alignment of every block, and the step between sizes. It is what `hipMalloc` promises.
pub(crate) const GRANULE: usize = 256;

const SUBCLASS_BITS: u32 = 5;
const SUBCLASSES: usize = 1 << SUBCLASS_BITS;
const CLASSES: usize = (usize::BITS - GRANULE.ilog2() - SUBCLASS_BITS + 1) as usize;
const NONE: u32 = u32::MAX;

/// A search of one size class gives up after this many blocks that are slightly too small.
const NEAR_MISSES: usize = 64;

/// A range that an arena carves up. Segments compare by size first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    pub(crate) size: usize,
    pub(crate) address: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) id: BlockId,
    pub(crate) address: usize,
    pub(crate) last_use: Timestamp,
}

/// The lowest block of a segment keeps its id through every split and merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlockId {
    index: u32,
    /// The number that its arena was given.
    pub(super) arena: u8,
}

/// A free block. It is out of date after any change to its arena.
#[derive(Clone, Copy, Debug)]
pub(super) struct Free {
    pub(super) id: BlockId,
    pub(super) address: usize,
    pub(super) size: usize,
    pub(super) last_use: Timestamp,
    pub(super) is_whole_segment: bool,
    /// The smallest request that its segment is meant for.
    pub(super) least: usize,
}

#[derive(Clone, Copy)]
struct Node {
    address: usize,
    size: usize,
    last_use: Timestamp,
    /// Neighbours in memory, within one segment.
    below: u32,
    above: u32,
    /// Neighbours in the list of free blocks of this size.
    previous: u32,
    next: u32,
    is_free: bool,
    least_log2: u8,
}

pub(crate) struct Arena {
    number: u8,
    nodes: Vec<Node>,
    unused_nodes: Vec<u32>,
    class_map: u64,
    subclass_maps: [u32; CLASSES],
    heads: Box<[[u32; SUBCLASSES]; CLASSES]>,
    /// The block that was freed last. It is not merged or listed yet, as the next request is often
    /// for the same size.
    last_freed: Option<u32>,
    pub(crate) bytes_reserved: usize,
    pub(crate) bytes_in_use: usize,
    pub(crate) blocks_in_use: usize,
}

/// The list that holds free blocks of this size.
#[inline]
fn list_of(size: usize) -> (usize, usize) {
    let granules = size / GRANULE;
    match granules.ilog2().checked_sub(SUBCLASS_BITS) {
        None => (0, granules),
        Some(shift) => (shift as usize + 1, (granules >> shift) - SUBCLASSES),
    }
}

impl Arena {
    pub(crate) fn new(number: u8) -> Self {
        Self {
            number,
            nodes: Vec::new(),
            unused_nodes: Vec::new(),
            class_map: 0,
            subclass_maps: [0; CLASSES],
            heads: Box::new([[NONE; SUBCLASSES]; CLASSES]),
            last_freed: None,
            bytes_reserved: 0,
            bytes_in_use: 0,
            blocks_in_use: 0,
        }
    }

    /// `size` is a multiple of the granule, and not zero. This can miss a block that barely fits.
    #[inline]
    pub(crate) fn allocate(&mut self, size: usize) -> Option<Block> {
        match self.last_freed {
            Some(index) if self.nodes[index as usize].size == size => {
                self.last_freed = None;
                Some(self.hand_out(index))
            }
            _ => self.allocate_listed(size),
        }
    }

    #[inline(never)]
    fn allocate_listed(&mut self, size: usize) -> Option<Block> {
        self.list_last_freed();
        let index = self.find(size)?;
        if size >> self.node(index).least_log2 == 0 {
            return None;
        }
        self.unlist(index);
        Some(self.carve(index, size))
    }

    /// Allocates the start of a free block.
    pub(super) fn take(&mut self, free: Free, size: usize) -> Block {
        self.unlist(free.id.index);
        self.carve(free.id.index, size)
    }

    /// Allocates the end of a free block.
    pub(super) fn take_end(&mut self, free: Free, size: usize) -> Block {
        if size == free.size {
            return self.take(free, size);
        }
        let start = self.take(free, free.size - size);
        let end = self.describe(self.nodes[start.id.index as usize].above);
        let block = self.take(end, size);
        self.free(start.id, start.last_use);
        block
    }

    /// Adds a segment. [`allocate`](Self::allocate) uses it only for requests of at least `least`
    /// bytes, rounded up to a power of two.
    pub(super) fn add_segment(
        &mut self,
        segment: Segment,
        last_use: Timestamp,
        least: usize,
    ) -> Free {
        let Segment { address, size } = segment;
        let index = self.add_node(Node {
            address,
            size,
            last_use,
            below: NONE,
            above: NONE,
            previous: NONE,
            next: NONE,
            is_free: false,
            least_log2: least.next_power_of_two().ilog2() as u8,
        });
        self.list(index);
        self.bytes_reserved += size;
        self.describe(index)
    }

    /// Gives up a segment that is one free block.
    pub(super) fn remove_segment(&mut self, free: Free) -> Segment {
        debug_assert!(free.is_whole_segment);
        self.unlist(free.id.index);
        self.unused_nodes.push(free.id.index);
        self.bytes_reserved -= free.size;
        Segment { address: free.address, size: free.size }
    }

    pub(super) fn address_of(&self, block: BlockId) -> usize {
        self.nodes[block.index as usize].address
    }

    pub(super) fn size_of(&self, block: BlockId) -> usize {
        self.nodes[block.index as usize].size
    }

    #[inline]
    pub(crate) fn free(&mut self, BlockId { index, .. }: BlockId, last_use: Timestamp) {
        self.list_last_freed();
        let node = &mut self.nodes[index as usize];
        node.last_use = last_use;
        self.last_freed = Some(index);
        self.bytes_in_use -= node.size;
        self.blocks_in_use -= 1;
    }

    #[inline]
    fn list_last_freed(&mut self) {
        if let Some(index) = self.last_freed {
            self.last_freed = None;
            self.merge_and_list(index);
        }
    }

    #[inline(never)]
    fn merge_and_list(&mut self, mut index: u32) {
        let Node { below, above, .. } = *self.node(index);
        if self.is_free(above) {
            self.unlist(above);
            self.absorb_above(index);
        }
        if self.is_free(below) {
            self.unlist(below);
            self.absorb_above(below);
            index = below;
        }
        self.list(index);
    }

    /// The free blocks of at least `size` bytes, in nearly rising order of size.
    pub(super) fn free_blocks(&mut self, size: usize) -> impl Iterator<Item = Free> + '_ {
        self.list_last_freed();
        let (arena, first) = (&*self, list_of(size));
        let classes = (first.0..CLASSES).filter(|&class| arena.subclass_maps[class] != 0);
        let lists = classes.flat_map(|class| (0..SUBCLASSES).map(move |list| (class, list)));
        lists.filter(move |&list| list >= first).flat_map(move |(class, subclass)| {
            let listed = |index| (index != NONE).then_some(index);
            let next = move |&index: &u32| listed(arena.nodes[index as usize].next);
            let mut misses = 0;
            iter::successors(listed(arena.heads[class][subclass]), next)
                .map(|index| arena.describe(index))
                .take_while(move |free| {
                    misses += usize::from(free.size < size);
                    misses <= NEAR_MISSES
                })
                .filter(move |free| free.size >= size)
        })
    }

    fn describe(&self, index: u32) -> Free {
        let Node { address, size, last_use, below, above, least_log2, .. } =
            self.nodes[index as usize];
        Free {
            id: BlockId { index, arena: self.number },
            address,
            size,
            last_use,
            is_whole_segment: below == NONE && above == NONE,
            least: 1 << least_log2,
        }
    }

    /// For when all of the owner's work has finished.
    pub(crate) fn clear_last_uses(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.last_use = Timestamp::ZERO);
    }

    #[inline]
    fn find(&self, size: usize) -> Option<u32> {
        let (class, subclass) = list_of(size);
        // Blocks of this list may be too small, but its head often has the very size asked for.
        let head = self.heads[class][subclass];
        if head != NONE && self.nodes[head as usize].size >= size {
            return Some(head);
        }
        let larger = self.subclass_maps[class] & ((!1) << subclass);
        if larger != 0 {
            return Some(self.heads[class][larger.trailing_zeros() as usize]);
        }
        let classes = self.class_map & ((!1) << class);
        (classes != 0).then(|| {
            let class = classes.trailing_zeros() as usize;
            self.heads[class][self.subclass_maps[class].trailing_zeros() as usize]
        })
    }

    #[inline(always)]
    fn carve(&mut self, index: u32, size: usize) -> Block {
        let whole = *self.node(index);
        if whole.size > size {
            let rest = self.add_node(Node {
                address: whole.address + size,
                size: whole.size - size,
                below: index,
                ..whole
            });
            if whole.above != NONE {
                self.node(whole.above).below = rest;
            }
            let node = self.node(index);
            (node.size, node.above) = (size, rest);
            self.list(rest);
        }
        self.hand_out(index)
    }

    #[inline]
    fn hand_out(&mut self, index: u32) -> Block {
        let Node { address, size, last_use, .. } = *self.node(index);
        self.bytes_in_use += size;
        self.blocks_in_use += 1;
        Block { id: BlockId { index, arena: self.number }, address, last_use }
    }

    #[inline(always)]
    fn absorb_above(&mut self, index: u32) {
        let absorbed = self.node(index).above;
        let Node { size, last_use, above, .. } = *self.node(absorbed);
        let node = self.node(index);
        node.size += size;
        node.last_use = node.last_use.max(last_use);
        node.above = above;
        if above != NONE {
            self.node(above).below = index;
        }
        self.unused_nodes.push(absorbed);
    }

    #[inline(always)]
    fn list(&mut self, index: u32) {
        let (class, subclass) = list_of(self.node(index).size);
        let next = std::mem::replace(&mut self.heads[class][subclass], index);
        let node = self.node(index);
        (node.previous, node.next, node.is_free) = (NONE, next, true);
        if next != NONE {
            self.node(next).previous = index;
        }
        self.subclass_maps[class] |= 1 << subclass;
        self.class_map |= 1 << class;
    }

    #[inline(always)]
    fn unlist(&mut self, index: u32) {
        let node = self.node(index);
        node.is_free = false;
        let Node { size, previous, next, .. } = *node;
        if next != NONE {
            self.node(next).previous = previous;
        }
        if previous != NONE {
            self.node(previous).next = next;
            return;
        }
        let (class, subclass) = list_of(size);
        self.heads[class][subclass] = next;
        if next == NONE {
            self.subclass_maps[class] &= !(1 << subclass);
            if self.subclass_maps[class] == 0 {
                self.class_map &= !(1 << class);
            }
        }
    }

    #[inline(always)]
    fn add_node(&mut self, node: Node) -> u32 {
        match self.unused_nodes.pop() {
            Some(index) => {
                *self.node(index) = node;
                index
            }
            // 2^32 blocks would fill a terabyte of device memory.
            None => {
                self.nodes.push(node);
                (self.nodes.len() - 1) as u32
            }
        }
    }

    #[inline]
    fn node(&mut self, index: u32) -> &mut Node {
        &mut self.nodes[index as usize]
    }

    #[inline]
    fn is_free(&self, index: u32) -> bool {
        index != NONE && self.nodes[index as usize].is_free
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::track::Ticket;

    const SEGMENT: Segment = Segment { address: 1 << 30, size: 1 << 24 };

    fn whole(least: usize) -> Arena {
        let mut arena = Arena::new(0);
        arena.add_segment(SEGMENT, Timestamp::ZERO, least);
        arena
    }

    #[test]
    fn a_segment_is_kept_from_small_requests_unless_one_insists() {
        let mut arena = whole(1 << 20);
        assert!(arena.allocate(GRANULE).is_none());
        let free = arena.free_blocks(GRANULE).next().unwrap();
        let end = arena.take_end(free, GRANULE);
        assert_eq!(end.address, SEGMENT.address + SEGMENT.size - GRANULE);
        assert_eq!(arena.allocate(1 << 20).unwrap().address, SEGMENT.address);
    }

    #[test]
    fn blocks_never_overlap_and_merge_back_into_the_segment() {
        let mut arena = whole(1);
        let first = arena.allocate(GRANULE).unwrap();
        let mut live = BTreeMap::from([(first.address, (first.id, GRANULE))]);
        let mut random = 1_u64;
        for _ in 0..20_000 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let draw = (random >> 33) as usize;
            let size = (draw % (1 << (draw % 11)) + 1) * GRANULE;
            if let Some(block) = (!draw.is_multiple_of(3)).then(|| arena.allocate(size)).flatten() {
                let end = block.address + size;
                assert!(block.address >= SEGMENT.address && end <= SEGMENT.address + SEGMENT.size);
                assert!(
                    live.range(..end)
                        .next_back()
                        .is_none_or(|(start, (_, size))| start + size <= block.address)
                );
                live.insert(block.address, (block.id, size));
            } else if let Some(&address) = live.keys().nth(draw % live.len().max(1)) {
                arena.free(live.remove(&address).unwrap().0, Timestamp::ZERO);
            }
        }
        assert_eq!(arena.bytes_in_use, live.values().map(|(_, size)| size).sum::<usize>());
        assert!(arena.free_blocks(GRANULE).all(|free| !free.is_whole_segment));
        live.into_values().for_each(|(id, _)| arena.free(id, Timestamp::ZERO));
        let free = arena.free_blocks(GRANULE).next().unwrap();
        assert_eq!(arena.remove_segment(free), SEGMENT);
        assert!(arena.allocate(GRANULE).is_none());
    }

    #[test]
    fn a_merged_block_keeps_the_latest_use() {
        let mut arena = whole(1);
        let low = arena.allocate(GRANULE).unwrap();
        let high = arena.allocate(GRANULE).unwrap();
        assert_eq!((low.last_use, high.last_use), (Timestamp::ZERO, Timestamp::ZERO));
        let [early, late] = [4, 9].map(|count| Timestamp::from(Ticket::ZERO + count));
        arena.free(high.id, late);
        arena.free(low.id, early);
        assert_eq!(arena.allocate(2 * GRANULE).unwrap().last_use, late);
    }
}
