//! Which work is known to come before which, as vector clocks.
//!
//! A program waits only where its own data needs it, and relies on every order that the crates
//! promise. So nothing that it does makes up for a wait that they leave out.

use std::collections::{BTreeSet, HashMap};

use super::host::Effect;

pub const MOST_STREAMS: usize = 16;

/// For each stream, how many pieces of its work.
#[derive(Clone, Copy, Default)]
pub struct Clock([u32; MOST_STREAMS]);

/// Something whose work the crates keep in order across streams.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sequence {
    Pool(usize),
    Rank { team: usize, rank: usize },
}

#[derive(Clone, Default)]
pub struct Touches {
    pub reads: BTreeSet<usize>,
    pub writes: BTreeSet<usize>,
    pub follows: BTreeSet<Sequence>,
}

#[derive(Default)]
pub struct Order {
    streams: [Clock; MOST_STREAMS],
    host: Clock,
    writes: HashMap<usize, Clock>,
    uses: HashMap<usize, Clock>,
    /// Those of calls that succeeded. A guard need not wait for the others.
    certain_uses: HashMap<usize, Clock>,
    sequences: HashMap<Sequence, Clock>,
}

impl Clock {
    fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = other.max(*own));
    }

    /// A stream with work in `other` that this clock does not cover.
    fn lags(&self, other: &Self) -> Option<usize> {
        (0..MOST_STREAMS).find(|&stream| self.0[stream] < other.0[stream])
    }
}

impl Touches {
    pub fn of(effect: &Effect) -> Self {
        Self {
            reads: effect.inputs.iter().map(|span| span.block).collect(),
            writes: effect.outputs.iter().map(|span| span.block).collect(),
            follows: BTreeSet::new(),
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = usize> {
        self.reads.union(&self.writes).copied()
    }

    pub fn include(&mut self, other: &Self) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
        self.follows.extend(&other.follows);
    }
}

impl Order {
    pub fn now(&self, stream: usize) -> Clock {
        self.streams[stream]
    }

    pub fn wait(&mut self, stream: usize, point: &Clock) {
        self.streams[stream].join(point);
    }

    pub fn host_saw(&mut self, point: &Clock) {
        self.host.join(point);
    }

    pub fn host_saw_stream(&mut self, stream: usize) {
        self.host.join(&self.streams[stream]);
    }

    pub fn host_saw_uses_of(&mut self, block: usize) {
        self.host.join(self.certain_uses.entry(block).or_default());
    }

    /// A stream that `stream` must wait for, or else this work would race.
    pub fn rival(&self, stream: usize, touches: &Touches) -> Option<usize> {
        let known = self.before(stream, touches);
        let written = touches.reads.iter().filter_map(|block| self.writes.get(block));
        let used = touches.writes.iter().filter_map(|block| self.uses.get(block));
        written.chain(used).find_map(|earlier| known.lags(earlier))
    }

    pub fn note(&mut self, stream: usize, touches: &Touches) {
        self.note_attempt(stream, touches);
        for block in touches.blocks() {
            self.certain_uses.entry(block).or_default().0[stream] = self.streams[stream].0[stream];
        }
    }

    /// For work that may or may not have been enqueued.
    pub fn note_attempt(&mut self, stream: usize, touches: &Touches) {
        let mut now = self.before(stream, touches);
        now.0[stream] += 1;
        self.streams[stream] = now;
        for block in touches.blocks() {
            self.uses.entry(block).or_default().0[stream] = now.0[stream];
        }
        for &block in &touches.writes {
            self.writes.entry(block).or_default().0[stream] = now.0[stream];
        }
        self.sequences.extend(touches.follows.iter().map(|&sequence| (sequence, now)));
    }

    fn before(&self, stream: usize, touches: &Touches) -> Clock {
        let mut known = self.streams[stream];
        known.join(&self.host);
        let followed = touches.follows.iter().filter_map(|sequence| self.sequences.get(sequence));
        followed.for_each(|last| known.join(last));
        known
    }
}
