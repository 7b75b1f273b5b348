//! Collectives on a framework's streams, and in its graphs.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use rccl::ReduceOp::{Max, Sum};
use rccl::hip::{Backend, Buffer, CaptureRule, emulator};
use rccl::monitor::Cause;
use rccl::{Communicator, OperationKind, OperationState, Verdict};

use super::peers::{Fate, after, assert_lost};
use super::transports::over_a_network;
use super::world::{
    DEADLINE, MONITOR, assert_works, each_on_a_thread, fresh, in_time, job, local, shared, threads,
    triangle,
};
use crate::harness::{Case, End, Group, Need, Outcome, place};
use crate::support::framework::{ForeignGraph, Framework, StreamKind};
use crate::support::raw::{FRAGILE_CAPTURES, forgive_broken_capture};
use crate::support::{
    MOMENT, assert_fails, assert_refused, assert_same, backend, eventually, hold, settle,
};

pub fn groups() -> Vec<Group> {
    let alone = |topic| job(&format!("external::{topic}"), 2).needs(Need::RcclVersion(2, 19));
    let mut groups = vec![
        job("external", 2)
            .needs(Need::RcclVersion(2, 19))
            .case(sums_are_right_on_every_stream)
            .case(replays_enter_the_flight_record)
            .case(the_graph_keeps_the_communicator),
        job("external::silent", 2)
            .needs(Need::RcclVersion(2, 19))
            .case(a_call_has_its_deadline)
            .case(a_replay_has_its_deadline)
            .case(a_slow_replay_is_no_different_call)
            .case(the_callback_comes_before_a_peers_garbage)
            .case(a_stuck_callback_does_not_stop_the_abort)
            .case(a_call_after_a_peers_failure_returns_the_error),
        alone("exit").env("HIP_RS_EXIT_ON_FAILURE", 1).case(
            Case::new(the_process_ends_before_it_reads_garbage).leaking().ending(0, End::Status(1)),
        ),
    ];
    groups.extend([
        alone("combined")
            .case(two_streams_share_a_capture)
            .case(a_discarded_capture_keeps_nothing)
            .case(Case::new(an_invalidated_capture_keeps_nothing).needs(FRAGILE_CAPTURES))
            .case(many_replays_take_few_threads)
            .case(a_recovery_goes_on_beside_the_old_graph)
            .case(a_replay_keeps_its_deadline_after_another_failure),
        alone("live_graph").case(Case::new(the_process_ends_with_a_live_graph).leaking()),
        alone("shrink")
            .needs(Need::RcclVersion(2, 27))
            .env(MONITOR, 0)
            .case(a_shrink_calls_the_callbacks),
        threads("external", 2).needs(Need::RcclVersion(2, 19)).case(a_replay_after_an_abort_ends),
    ]);
    groups.extend(
        over_a_network("external").map(|it| {
            it.case(a_call_never_overtakes_a_replay).case(a_group_never_overtakes_a_replay)
        }),
    );
    groups
}

/// The framework fills `x` and copies it to `seen`, with two sums between.
fn step(framework: &Framework, comm: &Communicator, [x, seen]: &[Buffer<u32>; 2]) -> Outcome {
    framework.fill(x, comm.rank() as u32 + 1);
    for _ in 0..2 {
        framework.capturable_stream().run(|stream| comm.all_reduce_in_place(stream, x, Sum))?;
        framework.copy(x, seen);
    }
    Ok(())
}

fn result_of_step(comm: &Communicator) -> [u32; 1] {
    [triangle(comm) * comm.size() as u32]
}

fn buffers(comm: &Communicator) -> Outcome<[Buffer<u32>; 2]> {
    let stream = comm.device().stream()?;
    let buffers = [stream.alloc_zeroed(1)?, stream.alloc_zeroed(1)?];
    stream.synchronize()?;
    Ok(buffers)
}

fn capture_step(
    framework: &Framework,
    comm: &Communicator,
    buffers: &[Buffer<u32>; 2],
) -> Outcome<ForeignGraph> {
    framework.capture(|| step(framework, comm, buffers))
}

/// Where a slow callback puts the failure.
fn watch(comm: &Communicator) -> Arc<OnceLock<rccl::Error>> {
    let failure = Arc::new(OnceLock::new());
    let seen = Arc::clone(&failure);
    comm.on_failure(move |error| {
        thread::sleep(2 * MOMENT);
        seen.set(error.clone()).unwrap();
    });
    failure
}

