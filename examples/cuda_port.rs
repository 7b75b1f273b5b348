//! A CUDA program, ported call by call. Its kernel is unchanged, and is compiled at run time for
//! whichever GPU is there.
//!
//!     cargo run --release --example cuda_port

mod common;

use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{Device, EventFlags, LaunchConfig, Module, Result};

const SOURCE: &str = r#"
extern "C" __global__ void saxpy(size_t n, float a, const float *x, float *y) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}"#;

fn main() -> Result<()> {
    common::start()?;
    teach_the_emulator();
    let n = 100_000_usize;
    let host_x: Vec<f32> = (0..n).map(|i| i as f32).collect();

    // cudaSetDevice(0); cudaStreamCreate(&stream);
    let device = Device::new(0)?;
    let stream = device.stream()?;

    // nvcc
    let code = device.compile(SOURCE)?;
    // SAFETY: this is the compiler's output.
    let saxpy = unsafe { Module::load(&device, &code) }?.function("saxpy")?;

    // cudaMalloc(&x, n * sizeof(float)); cudaMemcpy(x, host_x, ..., cudaMemcpyHostToDevice);
    let x = stream.upload(&host_x)?;
    let y = stream.alloc::<f32>(n)?;
    stream.fill(&y, 1.0)?;

    // cudaEventCreate(&start); cudaEventRecord(start, stream);
    let start = stream.record_event_with(EventFlags::TIMING)?;
    // saxpy<<<(n + 255) / 256, 256, 0, stream>>>(n, 2.0f, x, y);
    let config = LaunchConfig::new(n.div_ceil(256), 256);
    // SAFETY: the kernel stays within the `n` floats of each buffer.
    unsafe { stream.kernel(&saxpy).arg(n).arg(2.0_f32).arg(&x).arg(&y).launch(config) }?;
    let end = stream.record_event_with(EventFlags::TIMING)?;

    // cudaMemcpy(host_y, y, ..., cudaMemcpyDeviceToHost); cudaEventElapsedTime(&ms, start, end);
    let host_y = stream.download(&y)?;
    assert!(host_x.iter().zip(&host_y).all(|(x, y)| *y == 2.0 * x + 1.0));
    println!(
        "saxpy of {n} floats on {} is right, and took {:?}",
        device.architecture()?,
        end.elapsed_since(&start)?
    );

    // No cudaFree, cudaEventDestroy or cudaStreamDestroy.
    Ok(())
}

/// The emulator runs no GPU code, so it is given the same kernel in Rust. A real GPU ignores this.
fn teach_the_emulator() {
    emulator::register_kernel("saxpy", |launch, (n, a, x, y): (usize, f32, Ptr<f32>, Ptr<f32>)| {
        let x = launch.read(x, n);
        launch.update(y, n, |y| y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x));
    });
}
