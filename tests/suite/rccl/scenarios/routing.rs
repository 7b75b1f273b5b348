//! The exchanges of a mixture of experts on three ranks, by a thread that drives one or all of them.

use rccl::ReduceOp::Sum;
use rccl::hip::{Buffer, Device, Pod, Stream};
use rccl::{Communicator, CommunicatorOptions, Group, Result};

use crate::harness::Outcome;
use crate::rccl::world::{fresh, local, with_stream};
use crate::support::assert_fails;

type Rank = (Communicator, Stream);

pub fn expert_routing() -> Outcome {
    route(&[fresh()?])
}

pub fn expert_routing_from_one_thread() -> Outcome {
    route(&local(3, &CommunicatorOptions::new())?)
}

/// Launches what `add` puts in one group for each rank, and downloads the buffers that it returns.
fn together<'a, T: Pod>(
    ranks: &'a [Rank],
    add: impl Fn(&mut Group<'a>, &'a Communicator, &'a Stream) -> Result<Buffer<T>>,
) -> Result<Vec<Vec<T>>> {
    let mut group = Group::new();
    let outputs: Vec<_> =
        ranks.iter().map(|(comm, stream)| add(&mut group, comm, stream)).collect::<Result<_>>()?;
    group.launch()?;
    ranks.iter().zip(&outputs).map(|((_, stream), output)| stream.download(output)).collect()
}

fn route(ranks: &[Rank]) -> Outcome {
    let of_each = |expected: [&[u32]; 3]| -> Vec<Vec<u32>> {
        ranks.iter().map(|(comm, _)| expected[comm.rank()].to_vec()).collect()
    };
    ranks.iter().try_for_each(|(comm, stream)| mistakes_enqueue_nothing(comm, stream))?;

    let tokens = together(ranks, |group, comm, stream| {
        let all = stream.alloc(5)?;
        for (root, part) in [0..2, 2..2, 2..5].into_iter().enumerate() {
            let own: Vec<_> = (0..part.len()).map(|i| (10 * comm.rank() + i) as u32).collect();
            group.broadcast(comm, stream, &stream.upload(&own)?, &all.slice(part)?, root)?;
        }
        Ok(all)
    })?;
    assert_eq!(tokens, of_each([&[0, 1, 20, 21, 22]; 3]));

    let exchanged = together(ranks, |group, comm, stream| {
        let received = stream.alloc::<u32>(3)?;
        for (peer, slot) in received.chunks(1)?.iter().enumerate() {
            group.send(comm, stream, &stream.upload(&[(10 * comm.rank() + peer) as u32])?, peer)?;
            group.recv(comm, stream, slot, peer)?;
        }
        Ok(received)
    })?;
    assert_eq!(exchanged, of_each([&[0, 10, 20], &[1, 11, 21], &[2, 12, 22]]));

    let parts = together(ranks, |group, comm, stream| {
        let (r, part) = (comm.rank() as u32, stream.alloc(1)?);
        group.reduce_scatter(comm, stream, &stream.upload(&[r, r + 1, r + 2])?, &part, Sum)?;
        Ok(part)
    })?;
    assert_eq!(parts, of_each([&[3], &[6], &[9]]));

    let halves =
        Communicator::split_all(ranks.iter().map(|(comm, _)| (comm, Some(comm.rank() % 2), 0)))?;
    let halves: Vec<_> = halves.into_iter().flatten().map(with_stream).collect::<Outcome<_>>()?;
    let sums = together(&halves, |group, half, stream| {
        let (parent, _) = ranks.iter().find(|(comm, _)| comm.device() == half.device()).unwrap();
        let x = stream.upload(&[parent.rank() as u32 + 1])?;
        group.all_reduce_in_place(half, stream, &x, Sum)?;
        Ok(x)
    })?;
    assert_eq!(sums, of_each([&[4], &[2], &[4]]));

    let ids = together(ranks, |group, comm, stream| {
        let all = stream.alloc(3)?;
        group.all_gather(comm, stream, &stream.upload(&[comm.rank() as u16])?, &all)?;
        Ok(all)
    })?;
    assert_eq!(ids, vec![[0, 1, 2]; ranks.len()]);
    Ok(())
}

fn mistakes_enqueue_nothing(comm: &Communicator, stream: &Stream) -> Outcome {
    let (one, two) = (stream.alloc::<u32>(1)?, stream.alloc::<u32>(2)?);
    assert_fails!(comm.all_gather(stream, &one, &two), InvalidArgument, "needs 3", "got 2");
    assert_fails!(comm.broadcast_in_place(stream, &one, 3), InvalidArgument, "root 3");
    if let Some(other) = Device::all()?.iter().find(|&device| device != comm.device()) {
        let foreign = other.stream()?.alloc::<u32>(1)?;
        assert_fails!(comm.all_reduce(stream, &one, &foreign, Sum), InvalidArgument, "device");
    }
    assert!(comm.flight_record().entries.is_empty());
    Ok(())
}
