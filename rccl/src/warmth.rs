//! Which calls a communicator has made before.
//!
//! The library connects lazily: the first call of a kind, type, size or peer blocks the host until
//! the peers make it too. Such a call must run where it can be abandoned. Any other runs inline.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// All that the library's choice of connections depends on, but for the exact size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shape {
    pub(crate) primitive: u8,
    pub(crate) dtype: u8,
    pub(crate) op: u8,
    pub(crate) is_grouped: bool,
    pub(crate) peer: i32,
}

/// For each shape and power of two, the span of sizes seen. The library switches algorithms at sizes
/// of its own choosing, so only sizes between two that have run count as warm.
#[derive(Default)]
pub(crate) struct Warmth(BTreeMap<(Shape, u32), RangeInclusive<usize>>);

impl Warmth {
    #[inline]
    pub(crate) fn is_warm(&self, shape: Shape, count: usize) -> bool {
        self.0.get(&(shape, count.leading_zeros())).is_some_and(|seen| seen.contains(&count))
    }

    pub(crate) fn note(&mut self, shape: Shape, count: usize) {
        let seen = self.0.entry((shape, count.leading_zeros())).or_insert(count..=count);
        *seen = count.min(*seen.start())..=count.max(*seen.end());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sizes_between_two_that_ran_are_warm() {
        let shape = Shape { primitive: 0, dtype: 7, op: 0, is_grouped: false, peer: 0 };
        let mut warmth = Warmth::default();
        [1100, 1500, 5000].into_iter().for_each(|count| warmth.note(shape, count));
        let warm = [1099, 1100, 1300, 1501, 3000, 5000].map(|count| warmth.is_warm(shape, count));
        assert_eq!(warm, [false, true, true, false, false, true]);
        assert!(!warmth.is_warm(Shape { peer: 1, ..shape }, 1300));
    }
}
