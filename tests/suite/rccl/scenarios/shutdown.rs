//! Leaving, with and without the peer.

use std::any::Any;

use rccl::hip::{Buffer, GraphExec, Stream, emulator};
use rccl::{Communicator, ReduceOp};

use crate::harness::{Outcome, place};
use crate::rccl::peers::{Fate, after, assert_lost};
use crate::rccl::world::{DEADLINE, capture, fresh, in_time};
use crate::support::settle;

/// A graph that sums the buffer, and has been replayed once.
fn serving() -> Outcome<(Communicator, Stream, Buffer<u32>, GraphExec)> {
    let (comm, stream) = fresh()?;
    let x = stream.upload(&[1_u32])?;
    let exec = capture(&stream, || comm.all_reduce_in_place(&stream, &x, ReduceOp::Sum))?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&x)?, [comm.size() as u32]);
    Ok((comm, stream, x, exec))
}

pub fn dead_rank() -> Outcome {
    let (comm, stream, x, exec) = serving()?;
    let fate = Fate::Killed;
    after(fate, || {
        comm.set_timeout(2 * DEADLINE)?;
        let replay = || stream.launch_graph(&exec).and_then(|()| stream.synchronize());
        assert_lost(fate, "the replay", in_time(2 * DEADLINE, replay));
        comm.abort();
        settle()?;
        assert_eq!(emulator::resources().communicators, 0, "the graph's handle held up the abort");

        let unspoiled = comm.device().stream()?;
        assert_lost(fate, "a collective", comm.stream_barrier(&unspoiled));
        assert_lost(fate, "a replay", unspoiled.launch_graph(&exec));
        assert_lost(fate, "a download", stream.download(&x));
        assert_lost(fate, "a download on another stream", unspoiled.download(&x));
        Ok(())
    })
}

pub fn every_drop_order_is_clean() -> Outcome {
    for order in 0..24 {
        // The ranks take different orders, each while a replay may still run.
        let mut digits = (order + 7 * place().rank) % 24;
        eprintln!("order {digits}");
        let (comm, stream, x, exec) = serving()?;
        let device = comm.device().clone();
        stream.launch_graph(&exec)?;
        let mut handles: Vec<Box<dyn Any>> =
            vec![Box::new(stream), Box::new(x), Box::new(exec), Box::new(comm)];
        for left in (1..=4).rev() {
            handles.remove(digits % left);
            digits /= left;
        }
        settle()?;
        let alive = emulator::resources();
        assert_eq!(
            (alive.communicators, alive.streams, alive.graphs, alive.graph_execs),
            (0, 0, 0, 0)
        );
        assert_eq!(device.pool_stats()?.allocations, 0);
    }
    Ok(())
}
