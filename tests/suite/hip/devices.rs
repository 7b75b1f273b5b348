//! What devices say about themselves, and work that spans two.

use rccl::hip::{Attribute, Backend, CaptureOptions, Device, EventFlags, Runtime, ext};

use super::instantiate;
use crate::harness::{Group, Need, Outcome};
use crate::support::raw::call;
use crate::support::{
    Kernels, MOMENT, assert_fails, backend, device, hold, on_another_thread, settle,
};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::devices")
            .case(properties_agree_with_attributes)
            .case(ordinals_are_checked)
            .case(the_runtime_starts_once),
        Group::new("hip::two_devices")
            .needs(Need::Devices(2))
            .case(wrong_current_device)
            .case(mixing_devices_is_refused)
            .case(peer_copies_go_both_ways_and_are_captured)
            .case(a_stream_waits_for_another_device)
            .case(kernels_reach_a_peer_once_that_is_enabled),
    ]
}

fn properties_agree_with_attributes() -> Outcome {
    let device = device()?;
    let properties = device.properties()?;
    println!("{properties:#?}");
    let prefix = if backend() == Backend::Nvidia { "sm_" } else { "gfx" };
    assert!(device.architecture()?.starts_with(prefix) && !device.architecture()?.contains(':'));
    assert!(!properties.name.is_empty() && [32, 64].contains(&properties.warp_size));
    assert_eq!((properties.max_threads_per_block, properties.max_block[0]), (1024, 1024));
    assert!(properties.max_grid[0] >= i32::MAX as usize && properties.multiprocessor_count > 0);
    assert!(properties.max_shared_memory_per_block >= 48 << 10);
    for &attribute in Attribute::ALL {
        println!("{attribute:?}: {}", device.attribute(attribute)?);
    }

    let memory = device.memory_info()?;
    assert!(memory.free > 0 && memory.free <= memory.total, "{memory:?}");
    assert_eq!(memory.total, properties.total_memory);
    let (bus, slot) =
        (device.attribute(Attribute::PciBusId)?, device.attribute(Attribute::PciDeviceId)?);
    let address = device.pci_bus_id()?;
    assert_eq!(address.get(4..11), Some(&*format!(":{bus:02x}:{slot:02x}.")), "{address}");
    assert!(device.can_access_peer(&device)?);
    Ok(device.enable_peer_access(&device)?)
}

fn ordinals_are_checked() -> Outcome {
    let count = Device::count()?;
    assert_eq!(
        Device::all()?.iter().map(Device::ordinal).collect::<Vec<_>>(),
        Vec::from_iter(0..count)
    );
    assert_fails!(Device::new(count), InvalidArgument, &format!("no device {count}"));
    assert_fails!(Device::new(1 << 32), InvalidArgument);
    Ok(())
}

fn the_runtime_starts_once() -> Outcome {
    let other = if backend() == Backend::Amd { Backend::Emulator } else { Backend::Amd };
    assert_fails!(Runtime::builder().backend(other).init(), InvalidState, "already started");
    assert!(std::ptr::eq(Runtime::builder().backend(backend()).init()?, Runtime::get()?));
    Ok(())
}

fn current_device() -> i32 {
    let mut ordinal = -1;
    // SAFETY: the output is a live local.
    unsafe { call!(hipGetDevice(&raw mut ordinal)) };
    ordinal
}

fn wrong_current_device() -> Outcome {
    for (own, current) in [(1, 0), (0, 1)] {
        let device = Device::new(own)?;
        on_another_thread(|| -> Outcome {
            let _current = ext::make_current(&Device::new(current)?)?;
            let free = device.memory_info()?.free;
            let (stream, kernels) = (device.stream()?, Kernels::load(&device)?);
            let (large, counter) = (stream.alloc::<u8>(300 << 20)?, stream.upload(&[1])?);
            // Other processes change what a real device has free.
            if backend() == Backend::Emulator {
                assert!(
                    device.memory_info()?.free <= free - large.len(),
                    "it is on another device"
                );
            }
            kernels.add(&stream, &counter, 1)?;
            let exec = instantiate(&stream, |cap| kernels.add(&cap.fork()?, &counter, 10))?;
            stream.launch_graph(&exec)?;
            let event = stream.record_event()?;
            event.synchronize()?;
            assert_eq!((event.device(), counter.device()), (&device, &device));
            assert_eq!(stream.download(&counter)?, [12]);
            drop((exec, event, large, counter, kernels, stream));
            settle()?;
            device.trim_pool()?;
            assert_eq!(current_device(), current as i32);
            Ok(())
        })?;
    }
    Ok(())
}

