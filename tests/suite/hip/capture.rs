//! Beginning and ending captures, and forking inside them.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Barrier};
use std::{mem, thread};

use rccl::hip::CaptureRule::*;
use rccl::hip::{self, Buffer, CaptureOptions, Graph, Stream, StreamFlags, StreamOptions};

use super::instantiate;
use crate::harness::{Case, Group, Outcome};
use crate::support::{
    Drops, Kernels, assert_refused, assert_same, device, hold, on_another_thread, settle,
};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::capture")
            .case(one_function_runs_eagerly_and_in_a_capture)
            .case(a_capture_waits_for_earlier_work)
            .case(the_callers_error_comes_back)
            .case(a_guard_moves_between_threads)
            .case(a_dropped_guard_discards_the_capture)
            .case(threads_capture_side_by_side)
            .case(a_blocking_stream_captures)
            .case(forks_run_between_their_edges)
            .case(forks_wait_for_one_another)
            .case(forks_with_no_work_join)
            .case(tangles_of_forks_keep_their_order)
            .case(an_eager_stream_that_waits_becomes_a_fork)
            .case(a_captured_event_is_dead_after_its_capture)
            .case(capture_that_cannot_be_closed)
            .case(free_in_capture)
            .case(replay_over_freed_host_memory)
            .case(Case::new(a_forgotten_guard_only_leaks).leaking()),
    ]
}

fn set_up() -> Outcome<(Stream, Kernels, Buffer<u32>)> {
    let stream = device()?.stream()?;
    let (kernels, counter) = (Kernels::load(stream.device())?, stream.alloc_zeroed(1)?);
    Ok((stream, kernels, counter))
}

fn replay(stream: &Stream, graph: &Graph, times: usize, result: &Buffer<u32>) -> Outcome<Vec<u32>> {
    let exec = graph.instantiate()?;
    (0..times).try_for_each(|_| stream.launch_graph(&exec))?;
    Ok(stream.download(result)?)
}

fn one_function_runs_eagerly_and_in_a_capture() -> Outcome {
    let (mut stream, kernels, _) = set_up()?;
    let (held, input) = (stream.clone(), stream.upload(&[1.0_f32, 2.0])?);
    let forward = || {
        let (bias, output) = (held.upload(&[10.0_f32, 20.0])?, held.alloc(2)?);
        kernels.combine(&held, &output, [(2.0, &input), (1.0, &bias)], 0.5).map(|()| output)
    };
    assert_eq!(stream.download(&forward()?)?, [12.5, 24.5]);
    let (graph, output) = stream.capture(|_| forward())?;
    stream.upload_into(&[3.0, 4.0], &input)?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&output)?, [16.5, 28.5]);
    Ok(())
}

fn a_capture_waits_for_earlier_work() -> Outcome {
    let (mut stream, kernels, counter) = set_up()?;
    let held = hold(&stream)?;
    kernels.add(&stream, &counter, 5)?;
    let earlier = stream.record_event()?;
    held.release_soon();
    let (graph, has_fired) = stream.capture(|cap| {
        kernels.add(cap, &counter, 1)?;
        on_another_thread(|| earlier.query())
    })?;
    assert!(has_fired);
    assert_eq!(replay(&stream, &graph, 2, &counter)?, [7]);
    Ok(())
}

fn the_callers_error_comes_back() -> Outcome {
    let (mut stream, kernels, counter) = set_up()?;
    let outcome = stream.capture_with(CaptureOptions::new(), |cap| {
        kernels.add(cap, &counter, 1)?;
        Ok::<_, Box<dyn std::error::Error>>("seven".parse::<u32>()?)
    });
    assert!(outcome.unwrap_err().is::<std::num::ParseIntError>());
    assert!(!stream.is_capturing());
    assert_eq!(stream.download(&counter)?, [0]);
    Ok(())
}

fn a_guard_moves_between_threads() -> Outcome {
    let (stream, kernels, counter) = set_up()?;
    let mut guard = stream.begin_capture(CaptureOptions::new())?;
    guard.with(|cap| kernels.add(cap, &counter, 1))?;
    assert!(stream.is_capturing());
    assert_refused(kernels.add(&stream, &counter, 100), OutsideClosure);
    assert_refused(stream.synchronize(), StreamIsCapturing);
    on_another_thread(|| guard.with(|cap| kernels.add(&cap.fork()?, &counter, 10)))?;
    let graph = on_another_thread(|| guard.end())?;
    assert_eq!(replay(&stream, &graph, 3, &counter)?, [33]);
    Ok(())
}

fn a_dropped_guard_discards_the_capture() -> Outcome {
    let (stream, kernels, counter) = set_up()?;
    let mut guard = stream.begin_capture(CaptureOptions::new())?;
    let orphan = guard.with(|cap| kernels.add(cap, &counter, 1).and(cap.alloc::<u32>(1)))?;
    on_another_thread(|| drop(guard));
    assert_eq!(stream.download(&counter)?, [0]);
    assert_refused(stream.download(&orphan), GraphBufferNotValid);
    Ok(())
}