fn launches(comm: &Communicator, state: OperationState) -> usize {
    let entries = comm.flight_record().entries.into_iter();
    entries
        .filter(|it| it.operation.kind == OperationKind::GraphLaunch && it.state == state)
        .count()
}

fn sums_are_right_on_every_stream() -> Outcome {
    let (comm, stream) = shared()?;
    for kind in StreamKind::ALL {
        let (framework, buffers) = (Framework::new(comm.device(), kind)?, buffers(&comm)?);
        step(&framework, &comm, &buffers)?;
        framework.synchronize();
        assert_eq!(stream.download(&buffers[1])?, result_of_step(&comm), "on {kind:?}");
    }
    Ok(())
}

/// The capture begins while a collective is unfinished, and replays alternate with eager calls.
fn replays_enter_the_flight_record() -> Outcome {
    let (comm, stream) = fresh()?;
    for (kind, total) in StreamKind::CAPTURABLE.into_iter().zip([3, 6]) {
        let framework = Framework::new(comm.device(), kind)?;
        let (eager, captured) = (buffers(&comm)?, buffers(&comm)?);
        step(&framework, &comm, &eager)?;
        let graph = capture_step(&framework, &comm, &captured)?;
        for _ in 0..3 {
            framework.fill(&captured[1], 0);
            framework.replay(&graph);
            step(&framework, &comm, &eager)?;
        }
        framework.synchronize();
        for seen in [&eager[1], &captured[1]] {
            assert_eq!(stream.download(seen)?, result_of_step(&comm), "on {kind:?}");
        }
        eventually("every replay was recorded as done", || {
            launches(&comm, OperationState::Done) == total
        });
    }
    assert_works(&comm, &stream)
}

/// A replay is recorded once it runs, so the rank whose stream is held records the later call first.
fn a_slow_replay_is_no_different_call() -> Outcome {
    let (comm, _) = fresh()?;
    let (framework, buffers) =
        (Framework::new(comm.device(), StreamKind::CAPTURABLE[0])?, buffers(&comm)?);
    let external = framework.capturable_stream();
    let largest = || external.run(|stream| comm.all_reduce_in_place(stream, &buffers[0], Max));
    largest()?;
    step(&framework, &comm, &buffers)?;
    let graph = capture_step(&framework, &comm, &buffers)?;
    framework.synchronize();
    let failure = watch(&comm);
    let held = (comm.rank() == 1).then(|| external.run(|stream| Ok(hold(stream)))).transpose()?;
    let held = held.transpose()?;
    place().barrier()?;
    comm.set_timeout(2 * DEADLINE)?;
    framework.replay(&graph);
    if held.is_none() {
        eventually("the replay began", || launches(&comm, OperationState::Unfinished) == 1);
    }
    // Over a network it waits for the replay, and the failure must end that wait.
    drop(largest());
    eventually("the communicator failed", || failure.get().is_some());
    let verdict = failure.wait().attachment::<Verdict>().ok_or("no verdict")?;
    assert_ne!(verdict.cause, Cause::DifferentCall, "{verdict}");
    // The peer's kernel must have ended before the held one starts.
    thread::sleep(DEADLINE / 2);
    drop(held);
    framework.synchronize();
    Ok(())
}

fn the_graph_keeps_the_communicator() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) =
        (Framework::new(comm.device(), StreamKind::Ordinary)?, buffers(&comm)?);
    let (graph, expected) = (capture_step(&framework, &comm, &buffers)?, result_of_step(&comm));
    drop(comm);
    settle()?;
    framework.replay(&graph);
    framework.synchronize();
    assert_eq!(stream.download(&buffers[1])?, expected);
    drop(graph);
    settle()?;
    assert_eq!(emulator::resources().communicators, 0);
    Ok(())
}

fn a_call_has_its_deadline() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) = (Framework::new(comm.device(), StreamKind::Null)?, buffers(&comm)?);
    after(Fate::Silent, || {
        let failure = watch(&comm);
        comm.set_timeout(DEADLINE)?;
        framework.stream().run(|stream| comm.all_reduce_in_place(stream, &buffers[0], Sum))?;
        in_time(DEADLINE, || framework.synchronize());
        assert_lost::<()>(
            Fate::Silent,
            "the callback",
            Err(failure.get().ok_or("too late")?.clone()),
        );
        assert_lost(Fate::Silent, "health", comm.health());
        Ok(())
    })?;
    comm.abort();
    Ok(())
}

