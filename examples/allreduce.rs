//! Sums different data from every GPU of this machine, driving them all from one thread.
//!
//!     cargo run --release --example allreduce

mod common;

use rccl::hip::Device;
use rccl::{Communicator, Group, Library, ReduceOp, Result};

const LEN: usize = 1 << 16;

fn contribution(rank: usize, index: usize) -> f32 {
    ((rank + 1) * (index % 251)) as f32
}

fn main() -> Result<()> {
    common::start()?;
    println!("collectives: {}", Library::get()?);

    let devices = Device::all()?;
    let comms = Communicator::init_all(&devices)?;
    let mut ranks = Vec::new();
    for comm in &comms {
        let stream = comm.device().stream()?;
        let data: Vec<f32> = (0..LEN).map(|index| contribution(comm.rank(), index)).collect();
        let buffer = stream.upload(&data)?;
        ranks.push((comm, stream, buffer));
    }

    // Each rank waits for the others, so one thread must start them all together.
    let mut group = Group::new();
    for (comm, stream, buffer) in &ranks {
        group.all_reduce_in_place(comm, stream, buffer, ReduceOp::Sum)?;
    }
    group.launch()?;

    let expected: Vec<f32> = (0..LEN)
        .map(|index| (0..comms.len()).map(|rank| contribution(rank, index)).sum())
        .collect();
    for (comm, stream, buffer) in &ranks {
        assert!(stream.download(buffer)? == expected, "rank {} has wrong sums", comm.rank());
        println!(
            "rank {} of {} on {}: all {LEN} sums match the host's",
            comm.rank(),
            comm.size(),
            comm.device().properties()?.name
        );
    }
    Ok(())
}
