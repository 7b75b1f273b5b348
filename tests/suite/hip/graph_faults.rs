//! Faults that releases of HIP have in graphs. The emulator has them by the release that it claims.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Barrier, mpsc};
use std::{fs, ptr, slice, thread};

use rccl::hip::emulator::{self, Fault, ViolationKind};
use rccl::hip::{self, Backend, CaptureOptions, GraphSchedule, GraphUpdate, Runtime, Version};

use super::{graphs, instantiate};
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{
    Kernels, MOMENT, PATIENCE, assert_fails, assert_same, backend, device, settle,
};

const HIP_7_2: Need = Need::That("AMD's HIP from 7.2 to 7.13", |machine| {
    let releases = Version::new(7, 2, 0)..Version::new(7, 14, 0);
    machine.backend() == Backend::Amd && releases.contains(&machine.runtime.version())
});

pub fn groups() -> Vec<Group> {
    let emulated = |name: &str, version: &str| {
        Group::new(format!("hip::graph_faults::{name}"))
            .needs(Need::Emulator)
            .env("HIP_RS_EMULATOR_HIP_VERSION", version)
    };
    let for_any_release = |group: Group| {
        group
            .case(a_second_root_waits_for_the_stream)
            .case(every_edge_of_a_wide_fan_out_holds)
            .case(many_short_branches_run)
            .case(a_stream_can_wait_twice_for_one_node)
            .case(a_long_graph_needs_no_large_stack)
            .case(interleaved_captures_lose_no_node)
            .case(threads_that_capture_at_once_lose_no_node)
    };
    vec![
        for_any_release(Group::new("hip::graph_faults"))
            .case(the_schedule_can_be_asked_for)
            .case(Case::new(nodes_with_repeated_numbers_all_run).needs(HIP_7_2))
            .case(a_graph_can_go_while_its_executable_is_launched)
            .case(dropped_executables_cost_few_threads),
        // This makes ROCm 7.2.4 schedule graphs as 7.2.0 does.
        for_any_release(Group::new("hip::graph_faults::older_scheduler"))
            .needs(HIP_7_2)
            .env("DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING", 0),
        for_any_release(emulated("emulated_5_7", "5.7.1"))
            .case(graphs::threads_that_share_a_kernel_keep_their_own_arguments),
        for_any_release(emulated("emulated_7_2", "7.2.4")),
        emulated("with_branches", "7.2.4")
            .env("HIP_RS_GRAPH_SCHEDULE", " \"Branches\" ")
            .case(the_variable_keeps_the_branches)
            .case(an_update_sees_that_an_edge_has_moved),
    ]
}

fn the_schedule_can_be_asked_for() -> Outcome {
    use GraphSchedule::{Branches, Chain};
    let is_cuda = backend() == Backend::Nvidia;
    assert_eq!(Runtime::get()?.graph_schedule(), if is_cuda { Branches } else { Chain });
    Runtime::builder().graph_schedule(Chain).init()?;
    if !is_cuda {
        assert_fails!(Runtime::builder().graph_schedule(Branches).init(), InvalidState, "already");
    }
    Ok(())
}

fn the_variable_keeps_the_branches() -> Outcome {
    assert_eq!(Runtime::get()?.graph_schedule(), GraphSchedule::Branches);
    type Body = fn() -> Outcome;
    let cases: [(Body, &str); 3] = [
        (a_second_root_waits_for_the_stream, "second root"),
        (every_edge_of_a_wide_fan_out_holds, "after the fourth"),
        (many_short_branches_run, "short branches"),
    ];
    for (case, fault) in cases {
        case()?;
        let found = emulator::take_violations();
        assert!(found.len() == 1 && found[0].kind == ViolationKind::Race, "{found:?}");
        assert!(found[0].detail.contains(fault), "{found:?}");
    }
    Ok(())
}

