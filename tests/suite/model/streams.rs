//! Steps on streams and events, and the waits that keep a program free of races.

use std::sync::mpsc;
use std::time::Duration;

use rccl::hip::CaptureRule::{CapturedEvent, OutsideClosure, OutsideDependency};
use rccl::hip::{Event, Stream};
use rccl::{Error, Result};

use super::order::{Clock, MOST_STREAMS, Order, Touches};
use super::program::{Program, or_skip, pick, say};
use super::refusals::{Refusal, judge, tolerate};

/// A stall ends by itself after this, in case a step blocks behind it.
const LONGEST_STALL: Duration = Duration::from_millis(2);

/// A stream, which stays in the model after its handle is gone.
pub struct Lane {
    pub device: usize,
    pub stream: Option<Stream>,
    /// What others wait for once the stream is gone.
    pub last_event: Result<Event>,
    /// Whether the guard of its capture was forgotten.
    pub is_stuck: bool,
    /// Whether its work comes after a host closure that panics, and so is certain to fail.
    pub is_doomed: bool,
}

#[derive(Clone)]
pub struct Point {
    event: Event,
    clock: Clock,
    /// The plan whose capture it was recorded in.
    plan: Option<usize>,
    is_doomed: bool,
}

impl Program<'_> {
    pub fn stream(&self, lane: usize) -> Stream {
        self.lanes[lane].stream.clone().unwrap()
    }

    pub fn is_recorded(&self, lane: usize) -> bool {
        self.recording.as_ref().is_some_and(|open| open.members.contains(&lane))
    }

    /// A stream that takes work. In a capture it is usually a member.
    pub fn any_lane(&mut self) -> Option<usize> {
        match &self.recording {
            Some(open) if self.random.u8(..6) > 0 => self.random.choice(&open.members).copied(),
            _ => self.eager_lane(None),
        }
    }

    pub fn eager_lane(&mut self, device: Option<usize>) -> Option<usize> {
        let fits = |&index: &usize| {
            let lane = &self.lanes[index];
            let is_open = lane.stream.is_some() && !lane.is_stuck && !self.is_recorded(index);
            is_open && device.is_none_or(|device| device == lane.device)
        };
        let fitting: Vec<_> = (0..self.lanes.len()).filter(fits).collect();
        self.random.choice(fitting)
    }

    pub fn order_of(&mut self, lane: usize) -> &mut Order {
        match &mut self.recording {
            Some(open) if open.members.contains(&lane) => &mut open.order,
            _ => &mut self.order,
        }
    }

    /// Makes the stream wait for whatever this work would race with.
    pub fn avoid_races(&mut self, lane: usize, touches: &Touches) -> Result<()> {
        while let Some(rival) = self.order_of(lane).rival(lane, touches) {
            say!(self, "s{lane} waits for s{rival}");
            let Lane { stream, last_event, .. } = &self.lanes[rival];
            match stream {
                Some(stream) => self.stream(lane).wait_stream(stream)?,
                None => self.stream(lane).wait(last_event.as_ref().map_err(Error::clone)?)?,
            }
            self.lanes[lane].is_doomed |= self.lanes[rival].is_doomed;
            let order = self.order_of(lane);
            order.wait(lane, &order.now(rival));
        }
        Ok(())
    }

    pub fn add_lane(&mut self, stream: Stream) -> usize {
        self.lanes.push(Lane {
            device: stream.device().ordinal(),
            stream: Some(stream),
            last_event: Err(Error::invalid_state("the stream is still open")),
            is_stuck: false,
            is_doomed: false,
        });
        self.lanes.len() - 1
    }

    pub fn create_stream(&mut self) -> Result<()> {
        if self.lanes.len() < MOST_STREAMS {
            let device = self.lanes.len() % self.devices;
            say!(self, "s{} = a stream of device {device}", self.lanes.len());
            self.add_lane(self.bench.devices[device].stream()?);
        }
        Ok(())
    }

    /// Keeps later work from running at once, so that the steps after it meet work in flight.
    pub fn stall(&mut self) -> Result<()> {
        let lane = or_skip!(self.eager_lane(None));
        self.stall_lane(lane)
    }

    pub fn stall_lane(&mut self, lane: usize) -> Result<()> {
        say!(self, "s{lane} stalls");
        let (stall, end) = mpsc::channel();
        self.stalls.push(stall);
        self.stream(lane).run_once_on_host(move || end.recv_timeout(LONGEST_STALL).unwrap_or(()))
    }

    pub fn record_event(&mut self) -> Result<()> {
        let lane = or_skip!(self.any_lane());
        say!(self, "e{} = an event of s{lane}", self.points.len());
        let event = self.stream(lane).record_event()?;
        let plan = self.is_recorded(lane).then_some(self.plans.len());
        let clock = self.order_of(lane).now(lane);
        self.points.push(Point { event, clock, plan, is_doomed: self.lanes[lane].is_doomed });
        Ok(())
    }

    pub fn wait_for_event(&mut self) -> Result<()> {
        let index = or_skip!(pick(&mut self.random, &self.points, |_| true));
        let lane = or_skip!(self.any_lane());
        say!(self, "s{lane} waits for e{index}");
        let Point { event, clock, plan, is_doomed } = self.points[index].clone();
        let result = self.stream(lane).wait(&event);
        match plan {
            None if self.is_recorded(lane) => {
                let outside = Refusal::Rule(OutsideDependency);
                tolerate(result, &[outside])?.inspect(|()| self.order.host_saw(&clock));
                return Ok(());
            }
            None => result?,
            Some(plan) if plan < self.plans.len() => {
                // The last two are for a capture that was forgotten, and so is still open.
                let rules = [CapturedEvent, OutsideClosure, OutsideDependency];
                return judge(result, &rules.map(Refusal::Rule)).map(drop);
            }
            Some(_) if event.device().ordinal() != self.lanes[lane].device => {
                return judge(result, &[Refusal::Argument]).map(drop);
            }
            Some(_) => result.map(|()| self.enter_recording(lane))?,
        }
        self.order_of(lane).wait(lane, &clock);
        self.lanes[lane].is_doomed |= is_doomed;
        Ok(())
    }

    pub fn wait_on_host(&mut self) -> Result<()> {
        let mut reasons = self.obstacles_to_waiting();
        let blocks = self.random.bool();
        let (is_done, clock) = match pick(&mut self.random, &self.points, |_| true) {
            Some(index) if self.random.bool() => {
                say!(self, "the host asks about e{index}; blocking: {blocks}");
                let Point { event, clock, plan, .. } = &self.points[index];
                reasons.extend(plan.map(|_| Refusal::Rule(CapturedEvent)));
                (if blocks { event.synchronize().map(|()| true) } else { event.query() }, *clock)
            }
            _ => {
                let lane = or_skip!(self.eager_lane(None));
                say!(self, "the host asks about s{lane}; blocking: {blocks}");
                let (stream, clock) = (self.stream(lane), self.order.now(lane));
                (if blocks { stream.synchronize().map(|()| true) } else { stream.query() }, clock)
            }
        };
        if judge(is_done, &reasons)? == Some(true) {
            self.order.host_saw(&clock);
        }
        Ok(())
    }
}