fn a_replay_has_its_deadline() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) =
        (Framework::new(comm.device(), StreamKind::Ordinary)?, buffers(&comm)?);
    let graph = capture_step(&framework, &comm, &buffers)?;
    framework.replay(&graph);
    framework.synchronize();
    // A graph that is only idle has no deadline.
    comm.set_timeout(DEADLINE)?;
    thread::sleep(3 * DEADLINE / 2);
    comm.health()?;
    place().barrier()?;
    after(Fate::Silent, || {
        let told = watch(&comm);
        framework.replay(&graph);
        in_time(DEADLINE, || framework.synchronize());
        assert!(told.get().is_some(), "the framework went on before the callback had finished");
        // A framework that does not look will replay again.
        framework.replay(&graph);
        framework.synchronize();
        let failure = comm.health();
        assert!(
            failure.as_ref().is_err_and(|it| it.to_string().contains("graph_launch")),
            "{failure:?}"
        );
        assert_lost(Fate::Silent, "health", failure);
        Ok(())
    })?;
    comm.abort();
    Ok(())
}

/// Rank 1 enters the sum late, and aborts it.
fn the_callback_comes_before_a_peers_garbage() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) = (Framework::new(comm.device(), StreamKind::Null)?, buffers(&comm)?);
    let (failure, held) = (watch(&comm), (comm.rank() == 1).then(|| hold(&stream)).transpose()?);
    framework.wait_for(&stream)?;
    framework.stream().run(|stream| comm.all_reduce_in_place(stream, &buffers[0], Sum))?;
    place().barrier()?;
    if let Some(held) = held {
        comm.abort();
        place().barrier()?;
        drop(held);
        framework.synchronize();
    } else {
        framework.synchronize();
        assert!(failure.get().ok_or("too late")?.to_string().contains("rank 1"));
        place().barrier()?;
    }
    assert!(watch(&comm).get().is_some(), "a late callback is called at once");
    Ok(())
}

fn a_stuck_callback_does_not_stop_the_abort() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) = (Framework::new(comm.device(), StreamKind::Null)?, buffers(&comm)?);
    after(Fate::Silent, || {
        let (_release, released) = mpsc::channel::<()>();
        comm.on_failure(move |_| _ = released.recv());
        comm.on_failure(|_| std::panic::resume_unwind(Box::new(())));
        let failure = watch(&comm);
        framework.stream().run(|stream| comm.all_reduce_in_place(stream, &buffers[0], Sum))?;
        comm.abort();
        framework.synchronize();
        assert_fails!(Err::<(), _>(failure.get().ok_or("too late")?.clone()), Aborted);
        Ok(())
    })?;
    comm.abort();
    Ok(())
}

/// On a stream of ours, that call would succeed and the wait for it would fail.
fn a_call_after_a_peers_failure_returns_the_error() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) = (Framework::new(comm.device(), StreamKind::Null)?, buffers(&comm)?);
    let sum = || framework.stream().run(|it| comm.all_reduce_in_place(it, &buffers[0], Sum));
    let failure = watch(&comm);
    place().barrier()?;
    if comm.rank() == 0 {
        eventually("the peer's failure arrived", || failure.get().is_some());
        assert_fails!(sum(), Timeout, "rank 1");
    } else {
        sum()?;
        comm.abort();
        framework.synchronize();
    }
    place().barrier()
}

fn the_process_ends_before_it_reads_garbage() -> Outcome {
    let (first, _) = fresh()?;
    place().barrier()?;
    first.abort();
    drop(first);
    let options = rccl::CommunicatorOptions::new().exit_on_failure(place().rank == 0);
    let (comm, stream) = super::world::with_stream(Communicator::from_env_with(&options)?)?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) = (Framework::new(comm.device(), StreamKind::Null)?, buffers(&comm)?);
    place().barrier()?;
    if comm.rank() == 1 {
        eventually("the peer's end was noticed", || comm.health().is_err());
        return Ok(());
    }
    comm.set_timeout(DEADLINE)?;
    framework.stream().run(|stream| comm.all_reduce_in_place(stream, &buffers[0], Sum))?;
    framework.synchronize();
    Err("the framework went on".into())
}