fn an_update_sees_that_an_edge_has_moved() -> Outcome {
    let stream = device()?.stream()?;
    let parts = stream.alloc::<u32>(2)?.chunks(1)?;
    let with_last_on = |branch: usize| {
        stream.clone().capture(|cap| {
            cap.zero(&parts[0])?;
            let branches = [cap.clone(), cap.fork()?];
            [0, 1, branch].into_iter().try_for_each(|index| branches[index].zero(&parts[index]))
        })
    };
    let mut exec = with_last_on(0)?.0.instantiate()?;
    assert_eq!(exec.update(&with_last_on(0)?.0)?, GraphUpdate::InPlace);
    assert_eq!(exec.update(&with_last_on(1)?.0)?, GraphUpdate::Rebuilt);
    Ok(())
}

fn a_second_root_waits_for_the_stream() -> Outcome {
    let stream = device()?.stream()?;
    let (x, copies) = (stream.upload(&[0_u32])?, stream.upload(&[0_u32; 2])?);
    let slow = stream.alloc::<u32>(1 << 22)?;
    let exec = instantiate(&stream, |cap| {
        let fork = cap.fork()?;
        cap.copy(&x, &copies.slice(..1)?)?;
        fork.copy(&x, &copies.slice(1..)?)
    })?;
    stream.fill(&slow, 1)?;
    stream.fill(&x, 7)?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&copies)?, [7; 2]);
    Ok(())
}

/// A side stream waits for the main one before each of several buckets, as in gradient overlap.
fn every_edge_of_a_wide_fan_out_holds() -> Outcome {
    const LEN: usize = 1 << 22;
    let stream = device()?.stream()?;
    let (slow, buckets) = (stream.alloc_zeroed::<u32>(LEN)?, stream.alloc::<u32>(6)?);
    let last = stream.alloc_zeroed::<u32>(1)?;
    let exec = instantiate(&stream, |cap| {
        let side = cap.fork()?;
        cap.fill(&slow, 7)?;
        for bucket in buckets.chunks(1)? {
            side.wait_stream(cap)?;
            side.zero(&bucket)?;
        }
        cap.copy(&slow.slice(LEN - 1..)?, &last)
    })?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&last)?, [7]);
    Ok(())
}

fn many_short_branches_run() -> Outcome {
    let stream = device()?.stream()?;
    let (x, y) = stream.upload(&[0_u32; 2])?.split_at(1)?;
    let exec = instantiate(&stream, |cap| {
        cap.fill(&x, 1)?;
        let side = cap.fork()?;
        for _ in 0..8 {
            let fork = cap.fork()?;
            fork.fill(&x, 2)?;
            cap.wait_stream(&fork)?;
            cap.fill(&x, 3)?;
        }
        side.fill(&y, 4)
    })?;
    stream.launch_graph(&exec)?;
    assert_eq!([stream.download(&x)?, stream.download(&y)?], [[3], [4]]);
    Ok(())
}

fn a_stream_can_wait_twice_for_one_node() -> Outcome {
    let stream = device()?.stream()?;
    let (x, y) = stream.upload(&[0_u32; 2])?.split_at(1)?;
    let exec = instantiate(&stream, |cap| {
        cap.fill(&x, 5)?;
        let fork = cap.fork()?;
        fork.wait_stream(cap)?;
        fork.copy(&x, &y)
    })?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&y)?, [5]);
    Ok(())
}

fn a_long_graph_needs_no_large_stack() -> Outcome {
    const NODES: usize = 4000;
    let mut stream = device()?.stream()?;
    let marks = stream.alloc_zeroed::<u32>(NODES)?;
    let (graph, ()) = stream.capture(|cap| {
        let branches = [cap.clone(), cap.fork()?];
        let mut parts = marks.chunks(1)?.into_iter().zip(branches.iter().cycle());
        parts.try_for_each(|(part, branch)| branch.fill(&part, 7))
    })?;
    // Loading code, which a first launch may do, takes stack of its own.
    stream.fill(&marks, 1)?;
    let launcher = stream.clone();
    let launch = move || launcher.launch_graph(&graph.instantiate()?);
    thread::Builder::new().stack_size(256 << 10).spawn(launch)?.join().unwrap()?;
    assert_same(&stream.download(&marks)?, &[7; NODES]);
    Ok(())
}

