//! Steps that enqueue work, or record it.

use std::panic;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rccl::Result;
use rccl::hip::ext::{self, sys};
use rccl::hip::{Buffer, Copy2d, Runtime, Stream};

use super::host::Effect;
use super::order::Touches;
use super::program::{Program, View, or_skip, say};
use super::refusals::{Refusal, judge};

impl Program<'_> {
    /// Makes a call that has `effect`, unless the model knows why it must be refused.
    pub fn enqueue(
        &mut self,
        what: &str,
        lane: usize,
        effect: Effect,
        call: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<()> {
        let touches = Touches::of(&effect);
        self.enqueue_on(what, &[(lane, touches)], effect, |streams| call(&streams[0]))
    }

    /// The same for a call on several streams, which are all eager or all recorded.
    pub fn enqueue_on(
        &mut self,
        what: &str,
        parts: &[(usize, Touches)],
        mut effect: Effect,
        call: impl FnOnce(&[Stream]) -> Result<()>,
    ) -> Result<()> {
        let is_recorded = self.is_recorded(parts[0].0);
        let mut reasons = Vec::new();
        for (lane, touches) in parts {
            self.avoid_races(*lane, touches)?;
            reasons.extend(self.obstacles(touches, is_recorded));
        }
        let [lanes, inputs, outputs] = [
            parts.iter().map(|(lane, _)| format!("s{lane}")).collect::<Vec<_>>(),
            effect.inputs.iter().map(ToString::to_string).collect(),
            effect.outputs.iter().map(ToString::to_string).collect(),
        ]
        .map(|names| names.join(" "));
        say!(self, "{lanes}: {what} {inputs} -> {outputs}");

        let streams: Vec<_> = parts.iter().map(|&(lane, _)| self.stream(lane)).collect();
        let outcome = judge(call(&streams), &reasons);
        let mut parts = parts.to_vec();
        match outcome {
            Ok(Some(())) => {
                for (lane, touches) in parts.iter().filter(|(lane, _)| self.lanes[*lane].is_doomed)
                {
                    touches
                        .writes
                        .iter()
                        .for_each(|&block| self.blocks[block].spoiled_by = Some(*lane));
                }
            }
            // A call that reports a failure may have done part of its work, but a capture has no
            // failure that could strike in the middle of one.
            Err(_) if !is_recorded => {
                effect.addend.fill(None);
                parts.iter_mut().for_each(|(_, touches)| touches.follows.clear());
            }
            Err(error) => {
                let held = &mut self.recording.as_mut().unwrap().plan.held;
                parts.iter().for_each(|(_, touches)| held.include(touches));
                return Err(error);
            }
            Ok(None) => return Ok(()),
        }
        parts.iter().for_each(|(lane, touches)| self.order_of(*lane).note(*lane, touches));
        match self.recording.as_mut().filter(|_| is_recorded) {
            Some(open) => {
                parts.iter().for_each(|(_, touches)| open.plan.touches.include(touches));
                open.plan.effects.push(effect);
            }
            None => effect.apply(&mut self.blocks),
        }
        outcome.map(drop)
    }

    fn any_lane_and_view(&mut self) -> Option<(usize, View)> {
        let lane = self.any_lane()?;
        Some((lane, self.any_view(Some(self.lanes[lane].device))?))
    }

    pub fn set(&mut self) -> Result<()> {
        let (lane, view) = or_skip!(self.any_lane_and_view());
        self.set_view(lane, &view)
    }

    pub fn set_view(&mut self, lane: usize, view: &View) -> Result<()> {
        let (View { buffer, span }, len) = (view, view.len());
        let (a, b) = (self.random.u32(..), self.random.u32(..));
        let filled = Effect::set(span, &vec![a; len]);
        match self.random.u8(..8) {
            0 | 1 => self.enqueue("fill", lane, filled, |stream| stream.fill(buffer, a)),
            2 => self.enqueue("foreign fill", lane, filled, |stream| fill_raw(stream, buffer, a)),
            3 if len.is_multiple_of(2) => {
                let effect = Effect::set(span, &[a, b].repeat(len / 2));
                self.enqueue("wide fill", lane, effect, |stream| {
                    stream.fill(&buffer.cast()?, [a, b])
                })
            }
            _ => {
                let values = self.random_values(len);
                let effect = Effect::set(span, &values);
                self.enqueue("upload", lane, effect, |stream| stream.upload_into(&values, buffer))
            }
        }
    }

    pub fn copy(&mut self) -> Result<()> {
        let (lane, own) = or_skip!(self.any_lane_and_view());
        let other = or_skip!(self.any_view(None));
        if own.span.overlaps(&other.span) && !self.one_in(4) {
            return self.allocate();
        }
        let len = own.len().min(other.len());
        let mut ends = [self.part(&own, len)?, self.part(&other, len)?];
        self.random.shuffle(&mut ends);
        let [View { buffer: from, span: source }, View { buffer: to, span: destination }] = &ends;
        if source.overlaps(destination) {
            say!(self, "s{lane}: overlapping copy {source} -> {destination}");
            return judge(self.stream(lane).copy(from, to), &[Refusal::Argument]).map(drop);
        }
        let effect = Effect::add(source, 0, destination);
        if from.device() != to.device() {
            self.enqueue("peer copy", lane, effect, |stream| stream.copy_peer(from, to))
        } else if len > 2 && self.one_in(8) {
            // One row, whose pitch is its own affair.
            let shape = Copy2d::new(1, len).source_pitch(len + 1);
            self.enqueue("2D copy", lane, effect, |stream| stream.copy_2d(from, to, shape))
        } else {
            self.enqueue("copy", lane, effect, |stream| stream.copy(from, to))
        }
    }

    pub fn copy_pinned(&mut self) -> Result<()> {
        let (lane, view) = or_skip!(self.any_lane_and_view());
        let pinned = or_skip!(self.random.choice(&self.pinned)).clone();
        let len = view.len().min(pinned.len());
        let (view, pinned) = (self.part(&view, len)?, self.part(&pinned, len)?);
        if self.random.bool() {
            let effect = Effect::add(&view.span, 0, &pinned.span);
            self.enqueue("copy", lane, effect, |stream| stream.copy(&view.buffer, &pinned.buffer))
        } else {
            let effect = Effect::add(&pinned.span, 0, &view.span);
            self.enqueue("copy", lane, effect, |stream| stream.copy(&pinned.buffer, &view.buffer))
        }
    }

    pub fn launch_kernel(&mut self) -> Result<()> {
        let (lane, view) = or_skip!(self.any_lane_and_view());
        let (kernels, amount) =
            (self.kernels[self.lanes[lane].device].clone(), self.random.u32(..));
        let effect = Effect::add(&view.span, amount, &view.span);
        self.enqueue("kernel", lane, effect, |stream| kernels.add(stream, &view.buffer, amount))
    }

    pub fn run_on_host(&mut self) -> Result<()> {
        let lane = or_skip!(self.any_lane());
        let (stream, ticks, panics) = (self.stream(lane), Arc::clone(&self.ticks), self.one_in(5));
        if panics && !self.is_recorded(lane) {
            self.stall_lane(lane)?;
        }
        say!(self, "s{lane} runs a host closure; panicking: {panics}");
        self.may_fail |= panics;
        let device = stream.device().clone();
        stream.run_on_host(move || {
            let is_refused = device.stream().is_err();
            ticks.fetch_add(is_refused.into(), Ordering::SeqCst);
            if panics {
                panic::resume_unwind(Box::new("on purpose"));
            }
        })?;
        match self.recording.as_mut().filter(|open| open.members.contains(&lane)) {
            Some(open) => open.plan.ticks += 1,
            None => {
                self.expected_ticks += 1;
                self.lanes[lane].is_doomed |= panics;
            }
        }
        Ok(())
    }
}

/// A fill as another library would enqueue it.
fn fill_raw(stream: &Stream, buffer: &Buffer<u32>, value: u32) -> Result<()> {
    let fill = ext::functions(Runtime::get()?).hipMemsetD32Async.unwrap();
    let (address, _current) = (buffer.device_ptr(stream)?, ext::make_current(stream.device())?);
    if !buffer.is_empty() {
        let (start, raw) = (address.as_ptr().cast(), stream.as_raw().cast());
        // SAFETY: it writes the buffer's elements, which `address` keeps for that work.
        let status = unsafe { fill(start, value.cast_signed(), buffer.len(), raw) };
        assert_eq!(status, sys::hipError_t::hipSuccess);
    }
    Ok(())
}
