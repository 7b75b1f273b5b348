//! Random programs of several ranks, which must end.
//!
//! Each rank works out the same list of [steps](step) from the seed, and [takes](rank) them over
//! communicators that outlast the program. The [planner](plan) makes only programs that would end
//! in C and that fit in memory, so every hang and every error is a fault of the crates.

mod communication;
mod graphs;
mod memory;
mod plan;
mod rank;
mod step;

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use plan::Planner;
use rank::{Bench, Rank};
use rccl::Communicator;
use rccl::hip::{Backend, Device, emulator};
use step::{MEMORY, STANDING_COMMUNICATORS};

use super::watch::watch;
use super::{deadline, seeds, steps};
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::support::{backend, setting};

pub fn groups() -> Vec<Group> {
    let group = |kind: &str, ranks: usize| {
        Group::new(format!("model::{kind}_{ranks}"))
            .deadline(deadline())
            // Streams that share a hardware queue wait for each other. With these, the standing
            // streams and those of the standing communicators have one each.
            .env("GPU_MAX_HW_QUEUES", 24)
            .env("CUDA_DEVICE_MAX_CONNECTIONS", 32)
    };
    let has_allocator = Need::RcclVersion(2, 20);
    let [threads, processes] = [3, 2].map(|default| setting("SUITE_RANKS", default));
    assert!(threads >= 2, "SUITE_RANKS must be at least 2");
    vec![
        group("threads", threads)
            .needs(Need::LocalRanks(threads))
            .needs(has_allocator)
            .env("HIP_RS_EMULATOR_DEVICES", threads)
            .env("HIP_RS_EMULATOR_MEMORY", MEMORY)
            .case(Case::named("programs_end", move || on_threads(threads))),
        group("processes", processes)
            .ranks(processes)
            .needs(has_allocator)
            .case(Case::named("programs_end", on_processes)),
        group("emulated_network", processes)
            .ranks(processes)
            .needs(Need::Emulator)
            .env("NCCL_P2P_DISABLE", 1)
            .env("NCCL_SHM_DISABLE", 1)
            .case(Case::named("programs_end", on_processes)),
    ]
}

fn on_threads(ranks: usize) -> Outcome {
    let devices = &Device::all()?[..ranks];
    let mut benches = devices.iter().map(Bench::new).collect::<rccl::Result<Vec<_>>>()?;
    for _ in 0..STANDING_COMMUNICATORS {
        let communicators = Communicator::init_all(devices)?;
        benches.iter_mut().zip(communicators).for_each(|(bench, comm)| bench.comms.push(comm));
    }
    let (barrier, positions) = (Barrier::new(ranks), positions(ranks));
    let meet = || _ = barrier.wait();
    thread::scope(|scope| {
        for bench in &benches {
            scope.spawn(|| run("model::threads", bench, &meet, &positions));
        }
    });
    Ok(())
}

fn on_processes() -> Outcome {
    let mut bench = Bench::new(&crate::support::device()?)?;
    for _ in 0..STANDING_COMMUNICATORS {
        bench.comms.push(Communicator::from_env()?);
    }
    run("model::processes", &bench, &|| place().barrier().unwrap(), &positions(place().size));
    Ok(())
}

/// For each rank of this process, the step that it is taking.
fn positions(ranks: usize) -> Vec<AtomicUsize> {
    (0..ranks).map(|_| AtomicUsize::new(usize::MAX)).collect()
}

/// One rank's part in every program. `meet` waits for all ranks, without the crates.
fn run(test: &str, bench: &Bench, meet: &(dyn Fn() + Sync), positions: &[AtomicUsize]) {
    let plan = |seed| Planner::plan(seed, steps(), positions.len(), backend() == Backend::Emulator);
    let position = &positions[bench.comms[0].rank()];
    let program = |seed| {
        let mut rank = Rank::new(bench, meet);
        for (index, step) in plan(seed).iter().enumerate() {
            position.store(index, Relaxed);
            if let Err(error) = rank.take(step) {
                panic!("rank {} failed in {step:?}: {error}", bench.comms[0].rank());
            }
        }
        emulator::assert_clean();
        meet();
    };
    let in_words = |seed| {
        let describe = |(index, step)| {
            let here = (0..positions.len()).filter(|&rank| positions[rank].load(Relaxed) == index);
            here.fold(format!("{step:?}"), |text, rank| format!("{text} <== RANK {rank}"))
        };
        plan(seed).into_iter().enumerate().map(describe).collect()
    };
    bench.connect().unwrap();
    meet();
    watch(test, seeds(), program, in_words);
}
