//! Graphs: what they keep alive, launching, inspecting and updating them.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rccl::hip::ext::{self, Replay, Submission};
use rccl::hip::{self, Buffer, Copy2d, Graph, GraphUpdate, StreamOptions};

use super::instantiate;
use crate::harness::{Group, Outcome};
use crate::support::{
    Drops, Kernels, MOMENT, PATIENCE, assert_fails, backend, device, eventually, hold, settle,
};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::graphs")
            .case(an_empty_graph_launches_and_updates)
            .case(nodes_are_counted_and_drawn)
            .case(a_graph_keeps_what_it_touches)
            .case(a_dropped_executable_finishes_its_launches)
            .case(executables_of_one_graph_are_independent)
            .case(a_graph_and_its_executables_can_go_at_once)
            .case(a_drop_while_host_closures_are_pending_stalls_nothing)
            .case(launches_on_two_streams_do_not_overlap)
            .case(a_thread_that_keeps_launching_starves_no_other)
            .case(threads_that_share_a_kernel_keep_their_own_arguments)
            .case(a_host_closure_runs_at_each_launch)
            .case(update_takes_new_parameters_of_every_kind_of_node)
            .case(update_to_another_shape_rebuilds)
            .case(update_changes_the_kernel)
            .case(update_changes_only_the_edges)
            .case(update_waits_for_running_launches),
    ]
}

fn an_empty_graph_launches_and_updates() -> Outcome {
    let mut stream = device()?.stream()?;
    let buffer = stream.upload(&[1_u32])?;
    let (empty, ()) = stream.capture(|_| Ok(()))?;
    assert_eq!(empty.node_count()?, 0);
    let mut exec = empty.instantiate()?;
    stream.upload_graph(&exec)?;
    stream.launch_graph(&exec)?;
    exec.update(&empty)?;
    exec.update(&stream.capture(|cap| cap.fill(&buffer, 2))?.0)?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&buffer)?, [2]);

    exec.update(&empty)?;
    stream.fill(&buffer, 3)?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&buffer)?, [3]);
    Ok(())
}

fn nodes_are_counted_and_drawn() -> Outcome {
    let mut stream = device()?.stream()?;
    let kernels = Kernels::load(stream.device())?;
    let (from, to) = (stream.alloc::<u32>(4)?, stream.alloc::<u32>(4)?);
    let (graph, ()) = stream.capture(|cap| {
        cap.fill(&from, 5)?;
        kernels.add(cap, &from, 1)?;
        cap.copy(&from, &to)
    })?;
    assert_eq!(graph.node_count()?, 3);
    let dot = graph.to_dot()?;
    assert!(dot.trim_start().starts_with("digraph") && dot.contains("add"), "{dot}");
    assert_eq!(
        dot.lines().filter(|line| line.contains("\" -> \"") || line.contains(" -> n")).count(),
        2,
        "{dot}"
    );
    assert_eq!(graph.device(), stream.device());
    Ok(())
}

fn a_graph_keeps_what_it_touches() -> Outcome {
    let (device, drops) = (device()?, Drops::default());
    let output = device.alloc_pinned::<u32>(2)?;
    let exec = {
        let (origin, kernels) = (device.stream()?, Kernels::load(&device)?);
        let (input, counter) = (device.alloc_pinned::<u32>(1)?, origin.upload(&[0, 100])?);
        input.write()?[0] = 7;
        let token = drops.token();
        instantiate(&origin, |cap| {
            cap.copy(&input, &counter.slice(..1)?)?;
            kernels.add(cap, &counter, 1)?;
            cap.run_on_host(move || _ = &token)?;
            cap.retain(Arc::new(drops.token()))?;
            cap.copy(&counter, &output)
        })?
    };
    assert_eq!(drops.settled()?, 0);
    device.trim_pool()?;
    let stream = device.stream()?;
    let (bystander, _pinned) = (stream.upload(&[9_u32; 64])?, device.alloc_pinned::<u32>(1)?);
    stream.launch_graph(&exec)?;
    stream.launch_graph(&exec)?;
    assert_eq!(*output.read()?, [8, 102]);
    assert_eq!(stream.download(&bystander)?, [9; 64]);
    drop(exec);
    assert_eq!(drops.settled()?, 2);
    Ok(())
}

