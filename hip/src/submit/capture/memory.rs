//! Allocating and using memory in a capture.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Capture, ORIGIN};
use crate::base::{Call, Result};
use crate::memory::{Allocation, GuardedMemory, GuardedUse, Source};
use crate::track::{Access, Timeline};

impl Capture {
    /// Returns an allocation and its address.
    ///
    /// A fork that reuses the origin's memory must wait for the origin. If the origin may hold a
    /// collective, that could deadlock, so the fork gets an isolated block instead.
    pub(crate) fn allocate(
        &self,
        timeline: &Timeline,
        bytes: usize,
    ) -> Result<(Arc<Allocation>, usize)> {
        let member = self.position_of(timeline).unwrap_or(ORIGIN);
        self.with_state(|state| {
            let caught_up_to = state.caught_up_to[member];
            let is_isolated = state.has_collective && caught_up_to < state.resources.pool.now();
            let allocate = |is_isolated| state.resources.footprint.allocate(bytes, is_isolated);
            let captured = match allocate(is_isolated) {
                Err(_) if is_isolated => allocate(false),
                outcome => outcome,
            }?;
            if caught_up_to < captured.block.freed_at {
                self.add_edge(state, ORIGIN, member)?;
            }
            let address = captured.block.range.start;
            Ok((Allocation::new(Source::Captured(Box::new(captured))), address))
        })
    }

    /// Like [`allocate`](Self::allocate), for a call's own use on that stream.
    pub(crate) fn allocate_scratch(
        &self,
        timeline: &Timeline,
        bytes: usize,
    ) -> Result<(Arc<Allocation>, usize)> {
        let member = self.position_of(timeline).unwrap_or(ORIGIN);
        let reuse = |allocation: &Arc<Allocation>| {
            let range = &allocation.graph_allocation()?.block.range;
            let is_free = Arc::strong_count(allocation) == 1;
            (is_free && range.len() >= bytes).then(|| (Arc::clone(allocation), range.start))
        };
        let earlier = self.with_state(|state| {
            Ok(state.scratch.entry(member).or_default().iter().find_map(reuse))
        })?;
        if let Some(earlier) = earlier {
            return Ok(earlier);
        }
        let (allocation, address) = self.allocate(timeline, bytes)?;
        self.with_state(|state| {
            state.scratch.entry(member).or_default().push(Arc::clone(&allocation));
            Ok((allocation, address))
        })
    }

    /// A host closure has its memory to itself, so it is ordered with the other branches' uses.
    pub(crate) fn use_guarded(
        &self,
        call: Call,
        timeline: &Timeline,
        memory: &Arc<GuardedMemory>,
        kind: GuardedUse,
    ) -> Result<()> {
        let member = self.member(call, timeline)?;
        self.with_state(|state| {
            state.resources.hold_guarded(memory, kind);
            let users = state.guarded_users.entry(Arc::as_ptr(memory).addr()).or_default();
            users.entry(member).and_modify(|known| *known = known.merge(kind)).or_insert(kind);
            let conflicts = |other: GuardedUse| kind.merge(other) == GuardedUse::Closure;
            let rivals = users.iter().filter(|&(&user, &other)| user != member && conflicts(other));
            let rivals: Vec<_> = rivals.map(|(&user, _)| user).collect();
            rivals.into_iter().try_for_each(|rival| self.add_edge(state, rival, member))
        })
    }

    pub(crate) fn use_allocation(
        &self,
        call: Call,
        timeline: &Timeline,
        allocation: &Arc<Allocation>,
        access: Access,
    ) -> Result<()> {
        let member = self.member(call, timeline)?;
        self.with_state(|state| {
            if let Some(earlier) = allocation.unfinished_earlier_use() {
                state.resources.footprint.note_earlier_owner(earlier);
            }
            match allocation
                .graph_allocation()
                .filter(|captured| state.resources.footprint.has_allocated(captured))
            {
                Some(captured) if member != ORIGIN => {
                    if state.caught_up_to[member] < captured.block.freed_at {
                        self.add_edge(state, ORIGIN, member)?;
                    }
                    if !captured.is_held.swap(true, Ordering::Relaxed) {
                        state.held_blocks.push(Arc::clone(&captured.block));
                    }
                }
                Some(_) => {}
                None => state.resources.hold_allocation(allocation),
            }
            if access == Access::Write
                && let Entry::Vacant(entry) = state.written.entry(Arc::as_ptr(allocation).addr())
            {
                entry.insert(Arc::downgrade(allocation));
                allocation.note_writing_graph(&state.resources.launches);
            }
            Ok(())
        })
    }
}
