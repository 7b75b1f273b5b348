//! Each verdict, with the odd rank first, in the middle and last.

use rccl::ReduceOp::{Max, Sum};
use rccl::monitor::{Cause, Report};
use rccl::{Communicator, CommunicatorOptions, ErrorKind, OperationKind, Verdict};

use super::{assert_verdict, pids, sum, warm, while_paused};
use crate::harness::{Case, End, Group, Need, Outcome, place};
use crate::rccl::world::{
    DEADLINE, assert_works, capture, in_time, job, on_threads, threads, with_stream,
};
use crate::support::{assert_fails, eventually, hold};

const SIZE: usize = 4;
const ODD_RANKS: [usize; 3] = [0, 2, 3];

pub fn groups() -> Vec<Group> {
    let for_each_odd = |name, body: fn(usize) -> Outcome| {
        ODD_RANKS.map(|odd| Case::named(format!("{name}_rank_{odd}"), move || body(odd)))
    };
    let deaths = ODD_RANKS.into_iter().zip(for_each_odd("dead", dead));
    vec![
        job("monitor::verdicts", SIZE)
            .cases(for_each_odd("absent", absent))
            .cases(for_each_odd("silent", silent))
            .cases(for_each_odd("left", left)),
        job("monitor::verdicts::calls", SIZE)
            .cases(for_each_odd("different_call", different_call))
            .cases(for_each_odd("cycle", cycle))
            .cases(for_each_odd("all_agree_but_for_a_stuck_device", all_agree)),
        job("monitor::verdicts::deaths", SIZE)
            .cases(deaths.map(|(odd, case)| case.ending(odd, End::Killed))),
        job("monitor::verdicts", 3)
            .case(a_skipped_launch_of_a_graph_is_named)
            .case(a_long_graph_that_lacks_its_last_call_is_named)
            .case(Case::named("a_graph_that_receives_first_is_a_cycle", || captured_ring(false)))
            .case(Case::named("a_captured_group_is_no_cycle", || captured_ring(true)))
            .case(closing_names_the_rank_that_it_waits_for)
            .case(a_rank_that_panics_says_so)
            .case(Case::new(two_ranks_that_both_send_first_are_a_cycle))
            .case(Case::new(an_absent_rank_is_named_with_the_agreement_check_on))
            .case(Case::new(a_child_names_the_rank_of_the_job).needs(Need::RcclVersion(2, 18))),
        job("monitor::verdicts", 2).case(
            Case::new(a_capture_that_times_out_keeps_its_advice).needs(Need::Emulator).leaking(),
        ),
        job("monitor::verdicts::split", 3)
            .needs(Need::RcclVersion(2, 18))
            .case(Case::new(a_rank_that_skips_a_split_is_named).leaking()),
        threads("monitor::verdicts", SIZE).case(ranks_of_one_process_get_a_verdict_too),
    ]
}

/// Asserts that every rank has this verdict, word for word.
fn assert_shared(verdict: &Verdict) -> Outcome {
    let texts = place().exchange(verdict.to_json().as_bytes())?;
    texts.iter().for_each(|text| assert_eq!(String::from_utf8_lossy(text), verdict.to_json()));
    Ok(())
}

fn await_failure(comm: &Communicator) -> rccl::Result<u32> {
    eventually("the communicator failed", || comm.health().is_err());
    comm.health().map(|()| 0)
}

fn dead(odd: usize) -> Outcome {
    let ((comm, stream), pids) = (warm()?, pids()?);
    if comm.rank() == odd {
        place().die();
    }
    let result = sum(&comm, &stream, 1);
    let kind = result.clone().unwrap_err();
    assert!(
        !matches!(kind.kind(), ErrorKind::Timeout { is_early: false, .. }),
        "it waited for its deadline"
    );
    let verdict = assert_verdict(result, Cause::Dead, &[odd]);
    assert!(verdict.to_string().ends_with(&format!("pid {}) died", pids[odd])), "{verdict}");
    Ok(())
}

fn left(odd: usize) -> Outcome {
    let (comm, stream) = warm()?;
    if comm.rank() == odd {
        drop(comm);
    } else {
        let verdict = assert_verdict(sum(&comm, &stream, 1), Cause::Left, &[odd]);
        assert_eq!(verdict.reason.as_deref(), Some("it dropped the communicator"));
    }
    place().barrier()
}