fn a_dropped_executable_finishes_its_launches() -> Outcome {
    let (stream, drops) = (device()?.stream()?, Drops::default());
    let (kernels, counter) = (Kernels::load(stream.device())?, stream.alloc_zeroed(1)?);
    let exec = instantiate(&stream, |cap| {
        cap.retain(Arc::new(drops.token()))?;
        kernels.add(cap, &counter, 1)
    })?;
    stream.upload_graph(&exec)?;
    let held = hold(&stream)?;
    (0..3).try_for_each(|_| stream.launch_graph(&exec))?;
    drop((exec, kernels));
    thread::sleep(MOMENT);
    assert_eq!(drops.now(), 0);
    drop(held);
    assert_eq!(stream.download(&counter)?, [3]);
    assert_eq!(drops.settled()?, 1);
    Ok(())
}

fn executables_of_one_graph_are_independent() -> Outcome {
    let mut stream = device()?.stream()?;
    let (kernels, counter) = (Kernels::load(stream.device())?, stream.alloc_zeroed(1)?);
    let (graph, ()) = stream.capture(|cap| kernels.add(cap, &counter, 1))?;
    let (mut changed, kept, dropped) =
        (graph.instantiate()?, graph.instantiate()?, graph.instantiate()?);
    changed.update(&stream.capture(|cap| kernels.add(cap, &counter, 100))?.0)?;
    drop(dropped);
    settle()?;
    for exec in [&changed, &kept, &graph.instantiate()?] {
        stream.launch_graph(exec)?;
    }
    assert_eq!(stream.download(&counter)?, [102]);
    Ok(())
}

