//! The work done through this crate, with its default settings.

use std::hint::black_box;
use std::time::Duration;

use rccl::hip::{
    Buffer, ExternalStream, Function, Graph, GraphExec, LaunchConfig, Module, PinnedBuffer,
    Runtime, State, Stream,
};
use rccl::{Communicator, ReduceOp};

use crate::cases::{ALLOCATION, BRANCHES, Calls, Direction, GROUPED, LARGE, LAYERS, LONG, Work};
use crate::measure::Runner;
use crate::support::{LEN, Outcome, Rig, input};

/// What one runner works on. C is lent the same handles, so that only the way of calling differs.
pub struct Fixture {
    pub work: Work,
    pub rig: Rig,
    pub comm: Option<Communicator>,
    pub graph: Option<GraphExec>,
    /// What to instantiate, if the work needs it.
    pub captured: Option<Graph>,
    /// The kernel of `busy.hip`, if the work needs it.
    pub busy: Option<Function>,
    /// Zeros, for all-reduces of several lengths or parts.
    pub wide: Buffer<f32>,
    /// These are empty unless the work moves data.
    pub large: [Buffer<u8>; 2],
    pub pinned: PinnedBuffer<u8>,
}

/// The data of a large copy, or nothing for other work.
pub fn payload(work: Work) -> Vec<u8> {
    let len = if work.moves_data() { LARGE } else { 0 };
    (0..len).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 20) as u8).collect()
}

fn load_busy(stream: &Stream) -> Outcome<Function> {
    let code = stream.device().compile(include_str!("busy.hip"))?;
    // SAFETY: this is the compiler's output.
    Ok(unsafe { Module::load(stream.device(), code.as_bytes()) }?.function("busy")?)
}

fn keep_busy<S: State>(stream: &Stream<S>, busy: &Function, micros: i32) -> rccl::Result<()> {
    // SAFETY: the kernel touches no memory.
    unsafe { stream.kernel(busy).arg(micros).launch(LaunchConfig::new(1, 1)) }
}

fn branches(stream: &Stream, busy: &Function) -> Outcome<GraphExec> {
    let (graph, ()) = stream.clone().capture(|origin| {
        let forks = (0..BRANCHES.0).map(|_| origin.fork()).collect::<Result<Vec<_>, _>>()?;
        forks.iter().try_for_each(|fork| keep_busy(fork, busy, BRANCHES.1))
    })?;
    Ok(graph.instantiate()?)
}

impl Fixture {
    pub fn new(work: Work, kernel: &Function, comm: Option<Communicator>) -> Outcome<Self> {
        let rig = Rig::with_kernel(kernel.clone())?;
        let busy =
            matches!(work, Work::Branches | Work::LongKernel).then(|| load_busy(&rig.stream));
        let busy = busy.transpose()?;
        let graph = match (work, &busy) {
            (Work::Graph { buffers }, _) => Some(rig.graph(buffers)?),
            (Work::Recapture, _) => Some(rig.capture()?.instantiate()?),
            (Work::Branches, Some(busy)) => Some(branches(&rig.stream, busy)?),
            _ => None,
        };
        let captured = (work == Work::Instantiate).then(|| rig.capture()).transpose()?;
        let (data, wide) = (payload(work), rig.stream.alloc_zeroed(GROUPED * LEN)?);
        let large = [rig.stream.upload(&data)?, rig.stream.alloc(data.len())?];
        let pinned = kernel.device().alloc_pinned(data.len())?;
        pinned.write()?.copy_from_slice(&data);
        rig.stream.synchronize()?;
        Ok(Self { work, rig, comm, graph, captured, busy, wide, large, pinned })
    }

    pub fn comm(&self) -> Outcome<&Communicator> {
        Ok(self.comm.as_ref().ok_or("this case has no communicator")?)
    }

    pub fn graph(&self) -> Outcome<&GraphExec> {
        Ok(self.graph.as_ref().ok_or("this case has no graph")?)
    }

    pub fn captured(&self) -> Outcome<&Graph> {
        Ok(self.captured.as_ref().ok_or("this case has no graph")?)
    }

    pub fn busy(&self) -> Outcome<&Function> {
        Ok(self.busy.as_ref().ok_or("this case has no busy kernel")?)
    }