fn interleaved_captures_lose_no_node() -> Outcome {
    let (first, second) = (device()?.stream()?, device()?.stream()?);
    let (kernels, counter) = (Kernels::load(first.device())?, first.alloc_zeroed::<u32>(1)?);
    let mut exec =
        instantiate(&first, |cap| (0..5).try_for_each(|_| kernels.add(cap, &counter, 0)))?;
    let mut guards = Vec::new();
    for stream in [&first, &second] {
        guards.push(stream.begin_capture(CaptureOptions::new())?);
    }
    for guard in [0, 0, 0, 1, 0, 0, 1, 1] {
        guards[guard].with(|cap| kernels.add(cap, &counter, [1, 100][guard]))?;
    }
    for guard in guards {
        let graph = guard.end()?;
        exec.update(&graph)?;
        first.launch_graph(&exec)?;
        first.launch_graph(&graph.instantiate()?)?;
    }
    assert_eq!(first.download(&counter)?, [2 * 305]);
    Ok(())
}

fn threads_that_capture_at_once_lose_no_node() -> Outcome {
    const NODES: usize = 100;
    let halfway = Barrier::new(2);
    let capture = || -> hip::Result<Vec<u32>> {
        let stream = device()?.stream()?;
        let marks = stream.alloc_zeroed::<u32>(NODES)?;
        let (graph, ()) = stream.clone().capture(|cap| {
            marks.chunks(1)?.iter().enumerate().try_for_each(|(index, part)| {
                if index % 10 == 0 {
                    halfway.wait();
                }
                cap.fill(part, 7)
            })
        })?;
        stream.launch_graph(&graph.instantiate()?)?;
        stream.download(&marks)
    };
    thread::scope(|scope| {
        for thread in [scope.spawn(capture), scope.spawn(capture)] {
            assert_same(&thread.join().unwrap()?, &[7; NODES]);
        }
        Ok(())
    })
}

/// The writable data of AMD's runtime in this process.
fn runtime_data() -> Vec<&'static [AtomicU32]> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded file, and `out` is the vector below. The runtime is
        // never unloaded, and its segments start at aligned addresses.
        unsafe {
            let info = &*info;
            if CStr::from_ptr(info.dlpi_name).to_string_lossy().contains("libamdhip64") {
                let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
                for part in headers {
                    if part.p_type == libc::PT_LOAD && part.p_flags & libc::PF_W != 0 {
                        let start =
                            ptr::with_exposed_provenance((info.dlpi_addr + part.p_vaddr) as usize);
                        let words = slice::from_raw_parts(start, part.p_memsz as usize / 4);
                        (*out.cast::<Vec<&[AtomicU32]>>()).push(words);
                    }
                }
            }
        }
        0
    }
    let mut parts = Vec::new();
    // SAFETY: `visit` takes its last argument for this vector.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut parts).cast()) };
    parts
}

