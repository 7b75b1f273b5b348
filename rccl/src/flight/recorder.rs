//! The flight recorder: a communicator's last operations, and which is the oldest unfinished one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use hip::ext::Marker;
use hip::ext::sync::lock;

use super::call::Call;
use super::operation::{Operation, OperationKind};
use super::record::{FlightEntry, OperationState};
use super::tally::{Channel, Tally};
use crate::library::QueueLoad;

/// How many operations are kept, at least.
const HISTORY: usize = 64;
/// As many as a stream admits unfinished, since they may all be seen to end at once.
const MOST_SPARE_MARKERS: usize = 128;

/// The number of an operation among one rank's calls on a communicator, from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Serial(u64);

/// One communicator's calls in one graph.
#[derive(Default)]
pub(crate) struct GraphCalls {
    /// Each comes with whether it starts together with the one before.
    operations: Vec<(Operation, bool)>,
    is_batch_open: bool,
    tally: Tally,
}

impl GraphCalls {
    /// The calls from here on start together, once the earlier ones have ended.
    pub(crate) fn begin_batch(&mut self) {
        self.is_batch_open = false;
    }

    pub(crate) fn push(&mut self, operation: Operation) {
        self.operations.push((operation, std::mem::replace(&mut self.is_batch_open, true)));
        operation.kind.channel(operation.peer).map(|channel| self.tally.add(channel, 1));
    }
}

struct Slot {
    operation: Operation,
    /// The end of the operation, or `None` if it was captured.
    marker: Option<Marker>,
    /// The recorder's total load before this operation.
    load_before: QueueLoad,
}

/// How many operations had been enqueued, and how many had ended, at some time.
struct Sample {
    at: SystemTime,
    enqueued: u64,
    ended: u64,
}

/// The recorder's calls, numbered so that they can be matched with another rank's.
pub(crate) struct History {
    pub(crate) calls: Vec<Call>,
    /// The calls of the oldest unfinished operation, if that is a graph's launch.
    pub(crate) graph_calls: Vec<Call>,
    pub(crate) made: Tally,
}

#[derive(Default)]
pub(crate) struct FlightRecorder {
    slots: VecDeque<Slot>,
    /// How many slots have been dropped from the front.
    dropped: u64,
    /// How many of those were not collectives that ran. The rest need no counting of their own.
    dropped_others: u64,
    /// What those others did run.
    others_tally: Tally,
    /// The graph of each slot that is a launch, in order.
    graphs: VecDeque<Arc<Mutex<GraphCalls>>>,
    /// How many slots at the front are known to have ended. Operations end in order.
    ended: usize,
    /// How much all operations so far have put in the library's queue.
    total_load: QueueLoad,
    /// The watchdog takes these, so that a call need not read the clock.
    samples: VecDeque<Sample>,
    spare_markers: Vec<Marker>,
}

impl FlightRecorder {
    #[inline]
    pub(crate) fn push(&mut self, operation: &Operation, marker: Option<Marker>) {
        self.skip_ended();
        if self.ended > HISTORY / 2 && self.slots.len() >= HISTORY {
            self.drop_oldest();
        }
        self.slots.push_back(Slot { operation: *operation, marker, load_before: self.total_load });
    }

    /// The marker of a dropped slot, for the next one to reuse.
    #[inline]
    pub(crate) fn spare_marker(&mut self) -> Option<Marker> {
        self.spare_markers.pop()
    }

    fn drop_oldest(&mut self) {
        // Streams cap their backlog, so unfinished slots cannot pile up without bound.
        while self.ended > HISTORY / 2
            && self.slots.len() >= HISTORY
            && let Some(Slot { operation, marker, .. }) = self.slots.pop_front()
        {
            if marker.is_none() || !operation.kind.is_collective() {
                self.drop_other(operation.kind, operation.peer, marker.is_some());
            }
            self.dropped += 1;
            self.ended -= 1;
            if let Some(marker) = marker.filter(|_| self.spare_markers.len() < MOST_SPARE_MARKERS) {
                self.spare_markers.push(marker);
            }
        }
    }

    /// Call after pushing a graph's launch.
    pub(crate) fn note_graph(&mut self, graph: &Arc<Mutex<GraphCalls>>) {
        self.graphs.push_back(Arc::clone(graph));
    }

    #[inline(never)]
    fn drop_other(&mut self, kind: OperationKind, peer: Option<usize>, has_run: bool) {
        self.dropped_others += 1;
        match kind.channel(peer) {
            _ if !has_run => {}
            Some(channel) => drop(self.others_tally.add(channel, 1)),
            None => {
                let graph = self.graphs.pop_front();
                graph.iter().for_each(|graph| self.others_tally.add_all(&lock(graph).tally));
            }
        }
    }

