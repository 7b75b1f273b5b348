//! The opt-in check that ranks make the same calls, and what happens without it.

use rccl::ReduceOp::{Max, PreMulSum, Sum};
use rccl::hip::bytemuck::Zeroable;
use rccl::hip::emulator::{self, ViolationKind};
use rccl::hip::{DType, Pod, Stream};
use rccl::{Communicator, CommunicatorOptions, ErrorKind, Result};

use super::world::{
    DEADLINE, MONITOR, assert_works, capture, emulated, fresh, in_time, job, local, on_threads,
    shared, threads,
};
use crate::harness::{Group, Outcome, place};
use crate::support::{assert_fails, settle};

pub fn groups() -> Vec<Group> {
    vec![
        job("agreement", 3)
            .env("HIP_RS_CHECK_AGREEMENT", "1")
            .case(calls_that_agree_run)
            .case(mismatched_collectives)
            .case(other_kinds_operators_and_roots_are_named)
            .case(types_are_told_apart_whatever_their_names)
            .case(a_mismatch_leaves_a_capture_intact)
            .case(uneven_counts_are_compared_pair_by_pair)
            .case(a_receiver_names_its_sender),
        job("agreement::unequal", 2).case(ranks_must_agree_on_checking),
        job("agreement::unequal::unmonitored", 2)
            .env(MONITOR, 0)
            .case(ranks_must_agree_on_checking),
        threads("agreement", 4).case(one_thread_checks_all_its_ranks),
        emulated("agreement").env(MONITOR, 0).case(mismatched_collectives_time_out_unchecked),
    ]
}

#[track_caller]
fn assert_names(result: Result<()>, odd: &[usize], words: &[&str]) {
    let error = assert_fails!(result, Mismatch, file!());
    assert!(
        matches!(error.kind(), ErrorKind::Mismatch { ranks, .. } if ranks == odd),
        "{error:#?}"
    );
    assert!(
        words.iter().all(|words| error.to_string().contains(words)),
        "no {words:?} in: {error}"
    );
}

/// A rank with no check would take the check's messages for its data.
fn ranks_must_agree_on_checking() -> Outcome {
    for (with, without) in [(0, 1), (1, 0)] {
        let words =
            format!("rank {with} has the agreement check on, and rank {without} has it off");
        let checks = place().rank == with;
        let created =
            Communicator::from_env_with(&CommunicatorOptions::new().check_agreement(checks));
        assert_fails!(created, Mismatch, &words);
        place().barrier()?;
    }
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)
}

fn calls_that_agree_run() -> Outcome {
    let (comm, stream) = shared()?;
    let rank = comm.rank();
    assert_works(&comm, &stream)?;
    // Neither the factor nor how the type is known is part of the call.
    let x = stream.upload(&[1.0_f32])?;
    match rank {
        0 => comm.all_reduce_in_place(&stream, &x.to_dyn(), PreMulSum(4.0)),
        _ => comm.all_reduce_in_place(&stream, &x, PreMulSum(1.0)),
    }?;
    assert_eq!(stream.download(&x)?, [6.0]);

    let own = stream.upload(&vec![rank as u32; rank])?;
    let (all, sent, received) =
        (stream.alloc(3)?, stream.upload(&[rank])?, stream.alloc::<usize>(1)?);
    let exec = capture(&stream, || {
        let mut group = rccl::Group::new();
        group.all_gather_uneven(&comm, &stream, &own, &all, &[0, 1, 2])?;
        group.send(&comm, &stream, &sent, (rank + 1) % 3)?;
        group.recv(&comm, &stream, &received, (rank + 2) % 3)?;
        group.launch()
    })?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&all)?, [1, 2, 2]);
    assert_eq!(stream.download(&received)?, [(rank + 2) % 3]);
    Ok(comm.barrier(&stream)?)
}

fn mismatched_collectives() -> Outcome {
    let (comm, stream) = shared()?;
    let x = stream.upload(&vec![1.0_f32; if comm.rank() == 1 { 1022 } else { 1024 }])?;
    let sides = [
        "rank 1 calls all_reduce (sum) of 1022 f32",
        "ranks [0, 2] call all_reduce (sum) of 1024 f32",
    ];
    assert_names(comm.all_reduce_in_place(&stream, &x, Sum), &[1], &sides);
    assert!(stream.download(&x)?.iter().all(|&value| value == 1.0));

    let x = stream.alloc_dyn(if comm.rank() == 0 { DType::BF16 } else { DType::F32 }, 1024)?;
    assert_names(comm.all_reduce_in_place(&stream, &x, Sum), &[0], &["1024 bf16", "1024 f32"]);
    assert_works(&comm, &stream)
}

