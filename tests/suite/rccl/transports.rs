//! Eager calls and graphs, over the transport that the harness means to test and over a network.

use std::env;

use rccl::hip::{Backend, Stream};
use rccl::{Communicator, ReduceOp};

use super::world::{capture, fresh, job, on_threads, threads, triangle};
use crate::harness::{Case, Group, Machine, Need, Outcome, place};
use crate::support::{assert_same, backend, hold};

pub fn groups() -> Vec<Group> {
    let with = |group: Group, body: fn() -> Outcome| {
        group
            .needs(Need::RcclVersion(2, 19))
            .env("NCCL_DEBUG", "INFO")
            .case(Case::named("all_reduce_eager_and_from_a_graph", move || {
                body().and_then(|()| check_transport())
            }))
    };
    let mut groups = vec![
        with(job("transports", 4), || fresh().and_then(|(comm, stream)| sums(comm, stream))),
        with(threads("transports", 4), || on_threads(4, sums)),
        job("transports::local", 2)
            .needs(Need::RcclVersion(2, 19))
            .needs(Need::That("ranks that share memory", |machine| !machine.uses_sockets(2)))
            .case(a_call_does_not_wait_for_a_graph),
    ];
    groups.extend(over_a_network("transports").map(|it| it.case(a_call_never_overtakes_a_graph)));
    groups
}

/// Groups of two ranks that talk over a network, on the emulator and on a real library.
pub fn over_a_network(topic: &str) -> [Group; 2] {
    let group = |name| job(&format!("{topic}::{name}"), 2).needs(Need::RcclVersion(2, 19));
    let emulated = group("emulated_network").needs(Need::Emulator);
    [
        emulated.env("NCCL_P2P_DISABLE", 1).env("NCCL_SHM_DISABLE", 1),
        group("network").needs(Need::That("ranks on sockets", |machine| machine.uses_sockets(2))),
    ]
}

pub fn is_over_a_network() -> Outcome<bool> {
    let is_emulated =
        ["NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE"].map(env::var).iter().all(Result::is_ok);
    Ok(is_emulated || Machine::find()?.uses_sockets(place().size))
}

/// Launches a graph with a sum behind a hold, and then broadcasts eagerly. The two are cut into
/// messages differently, so a proxy thread that swaps them goes wrong.
fn broadcast_behind_a_graph(releases_first: bool) -> Outcome {
    let (comm, stream) = fresh()?;
    let len = if backend() == Backend::Emulator { 129 } else { 1_500_001 };
    let [summed, sent] = [stream.alloc::<u32>(len)?, stream.alloc(len)?];
    let sum = || comm.all_reduce_in_place(&stream, &summed, ReduceOp::Sum);
    let exec = capture(&stream, || stream.run_on_host(|| ()).and_then(|()| sum()))?;
    for is_warm in [false, true, true] {
        [&summed, &sent].iter().try_for_each(|it| stream.fill(it, comm.rank() as u32 + 1))?;
        let mut held = is_warm.then(|| hold(&stream)).transpose()?;
        stream.launch_graph(&exec)?;
        held.take_if(|_| releases_first).into_iter().for_each(|held| held.release_soon());
        comm.broadcast_in_place(&stream, &sent, 1)?;
        drop(held);
        assert_same(&stream.download(&summed)?, &vec![triangle(&comm); len]);
        assert_same(&stream.download(&sent)?, &vec![2; len]);
    }
    Ok(())
}

fn a_call_never_overtakes_a_graph() -> Outcome {
    broadcast_behind_a_graph(true)
}

fn a_call_does_not_wait_for_a_graph() -> Outcome {
    broadcast_behind_a_graph(false)
}

fn sums(comm: Communicator, stream: Stream) -> Outcome {
    // More than fits a real connection's buffer.
    let len = if backend() == Backend::Emulator { 129 } else { 1_500_001 };
    let multiples = |factor: u32| Vec::from_iter((0..len as u32).map(|index| index * factor));
    let (input, output) = (stream.alloc::<u32>(len)?, stream.alloc::<u32>(len)?);
    let sum = || comm.all_reduce(&stream, &input, &output, ReduceOp::Sum);
    let check = |round: u32, run: &dyn Fn() -> rccl::Result<()>| -> Outcome {
        stream.upload_into(&multiples(round * (comm.rank() as u32 + 1)), &input)?;
        run()?;
        assert_same(&stream.download(&output)?, &multiples(round * triangle(&comm)));
        Ok(())
    };
    check(1, &sum)?;
    let exec = capture(&stream, sum)?;
    (2..4).try_for_each(|round| check(round, &|| stream.launch_graph(&exec)))
}

/// The library logs each connection that it makes. The emulator makes none.
fn check_transport() -> Outcome {
    let machine = Machine::find()?;
    if machine.backend() != Backend::Emulator {
        let log = place().log()?;
        assert!(log.contains(" via "), "no connection was logged");
        assert_eq!(log.contains(" via NET/Socket"), machine.uses_sockets(place().size));
    }
    Ok(())
}