fn a_call_never_overtakes_a_replay() -> Outcome {
    let (comm, stream) = fresh()?;
    let len = if backend() == Backend::Emulator { 129 } else { 1_500_001 };
    let (summed, sent) = (stream.alloc::<u32>(len)?, stream.alloc::<u32>(len)?);
    let framework = Framework::new(comm.device(), StreamKind::Ordinary)?;
    let sum = || framework.capturable_stream().run(|it| comm.all_reduce_in_place(it, &summed, Sum));
    let graph = framework.capture(|| {
        framework.fill(&summed, comm.rank() as u32 + 1);
        Ok((0..20).try_for_each(|_| sum())?)
    })?;
    assert!(graph.widest_fork <= 1, "HIP runs graphs with branches wrongly");
    for is_warm in [false, true, true] {
        let held = is_warm.then(|| hold(&stream)).transpose()?;
        framework.wait_for(&stream)?;
        framework.fill(&sent, comm.rank() as u32 + 1);
        framework.replay(&graph);
        held.into_iter().for_each(|held| held.release_soon());
        framework.stream().run(|stream| comm.broadcast_in_place(stream, &sent, 1))?;
        framework.synchronize();
        assert_same(&stream.download(&summed)?, &vec![3 << 19; len]);
        assert_same(&stream.download(&sent)?, &vec![2; len]);
    }
    Ok(())
}

fn ordinary(comm: &Communicator) -> Outcome<Framework> {
    Framework::new(comm.device(), StreamKind::Ordinary)
}

fn two_streams_share_a_capture() -> Outcome {
    let (comm, stream) = fresh()?;
    let (main, side) = (ordinary(&comm)?, ordinary(&comm)?);
    let all = [buffers(&comm)?, buffers(&comm)?];
    let graph = main.capture(|| {
        step(&main, &comm, &all[0])?;
        side.follow(&main);
        step(&side, &comm, &all[1])?;
        main.follow(&side);
        Ok(())
    })?;
    for _ in 0..3 {
        all.iter().for_each(|[_, seen]| main.fill(seen, 0));
        main.replay(&graph);
        main.synchronize();
        for [_, seen] in &all {
            assert_eq!(stream.download(seen)?, result_of_step(&comm));
        }
    }
    assert!(graph.widest_fork <= 1, "HIP runs graphs with branches wrongly");
    assert_works(&comm, &stream)
}

fn a_discarded_capture_keeps_nothing() -> Outcome {
    let (comm, stream) = fresh()?;
    let (framework, buffers) = (ordinary(&comm)?, buffers(&comm)?);
    assert!(framework.discard(|| step(&framework, &comm, &buffers))?);
    step(&framework, &comm, &buffers)?;
    framework.synchronize();
    assert_eq!(stream.download(&buffers[1])?, result_of_step(&comm));
    Ok(comm.close(10 * DEADLINE)?)
}

fn an_invalidated_capture_keeps_nothing() -> Outcome {
    let (comm, stream) = fresh()?;
    let (framework, buffers) = (ordinary(&comm)?, buffers(&comm)?);
    let has_graph = framework.discard(|| {
        step(&framework, &comm, &buffers)?;
        // Asking is forbidden in a capture.
        assert!(!framework.is_idle());
        assert_refused(framework.capturable_stream().run(|_| Ok(())), CaptureRule::Invalidated);
        Ok(())
    })?;
    assert!(!has_graph);
    forgive_broken_capture();
    let framework = ordinary(&comm)?;
    step(&framework, &comm, &buffers)?;
    framework.synchronize();
    assert_eq!(stream.download(&buffers[1])?, result_of_step(&comm));
    Ok(comm.close(10 * DEADLINE)?)
}

/// The replays are entered after the eager call, and so count as unfinished until that is done.
fn many_replays_take_few_threads() -> Outcome {
    let (comm, stream) = fresh()?;
    let (framework, buffers) = (ordinary(&comm)?, buffers(&comm)?);
    step(&framework, &comm, &buffers)?;
    let sum = |stream: &_| comm.all_reduce_in_place(stream, &buffers[0], Sum);
    let graph = framework.capture(|| Ok(framework.capturable_stream().run(sum)?))?;
    let count_threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let (before, held) = (count_threads(), hold(&stream)?);
    framework.wait_for(&stream)?;
    // CUDA blocks the host long before 400 launches are queued.
    let replays = if backend() == Backend::Nvidia { 10 } else { 400 };
    (0..replays).for_each(|_| framework.replay(&graph));
    // Over a network, the eager call waits for the replays.
    held.release_soon();
    step(&framework, &comm, &buffers)?;
    let mut most = 0;
    eventually("the replays ended", || {
        most = most.max(count_threads());
        framework.is_idle()
    });
    assert!(most < before + 40, "{before} threads became {most}");
    eventually("every replay was recorded", || launches(&comm, OperationState::Done) > 0);
    assert_works(&comm, &stream)
}

