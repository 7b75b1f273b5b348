//! The driver calls that warm paths make, as the emulator counts them.

use std::thread;

use rccl::hip::{self, emulator};

use super::instantiate;
use crate::harness::{Group, Need, Outcome};
use crate::support::{Kernels, MOMENT, device, settle};

const TIMES: u64 = 1000;

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::counts")
            .needs(Need::Emulator)
            .env("HIP_RS_EMULATOR_DEVICES", 1)
            .case(warm_work_is_one_driver_call)
            .case(warm_allocations_and_views_are_none)
            .case(warm_transfers_and_events_create_nothing)
            .case(an_idle_process_is_silent),
        Group::new("hip::counts::hip_7")
            .needs(Need::Emulator)
            .env("HIP_RS_EMULATOR_HIP_VERSION", "7.2.53211")
            .case(only_instantiating_reads_the_numbers_of_nodes),
    ]
}

/// The calls of all threads for `TIMES` runs of `work`, once it is warm.
fn warm_calls(mut work: impl FnMut() -> hip::Result<()>) -> Outcome<Vec<(&'static str, u64)>> {
    work()?;
    settle()?;
    let before = emulator::call_counts();
    (0..TIMES).try_for_each(|_| work())?;
    settle()?;
    Ok(emulator::call_counts().since(&before).iter().collect())
}

fn warm_work_is_one_driver_call() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (a, b) = (stream.alloc_zeroed::<u32>(64)?, stream.alloc::<u32>(64)?);
    let exec = instantiate(&stream, |cap| cap.copy(&a, &cap.alloc(64)?))?;
    assert_eq!(warm_calls(|| kernels.add(&stream, &a, 1))?, [("hipModuleLaunchKernel", TIMES)]);
    assert_eq!(warm_calls(|| stream.copy(&a, &b))?, [("hipMemcpyAsync", TIMES)]);
    assert_eq!(warm_calls(|| stream.zero(&a))?, [("hipMemsetD8Async", TIMES)]);
    assert_eq!(warm_calls(|| stream.launch_graph(&exec))?, [("hipGraphLaunch", TIMES)]);
    let use_and_drop = || stream.copy(&a, &stream.alloc(64)?);
    assert_eq!(warm_calls(use_and_drop)?, [("hipMemcpyAsync", TIMES)]);
    Ok(())
}

fn warm_allocations_and_views_are_none() -> Outcome {
    let stream = device()?.stream()?;
    let buffer = stream.alloc::<u32>(64)?;
    assert_eq!(warm_calls(|| stream.alloc::<u8>(1 << 20).map(drop))?, []);
    assert_eq!(warm_calls(|| buffer.slice(8..)?.cast::<u64>().map(drop))?, []);
    assert_eq!(warm_calls(|| buffer.device_ptr(&stream).map(drop))?, []);
    assert_eq!(warm_calls(|| stream.device().alloc_pinned::<u8>(100).map(drop))?, []);
    Ok(())
}

fn warm_transfers_and_events_create_nothing() -> Outcome {
    let stream = device()?.stream()?;
    let calls = warm_calls(|| {
        stream.download(&stream.upload(&[0_u8; 10_000])?)?;
        stream.record_event()?.synchronize()
    })?;
    let count = |name| calls.iter().find(|call| call.0 == name).map_or(0, |call| call.1);
    assert_eq!(
        (count("hipMalloc"), count("hipHostMalloc"), count("hipMemcpyAsync")),
        (0, 0, 2 * TIMES)
    );
    // A wait that lasts may need one more.
    assert!(count("hipEventCreateWithFlags") <= 2, "{calls:?}");
    Ok(())
}

fn only_instantiating_reads_the_numbers_of_nodes() -> Outcome {
    let mut stream = device()?.stream()?;
    let (buffer, before) = (stream.alloc::<u8>(64)?, emulator::call_counts());
    let mut capture = || stream.capture(|cap| cap.zero(&buffer).and_then(|()| cap.zero(&buffer)));
    let mut exec = capture()?.0.instantiate()?;
    (0..5).try_for_each(|_| exec.update(&capture()?.0).map(drop))?;
    let calls: Vec<_> = emulator::call_counts().since(&before).iter().collect();
    assert!(calls.contains(&("hipGraphDebugDotPrint", 1)), "{calls:?}");
    Ok(())
}

fn an_idle_process_is_silent() -> Outcome {
    let (stream, other) = (device()?.stream()?, device()?.stream()?);
    other.zero(&stream.alloc::<u8>(64)?)?;
    settle()?;
    let before = emulator::call_counts();
    thread::sleep(MOMENT);
    assert_eq!(emulator::call_counts(), before);
    Ok(())
}
