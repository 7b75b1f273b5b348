//! Who last touched each byte of an allocation.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::clock::{Order, Stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub(crate) mode: Mode,
    pub(crate) function: &'static str,
    stamp: Stamp,
}

/// Bytes with the same past: the last write, and the latest read of each lane since.
#[derive(Clone, Debug)]
struct Span {
    end: usize,
    touches: Vec<Touch>,
}

/// Spans by their first byte. Together they cover the allocation.
#[derive(Debug)]
pub(crate) struct History(BTreeMap<usize, Span>);

impl History {
    pub(crate) fn new(size: usize) -> Self {
        Self(BTreeMap::from([(0, Span { end: size, touches: Vec::new() })]))
    }

    /// Notes an access, and returns an earlier one that races with it.
    pub(crate) fn touch(
        &mut self,
        bytes: Range<usize>,
        mode: Mode,
        function: &'static str,
        order: &Order,
    ) -> Option<Touch> {
        let touch = Touch { mode, function, stamp: order.stamp };
        self.split_at(bytes.start);
        self.split_at(bytes.end);
        let mut race = None;
        let mut merged = Vec::new();
        for (&start, span) in self.0.range_mut(bytes.clone()) {
            let races = |earlier: &&Touch| {
                (mode == Mode::Write || earlier.mode == Mode::Write)
                    && !order.follows(earlier.stamp)
            };
            race = race.or(span.touches.iter().find(races).copied());
            if mode == Mode::Read {
                span.touches.retain(|t| t.mode == Mode::Write || t.stamp.lane != touch.stamp.lane);
            } else if start == bytes.start {
                span.touches.clear();
                span.end = bytes.end;
            } else {
                merged.push(start);
            }
            span.touches.push(touch);
        }
        for start in merged {
            self.0.remove(&start);
        }
        race
    }

    /// An access that the host has not seen finish.
    pub(crate) fn unobserved(&self) -> Option<Touch> {
        self.0.values().flat_map(|span| &span.touches).find(|t| !t.stamp.is_observed()).copied()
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
