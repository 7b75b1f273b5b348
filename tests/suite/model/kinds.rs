//! Steps with the memory that bypasses the pool, and with host closures that borrow memory.

use rccl::Result;
use rccl::hip::{Advice, Backend, IpcEvent, MemoryLocation, VirtualBuffer};

use super::host::{Effect, Span};
use super::memory::LENGTHS;
use super::program::{Program, View, or_skip, pick, say};
use super::refusals::{Refusal, judge};
use crate::hip::{has_virtual_memory, is_before_hip_7};
use crate::support::backend;
use rccl::hip::CaptureRule::NotRecordable;

/// The elements of a virtual buffer that the model follows. They lie across the edge of a page.
const WINDOW: usize = 64;

impl Program<'_> {
    /// Memory of any other kind, as a buffer that all the other steps can use.
    pub fn allocate_other_kind(&mut self) -> Result<()> {
        let len = self.random.choice(LENGTHS).unwrap();
        let device = &self.bench.devices[self.random.usize(..self.devices)];
        let choice = self.random.u8(..5);
        let (kind, buffer, span) = match choice {
            0 => {
                let values = self.random_values(len);
                let span = self.add_block(values.iter().copied().map(Some).collect(), None);
                let buffer = device.register_host(values)?;
                self.pinned.push(View { buffer: buffer.clone(), span: span.clone() });
                ("registered", buffer.device_view(device), span)
            }
            1 => {
                let (buffer, span) =
                    (device.alloc_managed(len)?, self.add_block(vec![None; len], None));
                self.managed.push(View { buffer: buffer.clone(), span: span.clone() });
                ("managed", buffer.device_view(device), span)
            }
            2 if has_virtual_memory() => {
                let mut buffer = VirtualBuffer::with_page_size(device, 1 << 22, 1)?;
                buffer.resize(window_start(&buffer) + WINDOW)?;
                let view = buffer.buffer().slice(window_start(&buffer)..)?;
                let span = self.add_block(vec![None; WINDOW], None);
                self.virtuals.push(View { buffer, span: span.clone() });
                ("virtual", view, span)
            }
            3 if backend() != Backend::Nvidia => {
                ("uncached", device.alloc_uncached(len)?, self.add_block(vec![None; len], None))
            }
            _ => (
                "fine-grained",
                device.alloc_fine_grained(len)?,
                self.add_block(vec![None; len], None),
            ),
        };
        say!(self, "{span} is {kind}, on device {}", device.ordinal());
        self.blocks[span.block].host_home = (choice <= 1).then_some(device.ordinal());
        // Before HIP 7, most steps refuse a view of host memory.
        if choice > 1 || !is_before_hip_7() {
            self.views.push(View { buffer, span });
        }
        Ok(())
    }

    /// Earlier views stay valid, and a new one sees what they wrote in the part that never went.
    pub fn resize(&mut self) -> Result<()> {
        let index = or_skip!(pick(&mut self.random, &self.virtuals, |_| true));
        let View { buffer, span } = &mut self.virtuals[index];
        let start = window_start(buffer);
        let len = self.random.choice([0, start + 1, start + WINDOW, 3 * start]).unwrap();
        buffer.resize(len)?;
        span.range.end = span.range.end.min(len.saturating_sub(start));
        let span: Span = span.clone();
        let view =
            (!span.range.is_empty()).then(|| buffer.buffer().slice(start..start + span.range.end));
        say!(self, "resize to {len}, which leaves {span}");
        self.views.extend(view.transpose()?.map(|buffer| View { buffer, span }));
        Ok(())
    }

    pub fn use_managed(&mut self) -> Result<()> {
        let View { buffer, span } = or_skip!(self.random.choice(&self.managed)).clone();
        let stream_id = or_skip!(self.any_stream());
        let stream = self.stream(stream_id);
        let place = if self.random.bool() { MemoryLocation::Host } else { stream.device().into() };
        say!(self, "s{stream_id} advises and prefetches {span} to {place:?}");
        buffer.advise(Advice::PreferredLocation(self.random.bool().then(|| place.clone())))?;
        if self.is_recorded(stream_id) {
            return judge(stream.prefetch(&buffer, place), &[Refusal::Rule(NotRecordable)])
                .map(drop);
        }
        let reads = Effect { inputs: vec![span], ..Effect::default() };
        self.enqueue("prefetch", stream_id, reads, |stream| stream.prefetch(&buffer, place))
    }

    pub fn add_on_host(&mut self) -> Result<()> {
        let whole = or_skip!(self.random.choice(&self.pinned)).clone();
        let (stream_id, len) = (or_skip!(self.any_stream()), self.random.usize(..=whole.len()));
        let (View { buffer, span }, amount) = (self.part(&whole, len)?, self.random.u32(..));
        self.enqueue("host closure", stream_id, Effect::add(&span, amount, &span), |stream| {
            stream.run_on_host_with(buffer, move |numbers| {
                numbers.iter_mut().for_each(|number| *number = number.wrapping_add(amount));
            })
        })
    }

    /// No other process waits for it, but it must outlive its record and keep that stream.
    pub fn record_ipc(&mut self) -> Result<()> {
        let stream_id = or_skip!(self.any_stream());
        say!(self, "s{stream_id} records an event for other processes");
        let stream = self.stream(stream_id);
        let event = IpcEvent::new(stream.device())?;
        let reasons = self.is_recorded(stream_id).then_some(Refusal::Rule(NotRecordable));
        judge(stream.record_ipc(&event), reasons.as_slice())?;
        if self.random.bool() {
            self.forgotten.push(Box::new(event));
        }
        Ok(())
    }
}

fn window_start(buffer: &VirtualBuffer<u32>) -> usize {
    buffer.page_size() / size_of::<u32>() - WINDOW / 2
}
