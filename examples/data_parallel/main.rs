//! Data-parallel training of a two-layer network. Each layer's gradient is averaged on a second
//! stream while the next is computed, and the losses are those of one rank that has all the data.
//!
//!     cargo run --release --example data_parallel

#[path = "../common/mod.rs"]
mod common;
mod ops;

use std::ops::Range;

use ops::{Matrix, Ops};
use rccl::hip::Device;
use rccl::{Communicator, ReduceOp, Result};

/// Two coordinates, and a constant for the bias.
const INPUTS: usize = 3;
const HIDDEN: usize = 16;
const SAMPLES_PER_RANK: usize = 32;
const STEPS: usize = 60;
const LEARNING_RATE: f32 = 0.2;

/// Numbers in -1..1 that are the same on every rank.
fn noise(index: usize) -> f32 {
    (index as f32 * 0.754_877_7).fract() * 2.0 - 1.0
}

fn sample(index: usize) -> ([f32; INPUTS], f32) {
    let (a, b) = (noise(index), noise(7 * index + 3));
    ([a, b, 1.0], (2.0 * a).sin() + 0.5 * b)
}

/// Returns the mean squared error at each step. With no communicator, it trains alone.
fn train(device: &Device, samples: Range<usize>, comm: Option<&Communicator>) -> Result<Vec<f32>> {
    let (compute, exchange) = (device.stream()?, device.stream()?);
    let ops = Ops::new(&compute)?;
    let (inputs, targets): (Vec<_>, Vec<_>) = samples.map(sample).unzip();
    let n = inputs.len();
    let x = Matrix::new(compute.upload(inputs.as_flattened())?, n, INPUTS);
    let targets = compute.upload(&targets)?;

    // Weights and gradients are flat, and each layer is a view: its bucket.
    let weights = compute.upload(&Vec::from_iter(
        (0..(INPUTS + 1) * HIDDEN).map(|index| 0.5 * noise(index * index + 1)),
    ))?;
    let gradients = compute.alloc::<f32>(weights.len())?;
    let layers = |flat: &rccl::hip::Buffer<f32>| {
        flat.split_at(INPUTS * HIDDEN).map(|(first, second)| {
            (Matrix::new(first, INPUTS, HIDDEN), Matrix::new(second, HIDDEN, 1))
        })
    };
    let ((w1, w2), (dw1, dw2)) = (layers(&weights)?, layers(&gradients)?);
    let losses = compute.alloc::<f32>(STEPS)?;

    let start_averaging = |bucket: &Matrix| -> Result<()> {
        exchange.wait_stream(&compute)?;
        comm.map_or(Ok(()), |comm| comm.all_reduce_in_place(&exchange, &bucket.data, ReduceOp::Avg))
    };
    let per_sample = 1.0 / n as f32;
    for loss in losses.chunks(1)? {
        let hidden = ops.product(&x, &w1)?;
        ops.tanh(&hidden.data)?;
        let error = ops.product(&hidden, &w2)?;
        ops.add_scaled(&error.data, -1.0, &targets)?;
        ops.product_into(&Matrix::new(loss, 1, 1), per_sample, &error.transposed(), &error)?;

        ops.product_into(&dw2, per_sample, &hidden.transposed(), &error)?;
        start_averaging(&dw2)?;
        let d_hidden = ops.product(&error, &w2.transposed())?;
        ops.tanh_backward(&d_hidden.data, &hidden.data)?;
        ops.product_into(&dw1, per_sample, &x.transposed(), &d_hidden)?;
        start_averaging(&dw1)?;

        compute.wait_stream(&exchange)?;
        ops.add_scaled(&weights, -LEARNING_RATE, &gradients)?;
    }
    comm.map_or(Ok(()), |comm| comm.all_reduce_in_place(&compute, &losses, ReduceOp::Avg))?;
    compute.download(&losses)
}

fn main() -> Result<()> {
    common::start()?;
    ops::teach_the_emulator();
    common::on_every_rank(|comm| {
        let first = comm.rank() * SAMPLES_PER_RANK;
        let together = train(comm.device(), first..first + SAMPLES_PER_RANK, Some(&comm))?;
        let alone = train(comm.device(), 0..comm.size() * SAMPLES_PER_RANK, None)?;

        for (step, (together, alone)) in together.iter().zip(&alone).enumerate() {
            assert!(
                (together - alone).abs() <= 1e-3 * alone,
                "step {step}: loss {together}, but {alone} alone"
            );
        }
        let (start, end) = (together[0], together[STEPS - 1]);
        assert!(end < start / 10.0, "the loss only fell from {start} to {end}");
        println!(
            "rank {} of {}: the loss fell from {start:.4} to {end:.4}, as it does on one rank",
            comm.rank(),
            comm.size()
        );
        Ok(())
    })
}