fn types_are_told_apart_whatever_their_names() -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Int<T>(T);
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Float(u64);
    // SAFETY: each is a `Pod` under another name.
    unsafe impl<T: Pod> Zeroable for Int<T> {}
    // SAFETY: as above.
    unsafe impl<T: Pod> Pod for Int<T> {}
    // SAFETY: as above.
    unsafe impl Zeroable for Float {}
    // SAFETY: as above.
    unsafe impl Pod for Float {}

    let (comm, stream) = shared()?;
    let call = match comm.rank() {
        1 => comm.broadcast_in_place(&stream, &stream.alloc::<Float>(4)?, 0),
        _ => comm.broadcast_in_place(&stream, &stream.alloc::<f32>(4)?, 0),
    };
    assert_names(call, &[1], &["Float", "4 f32"]);
    let long_named = stream.alloc::<Int<Int<Int<Int<u8>>>>>(4)?;
    let root = usize::from(comm.rank() == 2);
    assert_names(comm.broadcast_in_place(&stream, &long_named, root), &[2], &["root 1"]);
    assert_works(&comm, &stream)
}

fn other_kinds_operators_and_roots_are_named() -> Outcome {
    let (comm, stream) = shared()?;
    let (is_odd, x) = (comm.rank() == 2, stream.upload(&[1_u32])?);
    assert_names(
        comm.all_reduce_in_place(&stream, &x, if is_odd { Max } else { Sum }),
        &[2],
        &["(max)"],
    );
    assert_names(comm.broadcast_in_place(&stream, &x, comm.rank()), &[1, 2], &["root 1", "root 2"]);
    let call =
        if is_odd { comm.barrier(&stream) } else { comm.all_reduce_in_place(&stream, &x, Sum) };
    assert_names(call, &[2], &["rank 2 calls barrier"]);
    let empty_on_one = x.slice(..usize::from(!is_odd))?;
    assert_names(comm.all_reduce_in_place(&stream, &empty_on_one, Sum), &[2], &["of 0 u32"]);
    assert_works(&comm, &stream)
}

fn a_mismatch_leaves_a_capture_intact() -> Outcome {
    let (comm, mut stream) = shared()?;
    let x = stream.upload(&[1_u32, 2])?;
    let (graph, ()) = stream.capture(|cap| {
        let odd = x.slice(usize::from(comm.rank() == 1)..)?;
        assert_names(comm.all_reduce_in_place(cap, &odd, Sum), &[1], &["of 1 u32"]);
        comm.all_reduce_in_place(cap, &x, Sum)
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&x)?, [3, 6]);
    Ok(())
}

fn uneven_counts_are_compared_pair_by_pair() -> Outcome {
    let (comm, stream) = shared()?;
    let expected = if comm.rank() == 2 { [2, 1, 1] } else { [1; 3] };
    let (input, output) = (stream.alloc::<u32>(3)?, stream.alloc(expected.iter().sum())?);
    let words = ["rank 0 sends 4 bytes to rank 2, which expects 8"];
    assert_names(
        comm.all_to_all_uneven(&stream, &input, &[1; 3], &output, &expected),
        &[0, 2],
        &words,
    );
    assert_names(
        comm.all_gather_uneven(&stream, &input.slice(..1)?, &output, &expected),
        &[0, 2],
        &words,
    );
    assert_works(&comm, &stream)
}

fn a_receiver_names_its_sender() -> Outcome {
    let (comm, stream) = fresh()?;
    let x = stream.alloc_zeroed::<f32>(4)?;
    // The sender's fate depends on when the receiver aborts, so any outcome will do there.
    comm.set_timeout(5 * DEADLINE)?;
    place().barrier()?;
    match comm.rank() {
        0 => drop(comm.send(&stream, &x, 1)),
        1 => assert_names(
            comm.recv(&stream, &x.slice(..3)?, 0),
            &[0],
            &["rank 0 sends 4 f32", "recv of 3 f32"],
        ),
        _ => {}
    }
    place().barrier()?;
    comm.abort();
    Ok(())
}

fn one_thread_checks_all_its_ranks() -> Outcome {
    let ranks = local(4, &CommunicatorOptions::new().check_agreement(true))?;
    let sum = |len_of: fn(usize) -> usize| {
        let upload = |(comm, stream): &(Communicator, Stream)| {
            stream.upload(&vec![1_u32; len_of(comm.rank())])
        };
        let buffers = ranks.iter().map(upload).collect::<Result<Vec<_>>>()?;
        let mut group = rccl::Group::new();
        for ((comm, stream), x) in ranks.iter().zip(&buffers) {
            group.all_reduce_in_place(comm, stream, x, Sum)?;
        }
        group.launch()?;
        ranks[0].1.download(&buffers[0])
    };
    assert_names(sum(|rank| 1 + rank / 3).map(drop), &[3], &["of 2 u32"]);
    assert_eq!(sum(|_| 1)?, [4]);
    Ok(())
}

fn mismatched_collectives_time_out_unchecked() -> Outcome {
    on_threads(2, |comm, stream| {
        comm.set_timeout(DEADLINE)?;
        let x = stream.alloc::<f32>(1024 - 2 * comm.rank())?;
        let sum = || comm.all_reduce_in_place(&stream, &x, Sum).and_then(|()| stream.download(&x));
        assert_fails!(in_time(DEADLINE, sum), Timeout, "HIP_RS_CHECK_AGREEMENT=1");
        Ok(())
    })?;
    settle()?;
    let violations = emulator::take_violations();
    assert!(!violations.is_empty(), "the calls never met");
    assert!(
        violations.iter().all(|violation| violation.kind == ViolationKind::Mismatch),
        "{violations:?}"
    );
    Ok(())
}
