//! Graphs with collectives of several communicators, and updates of graphs with collectives.

use rccl::ReduceOp::{Max, Sum};
use rccl::hip::emulator::Fault;
use rccl::hip::{Backend, Buffer, Copy2d, Graph, GraphUpdate, Stream};
use rccl::{Communicator, Result};

use super::world::{MONITOR, assert_works, fresh, job, shared, triangle};
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::hip::foreign_host_memory;
use crate::support::{Kernels, MOMENT, PATIENCE, assert_fails, assert_same, backend, settle};

/// Of a message that is too large to be sent before it is received.
const LEN: usize = 3 << 20;

pub fn groups() -> Vec<Group> {
    vec![
        // The job monitor would fail both communicators, since it cannot see that they are independent.
        job("graphs::branches::unmonitored", 2)
            .env(MONITOR, 0)
            .case(an_abort_ends_a_launch_with_independent_collectives),
        job("graphs::branches", 2)
            .case(both_ranks_receive_before_they_send)
            .case(a_receive_waits_for_the_answer_to_a_later_send)
            .case(ranks_may_capture_independent_collectives_in_any_order)
            .case(a_group_and_an_event_order_two_communicators)
            .case(
                Case::new(a_communicator_changes_streams_without_other_waits)
                    .needs(Need::NOT_NVIDIA),
            )
            .case(memory_of_a_fork_does_not_wait_for_a_receive)
            .case(a_calls_scratch_does_not_make_a_fork_wait)
            .case(
                Case::new(a_full_queue_on_one_branch_does_not_hold_up_another)
                    .needs(Need::NOT_NVIDIA),
            )
            .case(long_independent_branches_are_right)
            .case(
                Case::new(a_launch_that_fails_halfway_fails_the_stream)
                    .needs(Need::Emulator)
                    .leaking(),
            ),
        job("graphs::updates", 2)
            .case(an_updated_executable_outlives_its_graphs)
            .case(a_graph_is_instantiated_while_its_executables_are_destroyed)
            .case(an_update_lets_go_of_a_communicator)
            .case(an_abort_takes_an_updated_executable),
    ]
}

/// Two communicators whose connections are made, since a first call waits for its peer on the host.
fn two_communicators() -> Outcome<([Communicator; 2], Stream)> {
    let ((first, stream), (second, _)) = (shared()?, fresh()?);
    let (out, back) = (stream.alloc_zeroed::<u32>(LEN)?, stream.alloc::<u32>(LEN)?);
    for comm in [&first, &second] {
        assert_works(comm, &stream)?;
        let mut group = rccl::Group::new();
        group.send(comm, &stream, &out, 1 - comm.rank())?;
        group.recv(comm, &stream, &back, 1 - comm.rank())?;
        group.launch()?;
        stream.synchronize()?;
    }
    Ok(([first, second], stream))
}

fn record(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
    Ok(stream.clone().capture(|_| work())?.0)
}

fn both_ranks_receive_before_they_send() -> Outcome {
    let (comms, stream) = two_communicators()?;
    let (rank, peer) = (comms[0].rank(), 1 - comms[0].rank());
    let [input, out, back, result] = [(); 4].map(|()| stream.alloc::<u32>(LEN).unwrap());
    let exchange = || {
        let side = stream.fork()?;
        comms[rank].recv(&side, &back, peer)?;
        side.copy(&back, &result)?;
        stream.copy(&input, &out)?;
        comms[peer].send(&stream, &out, peer)
    };
    let mut exec = record(&stream, exchange)?.instantiate()?;
    stream.upload_graph(&exec)?;
    for round in 1..=3 {
        stream.fill(&input, 10 * round + rank as u32)?;
        stream.launch_graph(&exec)?;
        assert_same(&stream.download(&result)?, &vec![10 * round + peer as u32; LEN]);
        if round == 2 {
            exec.update(&record(&stream, exchange)?)?;
            settle()?;
        }
    }
    Ok(())
}

