//! Groups, and the order of a communicator's work across streams and threads.

use std::thread;

use rccl::ReduceOp::Sum;
use rccl::hip::CaptureRule;
use rccl::{CommunicatorOptions, OperationState};

use super::transports::{is_over_a_network, over_a_network};
use super::world::{assert_works, capture, fresh, job, local, shared, threads, triangle};
use crate::harness::{Group, Outcome, place};
use crate::support::{MOMENT, assert_fails, assert_refused, hold};

pub fn groups() -> Vec<Group> {
    let for_any_size = |ranks| {
        job("ordering", ranks)
            .case(calls_keep_their_order_across_streams)
            .case(replays_keep_their_place_among_calls)
            .case(a_capture_keeps_the_order_across_its_forks)
            .case(a_group_spans_communicators_and_streams)
            .case(a_dropped_group_leaves_no_trace)
            .case(a_group_cannot_mix_eager_and_captured_streams)
            .case(threads_share_a_communicator)
            .case(a_host_closure_can_ask_for_the_health)
            .case(buffers_outlive_their_handles)
            .case(only_a_stream_barrier_can_be_captured)
    };
    let mut groups = vec![
        for_any_size(2).case(a_barrier_waits_for_every_rank).case(a_first_call_works_in_a_capture),
        for_any_size(1),
        threads("ordering", 4).case(one_thread_drives_every_rank),
    ];
    let [emulated, _] = over_a_network("ordering");
    groups.push(emulated.case(replays_keep_their_place_among_calls));
    groups
}

fn calls_keep_their_order_across_streams() -> Outcome {
    let (comm, first) = shared()?;
    assert_works(&comm, &first)?;
    let second = comm.device().stream()?;
    let (x, y) = (first.upload(&[comm.rank() as u32 + 1])?, second.alloc::<u32>(1)?);
    // A first fill may load code, which must not wait for the hold.
    second.fill(&y, 1)?;
    second.synchronize()?;

    let held = hold(&first)?;
    first.fill(&x, 10 * (comm.rank() as u32 + 1))?;
    comm.all_reduce_in_place(&first, &x, Sum)?;
    comm.all_reduce(&second, &x, &y, Sum)?;
    assert_fails!(second.synchronize_timeout(MOMENT), Timeout);
    drop(held);
    assert_eq!(second.download(&y)?, [10 * triangle(&comm) * comm.size() as u32]);
    Ok(())
}

fn replays_keep_their_place_among_calls() -> Outcome {
    let (comm, first) = shared()?;
    assert_works(&comm, &first)?;
    let second = comm.device().stream()?;
    let [a, b, c, d] = [1_u32, 0, 0, 0].map(|value| first.upload(&[value]));
    let (a, b, c, d) = (a?, b?, c?, d?);
    let exec = capture(&first, || comm.all_reduce(&first, &b, &c, Sum))?;
    second.upload_graph(&exec)?;

    let held = hold(&first)?;
    comm.all_reduce(&first, &a, &b, Sum)?;
    second.launch_graph(&exec)?;
    if is_over_a_network()? {
        // There an eager call waits on the host for the launch before it.
        assert_fails!(second.synchronize_timeout(MOMENT), Timeout);
        held.release_soon();
        comm.all_reduce(&first, &c, &d, Sum)?;
    } else {
        comm.all_reduce(&first, &c, &d, Sum)?;
        assert_fails!(second.synchronize_timeout(MOMENT), Timeout);
        drop(held);
    }
    assert_eq!(first.download(&d)?, [comm.size().pow(3) as u32]);
    Ok(())
}

fn a_capture_keeps_the_order_across_its_forks() -> Outcome {
    let (comm, mut stream) = shared()?;
    assert_works(&comm, &stream)?;
    let one = stream.upload(&[1_u32])?;
    let (graph, last) = stream.capture(|cap| {
        let steps = [cap.alloc(1)?, cap.alloc(1)?, cap.alloc(1)?];
        let (left, right) = (cap.fork()?, cap.fork()?);
        comm.all_reduce(&left, &one, &steps[0], Sum)?;
        comm.all_reduce(&right, &steps[0], &steps[1], Sum)?;
        comm.all_reduce(cap, &steps[1], &steps[2], Sum)?;
        Ok(steps[2].clone())
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&last)?, [comm.size().pow(3) as u32]);
    Ok(())
}

fn a_group_spans_communicators_and_streams() -> Outcome {
    let ((one, a), (other, b)) = (shared()?, fresh()?);
    let c = one.device().stream()?;
    let work = [(&one, &a), (&one, &b), (&other, &b), (&other, &c)];
    let buffers: Vec<_> =
        work.iter().map(|(_, stream)| stream.alloc::<u32>(3)).collect::<Result<_, _>>()?;
    let run = || {
        let mut group = rccl::Group::new();
        for (index, ((comm, stream), x)) in work.into_iter().zip(&buffers).enumerate() {
            stream.wait_stream(&a)?;
            stream.fill(x, (index as u32 + 1) * (comm.rank() as u32 + 1))?;
            group.all_reduce_in_place(comm, stream, x, Sum)?;
        }
        assert_eq!(group.len(), 4);
        group.launch()
    };
    let expected = |index: usize| [(index as u32 + 1) * triangle(&one); 3];

    run()?;
    for (index, ((_, stream), x)) in work.iter().zip(&buffers).enumerate() {
        assert_eq!(stream.download(x)?, expected(index), "eager call {index}");
        stream.zero(x)?;
        stream.synchronize()?;
    }
    a.launch_graph(&capture(&a, run)?)?;
    for (index, x) in buffers.iter().enumerate() {
        assert_eq!(a.download(x)?, expected(index), "captured call {index}");
    }
    Ok(())
}