    /// Spoils the output, has `runner` do the work once, and checks what that left on the device.
    pub fn verify(&self, runner: &mut dyn Runner) -> Outcome {
        let (Rig { stream, sum, .. }, large) = (&self.rig, &self.large[1]);
        stream.fill(sum, f32::NAN)?;
        stream.zero(large)?;
        stream.synchronize()?;
        runner.enqueue(1)?;
        runner.wait()?;
        let holds_input_times = |factor: usize| {
            let expected = input().into_iter().map(|value| value * factor as f32);
            stream.download(sum).map(|found| expected.eq(found))
        };
        let is_right = match self.work {
            Work::Launch | Work::Threads | Work::Recapture => holds_input_times(2)?,
            Work::SmallCopy => holds_input_times(1)?,
            Work::AllReduce {
                ranks,
                calls: Calls::Repeated | Calls::Watched | Calls::External,
            } => holds_input_times(ranks)?,
            Work::LargeCopy(Direction::ToDevice | Direction::OnDevice) | Work::Upload => {
                stream.download(large)? == payload(self.work)
            }
            _ => return Ok(()),
        };
        if is_right { Ok(()) } else { Err("the result is wrong".into()) }
    }
}

pub struct Safe<'a> {
    fixture: &'a Fixture,
    slice: Vec<u8>,
    parts: Vec<Buffer<f32>>,
    /// How many operations it has done.
    done: usize,
    /// The executable that it updates, or has just made.
    exec: Option<GraphExec>,
}

impl<'a> Safe<'a> {
    pub fn new(fixture: &'a Fixture) -> Outcome<Self> {
        let exec = (fixture.work == Work::Recapture).then(|| fixture.rig.capture()?.instantiate());
        let (slice, parts) = (payload(fixture.work), fixture.wide.chunks(LEN)?);
        Ok(Self { fixture, slice, parts, done: 0, exec: exec.transpose()? })
    }
}

impl Runner for Safe<'_> {
    fn enqueue(&mut self, times: usize) -> Outcome {
        let Fixture { work, rig, large: [source, destination], pinned, .. } = self.fixture;
        let stream = &rig.stream;
        let mut times = self.done..self.done + times;
        self.done = times.end;
        Ok(match work {
            Work::Launch | Work::Threads => times.try_for_each(|_| rig.launch()),
            Work::SmallCopy => times.try_for_each(|_| stream.copy(&rig.a, &rig.sum)),
            Work::Allocate => {
                times.try_for_each(|_| stream.alloc::<u8>(ALLOCATION).map(black_box).map(drop))
            }
            Work::AllReduce { calls, .. } => {
                let comm = self.fixture.comm()?;
                match calls {
                    Calls::Repeated | Calls::Watched => {
                        times.try_for_each(|_| rig.all_reduce(comm))
                    }
                    Calls::External => {
                        // SAFETY: the stream is of that device, and outlives this value.
                        let theirs =
                            unsafe { ExternalStream::new(stream.device(), stream.as_raw()) };
                        let sum =
                            |on: &Stream| comm.all_reduce(on, &rig.a, &rig.sum, ReduceOp::Sum);
                        times.try_for_each(|_| theirs.run(sum))
                    }
                    Calls::Grouped => {
                        times.try_for_each(|_| rig.all_reduce_each(comm, &self.parts))
                    }
                    Calls::Changing | Calls::Growing => times.try_for_each(|number| {
                        let part = self.fixture.wide.slice(..calls.len_of(number))?;
                        comm.all_reduce_in_place(stream, &part, ReduceOp::Sum)
                    }),
                }
            }
            Work::Recapture => {
                let exec = self.exec.as_mut().ok_or("this case has no graph")?;
                times.try_for_each(|_| {
                    exec.update(&rig.capture()?)?;
                    stream.launch_graph(exec)?;
                    stream.synchronize()
                })
            }
            Work::Instantiate => {
                let graph = self.fixture.captured()?;
                times.try_for_each(|_| graph.instantiate().map(|exec| self.exec = Some(exec)))
            }
            Work::LongKernel => {
                let busy = self.fixture.busy()?;
                times.try_for_each(|_| keep_busy(stream, busy, LONG))
            }
            Work::Graph { .. } | Work::Branches => {
                let graph = self.fixture.graph()?;
                times.try_for_each(|_| stream.launch_graph(graph))
            }
            Work::Decode => times.try_for_each(|_| rig.decode(LAYERS).map(drop)),
            Work::LargeCopy(direction) => times.try_for_each(|_| match direction {
                Direction::ToDevice => stream.copy(pinned, destination),
                Direction::ToHost => stream.copy(source, pinned),
                Direction::OnDevice => stream.copy(source, destination),
            }),
            Work::Upload => times.try_for_each(|_| stream.upload_into(&self.slice, destination)),
            Work::Download => times.try_for_each(|_| stream.download_into(source, &mut self.slice)),
        }?)
    }

    fn wait(&mut self) -> Outcome {
        if self.fixture.work == Work::Instantiate {
            self.exec = None;
            Runtime::get()?.settle(Duration::from_secs(30))?;
        }
        Ok(self.fixture.rig.stream.synchronize()?)
    }
}