fn a_receive_waits_for_the_answer_to_a_later_send() -> Outcome {
    let ([questions, answers], stream) = two_communicators()?;
    let kernels = Kernels::load(stream.device())?;
    let (question, answer) = (stream.upload(&[0_u32])?, stream.upload(&[0_u32])?);
    kernels.add(&stream, &question, 0)?;
    let graph = record(&stream, || {
        if questions.rank() == 0 {
            let side = stream.fork()?;
            answers.recv(&side, &answer, 1)?;
            kernels.add(&side, &answer, 100)?;
            kernels.add(&stream, &question, 1)?;
            questions.send(&stream, &question, 1)
        } else {
            questions.recv(&stream, &answer, 0)?;
            kernels.add(&stream, &answer, 10)?;
            answers.send(&stream, &answer, 0)
        }
    })?;
    let exec = graph.instantiate()?;
    drop(graph);
    (0..3).try_for_each(|_| stream.launch_graph(&exec))?;
    assert_eq!(stream.download(&answer)?, [[113, 13][questions.rank()]]);
    Ok(())
}

fn ranks_may_capture_independent_collectives_in_any_order() -> Outcome {
    let (comms, stream) = two_communicators()?;
    let (rank, kernels) = (comms[0].rank(), Kernels::load(stream.device())?);
    for first in [0, rank] {
        let sums = [stream.upload(&[1_u32])?, stream.upload(&[10_u32])?];
        kernels.add(&stream, &sums[0], 0)?;
        let graph = record(&stream, || {
            let branches = [stream.clone(), stream.fork()?];
            for index in [first, 1 - first, first, 1 - first] {
                comms[index].all_reduce_in_place(&branches[index], &sums[index], Sum)?;
                kernels.add(&branches[index], &sums[index], 1)?;
            }
            stream.wait_stream(&branches[1])?;
            kernels.fold(&stream, &sums[0], &sums[1])?;
            comms[1].all_reduce_in_place(&stream, &sums[0], Sum)
        })?;
        stream.launch_graph(&graph.instantiate()?)?;
        assert_eq!(stream.download(&sums[0])?, [2 * (3 * 7 + 43)]);
    }
    Ok(())
}

fn a_group_and_an_event_order_two_communicators() -> Outcome {
    let (comms, stream) = two_communicators()?;
    let (rank, peer) = (comms[0].rank(), 1 - comms[0].rank());
    let (out, back) = (stream.upload(&vec![rank as u32 + 1; LEN])?, stream.alloc::<u32>(LEN)?);
    let sum = back.slice(LEN - 1..)?;
    let graph = record(&stream, || {
        let side = stream.fork()?;
        let mut group = rccl::Group::new();
        group.recv(&comms[rank], &side, &back, peer)?;
        group.send(&comms[peer], &stream, &out, peer)?;
        group.launch()?;
        comms[0].all_reduce_in_place(&side, &sum, Sum)?;
        stream.wait(&side.record_event()?)?;
        comms[1].all_reduce_in_place(&stream, &sum, Sum)
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&sum)?, [6]);
    Ok(())
}

fn a_communicator_changes_streams_without_other_waits() -> Outcome {
    let (comms, stream) = two_communicators()?;
    let (rank, peer) = (comms[0].rank(), 1 - comms[0].rank());
    // The branch of the sums and the receive, and that of the send. Branch 0 is the origin.
    for (receiver, sender) in [(0, 1), (1, 0), (1, 2)] {
        // One for each communicator, since a send follows only its own communicator's sum.
        let outs = [stream.upload(&vec![1_u32; LEN])?, stream.upload(&vec![1_u32; LEN])?];
        let back = stream.alloc::<u32>(LEN)?;
        let graph = record(&stream, || {
            let branches = [stream.clone(), stream.fork()?, stream.fork()?];
            for (comm, out) in comms.iter().zip(&outs) {
                comm.all_reduce_in_place(&branches[receiver], &out.slice(..1)?, Sum)?;
            }
            comms[rank].recv(&branches[receiver], &back, peer)?;
            comms[peer].send(&branches[sender], &outs[peer], peer)
        })?;
        stream.launch_graph(&graph.instantiate()?)?;
        assert_eq!(stream.download(&back.slice(..2)?)?, [2, 1]);
    }
    Ok(())
}