fn mixing_devices_is_refused() -> Outcome {
    let (mut stream, far) = (Device::new(0)?.stream()?, Device::new(1)?.stream()?);
    let (near_buffer, far_buffer) = (stream.upload(&[1_u32])?, far.upload(&[2_u32])?);
    let far_kernels = Kernels::load(far.device())?;
    assert_fails!(stream.fill(&far_buffer, 0), InvalidArgument, "device 1", "device 0");
    assert_fails!(stream.copy(&near_buffer, &far_buffer), InvalidArgument, "copy_peer");
    assert_fails!(stream.download(&far_buffer), InvalidArgument, "device 1");
    assert_fails!(stream.copy_peer(&far_buffer, &far.alloc(1)?), InvalidArgument, "cannot copy");
    assert_fails!(far_kernels.add(&stream, &near_buffer, 1), InvalidArgument, "loaded on device 1");
    let far_pool = CaptureOptions::new().pool(&far.device().graph_pool());
    assert_fails!(stream.begin_capture(far_pool), InvalidArgument, "pool is of device 1");
    let timed = [&stream, &far].map(|stream| stream.record_event_with(EventFlags::TIMING).unwrap());
    assert_fails!(timed[0].elapsed_since(&timed[1]), InvalidArgument, "devices 1 and 0");

    let (graph, ()) = stream.capture(|cap| {
        assert_fails!(cap.fork_onto(&far), InvalidArgument, "cannot join");
        // Only a device whose own streams capture refuses this.
        on_another_thread(|| far.device().synchronize())?;
        cap.fill(&near_buffer, 3)
    })?;
    assert_fails!(far.launch_graph(&graph.instantiate()?), InvalidArgument, "device 0");
    assert_fails!(instantiate(&far, |_| Ok(()))?.update(&graph), InvalidArgument, "device 0");
    assert_eq!((stream.download(&near_buffer)?, far.download(&far_buffer)?), (vec![1], vec![2]));
    Ok(())
}

fn peer_copies_go_both_ways_and_are_captured() -> Outcome {
    let (near, far) = (Device::new(0)?.stream()?, Device::new(1)?.stream()?);
    let (source, back) = (near.upload(&[1_u32, 2, 3])?, near.alloc_zeroed::<u32>(2)?);
    let remote = far.alloc::<u32>(3)?;
    let there_and_back =
        || near.copy_peer(&source, &remote).and(near.copy_peer(&remote.slice(1..)?, &back));
    there_and_back()?;
    assert_eq!((near.download(&back)?, far.download(&remote)?), (vec![2, 3], vec![1, 2, 3]));

    near.fill(&source, 7)?;
    let exec = instantiate(&near, |_| there_and_back())?;
    assert_eq!(near.download(&back)?, [2, 3], "the copies ran during the capture");
    near.launch_graph(&exec)?;
    assert_eq!((near.download(&back)?, far.download(&remote)?), (vec![7; 2], vec![7; 3]));

    let local = near.alloc::<u32>(3)?;
    let mut exec = instantiate(&near, |cap| cap.copy(&source, &local))?;
    exec.update(&near.clone().capture(|cap| cap.copy_peer(&source, &remote))?.0)?;
    near.fill(&source, 8)?;
    near.launch_graph(&exec)?;
    near.synchronize()?;
    assert_eq!(far.download(&remote)?, [8; 3]);
    Ok(())
}

fn a_stream_waits_for_another_device() -> Outcome {
    let (near, far) = (Device::new(0)?.stream()?, Device::new(1)?.stream()?);
    let (pinned, result) = (near.device().alloc_pinned::<u32>(1)?, near.alloc::<u32>(1)?);
    let (value, held) = (far.upload(&[5])?, hold(&far)?);
    far.copy(&value, &pinned)?;
    near.wait_stream(&far)?;
    near.copy(&pinned, &result)?;
    assert_fails!(near.synchronize_timeout(MOMENT), Timeout);
    drop(held);
    assert_eq!(near.download(&result)?, [5]);
    Ok(())
}

fn kernels_reach_a_peer_once_that_is_enabled() -> Outcome {
    let (near, far) = (Device::new(0)?.stream()?, Device::new(1)?.stream()?);
    let (kernels, remote) = (Kernels::load(near.device())?, far.upload(&[1])?);
    near.wait_stream(&far)?;
    assert_fails!(kernels.add(&near, &remote, 1), InvalidArgument, "enable_peer_access");
    if !near.device().can_access_peer(far.device())? {
        assert_fails!(near.device().enable_peer_access(far.device()), Unsupported);
        return Ok(());
    }
    (0..2).try_for_each(|_| near.device().enable_peer_access(far.device()))?;
    kernels.add(&near, &remote, 1)?;
    far.wait_stream(&near)?;
    assert_eq!(far.download(&remote)?, [2]);
    Ok(())
}