fn absent(odd: usize) -> Outcome {
    let (comm, stream) = warm()?;
    comm.set_timeout(DEADLINE)?;
    let result = if comm.rank() == odd {
        await_failure(&comm)
    } else {
        in_time(DEADLINE, || sum(&comm, &stream, 1))
    };
    let report = result.clone().unwrap_err().attachment::<Report>().cloned().ok_or("no report")?;
    assert_eq!(Report::from_json(&report.to_json())?.to_json(), report.to_json());
    assert_eq!(report.collective_count(), if comm.rank() == odd { 1 } else { 2 });
    let verdict = assert_verdict(result, Cause::Absent, &[odd]);
    assert_eq!(verdict.call.as_ref().map(|call| call.sequence), Some(2));
    assert!(
        verdict.to_string().contains("has not made this call; its last was #1, all_reduce"),
        "{verdict}"
    );
    assert_shared(&verdict)
}

fn silent(odd: usize) -> Outcome {
    let (comm, stream) = warm()?;
    comm.set_timeout(DEADLINE)?;
    while_paused(odd, || {
        assert_verdict(in_time(DEADLINE, || sum(&comm, &stream, 1)), Cause::Silent, &[odd]);
        Ok(())
    })?;
    // The paused rank's peers have aborted, and may have left garbage for it.
    assert_shared(&assert_verdict(sum(&comm, &stream, 1), Cause::Silent, &[odd]))
}

/// The odd rank's stream is held, since a real library could write out of bounds if the calls met.
fn with_a_held_rank(
    odd: usize,
    op: rccl::ReduceOp,
    cause: Cause,
    suspects: &[usize],
) -> Outcome<Verdict> {
    let (comm, stream) = warm()?;
    let x = stream.upload(&[1_u32])?;
    comm.all_reduce_in_place(&stream, &x, Max)?;
    stream.synchronize()?;
    let held = (comm.rank() == odd).then(|| hold(&stream)).transpose()?;
    place().barrier()?;
    comm.set_timeout(2 * DEADLINE)?;
    comm.all_reduce_in_place(&stream, &x, if comm.rank() == odd { op } else { Sum })?;
    let verdict = assert_verdict(in_time(2 * DEADLINE, || stream.synchronize()), cause, suspects);
    assert_shared(&verdict)?;
    // The others' kernels must have ended before the held one starts.
    std::thread::sleep(DEADLINE / 2);
    drop(held);
    Ok(verdict)
}

fn different_call(odd: usize) -> Outcome {
    let text = with_a_held_rank(odd, Max, Cause::DifferentCall, &[odd])?.to_string();
    assert!(
        text.contains(&format!("made a different call: all_reduce (max) of 1 u32 at {}:", file!())),
        "{text}"
    );
    assert!(text.contains("the majority called all_reduce (sum) of 1 u32"), "{text}");
    Ok(())
}

fn all_agree(odd: usize) -> Outcome {
    assert!(with_a_held_rank(odd, Sum, Cause::AllAgree, &[])?.to_string().contains("rccl doctor"));
    Ok(())
}

/// The odd rank takes two communicators in the other order.
fn cycle(odd: usize) -> Outcome {
    let ((first, stream), (second, _)) = (warm()?, warm()?);
    first.set_name("first")?;
    second.set_name("second")?;
    place().barrier()?;
    let order = if first.rank() == odd { [&second, &first] } else { [&first, &second] };
    order.iter().try_for_each(|comm| comm.set_timeout(DEADLINE))?;
    let error =
        in_time(DEADLINE, || order.iter().try_for_each(|comm| sum(comm, &stream, 1).map(drop)));
    let ranks =
        error.clone().unwrap_err().attachment::<Verdict>().map(Verdict::ranks).unwrap_or_default();
    assert!(ranks.len() == 2 && ranks.contains(&odd), "{error:?}");
    let text = assert_verdict(error, Cause::Cycle, &ranks).to_string();
    assert!(
        text.contains("on communicator first") && text.contains("on communicator second"),
        "{text}"
    );
    place().barrier()
}

