//! Managed memory. The sizes are small on purpose: too much of it can hang a GPU.

use std::panic;

use rccl::hip::ext::{self, sys};
use rccl::hip::{Advice, Copy2d, Device, LaunchConfig, ManagedBuffer, MemoryLocation};
use sys::hipMemRangeAttribute as Range;

use super::{HOST_FILLS, instantiate};
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::raw::call;
use crate::support::{Kernels, assert_fails, device, hold};

/// The drivers' numbers for the host, and for no place.
const HOST: i32 = -1;
const NOWHERE: i32 = -2;

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::managed")
            .case(the_host_and_kernels_take_turns)
            .case(Case::new(it_is_copied_to_and_from_every_kind).needs(HOST_FILLS))
            .case(it_outlives_its_work_and_graphs)
            .case(prefetches_reach_the_driver_in_stream_order)
            .case(advice_reaches_the_driver)
            .case(failed_work_spoils_it)
            .case(Case::new(every_device_uses_it).needs(Need::Devices(2))),
    ]
}

fn managed(values: &[u32]) -> Outcome<ManagedBuffer<u32>> {
    let buffer = device()?.alloc_managed(values.len())?;
    buffer.write()?.copy_from_slice(values);
    Ok(buffer)
}

/// What the driver says of the buffer's pages.
fn ask(buffer: &ManagedBuffer<u32>, attribute: Range) -> Outcome<i32> {
    let (_current, mut value) = (ext::make_current(&device()?)?, i32::MIN);
    let (start, bytes) =
        (std::ptr::with_exposed_provenance(buffer.address()), buffer.size_in_bytes());
    // SAFETY: the output is a live local of that size, and the range is live.
    unsafe { call!(hipMemRangeGetAttribute((&raw mut value).cast(), 4, attribute, start, bytes)) };
    Ok(value)
}

fn the_host_and_kernels_take_turns() -> Outcome {
    let (stream, kernels, x) =
        (device()?.stream()?, Kernels::load(&device()?)?, managed(&[1, 2, 3])?);
    let (tail, mut launch) =
        (x.to_bytes().slice(4..)?.cast::<u32>()?, stream.kernel(kernels.function("add")));
    launch.arg(&tail).arg(10_u32).arg(tail.len());
    let held = hold(&stream)?;
    // SAFETY: the kernel stays within the view's two elements.
    let add = || unsafe { launch.launch(LaunchConfig::for_len(2)) };
    add()?;
    held.release_soon();
    let guard = x.read()?;
    assert_eq!(*guard, [1, 12, 13]);
    assert_fails!(add(), InvalidState, "guard");
    assert_fails!(stream.prefetch(&x, MemoryLocation::Host), InvalidState, "guard");
    assert_fails!(tail.write(), InvalidState, "ManagedBuffer::write", "another guard");
    drop(guard);
    stream.run_on_host_with(x.clone(), |x| x.reverse())?;
    add()?;
    assert_eq!(*x.read()?, [13, 22, 11]);

    assert_fails!(x.slice(2..4), InvalidArgument, "ManagedBuffer::slice", "2..4");
    assert_fails!(device()?.alloc_managed::<u32>(usize::MAX / 2), InvalidArgument, "overflows");
    let empty = managed(&[])?;
    empty.advise(Advice::ReadMostly(true))?;
    stream.prefetch(&empty, MemoryLocation::Host)?;
    assert!(empty.is_empty() && empty.read()?.is_empty());
    Ok(())
}

fn it_is_copied_to_and_from_every_kind() -> Outcome {
    let (stream, pinned) = (device()?.stream()?, device()?.alloc_pinned::<u32>(4)?);
    let ([a, b, c], buffer) =
        ([managed(&[1, 2, 3, 4])?, managed(&[0; 4])?, managed(&[0; 4])?], stream.alloc(4)?);
    let copy_all = || {
        stream.copy(&a, &b)?;
        stream.copy(&b, &pinned)?;
        stream.copy(&pinned, &c)?;
        stream.copy(&c, &buffer)?;
        stream.copy_2d(&buffer, &a.slice(1..)?, Copy2d::new(2, 1).destination_pitch(2))?;
        stream.copy_2d(&a, &b, Copy2d::new(2, 1).source_pitch(3))
    };
    copy_all()?;
    assert_eq!([&*a.read()?, &*b.read()?], [[1, 1, 3, 2], [1, 2, 3, 4]]);
    let exec = instantiate(&stream, |_| copy_all())?;
    a.write()?.copy_from_slice(&[5, 6, 7, 8]);
    stream.launch_graph(&exec)?;
    assert_eq!([&*a.read()?, &*b.read()?, &*c.read()?], [[5, 5, 7, 6], [5, 6, 7, 8], [5, 6, 7, 8]]);
    assert_fails!(stream.copy(&a.slice(..3)?, &a.slice(1..)?), InvalidArgument, "overlap");
    Ok(())
}

