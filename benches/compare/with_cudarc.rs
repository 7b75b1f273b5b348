//! The work done through cudarc, with its event tracking on (its safe default) and off.

use std::hint::black_box;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaGraph, CudaSlice, CudaStream, LaunchConfig, PinnedHostSlice,
    PushKernelArg, sys,
};
use cudarc::nccl::{Comm, Id, ReduceOp};
use cudarc::nvrtc::Ptx;
use rccl::hip::{Backend, Runtime, bytemuck};
use rccl::{Communicator, UniqueId};

use crate::cases::{ALLOCATION, Calls, Direction, LAYERS, Work};
use crate::measure::{Runner, Runners};
use crate::safe::{Fixture, payload};
use crate::support::{GRAPH_NODES, LEN, Outcome, input, kernel_image};

/// A runner like each fixture, or `None` for work that cudarc cannot do here.
pub fn runners(fixtures: &[Fixture], tracks_events: bool) -> Outcome<Option<Runners<'static>>> {
    let (work, device) = (fixtures[0].work, fixtures[0].rig.stream.device());
    let is_possible = Runtime::get()?.backend() == Backend::Nvidia
        && match work {
            // Its events, recorded outside the capture, invalidate it.
            Work::Graph { .. } => !tracks_events,
            // It looks for `libnccl.so`, and not for `libnccl.so.2`.
            // SAFETY: the installed NCCL is trusted.
            Work::AllReduce { calls: Calls::Repeated, .. } => unsafe {
                cudarc::nccl::sys::is_culib_present()
            },
            Work::AllReduce { .. }
            | Work::Recapture
            | Work::Instantiate
            | Work::Branches
            | Work::LongKernel => false,
            _ => true,
        };
    if !is_possible {
        return Ok(None);
    }
    let context = CudaContext::new(device.ordinal())?;
    if !tracks_events {
        // SAFETY: each buffer is used on one stream only.
        unsafe { context.disable_event_tracking() };
    }
    let mut image = kernel_image(device)?;
    image.push(0);
    let kernel = context.load_module(Ptx::from_binary(image))?.load_function("add")?;
    let runner = |fixture| Ok(Box::new(Cudarc::new(&context, kernel.clone(), fixture)?) as _);
    fixtures.iter().map(runner).collect::<Outcome<_>>().map(Some)
}

struct Cudarc {
    work: Work,
    adder: Adder,
    sum: CudaSlice<f32>,
    a: CudaSlice<f32>,
    comm: Option<Comm>,
    graph: Option<CudaGraph>,
    large: Option<Large>,
}

// SAFETY: CUDA graphs and NCCL communicators may be used by any one thread at a time.
unsafe impl Send for Cudarc {}

struct Adder {
    stream: Arc<CudaStream>,
    kernel: CudaFunction,
    b: CudaSlice<f32>,
}

struct Large {
    source: CudaSlice<u8>,
    destination: CudaSlice<u8>,
    pinned: PinnedHostSlice<u8>,
    slice: Vec<u8>,
}