fn memory_of_a_fork_does_not_wait_for_a_receive() -> Outcome {
    let (comms, stream) = two_communicators()?;
    let (rank, peer) = (comms[0].rank(), 1 - comms[0].rank());
    let result = stream.alloc::<u32>(LEN)?;
    let graph = record(&stream, || {
        let side = stream.fork()?;
        let back = stream.alloc::<u32>(LEN)?;
        comms[rank].recv(&stream, &back, peer)?;
        stream.copy(&back, &result)?;
        drop(back);
        let out = side.alloc::<u32>(LEN)?;
        side.fill(&out, 10 + rank as u32)?;
        comms[peer].send(&side, &out, peer)
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_same(&stream.download(&result)?, &vec![10 + peer as u32; LEN]);
    Ok(())
}

/// Rank 1 joins the barrier only once it has the fork's message.
fn a_calls_scratch_does_not_make_a_fork_wait() -> Outcome {
    let ([first, second], stream) = two_communicators()?;
    first.barrier(&stream)?;
    let (near, far) = (stream.alloc::<u32>(4)?, foreign_host_memory(stream.device(), 4)?);
    let scratch_users: [&dyn Fn() -> Result<()>; 3] = [
        &|| Ok(()),
        &|| stream.upload_2d(&[1, 2], &near, Copy2d::new(2, 1).destination_pitch(2)),
        &|| far.iter().try_for_each(|far| stream.upload_into(&[1; 4], far)),
    ];
    for (round, use_scratch) in (1..).zip(scratch_users) {
        if first.rank() == 0 {
            let graph = record(&stream, || {
                let side = stream.fork()?;
                first.stream_barrier(&stream)?;
                use_scratch()?;
                let message = stream.alloc::<u32>(1)?;
                side.fill(&message, round)?;
                second.send(&side, &message, 1)
            })?;
            stream.launch_graph(&graph.instantiate()?)?;
        } else {
            second.recv(&stream, &near.slice(..1)?, 0)?;
            assert_eq!(stream.download(&near)?[0], round);
            stream
                .launch_graph(&record(&stream, || first.stream_barrier(&stream))?.instantiate()?)?;
        }
        stream.synchronize()?;
    }
    Ok(())
}

fn a_full_queue_on_one_branch_does_not_hold_up_another() -> Outcome {
    let (comms, stream) = two_communicators()?;
    let (rank, peer) = (comms[0].rank(), 1 - comms[0].rank());
    let (out, back) = (stream.upload(&[7_u32])?, stream.upload(&[0_u32])?);
    let copy = stream.upload(&[0_u32])?;
    // A queue of AMD's holds 16,384 packets. The emulator's queues count launches, and not nodes.
    let copies = if backend() == Backend::Amd { 17_000 } else { 1100 };
    let graph = record(&stream, || {
        let side = stream.fork()?;
        comms[rank].recv(&side, &back, peer)?;
        comms[peer].send(&stream, &out, peer)?;
        (0..copies).try_for_each(|_| side.copy(&back, &copy))
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&copy)?, [7]);
    Ok(())
}

fn long_independent_branches_are_right() -> Outcome {
    let (comms, stream) = two_communicators()?;
    let kernels = Kernels::load(stream.device())?;
    let counts = [stream.upload(&[0_u32])?, stream.upload(&[0_u32])?];
    kernels.add(&stream, &counts[0], 0)?;
    let graph = record(&stream, || {
        let branches = [stream.clone(), stream.fork()?];
        for step in 0..40 {
            let (comm, branch, count) = (&comms[step % 2], &branches[step % 2], &counts[step % 2]);
            comm.all_reduce_in_place(branch, count, Max)?;
            (0..30).try_for_each(|_| kernels.add(branch, count, 1))?;
            if step == 19 {
                stream.wait_stream(branch)?;
                branch.wait_stream(&stream)?;
            }
        }
        Ok(())
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!([stream.download(&counts[0])?, stream.download(&counts[1])?], [[600]; 2]);
    Ok(())
}

/// A sum on each communicator, with nothing to order them.
fn independent_sums(comms: [&Communicator; 2], stream: &Stream) -> Result<(Graph, Buffer<u32>)> {
    let sums = stream.upload(&[1_u32; 2])?;
    let graph = record(stream, || {
        comms[0].all_reduce_in_place(&stream.fork()?, &sums.slice(..1)?, Sum)?;
        comms[1].all_reduce_in_place(stream, &sums.slice(1..)?, Sum)
    })?;
    Ok((graph, sums))
}

fn an_abort_ends_a_launch_with_independent_collectives() -> Outcome {
    let ((healthy, stream), (doomed, own_stream)) = (shared()?, fresh()?);
    assert_works(&healthy, &stream)?;
    assert_works(&doomed, &stream)?;
    let (graph, sums) = independent_sums([&doomed, &healthy], &own_stream)?;
    let exec = graph.instantiate()?;
    place().barrier()?;
    if healthy.rank() == 0 {
        own_stream.launch_graph(&exec)?;
        doomed.abort();
        assert_fails!(own_stream.download(&sums), Aborted);
    } else {
        healthy.all_reduce_in_place(&stream, &sums.slice(1..)?, Sum)?;
    }
    assert_works(&healthy, &stream)?;
    doomed.abort();
    settle()?;
    assert_fails!(stream.launch_graph(&exec), Aborted);
    Ok(())
}

fn a_launch_that_fails_halfway_fails_the_stream() -> Outcome {
    let ((first, stream), (second, _)) = (fresh()?, fresh()?);
    let (graph, sums) = independent_sums([&first, &second], &stream)?;
    let exec = graph.instantiate()?;
    let fault = Fault::error("hipGraphLaunch", 1).after(1).inject()?;
    assert_fails!(stream.launch_graph(&exec), Library, "hipGraphLaunch");
    drop(fault);
    assert_fails!(stream.download(&sums), Library, "hipGraphLaunch");
    // The part that was launched may still run, so no executable may be destroyed.
    let executables = rccl::hip::emulator::resources().graph_execs;
    drop(exec);
    std::thread::sleep(6 * MOMENT);
    assert_eq!(rccl::hip::emulator::resources().graph_execs, executables);
    Ok(())
}

fn sum_of(comm: &Communicator, stream: &Stream, len: usize) -> Result<(Graph, Buffer<u32>)> {
    let (input, sum) =
        (stream.upload(&vec![comm.rank() as u32 + 1; len])?, stream.alloc_zeroed(len)?);
    // Many operations do not fit a kernel's arguments, so the library's plan holds them.
    let (inputs, sums) = (input.chunks(1)?, sum.chunks(1)?);
    let graph = record(stream, || {
        let mut group = rccl::Group::new();
        for (input, sum) in inputs.iter().zip(&sums) {
            group.all_reduce(comm, stream, input, sum, Sum)?;
        }
        group.launch()
    })?;
    Ok((graph, sum))
}

fn an_updated_executable_outlives_its_graphs() -> Outcome {
    let (comm, stream) = fresh()?;
    let mut exec = sum_of(&comm, &stream, 100)?.0.instantiate()?;
    for _ in 0..3 {
        let (graph, sum) = sum_of(&comm, &stream, 100)?;
        assert_eq!(exec.update(&graph)?, GraphUpdate::InPlace);
        drop(graph);
        settle()?;
        // The library reclaims plans at its next call, and reuses their memory for another graph.
        assert_works(&comm, &stream)?;
        let _other = sum_of(&comm, &stream, 100)?;
        stream.launch_graph(&exec)?;
        assert_eq!(stream.download(&sum)?, [triangle(&comm); 100]);
    }
    drop(exec);
    Ok(comm.close(PATIENCE)?)
}

/// Each sum gives the graph a user object, whose list of graphs HIP changes in both calls.
fn a_graph_is_instantiated_while_its_executables_are_destroyed() -> Outcome {
    let (comm, stream) = shared()?;
    let (one, sum) = (stream.upload(&[1_u32])?, stream.upload(&[0_u32])?);
    let graph =
        record(&stream, || (0..200).try_for_each(|_| comm.all_reduce(&stream, &one, &sum, Sum)))?;
    // The list is rehashed as it grows, which is when a change from another thread does most harm.
    for count in 1..30 {
        (0..count).map(|_| graph.instantiate()).collect::<Result<Vec<_>>>()?;
    }
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&sum)?, [2]);
    Ok(())
}

fn an_update_lets_go_of_a_communicator() -> Outcome {
    let ((kept, stream), (left, _)) = (shared()?, fresh()?);
    let mut exec = sum_of(&left, &stream, 4)?.0.instantiate()?;
    let (graph, sum) = sum_of(&kept, &stream, 4)?;
    exec.update(&graph)?;
    drop(graph);
    left.close(PATIENCE)?;
    settle()?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&sum)?, [triangle(&kept); 4]);
    Ok(())
}

fn an_abort_takes_an_updated_executable() -> Outcome {
    let (comm, stream) = fresh()?;
    let mut exec = sum_of(&comm, &stream, 4)?.0.instantiate()?;
    exec.update(&sum_of(&comm, &stream, 4)?.0)?;
    comm.abort();
    // The library's abort returns only when no graph has one of its plans.
    settle()?;
    assert_fails!(stream.launch_graph(&exec), Aborted);
    Ok(())
}
