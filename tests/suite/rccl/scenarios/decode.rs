//! One `forward` runs eagerly, and is captured for each batch size into one pool.

use std::collections::HashMap;

use rccl::hip::{CaptureOptions, DType, emulator};
use rccl::{Communicator, ReduceOp, Result};

use super::tensor::{Module, Sequential, Tensor};
use crate::harness::Outcome;
use crate::rccl::world::fresh;
use crate::support::{Kernels, assert_same, settle};

/// `x = all_reduce(x * (rank + 1)) + 1`
struct Layer {
    comm: Communicator,
    kernels: Kernels,
}

impl Module for Layer {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let (stream, output) = (input.stream(), input.empty(input.len)?);
        let (x, y) = (input.view()?.downcast()?, output.view()?.downcast()?);
        let bias = stream.upload(&vec![1.0; x.len()])?;
        self.kernels.combine(
            &stream,
            &y,
            [(self.comm.rank() as f32 + 1.0, &x), (0.0, &bias)],
            0.0,
        )?;
        self.comm.all_reduce_in_place(&stream, &y, ReduceOp::Sum)?;
        self.kernels.combine(&stream, &y, [(1.0, &y), (1.0, &bias)], 0.0)?;
        Ok(output)
    }
}

/// The rows of step `t`.
fn rows(t: usize) -> Vec<f64> {
    (t..=t + t % 8).map(|value| value as f64).collect()
}

pub fn bucketed_decode_shares_one_pool() -> Outcome {
    let (comm, mut stream) = fresh()?;
    let (device, kernels) = (comm.device(), Kernels::load(comm.device())?);
    let layer = |_| Box::new(Layer { comm: comm.clone(), kernels: kernels.clone() }) as _;
    let model = Sequential((0..4).map(layer).collect());
    let eagerly = |t| model.forward(&Tensor::new(&stream, DType::F32, &rows(t))?)?.to_vec();
    let sampled = (0..8).chain(992..1000);
    let eager = sampled.map(|t| Ok((t, eagerly(t)?))).collect::<Result<HashMap<_, _>>>()?;

    let (input, pool) = (Tensor::new(&stream, DType::F32, &[0.0; 8])?, device.graph_pool());
    let (mut graphs, mut reserved) = (HashMap::new(), Vec::new());
    for batch in [8, 4, 2, 1] {
        let options = CaptureOptions::new().pool(&pool);
        let (graph, output) =
            stream.capture_with(options, |_| model.forward(&input.narrow(0, batch)))?;
        graphs.insert(batch, (graph.instantiate()?, output));
        reserved.push(device.pool_stats()?.bytes_reserved);
    }
    assert_eq!(reserved, [reserved[0]; 4], "the scratch grew");
    let later: Vec<_> = (0..32).map(|_| stream.upload(&[7_u32; 8])).collect::<Result<_>>()?;

    settle()?;
    let (calls, stats) = (emulator::call_counts(), device.pool_stats()?);
    let mut total = 0.0;
    for t in 0..1000 {
        let rows = rows(t);
        let bucket = rows.len().next_power_of_two();
        let mut padded: Vec<_> = rows.iter().map(|&row| row as f32).collect();
        padded.resize(bucket, 0.0);
        stream.upload_into(&padded, &input.narrow(0, bucket).view()?.downcast::<f32>()?)?;
        let (exec, output) = &graphs[&bucket];
        stream.launch_graph(exec)?;
        let live = output.narrow(0, rows.len()).to_vec()?;
        assert_same(&live, &rows.iter().map(|row| 81.0 * row + 40.0).collect::<Vec<_>>());
        assert!(eager.get(&t).is_none_or(|eager| *eager == live), "step {t} differs from eager");
        total += live.iter().sum::<f64>();
    }
    assert_eq!(total, 183_523_500.0);

    let calls = emulator::call_counts().since(&calls);
    assert_eq!((calls.get("hipMalloc"), calls.get("hipHostMalloc")), (0, 0));
    assert_eq!(device.pool_stats()?, stats);
    for buffer in &later {
        assert_eq!(stream.download(buffer)?, [7; 8]);
    }
    Ok(())
}
