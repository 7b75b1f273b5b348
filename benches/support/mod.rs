//! What the benchmarks and the cost tests share: the do-nothing table, and the work to measure.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use rccl::hip::{
    Backend, Buffer, Device, Function, Graph, GraphExec, LaunchConfig, Module, Runtime, Stream,
};
use rccl::{Communicator, Group, ReduceOp, UniqueId};

pub type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// The floats in a small buffer, which make 1 KiB.
pub const LEN: usize = 256;
/// The kernels in a graph.
pub const GRAPH_NODES: usize = 10;

const SOURCE: &str = r#"
extern "C" __global__ void add(float *sum, const float *a, const float *b, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) sum[i] = a[i] + b[i];
}"#;

/// The library built from `benches/c/do_nothing.c`. A copy beside the program comes first, so that
/// the two can be taken to another machine.
pub fn do_nothing_library() -> Outcome<PathBuf> {
    let built = PathBuf::from(concat!(env!("OUT_DIR"), "/libdo_nothing.so"));
    let beside = std::env::current_exe()?.with_file_name("libdo_nothing.so");
    Ok(fs::canonicalize(beside).unwrap_or(built))
}

/// Starts the runtime over functions that succeed at once.
pub fn start_do_nothing() -> Outcome<&'static Runtime> {
    let library = do_nothing_library()?;
    Ok(Runtime::builder()
        .backend(Backend::Amd)
        .hip_library(&library)
        .rccl_library(&library)
        .init()?)
}

/// Aborts a communicator that has work. Its failure lasts while the result does.
pub fn fail_a_communicator(device: &Device) -> Outcome<(Communicator, Stream)> {
    let (comm, stream) =
        (Communicator::new(device, UniqueId::generate()?, 0, 1)?, device.stream()?);
    comm.stream_barrier(&stream)?;
    comm.abort();
    Ok((comm, stream))
}

/// The code of the `add` kernel.
pub fn kernel_image(device: &Device) -> Outcome<Vec<u8>> {
    if Runtime::get()?.library_path() == Some(&do_nothing_library()?) {
        return Ok(SOURCE.into());
    }
    Ok(device.compile(SOURCE)?.as_bytes().to_vec())
}

/// A stream, a kernel and three small buffers.
pub struct Rig {
    pub stream: Stream,
    pub kernel: Function,
    pub sum: Buffer<f32>,
    pub a: Buffer<f32>,
    pub b: Buffer<f32>,
}

/// The contents of both inputs of a [`Rig`].
pub fn input() -> Vec<f32> {
    (1..=LEN).map(|value| value as f32).collect()
}

impl Rig {
    pub fn new(device: &Device) -> Outcome<Self> {
        // SAFETY: this is the compiler's output, or goes to a library that does not read it.
        let module = unsafe { Module::load(device, kernel_image(device)?) }?;
        Self::with_kernel(module.function("add")?)
    }

    pub fn with_kernel(kernel: Function) -> Outcome<Self> {
        let stream = kernel.device().stream()?;
        let (sum, a, b) = (stream.alloc(LEN)?, stream.upload(&input())?, stream.upload(&input())?);
        stream.synchronize()?;
        Ok(Self { stream, kernel, sum, a, b })
    }

    /// `sum = a + self.b`. Both have at least [`LEN`] elements.
    #[inline]
    pub fn add(&self, sum: &Buffer<f32>, a: &Buffer<f32>) -> rccl::Result<()> {
        assert!(sum.len().min(a.len()) >= LEN);
        let mut launch = self.stream.kernel(&self.kernel);
        launch.arg(sum).arg(a).arg(&self.b).arg(LEN as i32);
        // SAFETY: the kernel stays within `LEN` elements, which all three have.
        unsafe { launch.launch(LaunchConfig::for_len(LEN)) }
    }

    #[inline]
    pub fn launch(&self) -> rccl::Result<()> {
        self.add(&self.sum, &self.a)
    }

    #[inline]
    pub fn all_reduce(&self, comm: &Communicator) -> rccl::Result<()> {
        comm.all_reduce(&self.stream, &self.a, &self.sum, ReduceOp::Sum)
    }

    /// One group that sums each of `parts` in place.
    pub fn all_reduce_each(&self, comm: &Communicator, parts: &[Buffer<f32>]) -> rccl::Result<()> {
        let mut group = Group::new();
        for part in parts {
            group.all_reduce_in_place(comm, &self.stream, part, ReduceOp::Sum)?;
        }
        group.launch()
    }

    /// A chain of [`GRAPH_NODES`] launches.
    pub fn capture(&self) -> rccl::Result<Graph> {
        let launches = || (0..GRAPH_NODES).try_for_each(|_| self.launch());
        Ok(self.stream.clone().capture(|_| launches())?.0)
    }

    /// A chain of kernels, each of which allocates its output.
    pub fn decode(&self, layers: usize) -> rccl::Result<Buffer<f32>> {
        (0..layers).try_fold(self.a.clone(), |state, _| {
            let next = self.stream.alloc(LEN)?;
            self.add(&next, &state).map(|()| next)
        })
    }

    /// A chain of [`GRAPH_NODES`] kernels that is the only owner of `buffers` allocations. The driver's
    /// part is the same whatever their number, so any growth with it is ours.
    pub fn graph(&self, buffers: usize) -> Outcome<GraphExec> {
        let owned = (0..buffers).map(|_| self.stream.alloc(LEN)).collect::<Result<Vec<_>, _>>()?;
        let (graph, ()) = self.stream.clone().capture(|capturing| {
            for share in owned.chunks(buffers / GRAPH_NODES) {
                rccl::hip::ext::submit(capturing, "own", |work| {
                    share.iter().try_for_each(|buffer| work.write(buffer).map(drop))
                })?;
                self.add(&share[0], &self.a)?;
            }
            Ok(())
        })?;
        Ok(graph.instantiate()?)
    }
}
