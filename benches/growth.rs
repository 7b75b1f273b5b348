//! Whether costs stay flat as a program gets larger and older. See `docs/performance.md`.
//!
//! It runs over the do-nothing table, since all that could grow is this crate's own bookkeeping.

// The modules of a benchmark export nothing, so `pub` is short for `pub(crate)` here.
#![allow(unreachable_pub)]

#[path = "support/growth.rs"]
mod growth;
#[allow(dead_code, reason = "it needs only some of the work")]
mod support;

use std::fs;
use std::hint::black_box;
use std::time::{Duration, Instant};

use growth::Random;
use rccl::hip::Device;
use support::{LEN, Outcome, Rig};

const MIB: f64 = (1 << 20) as f64;

fn main() -> Outcome {
    support::start_do_nothing()?;
    let rig = Rig::new(&Device::new(0)?)?;
    old_process(&rig)?;
    many_buffers(&rig)?;
    churn()?;
    let period = Duration::from_secs(2);
    println!("Wake-ups in {period:?} of idleness: {}", growth::idle_wake_ups(period)?);
    Ok(())
}

fn old_process(rig: &Rig) -> Outcome {
    println!("| operations | resident memory | pool |\n| --- | --- | --- |");
    let mut mix = growth::Mix::new(rig)?;
    for operations in [100_000, 1_000_000, 10_000_000] {
        mix.run_until(operations)?;
        let status = fs::read_to_string("/proc/self/status")?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let pool = rig.stream.device().pool_stats()?.bytes_reserved as f64 / MIB;
        println!("| {operations} | {} | {pool} MiB |", resident.ok_or("no VmRSS")?.trim());
    }
    println!();
    Ok(())
}

fn many_buffers(rig: &Rig) -> Outcome {
    println!(
        "| live buffers | launch | allocate, launch, drop | replace one at random | the same with a `Box` |"
    );
    println!("| --- | --- | --- | --- | --- |");
    let (mut live, mut boxes, mut random) = (Vec::new(), Vec::new(), Random(1));
    for count in [10_000, 100_000, 1_000_000] {
        while live.len() < count {
            live.push(rig.stream.alloc::<f32>(LEN)?);
        }
        let launch = nanoseconds(|| rig.launch())?;
        let temporary = nanoseconds(|| rig.add(&rig.stream.alloc(LEN)?, &rig.a))?;
        let replace = nanoseconds(|| {
            live[random.below(count)] = rig.stream.alloc(LEN * (1 + random.below(4)))?;
            Ok(())
        })?;
        // This shows what the processor's caches alone add to reaching one object among many.
        boxes.resize(count, Box::new([0_u64; 8]));
        let control = nanoseconds(|| {
            boxes[random.below(count)] = black_box(Box::new([1; 8]));
            Ok(())
        })?;
        println!(
            "| {count} | {launch:.0} ns | {temporary:.0} ns | {replace:.0} ns | {control:.0} ns |"
        );
    }
    println!();
    Ok(())
}

/// The median cost of `operation`.
fn nanoseconds(mut operation: impl FnMut() -> rccl::Result<()>) -> Outcome<f64> {
    const BATCH: usize = 10_000;
    let mut times = [Duration::ZERO; 101];
    for time in &mut times {
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| operation())?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[times.len() / 2].as_nanos() as f64 / BATCH as f64)
}

fn churn() -> Outcome {
    println!("| buffers | sizes | peak live | peak pool | ratio | allowed |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for (ordinal, (count, largest)) in (1..).zip(growth::CHURNS) {
        let peaks = growth::churn(&Device::new(ordinal)?, count, largest, 2_000_000)?;
        let [largest, live, reserved, allowed] =
            [largest, peaks.live, peaks.reserved, peaks.allowed()].map(|bytes| bytes as f64 / MIB);
        println!(
            "| {count} | 256 B to {largest} MiB | {live:.0} MiB | {reserved:.0} MiB | {:.2} | {allowed:.0} MiB |",
            reserved / live
        );
    }
    println!();
    Ok(())
}
