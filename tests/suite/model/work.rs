//! Steps that enqueue work, or record it.

use std::collections::BTreeSet;
use std::panic;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rccl::Result;
use rccl::hip::ext::{self, sys};
use rccl::hip::{Backend, Buffer, Copy2d, Runtime, Stream};

use super::host::Effect;
use super::order::{Order, Touches};
use super::program::{Program, View, or_skip, say};
use super::refusals::{Refusal, judge};
use crate::hip::records_cooperative_launches;
use crate::support::backend;

impl Program<'_> {
    /// Makes a call that has `effect`, unless the model knows why it must be refused.
    pub fn enqueue(
        &mut self,
        what: &str,
        stream_id: usize,
        effect: Effect,
        call: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<()> {
        let touches = Touches::of(&effect);
        self.enqueue_on(what, &[(stream_id, touches)], effect, |streams| call(&streams[0]))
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
        if is_recorded && self.may_bounce(what, &parts[0]) {
            return Ok(());
        }
        let mut reasons = Vec::new();
        for (stream_id, touches) in parts {
            self.avoid_races(*stream_id, touches)?;
            reasons.extend(self.obstacles(touches, is_recorded));
        }
        let [names, inputs, outputs] = [
            parts.iter().map(|(stream_id, _)| format!("s{stream_id}")).collect::<Vec<_>>(),
            effect.inputs.iter().map(ToString::to_string).collect(),
            effect.outputs.iter().map(ToString::to_string).collect(),
        ]
        .map(|names| names.join(" "));
        say!(self, "{names}: {what} {inputs} -> {outputs}");

        let streams: Vec<_> = parts.iter().map(|&(stream_id, _)| self.stream(stream_id)).collect();
        let outcome = judge(call(&streams), &reasons);
        let mut parts = parts.to_vec();
        match outcome {
            Ok(Some(())) => {
                for (stream_id, touches) in
                    parts.iter().filter(|(stream_id, _)| self.streams[*stream_id].is_doomed)
                {
                    touches
                        .writes
                        .iter()
                        .for_each(|&block| self.blocks[block].spoiled_by = Some(*stream_id));
                }
            }
            // A call that reports a failure may have done part of its work, but a capture has no
            // failure that could strike in the middle of one.
            Err(_) if !is_recorded => {
                effect.addend.fill(None);
                parts.iter_mut().for_each(|(_, touches)| touches.follows.clear());
            }
            Err(error) => {
                let held = &mut self.open_capture.as_mut().unwrap().plan.held;
                parts.iter().for_each(|(_, touches)| held.include(touches));
                return Err(error);
            }
            Ok(None) => return Ok(()),
        }
        let note = if outcome.is_ok() { Order::note } else { Order::note_attempt };
        for (stream_id, touches) in &parts {
            note(self.order_of(*stream_id), *stream_id, touches);
        }
        match self.open_capture.as_mut().filter(|_| is_recorded) {
            Some(open) => {
                parts.iter().for_each(|(_, touches)| open.plan.touches.include(touches));
                open.plan.effects.push(effect);
            }
            None => effect.apply(&mut self.blocks),
        }
        outcome.map(drop)
    }

    /// Whether it may allocate a bounce buffer. The model cannot see where, and so which buffers of
    /// other graphs that spoils. `hip::placements` captures such work.
    fn may_bounce(&self, what: &str, (stream_id, touches): &(usize, Touches)) -> bool {
        let homes = |blocks: &BTreeSet<usize>| -> Vec<usize> {
            blocks.iter().filter_map(|&block| self.blocks[block].host_home).collect()
        };
        let homes = [homes(&touches.reads), homes(&touches.writes)].concat();
        let has_foreign = homes.iter().any(|&home| home != self.streams[*stream_id].device);
        let is_within_host =
            matches!(what, "upload" | "wide fill") || what.contains("copy") && homes.len() > 1;
        backend() != Backend::Nvidia
            && (has_foreign && is_within_host || what.contains("peer") && !homes.is_empty())
    }

    fn any_stream_and_view(&mut self) -> Option<(usize, View)> {
        let stream_id = self.any_stream()?;
        Some((stream_id, self.any_view(Some(self.streams[stream_id].device))?))
    }

    pub fn set(&mut self) -> Result<()> {
        let (stream_id, view) = or_skip!(self.any_stream_and_view());
        self.set_view(stream_id, &view)
    }

    pub fn set_view(&mut self, stream_id: usize, view: &View) -> Result<()> {
        let (View { buffer, span }, len) = (view, view.len());
        let (a, b) = (self.random.u32(..), self.random.u32(..));
        let filled = Effect::set(span, &vec![a; len]);
        match self.random.u8(..8) {
            0 | 1 => self.enqueue("fill", stream_id, filled, |stream| stream.fill(buffer, a)),
            2 => self
                .enqueue("foreign fill", stream_id, filled, |stream| fill_raw(stream, buffer, a)),
            3 if len.is_multiple_of(2) => {
                let effect = Effect::set(span, &[a, b].repeat(len / 2));
                self.enqueue("wide fill", stream_id, effect, |stream| {
                    stream.fill(&buffer.cast()?, [a, b])
                })
            }
            _ => {
                let values = self.random_values(len);
                let effect = Effect::set(span, &values);
                self.enqueue("upload", stream_id, effect, |stream| {
                    stream.upload_into(&values, buffer)
                })
            }
        }
    }

    pub fn copy(&mut self) -> Result<()> {
        let (stream_id, own) = or_skip!(self.any_stream_and_view());
        let other = or_skip!(self.any_view(None));
        if own.span.overlaps(&other.span) && !self.one_in(4) {
            return self.allocate();
        }
        let len = own.len().min(other.len());
        let mut ends = [self.part(&own, len)?, self.part(&other, len)?];
        self.random.shuffle(&mut ends);
        let [View { buffer: from, span: source }, View { buffer: to, span: destination }] = &ends;
        if source.overlaps(destination) {
            say!(self, "s{stream_id}: overlapping copy {source} -> {destination}");
            return judge(self.stream(stream_id).copy(from, to), &[Refusal::Argument]).map(drop);
        }
        let effect = Effect::add(source, 0, destination);
        if from.device() != to.device() && len > 2 && self.one_in(4) {
            let shape = Copy2d::new(1, len).source_pitch(len + 1);
            self.enqueue("2D peer copy", stream_id, effect, |stream| {
                stream.copy_2d_peer(from, to, shape)
            })
        } else if from.device() != to.device() {
            self.enqueue("peer copy", stream_id, effect, |stream| stream.copy_peer(from, to))
        } else if len > 2 && self.one_in(8) {
            // One row, whose pitch is its own affair.
            let shape = Copy2d::new(1, len).source_pitch(len + 1);
            self.enqueue("2D copy", stream_id, effect, |stream| stream.copy_2d(from, to, shape))
        } else {
            self.enqueue("copy", stream_id, effect, |stream| stream.copy(from, to))
        }
    }

    pub fn copy_pinned(&mut self) -> Result<()> {
        let (stream_id, view) = or_skip!(self.any_stream_and_view());
        let pinned = or_skip!(self.random.choice(&self.pinned)).clone();
        let len = view.len().min(pinned.len());
        let (view, pinned) = (self.part(&view, len)?, self.part(&pinned, len)?);
        if view.span.overlaps(&pinned.span) {
            say!(self, "s{stream_id}: overlapping copy {} -> {}", view.span, pinned.span);
            let copied = self.stream(stream_id).copy(&view.buffer, &pinned.buffer);
            return judge(copied, &[Refusal::Argument]).map(drop);
        }
        if self.random.bool() {
            let effect = Effect::add(&view.span, 0, &pinned.span);
            self.enqueue("copy", stream_id, effect, |stream| {
                stream.copy(&view.buffer, &pinned.buffer)
            })
        } else {
            let effect = Effect::add(&pinned.span, 0, &view.span);
            self.enqueue("copy", stream_id, effect, |stream| {
                stream.copy(&pinned.buffer, &view.buffer)
            })
        }
    }

    pub fn launch_kernel(&mut self) -> Result<()> {
        let (stream_id, view) = or_skip!(self.any_stream_and_view());
        let (kernels, amount) =
            (self.kernels[self.streams[stream_id].device].clone(), self.random.u32(..));
        let effect = Effect::add(&view.span, amount, &view.span);
        let can_be_cooperative =
            view.len() < 1000 && (records_cooperative_launches() || !self.is_recorded(stream_id));
        if can_be_cooperative && self.one_in(6) {
            return self.enqueue("cooperative kernel", stream_id, effect, |stream| {
                kernels.add_cooperatively(stream, &view.buffer, amount)
            });
        }
        self.enqueue("kernel", stream_id, effect, |stream| {
            kernels.add(stream, &view.buffer, amount)
        })
    }

    pub fn run_on_host(&mut self) -> Result<()> {
        let stream_id = or_skip!(self.any_stream());
        let (stream, ticks, panics) =
            (self.stream(stream_id), Arc::clone(&self.ticks), self.one_in(5));
        if panics && !self.is_recorded(stream_id) {
            self.stall_stream(stream_id)?;
        }
        say!(self, "s{stream_id} runs a host closure; panicking: {panics}");
        self.may_fail |= panics;
        let device = stream.device().clone();
        stream.run_on_host(move || {
            let is_refused = device.stream().is_err();
            ticks.fetch_add(is_refused.into(), Ordering::SeqCst);
            if panics {
                panic::resume_unwind(Box::new("on purpose"));
            }
        })?;
        match self.open_capture.as_mut().filter(|open| open.members.contains(&stream_id)) {
            Some(open) => open.plan.ticks += 1,
            None => {
                self.expected_ticks += 1;
                self.streams[stream_id].is_doomed |= panics;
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
