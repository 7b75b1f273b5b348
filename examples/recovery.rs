//! Going on after a rank dies. It needs two ranks or more: GPUs, or processes under a launcher.
//!
//! The survivors get an error by their deadline, instead of a hang or garbage. They then form a new
//! communicator, and repeat the step from their last checkpoint.
//!
//!     cargo run --release --example recovery

mod common;

use std::time::Duration;

use rccl::{Communicator, Error, ErrorKind, ReduceOp, Result, UniqueId};

const STEPS: usize = 5;
const FATAL_STEP: usize = 2;
const DEADLINE: Duration = Duration::from_secs(2);

/// Adds the number of ranks to `state`. A failure spoils the stream and the buffer, so both are new.
fn step(comm: &Communicator, state: u32) -> Result<u32> {
    let stream = comm.device().stream()?;
    let count = stream.upload(&[1_u32])?;
    comm.all_reduce_in_place(&stream, &count, ReduceOp::Sum)?;
    Ok(state + stream.download(&count)?[0])
}

/// An id for the next communicator, shared while this one still works.
fn spare_id(comm: &Communicator) -> Result<UniqueId> {
    let stream = comm.device().stream()?;
    let own = if comm.rank() == 0 { *UniqueId::generate()?.as_bytes() } else { [0; UniqueId::LEN] };
    let shared = stream.upload(&[own])?;
    comm.broadcast_in_place(&stream, &shared, 0)?;
    Ok(UniqueId::from_bytes(stream.download(&shared)?[0]))
}

fn run(mut comm: Communicator) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    if size < 2 {
        return Err(Error::invalid_argument("this example needs two ranks or more"));
    }
    let spare = spare_id(&comm)?;
    let mut checkpoint = 0;
    for number in 0..STEPS {
        if number == FATAL_STEP {
            // All ranks are past the last step, so that all survivors fail in this one.
            std::thread::sleep(DEADLINE / 4);
            if rank == size - 1 {
                println!("rank {rank}: leaving without a word");
                comm.abort();
                return Ok(());
            }
            comm.set_timeout(DEADLINE)?;
        }
        checkpoint = match step(&comm, checkpoint) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Timeout { .. } | ErrorKind::Library { .. }
                ) =>
            {
                println!("rank {rank}: {}", error.kind());
                // A real job learns who is left from its scheduler, or from heartbeats.
                comm = Communicator::new(comm.device(), spare, rank, size - 1)?;
                step(&comm, checkpoint)?
            }
            outcome => outcome?,
        };
    }
    assert_eq!(checkpoint as usize, FATAL_STEP * size + (STEPS - FATAL_STEP) * (size - 1));
    println!("rank {rank}: finished with {} ranks", comm.size());
    Ok(())
}

fn main() -> Result<()> {
    common::start()?;
    common::on_every_rank(run)
}