fn it_outlives_its_work_and_graphs() -> Outcome {
    let (device, stream, kernels) = (device()?, device()?.stream()?, Kernels::load(&device()?)?);
    let (eager, captured, result) = (managed(&[1])?, managed(&[2])?, stream.alloc::<u32>(2)?);
    let exec = instantiate(&stream, |cap| {
        kernels.add(cap, &captured.device_view(&device), 10)?;
        cap.copy(&captured, &result.slice(1..)?)
    })?;
    let held = hold(&stream)?;
    kernels.add(&stream, &eager.device_view(&device), 10)?;
    drop(captured);
    stream.launch_graph(&exec)?;
    stream.launch_graph(&exec)?;
    held.release_soon();
    stream.copy(&eager, &result.slice(..1)?)?;
    drop((eager, exec));
    assert_eq!(stream.download(&result)?, [11, 22]);
    Ok(())
}

fn prefetches_reach_the_driver_in_stream_order() -> Outcome {
    let (device, stream, x) = (device()?, device()?.stream()?, managed(&[3; 1 << 16])?);
    stream.prefetch(&x, &device)?;
    stream.synchronize()?;
    assert_eq!(ask(&x, Range::hipMemRangeAttributeLastPrefetchLocation)?, device.ordinal() as i32);
    let (kernels, held) = (Kernels::load(&device)?, hold(&stream)?);
    kernels.add(&stream, &x.device_view(&device), 1)?;
    held.release_soon();
    stream.prefetch(&x, MemoryLocation::Host)?;
    assert_eq!(*x.read()?, [4; 1 << 16]);
    assert_eq!(ask(&x, Range::hipMemRangeAttributeLastPrefetchLocation)?, HOST);
    Ok(())
}

fn advice_reaches_the_driver() -> Outcome {
    let (device, x) = (device()?, managed(&[5; 1 << 16])?);
    let (own, ordinal) = (MemoryLocation::from(&device), device.ordinal() as i32);
    for (advice, attribute, expected) in [
        (Advice::ReadMostly(true), Range::hipMemRangeAttributeReadMostly, 1),
        (Advice::ReadMostly(false), Range::hipMemRangeAttributeReadMostly, 0),
        (
            Advice::PreferredLocation(Some(own.clone())),
            Range::hipMemRangeAttributePreferredLocation,
            ordinal,
        ),
        (
            Advice::PreferredLocation(Some(MemoryLocation::Host)),
            Range::hipMemRangeAttributePreferredLocation,
            HOST,
        ),
        (Advice::PreferredLocation(None), Range::hipMemRangeAttributePreferredLocation, NOWHERE),
        (Advice::AccessedBy(own.clone(), true), Range::hipMemRangeAttributeAccessedBy, ordinal),
        (Advice::AccessedBy(own, false), Range::hipMemRangeAttributeAccessedBy, NOWHERE),
    ] {
        x.advise(advice.clone())?;
        assert_eq!(ask(&x, attribute)?, expected, "after {advice:?}");
    }
    assert_eq!(*x.read()?, [5; 1 << 16]);
    Ok(())
}

fn failed_work_spoils_it() -> Outcome {
    let (device, x) = (device()?, managed(&[1])?);
    let (failing, other) = (device.stream()?, device.stream()?);
    let kernels = Kernels::load(&device)?;
    kernels.add(&other, &x.device_view(&device), 1)?;
    other.synchronize()?;
    let held = hold(&failing)?;
    failing.run_on_host(|| panic::resume_unwind(Box::new("on purpose")))?;
    kernels.add(&failing, &x.device_view(&device), 1)?;
    drop(held);
    assert_fails!(x.read(), Aborted, "on purpose");
    assert_fails!(other.copy(&x, &other.alloc(1)?), Aborted, "on purpose");
    Ok(other.synchronize()?)
}

fn every_device_uses_it() -> Outcome {
    let x = managed(&[1, 2])?;
    for device in Device::all()?.iter().take(2) {
        let stream = device.stream()?;
        stream.prefetch(&x, device)?;
        Kernels::load(device)?.add(&stream, &x.device_view(device), 10)?;
        stream.synchronize()?;
    }
    assert_eq!(*x.read()?, [21, 22]);
    Ok(())
}
