//! What is known of the pages of virtual and of managed memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

/// The mapped parts of a reserved range, by their first byte.
#[derive(Debug, Default)]
pub(crate) struct PageTable(pub(crate) BTreeMap<usize, MappedPage>);

#[derive(Debug)]
pub(crate) struct MappedPage {
    pub(crate) end: usize,
    /// The devices that may use it.
    pub(crate) users: BTreeSet<usize>,
    /// The physical memory, which lasts until it is both unmapped and released.
    #[expect(dead_code, reason = "held for its destructor")]
    pub(crate) memory: Arc<dyn std::any::Any + Send + Sync>,
}

impl PageTable {
    /// The pages that these bytes lie in, with their starts, or `None` if one is not mapped.
    pub(crate) fn covering(&self, bytes: Range<usize>) -> Option<Vec<(usize, &MappedPage)>> {
        let (mut pages, mut next) = (Vec::new(), bytes.start);
        while next < bytes.end {
            let (&start, page) =
                self.0.range(..=next).next_back().filter(|(_, page)| page.end > next)?;
            pages.push((start, page));
            next = page.end;
        }
        Some(pages)
    }

    pub(crate) fn is_free(&self, bytes: Range<usize>) -> bool {
        self.0.range(..bytes.end).next_back().is_none_or(|(_, page)| page.end <= bytes.start)
    }
}

/// A property of managed memory that a prefetch or advice sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    ReadMostly,
    PreferredLocation,
    AccessedBy(c_int),
    LastPrefetch,
}

/// The hints that have been given, oldest first, each with its bytes and its value.
#[derive(Debug, Default)]
pub(crate) struct AdviceLog(Vec<(Hint, Range<usize>, c_int)>);

impl AdviceLog {
    pub(crate) fn set(&mut self, hint: Hint, bytes: Range<usize>, value: c_int) {
        self.0.retain(|(old, at, _)| *old != hint || at.start < bytes.start || at.end > bytes.end);
        self.0.push((hint, bytes, value));
    }

    /// The value of the latest hint about some of these bytes, if it was about all of them.
    pub(crate) fn get(&self, hint: Hint, bytes: &Range<usize>) -> Option<c_int> {
        let touches = |at: &Range<usize>| at.start < bytes.end && bytes.start < at.end;
        let (_, at, value) = self.0.iter().rfind(|(old, at, _)| *old == hint && touches(at))?;
        (at.start <= bytes.start && bytes.end <= at.end).then_some(*value)
    }
}