/// HIP 6.4 deadlocks if the thread that runs host closures is left to destroy an executable.
fn a_drop_while_host_closures_are_pending_stalls_nothing() -> Outcome {
    let device = device()?;
    let stream = device.stream()?;
    let (kernels, counter) = (Kernels::load(&device)?, stream.alloc_zeroed::<u32>(4)?);
    // Destroying a branch's stream blocks only if that branch has waited for another.
    let exec = instantiate(&stream, |cap| {
        let branches = (0..4).map(|_| cap.fork()).collect::<hip::Result<Vec<_>>>()?;
        for (index, branch) in branches.iter().enumerate() {
            let own = counter.slice(index..=index)?;
            kernels.add(branch, &own, 1)?;
            branches[..index].last().map_or(Ok(()), |earlier| branch.wait_stream(earlier))?;
            kernels.add(branch, &own, 2)?;
        }
        Ok(())
    })?;
    // More than there are hardware queues, so that one shares a queue with the executable's streams.
    let others = (0..8).map(|_| device.stream()).collect::<hip::Result<Vec<_>>>()?;
    // Another priority has queues of its own, so the launch can end while this closure runs.
    let apart =
        device.stream_with(StreamOptions::new().priority(*device.priority_range()?.end()))?;
    let ((begin, begun), (release, released)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
    apart.run_once_on_host(move || {
        drop(begin);
        released.recv_timeout(PATIENCE).unwrap_or(());
    })?;
    begun.recv().unwrap_err();

    stream.launch_graph(&exec)?;
    drop(exec);
    thread::sleep(MOMENT);
    let ticks = Arc::new(AtomicU32::new(0));
    for other in others.iter().chain(&others) {
        let ticks = Arc::clone(&ticks);
        other.run_once_on_host(move || _ = ticks.fetch_add(1, Ordering::SeqCst))?;
    }
    drop(release);

    device.synchronize_timeout(PATIENCE)?;
    assert_eq!((ticks.load(Ordering::SeqCst), stream.download(&counter)?), (16, vec![3; 4]));
    Ok(())
}

fn launches_on_two_streams_do_not_overlap() -> Outcome {
    let (first, second) = (device()?.stream()?, device()?.stream()?);
    let (kernels, counter) = (Kernels::load(first.device())?, first.alloc_zeroed(1)?);
    let exec = instantiate(&first, |cap| kernels.add(cap, &counter, 1))?;
    first.upload_graph(&exec)?;
    let held = hold(&first)?;
    first.launch_graph(&exec)?;
    second.launch_graph(&exec)?;
    assert_fails!(second.synchronize_timeout(MOMENT), Timeout);
    drop(held);
    thread::scope(|scope| {
        for stream in [&first, &second] {
            scope.spawn(|| (0..100).for_each(|_| stream.launch_graph(&exec).unwrap()));
        }
    });
    first.device().synchronize()?;
    assert_eq!(first.download(&counter)?, [202]);
    Ok(())
}

fn a_host_closure_runs_at_each_launch() -> Outcome {
    let (stream, calls) = (device()?.stream()?, Arc::new(AtomicU32::new(0)));
    let counted = Arc::clone(&calls);
    let exec = instantiate(&stream, |cap| {
        cap.run_on_host(move || _ = counted.fetch_add(1, Ordering::SeqCst))
    })?;
    for launches in 0..4 {
        stream.synchronize()?;
        assert_eq!(calls.load(Ordering::SeqCst), launches);
        stream.launch_graph(&exec)?;
    }
    Ok(stream.synchronize()?)
}

fn update_takes_new_parameters_of_every_kind_of_node() -> Outcome {
    const VALUE: u32 = 0x0102_0304;
    type Record<'a> = &'a dyn Fn(&Buffer<u32>) -> hip::Result<()>;
    let stream = device()?.stream()?;
    let kernels = Kernels::load(stream.device())?;
    let filled = |len, value| stream.upload(&vec![value; len]);
    let (source, pinned) = (filled(16, VALUE)?, stream.device().alloc_pinned::<u32>(16)?);
    pinned.write()?.fill(VALUE);
    let rows = |to: &Buffer<u32>| Copy2d::new(to.len() / 2, 2).source_pitch(3);
    let kinds: [(&str, Record<'_>); 8] = [
        ("kernel", &|to| kernels.add(&stream, to, VALUE)),
        ("fill", &|to| stream.fill(to, VALUE)),
        ("byte fill", &|to| stream.fill(&to.to_bytes(), VALUE as u8)),
        ("upload", &|to| stream.upload_into(&vec![VALUE; to.len()], to)),
        ("copy", &|to| stream.copy(&source.slice(..to.len())?, to)),
        ("pinned copy", &|to| stream.copy(&pinned.slice(..to.len())?, to)),
        ("2D copy", &|to| stream.copy_2d(&source, to, rows(to))),
        ("pinned 2D copy", &|to| stream.copy_2d(&pinned, to, rows(to))),
    ];
    for ((old, record_old), (new, record_new)) in
        kinds.iter().flat_map(|a| kinds.iter().map(move |b| (a, b)))
    {
        let whole = filled(24, 0)?;
        let capture = |record: Record<'_>, range| -> hip::Result<Graph> {
            Ok(stream.clone().capture(|_| record(&whole.slice(range)?))?.0)
        };
        let mut exec = capture(record_old, 0..6)?.instantiate()?;
        // One update comes before any launch and shrinks the node. The other grows it.
        for range in [8..12, 14..22] {
            let outcome = exec.update(&capture(record_new, range)?)?;
            println!("from {old} to {new}: {outcome:?}");
            assert!((*old, *new) != ("kernel", "kernel") || outcome == GraphUpdate::InPlace);
            settle()?;
            stream.launch_graph(&exec)?;
        }
        let value = if *new == "byte fill" { 0x0404_0404 } else { VALUE };
        let expected = [&[0; 8][..], &[value; 4], &[0; 2], &[value; 8], &[0; 2]].concat();
        assert_eq!(stream.download(&whole)?, expected, "from {old} to {new}");
    }

    let last = Arc::new(AtomicU32::new(0));
    let capture = |value| {
        let last = Arc::clone(&last);
        stream.clone().capture(|cap| cap.run_on_host(move || last.store(value, Ordering::SeqCst)))
    };
    let mut exec = capture(1)?.0.instantiate()?;
    exec.update(&capture(2)?.0)?;
    settle()?;
    stream.launch_graph(&exec)?;
    stream.synchronize()?;
    assert_eq!(last.load(Ordering::SeqCst), 2);
    Ok(())
}

fn update_to_another_shape_rebuilds() -> Outcome {
    let (mut stream, drops) = (device()?.stream()?, Drops::default());
    let (kernels, counter) = (Kernels::load(stream.device())?, stream.alloc_zeroed(1)?);
    let mut exec = instantiate(&stream, |cap| {
        cap.retain(Arc::new(drops.token()))?;
        kernels.add(cap, &counter, 1)
    })?;
    let (longer, ()) =
        stream.capture(|cap| (0..2).try_for_each(|_| kernels.add(cap, &counter, 10)))?;
    assert_eq!(exec.update(&longer)?, GraphUpdate::Rebuilt);
    assert_eq!(drops.settled()?, 1);
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&counter)?, [20]);

    let (other_kinds, ()) =
        stream.capture(|cap| kernels.add(cap, &counter, 5).and(cap.fill(&counter, 7)))?;
    assert_eq!(exec.update(&other_kinds)?, GraphUpdate::Rebuilt);
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&counter)?, [7]);
    Ok(())
}

