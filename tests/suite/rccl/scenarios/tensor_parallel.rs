//! Two sharded layers, built on one thread and run on another, in a type chosen at run time.

use std::sync::Arc;
use std::thread;

use rccl::hip::{DType, Stream};
use rccl::{Communicator, ReduceOp, Result};

use super::tensor::{Module, Sequential, Tensor};
use crate::harness::Outcome;
use crate::rccl::world::shared;
use crate::support::Kernels;

const FEATURES: usize = 4;
const HIDDEN: usize = 8;
const NEIGHBOUR: f64 = 77.0;

/// Has some rows of the weights, and gives those rows of the output, after a ReLU.
struct ColumnParallel {
    weights: Tensor,
    kernels: Kernels,
}

/// Has some columns of the weights, and sums all ranks' products.
struct RowParallel {
    weights: Tensor,
    kernels: Kernels,
    comm: Communicator,
}

impl Module for ColumnParallel {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let y = x.empty(self.weights.len / x.len)?;
        self.kernels.linear(&x.stream(), &y.view()?, &self.weights.view()?, &x.view()?, 0.0)?;
        Ok(y)
    }
}

impl Module for RowParallel {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let stream = x.stream();
        let y = Tensor::new(&stream, x.dtype, &[NEIGHBOUR; 10])?.narrow(3, FEATURES);
        self.kernels.linear(&stream, &y.view()?, &self.weights.view()?, &x.view()?, f32::MIN)?;
        self.comm.all_reduce_in_place(&stream, &y.view()?, ReduceOp::Sum)?;
        Ok(y)
    }
}

fn build(comm: &Communicator, stream: &Stream, dtype: DType) -> Outcome<Arc<dyn Module>> {
    let kernels = Kernels::load(comm.device())?;
    let shard = HIDDEN / comm.size();
    let own = || comm.rank() * shard..(comm.rank() + 1) * shard;
    let first: Vec<_> =
        own().flat_map(|j| (0..FEATURES).map(move |k| ((j + k) % 3) as f64 - 1.0)).collect();
    let second: Vec<_> =
        (0..FEATURES).flat_map(|i| own().map(move |j| ((i + 2 * j) % 5) as f64 - 1.0)).collect();
    let up =
        ColumnParallel { weights: Tensor::new(stream, dtype, &first)?, kernels: kernels.clone() };
    let down =
        RowParallel { weights: Tensor::new(stream, dtype, &second)?, kernels, comm: comm.clone() };
    Ok(Arc::new(Sequential(vec![Box::new(up), Box::new(down)])))
}

pub fn tensor_parallel_layers() -> Outcome {
    let (comm, stream) = shared()?;
    for name in ["float32", "float16", "bfloat16"] {
        let dtype = name.parse()?;
        let model = build(&comm, &stream, dtype)?;
        let x = Tensor::new(&stream, dtype, &[1.0, 2.0, 3.0, 4.0])?;
        let y = thread::spawn(move || model.forward(&x)).join().unwrap()?;
        assert_eq!(y.to_vec()?, [6.0, -3.0, 3.0, 9.0], "in {name}");
        let all = y.base().to_vec()?;
        assert_eq!([&all[..3], &all[7..]], [[NEIGHBOUR; 3]; 2], "in {name}");
    }
    Ok(())
}