/// The real race strikes about one graph in a thousand, so this does what its loser does: it sets
/// the runtime's counter back. The counter is the word that grows by one for each node.
fn nodes_with_repeated_numbers_all_run() -> Outcome {
    const NODES: usize = 120;
    let mut stream = device()?.stream()?;
    let marks = stream.alloc::<u32>(NODES)?;
    let parts = marks.chunks(1)?;
    let mut words: Vec<_> = runtime_data().into_iter().flatten().collect();
    let (probe, ()) = stream.capture(|cap| {
        [37, 11, 23].into_iter().try_for_each(|count| {
            let before: Vec<_> = words.iter().map(|word| word.load(Ordering::Relaxed)).collect();
            (0..count).try_for_each(|_| cap.zero(&marks))?;
            let mut expected = before.into_iter().map(|value| value.wrapping_add(count));
            words.retain(|word| Some(word.load(Ordering::Relaxed)) == expected.next());
            Ok(())
        })
    })?;
    // The size of the set of live nodes grows too, but falls again.
    let grown: Vec<_> = words.iter().map(|word| word.load(Ordering::Relaxed)).collect();
    drop(probe);
    settle()?;
    let mut grown = grown.into_iter();
    words.retain(|word| word.load(Ordering::Relaxed) >= grown.next().unwrap());
    let [counter] = words[..] else { panic!("{} words could be the counter", words.len()) };

    for seed in 0..20 {
        let capture = |value, repeats| {
            let mut random = fastrand::Rng::with_seed(seed);
            stream.clone().capture(|cap| {
                let branches = [cap.clone(), cap.fork()?];
                let struck = random.usize(1..NODES);
                let setback = random.u32(1..=struck as u32);
                parts.iter().enumerate().try_for_each(|(index, part)| {
                    if repeats && index == struck {
                        counter.fetch_sub(setback, Ordering::Relaxed);
                    }
                    branches[random.usize(..=seed as usize % 2)].fill(part, value)
                })
            })
        };
        let (graph, ()) = capture(7, true)?;
        let mut updated = capture(5, false)?.0.instantiate()?;
        updated.update(&graph)?;
        stream.zero(&marks)?;
        stream.launch_graph(&updated)?;
        assert_same(&stream.download(&marks)?, &[7; NODES]);

        let exec = graph.instantiate()?;
        stream.zero(&marks)?;
        stream.launch_graph(&exec)?;
        assert_same(&stream.download(&marks)?, &[7; NODES]);
        assert_fails!(exec.as_raw(), InvalidState, "one number");
    }
    Ok(())
}

fn a_graph_can_go_while_its_executable_is_launched() -> Outcome {
    let mut stream = device()?.stream()?;
    let (kernels, counter) = (Kernels::load(stream.device())?, stream.alloc_zeroed::<u32>(1)?);
    for _ in 0..30 {
        let (graph, ()) = stream.capture(|cap| kernels.add(cap, &counter, 1))?;
        let exec = graph.instantiate()?;
        drop(graph);
        (0..50).try_for_each(|_| stream.launch_graph(&exec))?;
    }
    assert_eq!(stream.download(&counter)?, [30 * 50]);
    Ok(())
}

/// A host closure that blocks holds up HIP's callback thread, and with it each executable's release.
fn dropped_executables_cost_few_threads() -> Outcome {
    let count_threads = || fs::read_dir("/proc/self/task").map(Iterator::count);
    let (mut stream, other) = (device()?.stream()?, device()?.stream()?);
    let x = stream.alloc::<u32>(4)?;
    let (graph, ()) = stream.capture(|cap| cap.zero(&x))?;
    let execs = (0..100).map(|_| graph.instantiate()).collect::<hip::Result<Vec<_>>>()?;
    settle()?;
    let ((begin, begun), (release, released)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
    other.run_once_on_host(move || {
        drop(begin);
        released.recv_timeout(PATIENCE).unwrap_or(());
    })?;
    begun.recv().unwrap_err();
    stream.launch_graph(&execs[0])?;

    // The emulator's streams run their closures themselves, so nothing else would keep ours waiting.
    let stuck = || Fault::hang("hipLaunchHostFunc").inject();
    let fault = (backend() == Backend::Emulator).then(stuck).transpose()?;
    let before = count_threads()?;
    drop(execs);
    // Long enough for stuck helpers to be replaced twice.
    thread::sleep(30 * MOMENT);
    let added = count_threads()?.saturating_sub(before);
    drop((fault, release));
    assert!(added < 50, "{added} threads were added");
    Ok(other.synchronize()?)
}