fn a_forgotten_guard_only_leaks() -> Outcome {
    let (stream, kernels, counter) = set_up()?;
    let other = stream.device().stream()?;
    mem::forget(stream.begin_capture(CaptureOptions::new())?);
    assert_refused(kernels.add(&stream, &counter, 1), OutsideClosure);
    drop(stream);
    settle()?;
    assert_eq!(other.download(&counter)?, [0]);
    Ok(())
}

fn threads_capture_side_by_side() -> Outcome {
    let all_inside = Barrier::new(3);
    let capture = |amount: u32| -> Outcome {
        let (mut stream, kernels, counter) = set_up()?;
        for round in 1..=10 {
            let (graph, ()) = stream.capture(|cap| {
                all_inside.wait();
                kernels.add(cap, &counter, amount)
            })?;
            assert_eq!(replay(&stream, &graph, 1, &counter)?, [round * amount]);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [1, 2, 3].map(|amount| scope.spawn(move || capture(amount).unwrap()));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
    Ok(())
}

fn a_blocking_stream_captures() -> Outcome {
    let (other, kernels, counter) = set_up()?;
    other.synchronize()?;
    let mut stream = device()?.stream_with(StreamOptions::new().flags(StreamFlags::BLOCKING))?;
    let (graph, ()) = stream.capture(|cap| {
        assert_eq!(on_another_thread(|| other.download(&other.upload(&[4])?))?, [4]);
        cap.copy(&cap.upload(&[5])?, &counter)?;
        kernels.add(cap, &counter, 1)
    })?;
    assert_eq!(replay(&stream, &graph, 2, &counter)?, [6]);
    Ok(())
}

fn forks_run_between_their_edges() -> Outcome {
    let (mut stream, kernels, _) = set_up()?;
    let (graph, all) = stream.capture(|cap| {
        let all = cap.alloc::<u32>(4)?;
        cap.fill(&all, 1)?;
        let forks = [cap.fork()?, cap.fork()?, cap.fork()?];
        for (index, fork) in forks.iter().enumerate() {
            kernels.add(fork, &all.slice(index..=index)?, 10 * (index as u32 + 1))?;
        }
        kernels.add(cap, &all.slice(3..)?, 40)?;
        forks.iter().try_for_each(|fork| cap.wait_stream(fork))?;
        kernels.add(cap, &all, 100).map(|()| all)
    })?;
    assert_eq!(replay(&stream, &graph, 20, &all)?, [111, 121, 131, 141]);
    Ok(())
}

/// `fold` does not commute, so any missing edge shows in the result.
fn forks_wait_for_one_another() -> Outcome {
    let (mut stream, kernels, state) = set_up()?;
    let inputs = stream.upload(&[1, 2, 3, 4, 5, 6])?.chunks(1)?;
    let (graph, ()) = stream.capture(|cap| {
        let (left, right) = (cap.fork()?, cap.fork()?);
        let nested = left.fork()?;
        let mut last = cap;
        for (next, input) in
            [&left, &right, &left, &nested, &right, &nested].into_iter().zip(&inputs)
        {
            next.wait(&last.record_event()?)?;
            kernels.fold(next, &state, input)?;
            last = next;
        }
        Ok(())
    })?;
    let expected = (0..20).flat_map(|_| 1..=6).fold(0, |state, input| (3 * state + input) % 1009);
    assert_eq!(replay(&stream, &graph, 20, &state)?, [expected]);
    Ok(())
}

/// Two chains of work hop between three streams, among waits that nothing needs.
fn tangles_of_forks_keep_their_order() -> Outcome {
    let (mut stream, kernels, _) = set_up()?;
    let (inputs, mut seed) = (stream.upload(&[1, 2, 3, 4, 5])?.chunks(1)?, 1_u64);
    let mut draw = |choices: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % choices
    };
    for round in 0..40 {
        let (states, mut steps) = (stream.alloc_zeroed::<u32>(2)?, Vec::new());
        let (graph, ()) = stream.capture(|cap| {
            let (branches, mut last) = ([cap.clone(), cap.fork()?, cap.fork()?], [None, None]);
            for _ in 0..12 {
                let (branch, chain, input) = (&branches[draw(3)], draw(2), draw(5));
                if draw(3) == 0 {
                    branch.wait_stream(&branches[draw(3)])?;
                    continue;
                }
                last[chain].iter().try_for_each(|event| branch.wait(event))?;
                let (state, copy) = (states.slice(chain..=chain)?, branch.alloc(1)?);
                branch.copy(&inputs[input], &copy)?;
                kernels.fold(branch, &state, &copy)?;
                last[chain] = Some(branch.record_event()?);
                steps.push((chain, input as u32 + 1));
            }
            Ok(())
        })?;
        let mut expected = [0; 2];
        for (chain, input) in steps.repeat(3) {
            expected[chain] = (3 * expected[chain] + input) % 1009;
        }
        assert_eq!(replay(&stream, &graph, 3, &states)?, expected, "{round}: {}", graph.to_dot()?);
    }
    Ok(())
}

fn forks_with_no_work_join() -> Outcome {
    let (mut stream, kernels, counter) = set_up()?;
    let (only_forks, ()) = stream.capture(|cap| cap.fork()?.fork().map(drop))?;
    assert_eq!(replay(&stream, &only_forks, 1, &counter)?, [0]);
    let (graph, ()) = stream.capture(|cap| {
        let _before_any_work = cap.fork()?;
        kernels.add(cap, &counter, 1)?;
        let idle = cap.fork()?;
        kernels.add(cap, &counter, 10)?;
        cap.wait_stream(&idle)?;
        cap.wait_stream(&idle)?;
        kernels.add(cap, &counter, 100)
    })?;
    assert_eq!(replay(&stream, &graph, 2, &counter)?, [222]);
    Ok(())
}

fn an_eager_stream_that_waits_becomes_a_fork() -> Outcome {
    let (stream, kernels, counter) = set_up()?;
    let side = stream.device().stream()?;
    let forward = || -> hip::Result<()> {
        kernels.add(&stream, &counter, 1)?;
        side.wait_stream(&stream)?;
        kernels.add(&side, &counter, 10)?;
        assert_eq!(side.is_capturing(), stream.is_capturing());
        stream.wait_stream(&side)
    };
    // The same two streams take part again and again, with eager work between.
    for round in 1..=3 {
        forward()?;
        let (graph, ()) = stream.clone().capture(|_| {
            forward()?;
            assert_refused(side.synchronize(), StreamIsCapturing);
            Ok(())
        })?;
        assert_eq!(replay(&side, &graph, 1, &counter)?, [22 * round]);
    }
    Ok(())
}

fn a_captured_event_is_dead_after_its_capture() -> Outcome {
    let (stream, kernels, counter) = set_up()?;
    let (_, event) = stream.clone().capture(|_| stream.record_event())?;
    assert_refused(event.query(), CapturedEvent);
    assert_refused(stream.wait(&event), CapturedEvent);
    let (graph, ()) = stream.clone().capture(|cap| {
        assert_refused(cap.wait(&event), CapturedEvent);
        kernels.add(cap, &counter, 1)
    })?;
    assert_eq!(replay(&stream, &graph, 1, &counter)?, [1]);
    Ok(())
}

fn capture_that_cannot_be_closed() -> Outcome {
    let (mut stream, kernels, counter) = set_up()?;
    let side = stream.device().stream()?;
    let ways_out: [fn() -> hip::Result<()>; 2] =
        [|| Err(hip::Error::aborted("early")), || panic!("on purpose")];
    for way_out in ways_out {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            stream.capture(|cap| kernels.add(&cap.fork_onto(&side)?, &counter, 100).and(way_out()))
        }));
        assert!(!matches!(outcome, Ok(Ok(_))));
        assert_eq!((stream.download(&counter)?, side.download(&counter)?), (vec![0], vec![0]));
    }
    let (graph, ()) = stream.capture(|cap| kernels.add(&cap.fork_onto(&side)?, &counter, 1))?;
    assert_eq!(replay(&stream, &graph, 2, &counter)?, [2]);
    Ok(())
}

