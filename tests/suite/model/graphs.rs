//! Steps that capture, launch and update graphs.

use std::panic::{self, AssertUnwindSafe};

use rccl::hip::{CaptureMode, CaptureOptions, Graph, Stream};
use rccl::{Error, Result};

use super::host::{Effect, overlap};
use super::order::{Order, Sequence, Touches};
use super::program::{Program, or_skip, pick, say};
use super::refusals::{Refusal, judge, tolerate};
use crate::support::on_another_thread;

/// What a capture recorded. Its number is its place in `Program::plans`.
#[derive(Clone, Default)]
pub struct Plan {
    pub device: usize,
    /// The number of the first plan that used its pool.
    pub pool: usize,
    pub effects: Vec<Effect>,
    pub touches: Touches,
    /// What calls that failed may have had the graph hold.
    pub held: Touches,
    pub ticks: usize,
}

pub struct OpenCapture {
    pub plan: Plan,
    pub mode: CaptureMode,
    /// The origin, then the forks.
    pub members: Vec<usize>,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Closure,
    FailingClosure,
    PanickingClosure,
    /// Begun on this thread, and continued and ended on others.
    Guard,
    DroppedGuard,
    ForgottenGuard,
}

/// The payload of a panic that is part of the program.
struct OnPurpose;