fn a_dropped_group_leaves_no_trace() -> Outcome {
    let (comm, stream) = shared()?;
    let (x, y) = (stream.upload(&[1_u32])?, stream.upload(&[9_u32])?);
    let before = comm.flight_record();
    let mut group = rccl::Group::new();
    group.all_reduce(&comm, &stream, &x, &y, Sum)?;
    assert_fails!(group.send(&comm, &stream, &x, comm.size()), InvalidArgument);
    assert_eq!(group.len(), 1);
    drop(group);
    rccl::Group::new().launch()?;
    assert_eq!(stream.download(&y)?, [9]);
    assert_eq!(comm.flight_record(), before);
    assert_works(&comm, &stream)
}

fn a_group_cannot_mix_eager_and_captured_streams() -> Outcome {
    let (comm, mut stream) = shared()?;
    let eager = comm.device().stream()?;
    let (x, y) = (stream.upload(&[1_u32])?, eager.upload(&[1_u32])?);
    let _empty = stream.capture(|cap| {
        let mut group = rccl::Group::new();
        group.all_reduce_in_place(&comm, cap, &x, Sum)?;
        group.all_reduce_in_place(&comm, &eager, &y, Sum)?;
        assert_fails!(group.launch(), InvalidArgument, "one capture");
        Ok(())
    })?;
    assert_works(&comm, &stream)
}

/// The calls are all alike, so it does not matter which thread's meets which.
fn threads_share_a_communicator() -> Outcome {
    let (comm, _) = shared()?;
    let repeat = || (0..10).try_for_each(|_| assert_works(&comm, &comm.device().stream()?));
    thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(repeat));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn a_host_closure_can_ask_for_the_health() -> Outcome {
    let (comm, stream) = shared()?;
    let (asked, (sender, health)) = (comm.clone(), std::sync::mpsc::channel());
    stream.run_once_on_host(move || sender.send(asked.health()).unwrap())?;
    health.recv()??;
    assert_works(&comm, &stream)
}

fn buffers_outlive_their_handles() -> Outcome {
    let (comm, stream) = shared()?;
    assert_works(&comm, &stream)?;
    let home = comm.device().stream()?;
    let (input, output) = (home.upload(&[3_u32])?, stream.alloc::<u32>(1)?);
    home.synchronize()?;
    let held = hold(&stream)?;
    comm.all_reduce(&stream, &input, &output, Sum)?;
    let address = input.address();
    drop(input);
    assert_ne!(home.alloc::<u32>(1)?.address(), address);
    drop(held);
    assert_eq!(stream.download(&output)?, [3 * comm.size() as u32]);
    Ok(())
}

fn only_a_stream_barrier_can_be_captured() -> Outcome {
    let (comm, stream) = shared()?;
    comm.barrier(&stream)?;
    let exec = capture(&stream, || {
        assert_refused(comm.barrier(&stream), CaptureRule::StreamIsCapturing);
        comm.stream_barrier(&stream)
    })?;
    stream.launch_graph(&exec)?;
    stream.synchronize()?;
    let states: Vec<_> = comm.flight_record().entries.iter().map(|entry| entry.state).collect();
    let expected = [OperationState::Done, OperationState::Captured, OperationState::Done];
    assert!(states.ends_with(&expected), "{states:?}");
    Ok(())
}

fn a_barrier_waits_for_every_rank() -> Outcome {
    let (comm, stream) = shared()?;
    comm.barrier(&stream)?;
    if comm.rank() == 0 {
        comm.stream_barrier(&stream)?;
        assert_fails!(stream.synchronize_timeout(MOMENT), Timeout);
        place().barrier()?;
    } else {
        place().barrier()?;
        comm.stream_barrier(&stream)?;
    }

    let sign = place().scratch.join("rank 1 has come");
    if comm.rank() == 1 {
        thread::sleep(4 * MOMENT);
        std::fs::write(&sign, [])?;
    }
    comm.barrier(&stream)?;
    assert!(sign.exists());
    Ok(())
}

fn a_first_call_works_in_a_capture() -> Outcome {
    let (comm, stream) = fresh()?;
    let x = stream.upload(&[comm.rank() as u32 + 1])?;
    let exec = capture(&stream, || comm.all_reduce_in_place(&stream, &x, Sum))?;
    stream.launch_graph(&exec)?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&x)?, [6]);
    Ok(())
}

/// More steps than a stream may queue, with the ranks listed backwards.
fn one_thread_drives_every_rank() -> Outcome {
    let ranks = local(4, &CommunicatorOptions::new())?;
    let upload = |(comm, stream): &(rccl::Communicator, rccl::hip::Stream)| {
        stream.upload(&[comm.rank() as u32, 0])?.split_at(1)
    };
    let mut buffers = ranks.iter().map(upload).collect::<rccl::Result<Vec<_>>>()?;
    for _ in 0..201 {
        let mut group = rccl::Group::new();
        for ((comm, stream), (own, received)) in ranks.iter().zip(&mut buffers).rev() {
            group.send(comm, stream, own, (comm.rank() + 1) % 4)?;
            group.recv(comm, stream, received, (comm.rank() + 3) % 4)?;
            std::mem::swap(own, received);
        }
        group.launch()?;
    }
    for ((comm, stream), (own, _)) in ranks.iter().zip(&buffers) {
        assert_eq!(stream.download(own)?, [(comm.rank() as u32 + 3) % 4]);
    }
    Ok(())
}
