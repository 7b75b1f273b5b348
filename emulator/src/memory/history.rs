//! The latest accesses to each byte of an allocation, for finding races.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::clock::{Epoch, Order};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub(crate) mode: Mode,
    pub(crate) function: &'static str,
    epoch: Epoch,
}

/// A range of bytes with the same accesses: the last write, and the latest read of each timeline since.
#[derive(Clone, Debug)]
struct Span {
    end: usize,
    accesses: Vec<Access>,
}

/// Spans by their first byte. Together they cover the allocation.
#[derive(Debug)]
pub(crate) struct History(BTreeMap<usize, Span>);

impl History {
    pub(crate) fn new(size: usize) -> Self {
        Self(BTreeMap::from([(0, Span { end: size, accesses: Vec::new() })]))
    }

    /// Notes an access, and returns an earlier one that races with it.
    pub(crate) fn access(
        &mut self,
        bytes: Range<usize>,
        mode: Mode,
        function: &'static str,
        order: &Order,
    ) -> Option<Access> {
        let access = Access { mode, function, epoch: order.epoch };
        self.split_at(bytes.start);
        self.split_at(bytes.end);
        let mut race = None;
        let mut merged = Vec::new();
        for (&start, span) in self.0.range_mut(bytes.clone()) {
            let races = |earlier: &&Access| {
                (mode == Mode::Write || earlier.mode == Mode::Write)
                    && !order.follows(earlier.epoch)
            };
            race = race.or(span.accesses.iter().find(races).copied());
            if mode == Mode::Read {
                span.accesses
                    .retain(|t| t.mode == Mode::Write || t.epoch.timeline != access.epoch.timeline);
            } else if start == bytes.start {
                span.accesses.clear();
                span.end = bytes.end;
            } else {
                merged.push(start);
            }
            span.accesses.push(access);
        }
        for start in merged {
            self.0.remove(&start);
        }
        race
    }

    /// An access to some of these bytes that the host has not seen finish.
    pub(crate) fn unobserved(&self, bytes: Range<usize>) -> Option<Access> {
        let spans =
            self.0.range(..bytes.end).map(|(_, span)| span).filter(|span| span.end > bytes.start);
        spans.flat_map(|span| &span.accesses).find(|t| !t.epoch.is_observed()).copied()
    }

    fn split_at(&mut self, offset: usize) {
        if let Some((_, span)) = self.0.range_mut(..offset).next_back()
            && span.end > offset
        {
            let rest = span.clone();
            span.end = offset;
            self.0.insert(offset, rest);
        }
    }
}