fn two_ranks_that_both_send_first_are_a_cycle() -> Outcome {
    let (comm, stream) = warm()?;
    // It is too large for the library's buffers, and for those of its sockets.
    let x = stream.alloc_zeroed::<u8>(128 << 20)?;
    let (takes_part, peer) = (comm.rank() != 1, 2 - comm.rank());
    let (send, receive) = (|| comm.send(&stream, &x, peer), || comm.recv(&stream, &x, peer));
    if takes_part {
        if comm.rank() == 0 {
            send().and_then(|()| receive())
        } else {
            receive().and_then(|()| send())
        }?;
        stream.synchronize()?;
    }
    place().barrier()?;
    if takes_part {
        comm.set_timeout(DEADLINE)?;
        let outcome = send().and_then(|()| receive()).and_then(|()| stream.synchronize());
        assert_verdict(outcome, Cause::Cycle, &[0, 2]);
    }
    let verdict = assert_verdict(await_failure(&comm), Cause::Cycle, &[0, 2]);
    assert!(
        verdict
            .suspects
            .iter()
            .all(|it| it.call.as_ref().is_some_and(|call| call.kind == OperationKind::Send))
    );
    assert_shared(&verdict)
}

fn a_skipped_launch_of_a_graph_is_named() -> Outcome {
    let (comm, stream) = warm()?;
    let x = stream.upload(&[1_u32])?;
    let exec =
        capture(&stream, || (0..2).try_for_each(|_| comm.all_reduce_in_place(&stream, &x, Sum)))?;
    // More than the flight record keeps.
    (0..70).try_for_each(|_| stream.launch_graph(&exec).and_then(|()| stream.synchronize()))?;
    assert_eq!(comm.report().collective_count(), 141);
    place().barrier()?;
    comm.set_timeout(DEADLINE)?;
    if comm.rank() != 1 {
        stream.launch_graph(&exec)?;
    }
    let verdict = assert_verdict(await_failure(&comm), Cause::Absent, &[1]);
    assert_eq!(verdict.call.as_ref().map(|call| call.kind), Some(OperationKind::AllReduce));
    assert_shared(&verdict)
}

fn a_long_graph_that_lacks_its_last_call_is_named() -> Outcome {
    let (comm, stream) = warm()?;
    let x = stream.upload(&[0_u32])?;
    // More than a rank sends to the others.
    let calls = if comm.rank() == 1 { 139 } else { 140 };
    let record = || (0..calls).try_for_each(|_| comm.all_reduce_in_place(&stream, &x, Sum));
    let exec = capture(&stream, record)?;
    place().barrier()?;
    stream.launch_graph(&exec)?;
    if comm.rank() == 1 {
        stream.synchronize()?;
    }
    place().barrier()?;
    comm.set_timeout(DEADLINE)?;
    assert_shared(&assert_verdict(await_failure(&comm), Cause::Absent, &[1]))
}

/// Each rank receives from the one before, and sends to the next. Rank 0's device is stuck if they are
/// grouped, so that there is a hang to explain.
fn captured_ring(is_grouped: bool) -> Outcome {
    let (comm, stream) = warm()?;
    let (from, to) = ((comm.rank() + 2) % 3, (comm.rank() + 1) % 3);
    let (x, y) = (stream.upload(&[0_u32])?, stream.upload(&[0_u32])?);
    let together = || {
        let mut group = rccl::Group::new();
        group.recv(&comm, &stream, &x, from)?;
        group.send(&comm, &stream, &y, to)?;
        group.launch()
    };
    let in_turn = || comm.recv(&stream, &x, from).and_then(|()| comm.send(&stream, &y, to));
    together()?;
    stream.synchronize()?;
    let record = || together().and_then(|()| if is_grouped { together() } else { in_turn() });
    let exec = capture(&stream, record)?;
    let held = (is_grouped && comm.rank() == 0).then(|| hold(&stream)).transpose()?;
    stream.launch_graph(&exec)?;
    place().barrier()?;
    comm.set_timeout(DEADLINE)?;
    let (cause, ranks) =
        if is_grouped { (Cause::AllAgree, &[][..]) } else { (Cause::Cycle, &[0, 2, 1][..]) };
    assert_shared(&assert_verdict(await_failure(&comm), cause, ranks))?;
    // The others' kernels must have ended before the held one starts.
    std::thread::sleep(DEADLINE / 2);
    drop(held);
    Ok(())
}

