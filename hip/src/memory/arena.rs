//! Carves blocks out of device segments in constant time: two-level segregated fit.
//!
//! Only bookkeeping lives here. Each free block remembers a *stamp*, the owner's progress when it
//! was freed, since work enqueued before that may still use it.

/// The alignment of every block, and the step between sizes. It is what `hipMalloc` promises.
pub(crate) const GRANULE: usize = 256;

const SUBCLASS_BITS: u32 = 5;
const SUBCLASSES: usize = 1 << SUBCLASS_BITS;
const CLASSES: usize = (usize::BITS - GRANULE.ilog2() - SUBCLASS_BITS + 1) as usize;
const NONE: u32 = u32::MAX;

/// One driver allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Segment {
    pub(crate) address: usize,
    pub(crate) size: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) id: BlockId,
    pub(crate) address: usize,
    pub(crate) stamp: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockId(u32);

#[derive(Clone, Copy)]
struct Node {
    address: usize,
    size: usize,
    stamp: u64,
    /// Neighbours in memory, within one segment.
    below: u32,
    above: u32,
    /// Neighbours in the list of free blocks of this size.
    previous: u32,
    next: u32,
    is_free: bool,
}

pub(crate) struct Arena {
    nodes: Vec<Node>,
    unused_nodes: Vec<u32>,
    class_map: u64,
    subclass_maps: [u32; CLASSES],
    heads: Box<[[u32; SUBCLASSES]; CLASSES]>,
    /// The lowest node of each segment. It keeps its index through every split and merge.
    segments: Vec<u32>,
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
    pub(crate) fn new() -> Self {
        Self {
            nodes: Vec::new(),
            unused_nodes: Vec::new(),
            class_map: 0,
            subclass_maps: [0; CLASSES],
            heads: Box::new([[NONE; SUBCLASSES]; CLASSES]),
            segments: Vec::new(),
            last_freed: None,
            bytes_reserved: 0,
            bytes_in_use: 0,
            blocks_in_use: 0,
        }
    }

    /// `size` is a multiple of the granule, and not zero.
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

    fn allocate_listed(&mut self, size: usize) -> Option<Block> {
        self.list_last_freed();
        let index = self.find(size)?;
        self.unlist(index);
        Some(self.carve(index, size))
    }

    /// Takes over a segment that nothing uses, and allocates `size` bytes from it.
    pub(crate) fn allocate_in_new(&mut self, segment: Segment, size: usize) -> Block {
        let Segment { address, size: whole } = segment;
        let index = self.add_node(Node {
            address,
            size: whole,
            stamp: 0,
            below: NONE,
            above: NONE,
            previous: NONE,
            next: NONE,
            is_free: false,
        });
        self.segments.push(index);
        self.bytes_reserved += whole;
        self.carve(index, size)
    }

    #[inline]
    pub(crate) fn free(&mut self, BlockId(index): BlockId, stamp: u64) {
        self.list_last_freed();
        self.last_freed = Some(index);
        self.node(index).stamp = stamp;
        self.bytes_in_use -= self.node(index).size;
        self.blocks_in_use -= 1;
    }

    #[inline]
    fn list_last_freed(&mut self) {
        if let Some(index) = self.last_freed.take() {
            self.merge_and_list(index);
        }
    }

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

    /// Gives up the wholly free segments that `wanted` picks, given each one and its stamp.
    pub(crate) fn take_free_segments(
        &mut self,
        mut wanted: impl FnMut(Segment, u64) -> bool,
    ) -> Vec<Segment> {
        self.list_last_freed();
        let mut taken = Vec::new();
        for position in (0..self.segments.len()).rev() {
            let index = self.segments[position];
            let Node { address, size, stamp, above, is_free, .. } = *self.node(index);
            let segment = Segment { address, size };
            if is_free && above == NONE && wanted(segment, stamp) {
                self.unlist(index);
                self.unused_nodes.push(index);
                self.segments.swap_remove(position);
                self.bytes_reserved -= size;
                taken.push(segment);
            }
        }
        taken
    }

    /// For when all of the owner's work has finished.
    pub(crate) fn clear_stamps(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.stamp = 0);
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

    #[inline]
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
        let Node { address, size, stamp, .. } = *self.node(index);
        self.bytes_in_use += size;
        self.blocks_in_use += 1;
        Block { id: BlockId(index), address, stamp }
    }

    #[inline]
    fn absorb_above(&mut self, index: u32) {
        let absorbed = self.node(index).above;
        let Node { size, stamp, above, .. } = *self.node(absorbed);
        let node = self.node(index);
        node.size += size;
        node.stamp = node.stamp.max(stamp);
        node.above = above;
        if above != NONE {
            self.node(above).below = index;
        }
        self.unused_nodes.push(absorbed);
    }

    #[inline]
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

    #[inline]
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

    #[inline]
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

    const SEGMENT: Segment = Segment { address: 1 << 30, size: 1 << 24 };

    #[test]
    fn blocks_never_overlap_and_merge_back_into_the_segment() {
        let mut arena = Arena::new();
        let first = arena.allocate_in_new(SEGMENT, GRANULE);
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
                arena.free(live.remove(&address).unwrap().0, 0);
            }
        }
        assert_eq!(arena.bytes_in_use, live.values().map(|(_, size)| size).sum::<usize>());
        assert_eq!(arena.take_free_segments(|_, _| true), []);
        live.into_values().for_each(|(id, _)| arena.free(id, 0));
        assert_eq!(arena.take_free_segments(|_, _| true), [SEGMENT]);
        assert!(arena.allocate(GRANULE).is_none());
    }

    #[test]
    fn a_merged_block_keeps_the_latest_stamp() {
        let mut arena = Arena::new();
        let low = arena.allocate_in_new(SEGMENT, GRANULE);
        let high = arena.allocate(GRANULE).unwrap();
        assert_eq!((low.stamp, high.stamp), (0, 0));
        arena.free(high.id, 9);
        arena.free(low.id, 4);
        assert_eq!(arena.allocate(2 * GRANULE).unwrap().stamp, 9);
    }
}