impl Adder {
    #[inline]
    fn add(&self, sum: &mut CudaSlice<f32>, a: &CudaSlice<f32>) -> Outcome {
        let len = LEN as i32;
        let config = LaunchConfig {
            grid_dim: (1, 1, 1),
            block_dim: (LEN as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut launch = self.stream.launch_builder(&self.kernel);
        launch.arg(sum).arg(a).arg(&self.b).arg(&len);
        // SAFETY: the kernel stays within `LEN` elements, which every buffer of floats here has.
        unsafe { launch.launch(config) }?;
        Ok(())
    }

    fn decode(&self, input: &CudaSlice<f32>) -> Outcome {
        let mut state = None;
        for _ in 0..LAYERS {
            // SAFETY: the kernel writes all of it.
            let mut next = unsafe { self.stream.alloc(LEN) }?;
            self.add(&mut next, state.as_ref().unwrap_or(input))?;
            state = Some(next);
        }
        Ok(())
    }

    fn graph(&self, sum: &mut CudaSlice<f32>, a: &CudaSlice<f32>) -> Outcome<Option<CudaGraph>> {
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        (0..GRAPH_NODES).try_for_each(|_| self.add(sum, a))?;
        // It has no value for "no flags". This one does nothing to a graph that does not allocate.
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        Ok(self.stream.end_capture(flags)?)
    }
}

impl Large {
    fn new(stream: &Arc<CudaStream>, slice: Vec<u8>) -> Outcome<Self> {
        // SAFETY: it is filled before it is read.
        let mut pinned = unsafe { stream.context().alloc_pinned(slice.len()) }?;
        pinned.as_mut_slice()?.copy_from_slice(&slice);
        let (source, destination) = (stream.clone_htod(&slice)?, stream.alloc_zeros(slice.len())?);
        Ok(Self { source, destination, pinned, slice })
    }

    fn copy(&mut self, stream: &Arc<CudaStream>, work: Work) -> Outcome {
        let Self { source, destination, pinned, slice } = self;
        Ok(match work {
            Work::LargeCopy(Direction::ToDevice) => stream.memcpy_htod(pinned, destination),
            Work::LargeCopy(Direction::ToHost) => stream.memcpy_dtoh(source, pinned),
            Work::Upload => stream.memcpy_htod(slice, destination),
            Work::Download => stream.memcpy_dtoh(source, slice),
            _ => stream.memcpy_dtod(source, destination),
        }?)
    }
}

impl Cudarc {
    fn new(context: &Arc<CudaContext>, kernel: CudaFunction, fixture: &Fixture) -> Outcome<Self> {
        let (work, stream) = (fixture.work, context.new_stream()?);
        let (mut sum, a) = (stream.alloc_zeros(LEN)?, stream.clone_htod(&input())?);
        let comm = fixture.comm.as_ref().map(|comm| join(comm, &stream)).transpose()?;
        let large = work.moves_data().then(|| Large::new(&stream, payload(work))).transpose()?;
        let adder = Adder { b: stream.clone_htod(&input())?, stream, kernel };
        adder.stream.synchronize()?;
        let graph = if fixture.graph.is_some() { adder.graph(&mut sum, &a)? } else { None };
        Ok(Self { work, adder, sum, a, comm, graph, large })
    }
}

/// A communicator of the same ranks as `ours`.
fn join(ours: &Communicator, stream: &Arc<CudaStream>) -> Outcome<Comm> {
    let side = ours.device().stream()?;
    let id = side.upload(UniqueId::generate()?.as_bytes())?;
    ours.broadcast_in_place(&side, &id, 0)?;
    let id = Id::uninit(bytemuck::pod_read_unaligned(&side.download(&id)?));
    Comm::from_rank(Arc::clone(stream), ours.rank(), ours.size(), id).map_err(describe)
}

fn describe(error: cudarc::nccl::result::NcclError) -> Box<dyn std::error::Error + Send + Sync> {
    format!("{error:?}").into()
}

impl Runner for Cudarc {
    fn enqueue(&mut self, times: usize) -> Outcome {
        let Self { work, adder, sum, a, comm, graph, large } = self;
        let stream = &adder.stream;
        let mut times = 0..times;
        match work {
            Work::Launch | Work::Threads => times.try_for_each(|_| adder.add(sum, a)),
            Work::SmallCopy => Ok(times.try_for_each(|_| stream.memcpy_dtod(a, sum))?),
            Work::Allocate => Ok(times.try_for_each(|_| {
                // SAFETY: the memory is never read.
                unsafe { stream.alloc::<u8>(ALLOCATION) }.map(black_box).map(drop)
            })?),
            Work::AllReduce { .. } => {
                let comm = comm.as_ref().ok_or("this case has no communicator")?;
                times.try_for_each(|_| {
                    comm.all_reduce(a, sum, &ReduceOp::Sum).map(drop).map_err(describe)
                })
            }
            Work::Graph { .. } => {
                let graph = graph.as_ref().ok_or("this case has no graph")?;
                Ok(times.try_for_each(|_| graph.launch())?)
            }
            Work::Recapture | Work::Instantiate | Work::Branches | Work::LongKernel => {
                Err("cudarc has no such case".into())
            }
            Work::Decode => times.try_for_each(|_| adder.decode(a)),
            Work::LargeCopy(_) | Work::Upload | Work::Download => {
                let large = large.as_mut().ok_or("this case has no large buffers")?;
                times.try_for_each(|_| large.copy(stream, *work))
            }
        }
    }

    fn wait(&mut self) -> Outcome {
        Ok(self.adder.stream.synchronize()?)
    }
}
