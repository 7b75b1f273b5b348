//! Runtimes that lack symbols, have other layouts, or fail calls.

use rccl::hip::emulator::{Config, Fault};
use rccl::hip::{self, Backend, Device, ErrorKind, Runtime};

use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{Kernels, assert_fails, device, settle};

pub fn groups() -> Vec<Group> {
    // A process loads one runtime, so each of these needs its own.
    let alone = |name: &str, case: Case| {
        Group::new(format!("hip::{name}")).needs(Need::Emulator).case(case)
    };
    let layout = |major| Case::named("abi_mismatch", move || abi_mismatch(major));
    vec![
        alone("runtime_5", layout(5)),
        alone("runtime_6", layout(6)),
        alone("runtime_7", layout(7)),
        alone("unknown_layout", Case::new(abi_mismatch_is_never_guessed)),
        alone("old_runtime", Case::new(a_runtime_before_5_7_is_refused).leaking()),
        alone("symbols", Case::new(missing_symbol)),
        alone("no_device", Case::new(no_device_says_what_to_check).leaking()),
        Group::new("hip::faults")
            .needs(Need::Emulator)
            .case(a_driver_error_names_the_function_and_device)
            .case(a_full_device_is_trimmed_before_giving_up)
            .case(Case::new(any_one_call_may_fail).leaking()),
    ]
}

fn abi_mismatch(major: u32) -> Outcome {
    Config::new().hip_version(major, 7, 1).arch("gfx90a:xnack-").memory(3 << 30).install()?;
    let properties = device()?.properties()?;
    assert_eq!(
        (properties.target.as_str(), properties.architecture()),
        ("gfx90a:xnack-", "gfx90a")
    );
    assert_eq!((properties.total_memory, properties.warp_size), (3 << 30, 64));
    Ok(())
}

fn abi_mismatch_is_never_guessed() -> Outcome {
    let _missing = Fault::missing("hipGetDevicePropertiesR0600").inject()?;
    assert_fails!(device()?.properties(), Unsupported, "hipGetDevicePropertiesR0600", "6.4");
    Ok(())
}

fn a_runtime_before_5_7_is_refused() -> Outcome {
    Config::new().hip_version(5, 2, 0).install()?;
    assert_fails!(Runtime::get(), Unsupported, "5.7 or later", "5.2");
    Ok(())
}

fn missing_symbol() -> Outcome {
    let required = Fault::missing("hipMemcpyAsync").inject()?;
    assert_fails!(Runtime::get(), Load, "hipMemcpyAsync");
    drop(required);

    let _optional = Fault::missing("hipGraphDebugDotPrint").inject()?;
    let mut stream = device()?.stream()?;
    let buffer = stream.alloc::<u32>(1)?;
    let (graph, ()) = stream.capture(|cap| cap.fill(&buffer, 4))?;
    assert_fails!(graph.to_dot(), Unsupported, "hipGraphDebugDotPrint", "6.4");
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&buffer)?, [4]);
    Ok(())
}

fn no_device_says_what_to_check() -> Outcome {
    Config::new().devices(0).install()?;
    assert_eq!((Runtime::get()?.backend(), Device::count()?), (Backend::Emulator, 0));
    assert_fails!(Device::new(0), NoDevice, "HIP_RS_EMULATOR_DEVICES");
    Ok(())
}

fn a_driver_error_names_the_function_and_device() -> Outcome {
    let stream = Device::new(1)?.stream()?;
    let buffer = stream.upload(&[1_u8])?;
    let _fault = Fault::error("hipMemsetD8Async", 719).times(1).inject()?;
    let error = assert_fails!(stream.zero(&buffer), Library, "hipErrorLaunchFailure");
    let ErrorKind::Library { function, code, device, .. } = *error.kind() else { unreachable!() };
    assert_eq!((function, code, device), ("hipMemsetD8Async", 719, Some(1)));
    assert_eq!(stream.download(&buffer)?, [1]);
    Ok(())
}

fn a_full_device_is_trimmed_before_giving_up() -> Outcome {
    let (device, total) = (device()?, device()?.properties()?.total_memory);
    let (first, second) = (device.stream()?, device.stream()?);
    drop(first.alloc::<u8>(total / 2)?);
    assert_eq!(second.alloc::<u8>(total / 4 * 3)?.len(), total / 4 * 3);

    let _full = Fault::out_of_memory().inject()?;
    assert_fails!(second.alloc::<u8>(total / 8 * 7), OutOfMemory, "0 in use, 0 reserved");
    assert_fails!(device.alloc_pinned::<u8>(1), OutOfMemory, "ulimit");
    Ok(())
}

/// Whichever call fails, the result is right or is that error, and no rule is broken.
fn any_one_call_may_fail() -> Outcome {
    let kernels = Kernels::load(&device()?)?;
    let program = || -> hip::Result<Vec<u32>> {
        let (mut stream, side) = (device()?.stream()?, device()?.stream()?);
        let (counter, pinned) = (stream.upload(&[1])?, device()?.alloc_pinned(1)?);
        side.wait_stream(&stream)?;
        kernels.add(&side, &counter, 1)?;
        let (graph, ()) = stream.capture(|cap| {
            let fork = cap.fork_onto(&side)?;
            kernels.fold(&fork, &counter, &fork.upload(&[4])?)?;
            cap.wait_stream(&fork)?;
            cap.run_on_host(|| ())?;
            cap.copy(&counter, &pinned)
        })?;
        let mut exec = graph.instantiate()?;
        stream.launch_graph(&exec)?;
        exec.update(&graph)?;
        side.launch_graph(&exec)?;
        Ok([side.download(&counter)?, pinned.read()?.to_vec()].concat())
    };
    let mut failures = 0;
    // Polling makes the number of calls vary, so each function is failed in turn.
    program()?;
    for (function, _) in hip::emulator::call_counts_on_this_thread().iter() {
        for skipped in 0..12 {
            let fault =
                Fault::error(function, 999).after(skipped).times(1).on_this_thread().inject()?;
            match program() {
                Ok(results) => assert_eq!(results, [34, 34], "{function}, call {skipped}"),
                Err(error) => {
                    assert_fails!(Err::<(), _>(error), Library, function, "999");
                    failures += 1;
                }
            }
            drop(fault);
            settle()?;
            assert_eq!(hip::emulator::take_violations(), [], "{function}, call {skipped}");
            assert_eq!(device()?.pool_stats()?.allocations, 0, "{function}, call {skipped}");
            device()?.trim_pool()?;
        }
    }
    assert!(failures > 50, "only {failures} faults were reported");
    Ok(())
}