impl Program<'_> {
    pub fn capture(&mut self) -> Result<()> {
        use Style::*;
        let stream_id = or_skip!(self.eager_stream(None));
        let (device, number) = (self.streams[stream_id].device, self.plans.len());
        let rare = [FailingClosure, PanickingClosure, DroppedGuard, ForgottenGuard];
        let style =
            self.random.choice([[Closure, Guard].repeat(10), rare.into()].concat()).unwrap();
        let modes = [CaptureMode::Relaxed, CaptureMode::ThreadLocal, CaptureMode::Global];
        let may_be_global = self.bench.is_alone && style != ForgottenGuard;
        let mode = modes[self.random.usize(..2 + usize::from(may_be_global))];

        let shared = pick(&mut self.random, &self.pools, |pool| pool.2 == device);
        let shared = shared.filter(|_| style != ForgottenGuard && !self.one_in(6));
        let (handle, pool) = match shared {
            Some(index) => (self.pools[index].0.clone(), self.pools[index].1),
            None => (self.bench.devices[device].graph_pool(), number),
        };
        if shared.is_none() && style != ForgottenGuard {
            self.pools.push((handle.clone(), pool, device));
        }
        say!(self, "s{stream_id} captures g{number} in pool {pool}: {style:?}, {mode:?}");
        let plan = Plan { device, pool, ..Plan::default() };
        let open_capture = OpenCapture { plan, mode, members: Vec::new(), order: Order::default() };
        let options = CaptureOptions::new().mode(mode).pool(&handle);

        let ended = self.record(stream_id, style, options, open_capture);
        let Some(OpenCapture { plan, members, .. }) = self.open_capture.take() else {
            return ended.map(drop);
        };
        self.plans.push(plan);
        members
            .iter()
            .for_each(|&stream_id| self.streams[stream_id].is_stuck = style == ForgottenGuard);
        let Some(ended) = ended.transpose() else { return Ok(()) };
        let graph = or_skip!(judge(ended, &self.obstacles_to_graph(number))?);
        self.execs.push((graph.instantiate()?, number));
        self.graphs.push((graph, number));
        Ok(())
    }

    /// Returns no graph if the style discards it.
    fn record(
        &mut self,
        stream_id: usize,
        style: Style,
        options: CaptureOptions,
        open_capture: OpenCapture,
    ) -> Result<Option<Graph>> {
        let mut stream: Stream = self.stream(stream_id);
        let steps = if self.one_in(4) { 1 } else { self.random.usize(..8) };
        let begin = |program: &mut Self| {
            program.open_capture = Some(open_capture);
            program.enter_recording(stream_id);
            (0..steps).for_each(|_| program.step());
        };
        if matches!(style, Style::Guard | Style::DroppedGuard | Style::ForgottenGuard) {
            let mut guard = stream.begin_capture(options)?;
            guard.with(|_| begin(self));
            on_another_thread(|| guard.with(|_| (0..steps).for_each(|_| self.step())));
            match style {
                Style::Guard => return on_another_thread(|| guard.end()).map(Some),
                Style::DroppedGuard => drop(guard),
                _ => self.forgotten.push(Box::new(guard)),
            }
            return Ok(None);
        }
        let capture = AssertUnwindSafe(|| {
            stream.capture_with(options, |_| {
                begin(self);
                (0..steps).for_each(|_| self.step());
                match style {
                    Style::FailingClosure => Err(None),
                    Style::PanickingClosure => panic::resume_unwind(Box::new(OnPurpose)),
                    _ => Ok::<(), Option<Error>>(()),
                }
            })
        });
        match panic::catch_unwind(capture) {
            Ok(Ok((graph, ()))) => Ok(Some(graph)),
            Ok(Err(error)) => error.map_or(Ok(None), Err),
            Err(payload) if payload.is::<OnPurpose>() => Ok(None),
            Err(payload) => panic::resume_unwind(payload),
        }
    }

    /// A stream is drained as it enters.
    pub fn enter_recording(&mut self, stream_id: usize) {
        if !self.is_recorded(stream_id) {
            self.order.host_saw_stream(stream_id);
            self.open_capture.as_mut().unwrap().members.push(stream_id);
        }
    }

    pub fn fork(&mut self) -> Result<()> {
        let open = or_skip!(&self.open_capture);
        let (from, device) = (*self.random.choice(&open.members).unwrap(), open.plan.device);
        let stream_id = or_skip!(self.eager_stream(Some(device)));
        say!(self, "s{stream_id} forks from s{from}");
        self.stream(stream_id).wait_stream(&self.stream(from))?;
        self.enter_recording(stream_id);
        let order = self.order_of(stream_id);
        order.wait(stream_id, &order.now(from));
        Ok(())
    }

    /// Why every call on a graph of this plan fails.
    fn obstacles_to_graph(&self, plan: usize) -> Vec<Refusal> {
        self.obstacles(&self.plans[plan].touches, true)
    }

    pub fn instantiate(&mut self) -> Result<()> {
        let (graph, plan) = or_skip!(self.random.choice(&self.graphs));
        say!(self, "instantiate g{plan}");
        let exec = or_skip!(judge(graph.instantiate(), &self.obstacles_to_graph(*plan))?);
        self.execs.push((exec, *plan));
        Ok(())
    }

    pub fn update(&mut self) -> Result<()> {
        let index = or_skip!(pick(&mut self.random, &self.execs, |_| true));
        let &(ref graph, new) = or_skip!(self.random.choice(&self.graphs));
        let old = self.execs[index].1;
        say!(self, "update an executable of g{old} to g{new}");
        let mut reasons = self.obstacles_to_graph(new);
        if self.plans[old].device != self.plans[new].device {
            reasons.push(Refusal::Argument);
        }
        or_skip!(judge(self.execs[index].0.update(graph), &reasons)?);
        self.execs[index].1 = new;
        Ok(())
    }

    pub fn launch_graph(&mut self) -> Result<()> {
        let index = or_skip!(pick(&mut self.random, &self.execs, |_| true));
        let number = self.execs[index].1;
        let Plan { device, pool, effects, mut touches, held, ticks } = self.plans[number].clone();
        let stream_id = or_skip!(self.eager_stream(Some(device)));

        let captured_blocks = || {
            self.blocks.iter().enumerate().filter_map(|(index, block)| {
                Some((index, block.captured.as_ref().filter(|captured| captured.pool == pool)?))
            })
        };
        let own: Vec<_> =
            captured_blocks().filter(|(_, captured)| captured.plan == number).collect();
        // Its own blocks, and those of other graphs that lie where they do.
        let overwritten: Vec<_> = captured_blocks()
            .filter(|(_, captured)| {
                own.iter().any(|(_, own)| overlap(&own.addresses, &captured.addresses))
            })
            .map(|(block, captured)| (block, captured.plan == number))
            .collect();
        for (block, _) in own {
            touches.reads.remove(&block);
            touches.writes.remove(&block);
        }
        let reasons = self.obstacles(&touches, false);
        touches.follows.insert(Sequence::Pool(pool));
        // The crates must order the launch after the users of other graphs' blocks.
        touches.writes.extend(overwritten.iter().filter(|(_, is_own)| *is_own).map(|own| own.0));
        self.avoid_races(stream_id, &touches)?;
        touches.writes.extend(overwritten.iter().map(|&(block, _)| block));

        say!(self, "s{stream_id} launches g{number}");
        let launched = judge(self.stream(stream_id).launch_graph(&self.execs[index].0), &reasons);
        self.has_failed_launch |= launched.is_err();
        or_skip!(tolerate(launched, &self.obstacles(&held, false))?.flatten());
        self.order.note(stream_id, &touches);
        for (block, is_own) in overwritten {
            self.blocks[block].values.fill(None);
            self.blocks[block].captured.as_mut().unwrap().is_valid = is_own;
        }
        effects.iter().for_each(|effect| effect.apply(&mut self.blocks));
        self.expected_ticks += ticks;
        Ok(())
    }
}