fn update_changes_the_kernel() -> Outcome {
    let mut stream = device()?.stream()?;
    let (counter, floats) = (stream.upload(&[1_u32])?, stream.upload(&[2.0_f32; 1000])?);
    let load = || Kernels::load(counter.device());
    let (old, new) = (load()?, load()?);
    let mut exec = instantiate(&stream, |cap| old.add(cap, &counter, 1))?;
    stream.launch_graph(&exec)?;
    exec.update(
        &stream.capture(|cap| new.combine(cap, &floats, [(1.0, &floats), (2.0, &floats)], 1.0))?.0,
    )?;
    drop((old, new));
    settle()?;
    stream.launch_graph(&exec)?;
    assert_eq!((stream.download(&counter)?, stream.download(&floats)?), (vec![2], vec![7.0; 1000]));
    Ok(())
}

fn update_changes_only_the_edges() -> Outcome {
    let mut stream = device()?.stream()?;
    let kernels = Kernels::load(stream.device())?;
    let (a, b) = (stream.upload(&[1_u32])?, stream.upload(&[2_u32])?);
    let mut exec = instantiate(&stream, |cap| {
        kernels.add(&cap.fork()?, &a, 1)?;
        kernels.add(cap, &b, 1)
    })?;
    let (chain, ()) =
        stream.capture(|cap| kernels.add(cap, &a, 4).and(kernels.fold(cap, &b, &a)))?;
    assert_eq!(exec.update(&chain)?, GraphUpdate::Rebuilt);
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&b)?, [11]);

    // Here each node has as many edges coming in as before, but the last one's has moved.
    let with_last_after = |position: usize| {
        stream.clone().capture(|cap| {
            let branches = [cap.clone(), cap.fork()?];
            kernels.add(&branches[0], &a, 1)?;
            kernels.add(&branches[1], &b, 1)?;
            kernels.add(&branches[position], [&a, &b][position], 1)
        })
    };
    exec.update(&with_last_after(0)?.0)?;
    assert_eq!(exec.update(&with_last_after(0)?.0)?, GraphUpdate::InPlace);
    assert_eq!(exec.update(&with_last_after(1)?.0)?, GraphUpdate::Rebuilt);
    Ok(())
}

fn update_waits_for_running_launches() -> Outcome {
    let mut stream = device()?.stream()?;
    let (kernels, counter) = (Kernels::load(stream.device())?, stream.alloc_zeroed(1)?);
    let mut exec = instantiate(&stream, |cap| kernels.add(cap, &counter, 1))?;
    let (newer, ()) = stream.capture(|cap| kernels.add(cap, &counter, 10))?;
    stream.upload_graph(&exec)?;
    let held = hold(&stream)?;
    stream.launch_graph(&exec)?;
    held.release_soon();
    exec.update(&newer)?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&counter)?, [11]);
    Ok(())
}

