//! Tensor-parallel decoding from graphs, with the all-reduces inside.
//!
//! One `forward` serves both eager runs and capture. There is a graph for each batch size, all in one
//! pool of scratch memory, and each step is padded to the next size up.
//!
//!     cargo run --release --example graph_decode

mod common;

use std::collections::BTreeMap;

use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{Buffer, CaptureOptions, Function, LaunchConfig, Stream};
use rccl::{Communicator, ReduceOp, Result};

const SOURCE: &str = r#"
extern "C" __global__ void affine(float *out, const float *x, const float *scale_and_bias, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) out[i] = x[i] * scale_and_bias[0] + scale_and_bias[1];
}"#;

const LAYERS: usize = 4;
/// Largest first, so that the pool has no need to grow for the rest.
const BATCH_SIZES: [usize; 4] = [8, 4, 2, 1];
const STEPS: usize = 32;

/// It holds an ordinary stream, and knows nothing of graphs.
struct Model {
    comm: Communicator,
    stream: Stream,
    affine: Function,
}

impl Model {
    fn forward(&self, input: &Buffer<f32>) -> Result<Buffer<f32>> {
        (0..LAYERS).try_fold(input.clone(), |x, _| {
            let shard = self.affine(&x, (self.comm.rank() + 1) as f32, 0.0)?;
            self.comm.all_reduce_in_place(&self.stream, &shard, ReduceOp::Sum)?;
            self.affine(&shard, 1.0, 1.0)
        })
    }

    fn affine(&self, x: &Buffer<f32>, scale: f32, bias: f32) -> Result<Buffer<f32>> {
        // In a capture the graph keeps a copy of these, and the output comes from its pool.
        let constants = self.stream.upload(&[scale, bias])?;
        let out = self.stream.alloc(x.len())?;
        let config = LaunchConfig::for_len(x.len());
        // SAFETY: the kernel reads two constants, and stays within the `n` floats of `x` and `out`.
        unsafe {
            self.stream
                .kernel(&self.affine)
                .arg(&out)
                .arg(x)
                .arg(&constants)
                .arg(x.len())
                .launch(config)
        }?;
        Ok(out)
    }
}

fn decode(comm: Communicator) -> Result<()> {
    let device = comm.device().clone();
    let mut stream = device.stream()?;
    let [affine] = common::kernels(&device, SOURCE, ["affine"])?;
    let model = Model { comm, stream: stream.clone(), affine };
    let input = stream.alloc_zeroed::<f32>(BATCH_SIZES[0])?;

    let options = CaptureOptions::new().pool(&device.graph_pool());
    let mut graphs = BTreeMap::new();
    for batch in BATCH_SIZES {
        let rows = input.slice(..batch)?;
        // An eager run lets the library make its connections outside the capture.
        model.forward(&rows)?;
        let (graph, output) = stream.capture_with(options.clone(), |_| model.forward(&rows))?;
        graphs.insert(batch, (graph.instantiate()?, output));
    }

    let gain: usize = (1..=model.comm.size()).sum();
    for step in 0..STEPS {
        let tokens: Vec<f32> = (step..=step + step % 8).map(|token| token as f32).collect();
        let (_, (exec, output)) =
            graphs.range(tokens.len()..).next().expect("no step is past the largest batch");
        stream.upload_into(&tokens, &input.slice(..tokens.len())?)?;
        stream.launch_graph(exec)?;
        let results = stream.download(&output.slice(..tokens.len())?)?;

        for (token, result) in tokens.iter().zip(results) {
            let expected = (0..LAYERS).fold(*token, |x, _| x * gain as f32 + 1.0);
            assert!(
                (result - expected).abs() <= expected * 1e-6,
                "step {step} gave {result}, not {expected}"
            );
        }
    }
    println!("rank {}: {STEPS} steps from {} graphs are right", model.comm.rank(), graphs.len());
    Ok(())
}

fn main() -> Result<()> {
    common::start()?;
    emulator::register_kernel(
        "affine",
        |launch, (out, x, constants, n): (Ptr<f32>, Ptr<f32>, Ptr<f32>, usize)| {
            let constants = launch.read(constants, 2);
            launch.write(
                out,
                &Vec::from_iter(launch.read(x, n).iter().map(|x| x * constants[0] + constants[1])),
            );
        },
    );
    common::on_every_rank(decode)
}
