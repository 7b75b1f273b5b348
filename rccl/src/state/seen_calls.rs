//! Which calls a communicator has made before.
//!
//! The library connects lazily: the first call of a kind, type, size or peer blocks the host until
//! the peers make it too. Such a *first call* runs on a helper thread, where it can be abandoned at
//! the deadline. A call that has been seen before runs on the caller's thread.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::library::Primitive;
use crate::sync::{SpinMutex, lock};

/// The set of groups is emptied at this size, so that a program whose groups keep changing does not
/// grow it without bound.
const MOST_GROUPS: usize = 4096;

/// Everything that the library's choice of connections depends on, except the size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CallShape {
    pub(crate) primitive: Primitive,
    pub(crate) dtype: u8,
    pub(crate) op: u8,
    pub(crate) is_grouped: bool,
    pub(crate) peer: i32,
}

impl CallShape {
    /// Packs the shape and a count into one word, if they fit. The word is never zero.
    #[inline]
    fn pack(self, count: usize) -> Option<u64> {
        let fields = [
            (self.primitive as u64, 4),
            (u64::from(self.dtype), 4),
            (u64::from(self.op), 8),
            (u64::from(self.is_grouped), 1),
            (u64::from(self.peer.cast_unsigned()), 12),
            (count as u64, 34),
        ];
        let append = |word: u64, (value, bits): (u64, u32)| {
            (value >> bits == 0).then_some(word << bits | value)
        };
        fields.into_iter().try_fold(1, append)
    }
}

/// A hash of the collectives in a group. The library fuses them, and picks its algorithm by their
/// total size, so a new combination is a first call too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GroupDigest(pub(crate) u64);

#[derive(Default)]
pub(crate) struct SeenCalls {
    /// For each shape and power of two, the span of sizes seen. The library switches algorithms at
    /// sizes of its own choosing, so a size counts as seen only between two that have run, of which
    /// one is at most twice the other.
    seen: SpinMutex<FxHashMap<(CallShape, u32), RangeInclusive<usize>>>,
    /// The last call that was found in `seen`, so that a repeat needs no lock. Written under `seen`.
    last_hit: AtomicU64,
    /// Each group of collectives that has run.
    groups: Mutex<BTreeSet<GroupDigest>>,
    /// Each primitive that has run, with its peer or root.
    connected: Mutex<BTreeSet<(Primitive, i32)>>,
}

impl SeenCalls {
    #[inline]
    pub(crate) fn is_seen(&self, shape: CallShape, count: usize) -> bool {
        shape.pack(count) == Some(self.last_hit.load(Ordering::Acquire))
            || self.look_up(shape, count)
    }

    fn look_up(&self, shape: CallShape, count: usize) -> bool {
        let seen = self.seen.lock();
        let zeros = count.leading_zeros();
        let is_seen = seen.get(&(shape, zeros)).is_some_and(|span| span.contains(&count)) || {
            let spans =
                (zeros.saturating_sub(1)..=zeros + 1).filter_map(|it| seen.get(&(shape, it)));
            let ends = spans.flat_map(|span| [*span.start(), *span.end()]);
            let below = ends.clone().filter(|&end| end < count).max();
            let above = ends.filter(|&end| end > count).min();
            below.zip(above).is_some_and(|(below, above)| above - below <= below)
        };
        if let Some(word) = shape.pack(count).filter(|_| is_seen) {
            self.last_hit.store(word, Ordering::Release);
        }
        is_seen
    }

    /// Whether that kind of call has run at all with that peer. If not, it needs new connections.
    pub(crate) fn is_connected(&self, shape: CallShape) -> bool {
        lock(&self.connected).contains(&(shape.primitive, shape.peer))
    }

    pub(crate) fn note(&self, shape: CallShape, count: usize) {
        lock(&self.connected).insert((shape.primitive, shape.peer));
        let mut seen = self.seen.lock();
        let span = seen.entry((shape, count.leading_zeros())).or_insert(count..=count);
        *span = count.min(*span.start())..=count.max(*span.end());
    }

    pub(crate) fn is_group_seen(&self, digest: GroupDigest) -> bool {
        lock(&self.groups).contains(&digest)
    }

    pub(crate) fn note_group(&self, digest: GroupDigest) {
        let mut groups = lock(&self.groups);
        if groups.len() >= MOST_GROUPS {
            groups.clear();
        }
        groups.insert(digest);
    }

    /// Makes every call a first call again.
    pub(crate) fn forget(&self) {
        lock(&self.groups).clear();
        let mut seen = self.seen.lock();
        seen.clear();
        self.last_hit.store(0, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sizes_between_two_that_ran_count_as_seen() {
        let shape = CallShape {
            primitive: Primitive::AllReduce,
            dtype: 7,
            op: 0,
            is_grouped: false,
            peer: 0,
        };
        let seen_calls = SeenCalls::default();
        [1100, 1500, 5000].into_iter().for_each(|count| seen_calls.note(shape, count));
        let seen =
            [1099, 1100, 1300, 1501, 3000, 5000].map(|count| seen_calls.is_seen(shape, count));
        assert_eq!(seen, [false, true, true, false, false, true]);
        assert!(!seen_calls.is_seen(CallShape { peer: 1, ..shape }, 1300));
        [3000, 10_001].into_iter().for_each(|count| seen_calls.note(shape, count));
        let seen = [1501, 2999, 4999, 5001].map(|count| seen_calls.is_seen(shape, count));
        assert_eq!(seen, [true, true, true, false]);
    }

    #[test]
    fn a_repeat_is_told_from_calls_that_overflow_its_word_and_is_forgotten() {
        let shape = CallShape {
            primitive: Primitive::AllReduce,
            dtype: 7,
            op: 0,
            is_grouped: false,
            peer: 1,
        };
        let seen_calls = SeenCalls::default();
        seen_calls.note(shape, 8);
        assert!(seen_calls.is_seen(shape, 8) && seen_calls.is_seen(shape, 8));
        assert!(!seen_calls.is_seen(CallShape { peer: 0, ..shape }, 8 + (1 << 34)));
        assert!(!seen_calls.is_seen(CallShape { peer: 1 + (1 << 12), ..shape }, 8));
        seen_calls.forget();
        assert!(!seen_calls.is_seen(shape, 8));
    }
}