fn a_thread_that_keeps_launching_starves_no_other() -> Outcome {
    /// Counts the launches, and makes each as slow as that of a large graph.
    struct Slow(AtomicU32);
    impl Replay for Slow {
        fn replayed(&self, _: &mut Submission<'_>) {
            self.0.fetch_add(1, Ordering::SeqCst);
            thread::sleep(Duration::from_millis(20));
        }
    }
    let (busy, other) = (device()?.stream()?, device()?.stream()?);
    let (buffer, slow) = (busy.alloc::<u32>(1)?, Arc::new(Slow(AtomicU32::new(0))));
    let exec = instantiate(&busy, |cap| {
        cap.fill(&buffer, 1)?;
        ext::submit(cap, "slow", |work| work.on_replay(&slow))
    })?;
    let (launches, is_over) = (|| slow.0.load(Ordering::SeqCst), AtomicBool::new(false));
    let launch_beside_it = |_| {
        let first = launches();
        eventually("the busy thread launches", || launches() > first);
        let before = launches();
        other.launch_graph(&exec).map(|()| launches() - before)
    };
    let mut waited_for = thread::scope(|scope| {
        let looping = scope.spawn(|| {
            let mut rounds = (0..1000).take_while(|_| !is_over.load(Ordering::SeqCst));
            rounds.try_for_each(|_| busy.launch_graph(&exec))
        });
        let counts: hip::Result<Vec<_>> = (0..9).map(launch_beside_it).collect();
        is_over.store(true, Ordering::SeqCst);
        looping.join().unwrap().and(counts)
    })?;
    // On a busy machine, this thread may be paused now and then.
    waited_for.sort_unstable();
    assert!(waited_for[6] <= 2, "its launches each lasted for this many: {waited_for:?}");
    busy.synchronize()?;
    Ok(other.synchronize()?)
}

/// HIP 5.7 gives one thread's launch the arguments of another's, unless they take turns.
pub(super) fn threads_that_share_a_kernel_keep_their_own_arguments() -> Outcome {
    const NODES: u32 = 50;
    const ROUNDS: u32 = 40;
    let device = device()?;
    let kernels = Kernels::load(&device)?;
    let count_in_steps_of = |step| -> hip::Result<Vec<u32>> {
        let mut stream = device.stream()?;
        let counter = stream.alloc_zeroed::<u32>(1)?;
        let (graph, ()) =
            stream.capture(|cap| (0..NODES).try_for_each(|_| kernels.add(cap, &counter, step)))?;
        for _ in 0..ROUNDS {
            stream.launch_graph(&graph.instantiate()?)?;
            kernels.add(&stream, &counter, step)?;
        }
        stream.download(&counter)
    };
    thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|step| (step, scope.spawn(move || count_in_steps_of(step))));
        for (step, thread) in threads {
            assert_eq!(thread.join().unwrap()?, [step * (NODES + 1) * ROUNDS]);
        }
        Ok(())
    })
}

/// CUDA links an executable to its graph with no lock, and drops go to several helper threads.
fn a_graph_and_its_executables_can_go_at_once() -> Outcome {
    let mut stream = device()?.stream()?;
    let kernels = Kernels::load(stream.device())?;
    let counter = stream.alloc_zeroed::<u32>(1)?;
    let rounds = if backend() == hip::Backend::Nvidia { 2000 } else { 20 };
    for _ in 0..rounds {
        let (graph, ()) =
            stream.capture(|cap| (0..8).try_for_each(|_| kernels.add(cap, &counter, 1)))?;
        let execs = (0..4).map(|_| graph.instantiate()).collect::<hip::Result<Vec<_>>>()?;
        drop(execs);
        stream.launch_graph(&graph.instantiate()?)?;
        drop((graph.instantiate()?, graph));
    }
    assert_eq!(stream.download(&counter)?, [8 * rounds]);
    Ok(())
}