    /// Counts `load` as part of the last operation.
    #[inline]
    pub(crate) fn add_load(&mut self, load: QueueLoad) {
        self.total_load += load;
    }

    /// The load of the operations that had not been seen to end when the last one was added or
    /// looked up.
    #[inline]
    pub(crate) fn unfinished_load(&self) -> QueueLoad {
        self.slots
            .get(self.ended)
            .map_or(QueueLoad::ZERO, |oldest| self.total_load - oldest.load_before)
    }

    #[inline]
    fn skip_ended(&mut self) {
        while self
            .slots
            .get(self.ended)
            .is_some_and(|slot| slot.marker.as_ref().is_none_or(Marker::has_ended))
        {
            self.ended += 1;
        }
    }

    /// The serial number and marker of the oldest operation that is not known to have ended.
    pub(crate) fn oldest_unfinished(&mut self) -> Option<(Serial, Marker)> {
        self.skip_ended();
        Some((self.serial_of(self.ended), self.slots.get(self.ended)?.marker.clone()?))
    }

    pub(crate) fn unfinished_markers(&self) -> Vec<Marker> {
        self.slots.iter().skip(self.ended).filter_map(|slot| slot.marker.clone()).collect()
    }

    /// Gives the present time to what has been enqueued or has ended since the last call.
    pub(crate) fn note_time(&mut self) {
        self.skip_ended();
        let (enqueued, ended) =
            (self.dropped + self.slots.len() as u64, self.dropped + self.ended as u64);
        if self.samples.back().is_none_or(|last| (last.enqueued, last.ended) != (enqueued, ended)) {
            self.samples.push_back(Sample { at: SystemTime::now(), enqueued, ended });
        }
        while self.samples.front().is_some_and(|oldest| oldest.enqueued <= self.dropped) {
            self.samples.pop_front();
        }
    }

    pub(crate) fn entries(&self) -> Vec<FlightEntry> {
        let entry = |(index, slot): (usize, &Slot)| FlightEntry {
            sequence: self.serial_of(index).0,
            operation: slot.operation.as_recorded(),
            state: slot.state(),
        };
        self.slots.iter().enumerate().map(entry).collect()
    }

    pub(crate) fn history(&mut self) -> History {
        self.note_time();
        let mut made = self.others_tally.clone();
        made.add(Channel::Collectives, self.dropped - self.dropped_others);
        let (mut calls, mut graph_calls, mut graphs) = (Vec::new(), Vec::new(), self.graphs.iter());
        let time = |index| self.samples.get(index).map(|sample: &Sample| sample.at);
        for (index, slot) in self.slots.iter().enumerate() {
            let Serial(sequence) = self.serial_of(index);
            let mut call = Call::new(sequence, &slot.operation, slot.state());
            call.enqueued_at = time(self.samples.partition_point(|it| it.enqueued < sequence));
            if slot.marker.is_some() {
                call.ended_at = time(self.samples.partition_point(|it| it.ended < sequence));
                call.is_grouped = index > 0 && self.slots[index - 1].marker == slot.marker;
                call.position = call.channel().map(|channel| made.add(channel, 1));
            }
            if let Some(graph) =
                (call.kind == OperationKind::GraphLaunch).then(|| graphs.next()).flatten()
            {
                let graph = lock(graph);
                if index == self.ended {
                    graph_calls = graph.numbered(&call, &mut made);
                } else {
                    made.add_all(&graph.tally);
                }
            }
            calls.push(call);
        }
        History { calls, graph_calls, made }
    }

    fn serial_of(&self, index: usize) -> Serial {
        Serial(self.dropped + index as u64 + 1)
    }
}

impl GraphCalls {
    /// Its calls as `launch` runs them, after those that `made` counts. It counts them too.
    fn numbered(&self, launch: &Call, made: &mut Tally) -> Vec<Call> {
        let number = |&(ref operation, is_grouped): &(Operation, bool)| {
            let call = Call::new(launch.sequence, operation, launch.state);
            let position = call.channel().map(|channel| made.add(channel, 1));
            Call { position, is_grouped, enqueued_at: launch.enqueued_at, ..call }
        };
        self.operations.iter().map(number).collect()
    }
}

impl Slot {
    fn state(&self) -> OperationState {
        match self.marker.as_ref().map(|marker| (marker.has_ended(), marker.check())) {
            None => OperationState::Captured,
            Some((_, Err(_))) => OperationState::Failed,
            Some((true, Ok(()))) => OperationState::Done,
            Some((false, Ok(()))) => OperationState::Unfinished,
        }
    }
}