fn a_replay_keeps_its_deadline_after_another_failure() -> Outcome {
    let ((first, stream), (second, _)) = (fresh()?, fresh()?);
    let (framework, buffers) = (ordinary(&first)?, buffers(&first)?);
    let graph = framework.capture(|| {
        [&first, &second].into_iter().try_for_each(|it| step(&framework, it, &buffers))
    })?;
    framework.replay(&graph);
    framework.synchronize();
    assert_works(&first, &stream)?;
    place().barrier()?;
    after(Fate::Silent, || {
        first.abort();
        second.set_timeout(DEADLINE)?;
        let told = watch(&second);
        framework.replay(&graph);
        framework.synchronize();
        assert!(told.get().is_some());
        Ok(())
    })?;
    [first, second].iter().for_each(Communicator::abort);
    Ok(())
}

fn a_recovery_goes_on_beside_the_old_graph() -> Outcome {
    let (comm, _) = fresh()?;
    let (framework, old) = (ordinary(&comm)?, buffers(&comm)?);
    step(&framework, &comm, &old)?;
    let stale = capture_step(&framework, &comm, &old)?;
    framework.synchronize();
    if comm.rank() == 0 {
        framework.replay(&stale);
        thread::sleep(MOMENT);
    }
    place().barrier()?;
    let comm = comm.recover()?;
    framework.synchronize();
    let (stream, buffers) = (comm.device().stream()?, buffers(&comm)?);
    step(&framework, &comm, &buffers)?;
    let graph = capture_step(&framework, &comm, &buffers)?;
    framework.replay(&graph);
    framework.synchronize();
    assert_eq!(stream.download(&buffers[1])?, result_of_step(&comm));
    assert_works(&comm, &stream)
}

fn a_shrink_calls_the_callbacks() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (framework, buffers) = (ordinary(&comm)?, buffers(&comm)?);
    after(Fate::Silent, || {
        let failure = watch(&comm);
        framework.stream().run(|stream| comm.all_reduce_in_place(stream, &buffers[0], Sum))?;
        comm.abort_and_shrink(&[1])?;
        framework.synchronize();
        assert_fails!(Err::<(), _>(failure.get().ok_or("too late")?.clone()), Aborted, "shrunk");
        Ok(())
    })?;
    comm.abort();
    Ok(())
}

/// The abort finds no work, since the replay has not begun.
fn a_replay_after_an_abort_ends() -> Outcome {
    let ranks = local(2, &rccl::CommunicatorOptions::new())?;
    each_on_a_thread(&ranks, |(comm, stream)| assert_works(comm, stream))?;
    let (comm, stream) = &ranks[0];
    let (framework, buffers) = (ordinary(comm)?, buffers(comm)?);
    let graph = capture_step(&framework, comm, &buffers)?;
    let held = hold(stream)?;
    framework.wait_for(stream)?;
    framework.replay(&graph);
    comm.abort();
    thread::sleep(MOMENT);
    drop(held);
    framework.synchronize();
    Ok(())
}

/// The replay is on the group's second stream.
fn a_group_never_overtakes_a_replay() -> Outcome {
    let (comm, stream) = fresh()?;
    let len = if backend() == Backend::Emulator { 129 } else { 1_500_001 };
    let [summed, sent, other] = [stream.alloc::<u32>(len)?, stream.alloc(len)?, stream.alloc(len)?];
    let (framework, first) = (ordinary(&comm)?, comm.device().stream()?);
    let sum = || framework.capturable_stream().run(|it| comm.all_reduce_in_place(it, &summed, Sum));
    let graph = framework.capture(|| {
        framework.fill(&summed, comm.rank() as u32 + 1);
        Ok(sum()?)
    })?;
    for is_warm in [false, true, true] {
        let held = is_warm.then(|| hold(&stream)).transpose()?;
        framework.wait_for(&stream)?;
        framework.fill(&sent, comm.rank() as u32 + 1);
        framework.replay(&graph);
        held.into_iter().for_each(|held| held.release_soon());
        framework.stream().run(|second| {
            let mut group = rccl::Group::new();
            group.broadcast_in_place(&comm, &first, &other, 1)?;
            group.broadcast_in_place(&comm, second, &sent, 1)?;
            group.launch()
        })?;
        framework.synchronize();
        assert_same(&stream.download(&summed)?, &vec![3; len]);
        assert_same(&stream.download(&sent)?, &vec![2; len]);
    }
    Ok(())
}

fn the_process_ends_with_a_live_graph() -> Outcome {
    let (comm, _) = fresh()?;
    let (framework, buffers) = (ordinary(&comm)?, buffers(&comm)?);
    let graph = capture_step(&framework, &comm, &buffers)?;
    framework.replay(&graph);
    framework.synchronize();
    std::mem::forget(graph);
    Ok(())
}