fn closing_names_the_rank_that_it_waits_for() -> Outcome {
    let (comm, stream) = warm()?;
    let x = stream.upload(&[1_u32])?;
    if comm.rank() != 1 {
        comm.all_reduce_in_place(&stream, &x, Sum)?;
    }
    place().barrier()?;
    let result = match comm.rank() {
        0 => in_time(DEADLINE, || comm.close(DEADLINE)),
        _ => await_failure(&comm).map(drop),
    };
    assert_shared(&assert_verdict(result, Cause::Absent, &[1]))
}

fn a_capture_that_times_out_keeps_its_advice() -> Outcome {
    let (comm, stream) = super::fresh()?;
    place().barrier()?;
    if comm.rank() == 0 {
        comm.set_timeout(DEADLINE)?;
        let x = stream.upload(&[1_u32])?;
        let captured = stream.clone().capture(|stream| comm.all_reduce_in_place(stream, &x, Sum));
        assert_fails!(captured, Timeout, "a rank has died, is stuck, or made a different call");
    } else {
        assert_verdict(await_failure(&comm), Cause::Failed, &[0]);
    }
    place().barrier()
}

fn a_rank_that_panics_says_so() -> Outcome {
    let (comm, stream) = warm()?;
    if comm.rank() == 1 {
        let unwind = move || {
            let _comm = comm;
            std::panic::resume_unwind(Box::new(()))
        };
        assert!(std::thread::spawn(unwind).join().is_err());
    } else {
        let verdict = assert_verdict(sum(&comm, &stream, 1), Cause::Left, &[1]);
        assert_eq!(verdict.reason.as_deref(), Some("it panicked"));
    }
    place().barrier()
}

fn an_absent_rank_is_named_with_the_agreement_check_on() -> Outcome {
    let (comm, stream) = with_stream(Communicator::from_env_with(
        &CommunicatorOptions::new().check_agreement(true),
    )?)?;
    assert_works(&comm, &stream)?;
    place().barrier()?;
    comm.set_timeout(DEADLINE)?;
    let result = if comm.rank() == 1 { await_failure(&comm) } else { sum(&comm, &stream, 1) };
    let verdict = assert_verdict(result, Cause::Absent, &[1]);
    assert_eq!(verdict.call.as_ref().map(|call| call.kind), Some(OperationKind::AllReduce));
    assert_shared(&verdict)
}

fn a_rank_that_skips_a_split_is_named() -> Outcome {
    let (comm, _) = warm()?;
    let _first = comm.split(0, 0)?;
    place().barrier()?;
    comm.set_timeout(DEADLINE)?;
    let result = if comm.rank() == 1 { await_failure(&comm) } else { comm.split(0, 0).map(|_| 0) };
    assert_shared(&assert_verdict(result, Cause::Absent, &[1]))
}

fn a_child_names_the_rank_of_the_job() -> Outcome {
    let (comm, stream) = warm()?;
    let child = comm.split((comm.rank() > 0).then_some(0), 9 - comm.rank())?;
    if let Some(child) = &child {
        assert!(child.name().starts_with(file!()), "{}", child.name());
        assert_works(child, &stream)?;
    }
    place().barrier()?;
    if let Some(child) = child {
        child.set_timeout(DEADLINE)?;
        let result = if child.rank() == 0 {
            await_failure(&child)
        } else {
            sum(&child, &child.device().stream()?, 1)
        };
        let verdict = assert_verdict(result, Cause::Absent, &[0]);
        assert!(verdict.to_string().starts_with("rank 0 (rank 2 of the job; "), "{verdict}");
    }
    assert_works(&comm, &stream)
}

fn ranks_of_one_process_get_a_verdict_too() -> Outcome {
    let are_warm = std::sync::Barrier::new(SIZE);
    on_threads(SIZE, |comm, stream| {
        for name in ["", "a\nb", &"x".repeat(129)] {
            assert_fails!(comm.set_name(name), InvalidArgument, "1 to 128 bytes");
        }
        assert_works(&comm, &stream)?;
        are_warm.wait();
        comm.set_timeout(DEADLINE)?;
        let result =
            if comm.rank() % 2 == 1 { await_failure(&comm) } else { sum(&comm, &stream, 1) };
        assert_verdict(result, Cause::Absent, &[1, 3]);
        Ok(())
    })
}
