//! Steps that allocate and view memory, and that compare it with the model.

use std::mem;

use rccl::Result;
use rccl::hip::{Buffer, PinnedBuffer};

use super::host::{Block, Effect, GraphAllocation, Guard, Span};
use super::order::Touches;
use super::program::{Program, View, or_skip, pick, say};
use super::refusals::{Refusal, judge, tolerate};

/// Few sizes, so that freed blocks are often reused.
pub const LENGTHS: [usize; 6] = [1, 6, 64, 64, 66, 300];
/// More than one chunk of a stream's staging memory.
const LONG: usize = 540_000;

pub trait Sliced: Sized {
    fn sliced(&self, start: usize, end: usize) -> Result<Self>;
}

impl Sliced for Buffer<u32> {
    fn sliced(&self, start: usize, end: usize) -> Result<Self> {
        self.to_bytes().slice(4 * start..4 * end)?.cast()
    }
}

impl Sliced for PinnedBuffer<u32> {
    fn sliced(&self, start: usize, end: usize) -> Result<Self> {
        self.slice(start..end)
    }
}

impl<B> View<B> {
    pub fn len(&self) -> usize {
        self.span.range.len()
    }
}

impl Program<'_> {
    /// Recent views are likelier, so that work builds on work.
    pub fn any_view(&mut self, device: Option<usize>) -> Option<View> {
        let fits = |view: &View| device.is_none_or(|own| own == view.buffer.device().ordinal());
        let draws = [(); 2].map(|()| pick(&mut self.random, &self.views, fits));
        Some(self.views[draws.into_iter().max()??].clone())
    }

    /// `len` elements from anywhere in the view.
    pub fn part<B: Sliced>(&mut self, view: &View<B>, len: usize) -> Result<View<B>> {
        let start = self.random.usize(..=view.len() - len);
        let first = view.span.range.start + start;
        let span = Span { block: view.span.block, range: first..first + len };
        Ok(View { buffer: view.buffer.sliced(start, start + len)?, span })
    }

    pub fn random_values(&mut self, len: usize) -> Vec<u32> {
        (0..len).map(|_| self.random.u32(..)).collect()
    }

    pub fn add_block(
        &mut self,
        values: Vec<Option<u32>>,
        captured: Option<GraphAllocation>,
    ) -> Span {
        let span = Span { block: self.blocks.len(), range: 0..values.len() };
        self.blocks.push(Block {
            values,
            captured,
            host_home: None,
            guard: None,
            spoiled_by: None,
        });
        span
    }

    pub fn allocate(&mut self) -> Result<()> {
        let stream_id = or_skip!(self.any_stream());
        let len = if self.one_in(4000) { LONG } else { self.random.choice(LENGTHS).unwrap() };
        let buffer = self.stream(stream_id).alloc::<u32>(len)?;
        let captured =
            self.open_capture.as_ref().filter(|_| self.is_recorded(stream_id)).map(|open| {
                GraphAllocation {
                    plan: self.plans.len(),
                    pool: open.plan.pool,
                    addresses: buffer.address()..buffer.address() + buffer.size_in_bytes(),
                    is_valid: false,
                }
            });
        let view = View { span: self.add_block(vec![None; len], captured), buffer };
        say!(self, "s{stream_id} allocates {} at {:#x}", view.span, view.buffer.address());
        self.views.push(view.clone());

        // The first use is often on another stream, which the pool must order after the last owner's.
        let first_user = if self.random.bool() { self.any_stream() } else { None };
        let device = self.streams[stream_id].device;
        let stream_id =
            first_user.filter(|&other| self.streams[other].device == device).unwrap_or(stream_id);
        if self.one_in(8) { Ok(()) } else { self.set_view(stream_id, &view) }
    }

    pub fn allocate_pinned(&mut self) -> Result<()> {
        let len = self.random.choice(LENGTHS).unwrap();
        let home = self.random.usize(..self.devices);
        let buffer = self.bench.devices[home].alloc_pinned(len)?;
        let span = self.add_block(vec![Some(0); len], None);
        self.blocks[span.block].host_home = Some(home);
        say!(self, "{span} is pinned");
        self.pinned.push(View { buffer, span });
        Ok(())
    }

    pub fn slice(&mut self) -> Result<()> {
        let whole = or_skip!(self.any_view(None));
        let len = self.random.usize(..=whole.len());
        let part = self.part(&whole, len)?;
        say!(self, "view {}", part.span);
        self.views.push(part);
        Ok(())
    }

    pub fn download(&mut self) -> Result<()> {
        let view = or_skip!(self.any_view(None));
        self.check_view(&view)
    }

    pub fn check_view(&mut self, view: &View) -> Result<()> {
        let stream_id = or_skip!(self.eager_stream(Some(view.buffer.device().ordinal())));
        if let Some(writer) = self.blocks[view.span.block].spoiled_by {
            return self.check_spoiled(view, stream_id, writer);
        }
        let touches = Touches { reads: [view.span.block].into(), ..Touches::default() };
        self.avoid_races(stream_id, &touches)?;
        say!(self, "s{stream_id} downloads {}", view.span);
        self.stalls.clear();
        let reasons = [self.obstacles(&touches, false), self.obstacles_to_waiting()].concat();
        // A download that fails may have enqueued its copy.
        self.order.note_attempt(stream_id, &touches);
        let found = or_skip!(judge(self.stream(stream_id).download(&view.buffer), &reasons)?);
        assert!(!self.streams[stream_id].is_doomed, "the download hid a failure");
        view.span.assert_holds(&self.blocks, &found);
        self.order.host_saw_stream(stream_id);
        Ok(())
    }

    /// Even a stream that never waited for the failed one must not read what that wrote.
    fn check_spoiled(&mut self, view: &View, stream_id: usize, writer: usize) -> Result<()> {
        let failed =
            or_skip!(self.streams[writer].stream.as_ref().filter(|_| self.open_capture.is_none()));
        say!(self, "s{stream_id} downloads {}, which s{writer} spoiled", view.span);
        judge(failed.synchronize(), &[Refusal::Aborted])?;
        // An abort can end that wait before the closure has panicked. The download would then race.
        let is_aborted = self.teams.iter().any(|team| team.ending == Some(Refusal::Aborted));
        if is_aborted && stream_id != writer {
            return Ok(());
        }
        judge(self.stream(stream_id).download(&view.buffer), &[Refusal::Aborted]).map(drop)
    }

    pub fn check_pinned(&mut self, view: &View<PinnedBuffer<u32>>) -> Result<()> {
        let guard = or_skip!(self.guard(view, Guard::Read, view.buffer.read())?);
        view.span.assert_holds(&self.blocks, &guard);
        if self.one_in(24) {
            self.forget_guard(view, Guard::Read, guard);
        }
        Ok(())
    }

    pub fn open_guard(&mut self) -> Result<()> {
        let view = or_skip!(self.random.choice(&self.pinned)).clone();
        if self.random.bool() {
            return self.check_pinned(&view);
        }
        let mut guard = or_skip!(self.guard(&view, Guard::Write, view.buffer.write())?);
        view.span.assert_holds(&self.blocks, &guard);
        let values = self.random_values(view.len());
        guard.copy_from_slice(&values);
        Effect::set(&view.span, &values).apply(&mut self.blocks);
        if self.one_in(24) {
            self.forget_guard(&view, Guard::Write, guard);
        }
        Ok(())
    }

    fn guard<B, G>(&mut self, view: &View<B>, kind: Guard, opened: Result<G>) -> Result<Option<G>> {
        say!(self, "open a {kind:?} guard of {}", view.span);
        let guard = match (self.blocks[view.span.block].guard, kind) {
            (None, _) | (Some(Guard::Read), Guard::Read) => {
                tolerate(opened, &self.obstacles_to_waiting())?
            }
            _ => judge(opened, &[Refusal::State])?,
        };
        Ok(guard.inspect(|_| self.order.host_saw_uses_of(view.span.block)))
    }

    fn forget_guard<B, G>(&mut self, view: &View<B>, kind: Guard, guard: G) {
        say!(self, "forget the guard");
        self.blocks[view.span.block].guard = Some(kind);
        mem::forget(guard);
    }
}