fn free_in_capture() -> Outcome {
    let (mut stream, kernels, counter) = set_up()?;
    let drops = Drops::default();
    let old = instantiate(&stream, |cap| {
        cap.retain(Arc::new(drops.token()))?;
        cap.zero(&cap.alloc::<u8>(4 << 20)?)
    })?;
    stream.launch_graph(&old)?;
    let unrelated = stream.alloc_zeroed::<u8>(4 << 20)?;
    let (graph, ()) = stream.capture(|cap| {
        kernels.add(cap, &counter, 1)?;
        drop((old, unrelated));
        settle()?;
        assert!(cap.device().trim_pool()? >= 4 << 20);
        kernels.add(cap, &counter, 10)
    })?;
    assert_eq!(replay(&stream, &graph, 2, &counter)?, [22]);
    assert_eq!(drops.settled()?, 1);
    Ok(())
}

fn replay_over_freed_host_memory() -> Outcome {
    let mut stream = device()?.stream()?;
    // Some share a block of the snapshot, and some need their own.
    let sizes = [1, 3, 1000, 16_000, 5, 70_000, 2, 1 << 20];
    let values = |len: u32| (0..len).map(|index| index ^ len).collect::<Vec<_>>();
    let (graph, buffers) = stream.capture(|cap| {
        sizes.iter().map(|&len| cap.upload(&values(len))).collect::<hip::Result<Vec<_>>>()
    })?;
    let exec = graph.instantiate()?;
    drop(graph);
    for _ in 0..2 {
        settle()?;
        let _churn = sizes.map(|len| {
            (vec![u32::MAX; len as usize], stream.device().alloc_pinned::<u32>(len as usize))
        });
        stream.launch_graph(&exec)?;
        for (buffer, len) in buffers.iter().zip(sizes) {
            assert_same(&stream.download(buffer)?, &values(len));
            stream.zero(buffer)?;
        }
    }
    Ok(())
}
