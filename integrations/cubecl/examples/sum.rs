//! Sums and gathers CubeCL's buffers over the ranks of a launcher, and checks the results.
//!
//!     cargo build -p rccl-cubecl --features hip --example sum
//!     torchrun --nproc-per-node 2 --no-python target/debug/examples/sum

use std::error::Error;

use rccl::hip::{Backend, Buffer, Runtime};
use rccl::{Communicator, ErrorKind, ReduceOp};
use rccl_cubecl::{Collectives, Vendor};

#[allow(dead_code, reason = "unused if neither feature is on")]
fn check<R: Vendor>() -> Result<(), Box<dyn Error>> {
    let comm = Communicator::from_env()?;
    let (rank, size) = (comm.rank() as u32, comm.size() as u32);
    let collectives = Collectives::<R>::new(comm)?;
    let client = collectives.client();
    let upload = |values: &[u32]| client.create_from_slice(bytemuck::cast_slice(values));
    let download =
        |handle| client.read_one(handle).map(|it| bytemuck::pod_collect_to_vec::<u8, u32>(&it));

    for len in [1, 1001, 1 << 20] {
        let multiples = |factor: u32| Vec::from_iter((1..=len).map(|index| index * factor));
        let (handle, neighbour) = (upload(&multiples(rank + 1)), upload(&[7]));
        collectives.all_reduce::<u32>(&handle, ReduceOp::Sum)?;
        assert!(download(handle)? == multiples((1..=size).sum()), "wrong sums of {len}");
        assert_eq!(download(neighbour)?, [7_u32]);
    }

    let whole = upload(&[1, 1, 1, 1]);
    collectives.all_reduce::<u32>(&whole.clone().offset_start(4).offset_end(4), ReduceOp::Sum)?;
    assert_eq!(download(whole)?, [1, size, size, 1]);

    let all = client.empty(4 * size as usize);
    collectives.run([&upload(&[rank]), &all], |comm, stream, [own, all]: [Buffer<u32>; 2]| {
        comm.all_gather(stream, &own, &all)
    })?;
    assert_eq!(download(all)?, Vec::from_iter(0..size));

    let refused = collectives.all_reduce::<f64>(&upload(&[1, 2, 3]), ReduceOp::Sum);
    assert!(refused.is_err_and(|it| matches!(it.kind(), ErrorKind::InvalidArgument { .. })));
    println!("rank {rank} of {size}: the results are right");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    match Runtime::get()?.backend() {
        #[cfg(feature = "hip")]
        Backend::Amd => check::<cubecl_hip::HipRuntime>(),
        #[cfg(feature = "cuda")]
        Backend::Nvidia => check::<cubecl_cuda::CudaRuntime>(),
        Backend::Emulator => Err("CubeCL does not run on the emulator".into()),
        other => Err(format!("this was built without the feature for {other}").into()),
    }
}
