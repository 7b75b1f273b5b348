//! Pinned memory: the host and the device take turns.

use std::mem;

use rccl::hip::{CaptureRule, LaunchConfig};

use super::instantiate;
use crate::harness::{Group, Outcome};
use crate::support::{Kernels, assert_fails, assert_refused, device, hold, on_another_thread};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::pinned")
            .case(it_starts_zeroed_even_when_recycled)
            .case(guards_wait_for_transfers)
            .case(a_guard_waits_only_up_to_the_next_event)
            .case(transfers_and_launches_refuse_an_open_guard)
            .case(guards_exclude_one_another)
            .case(a_graph_reads_it_anew_at_each_launch)
            .case(it_outlives_a_transfer_in_flight)
            .case(a_guard_that_must_wait_follows_the_capture_mode)
            .case(a_kernel_reads_and_writes_it),
    ]
}

fn it_starts_zeroed_even_when_recycled() -> Outcome {
    for _ in 0..3 {
        let pinned = device()?.alloc_pinned::<u64>(1000)?;
        assert_eq!(*pinned.read()?, [0; 1000]);
        pinned.write()?.fill(u64::MAX);
    }
    Ok(())
}

fn guards_wait_for_transfers() -> Outcome {
    let (stream, pinned) = (device()?.stream()?, device()?.alloc_pinned::<u32>(2)?);
    let (buffer, held) = (stream.upload(&[1, 2])?, hold(&stream)?);
    stream.copy(&buffer, &pinned)?;
    held.release_soon();
    assert_eq!(*pinned.slice(1..)?.read()?, [2]);

    pinned.write()?.fill(3);
    let held = hold(&stream)?;
    stream.copy(&pinned, &buffer)?;
    held.release_soon();
    pinned.write()?.fill(4);
    assert_eq!(stream.download(&buffer)?, [3, 3]);
    Ok(())
}

fn a_guard_waits_only_up_to_the_next_event() -> Outcome {
    let (stream, pinned) = (device()?.stream()?, device()?.alloc_pinned::<u32>(1)?);
    let buffer = stream.upload(&[5])?;
    stream.copy(&buffer, &pinned)?;
    drop(stream.record_event()?);
    let _held = hold(&stream)?;
    assert_eq!(*pinned.read()?, [5]);
    Ok(())
}

fn transfers_and_launches_refuse_an_open_guard() -> Outcome {
    let (stream, pinned) = (device()?.stream()?, device()?.alloc_pinned::<u32>(2)?);
    let buffer = stream.upload(&[1, 2])?;
    let exec = instantiate(&stream, |cap| cap.copy(&buffer, &pinned))?;
    let view = pinned.slice(..1)?;
    let refuses_all = || {
        assert_fails!(stream.copy(&buffer, &pinned), InvalidState, "guard");
        assert_fails!(stream.copy(&pinned, &buffer), InvalidState, "guard");
        assert_fails!(stream.launch_graph(&exec), InvalidState, "guard");
    };
    let reading = view.read()?;
    refuses_all();
    drop(reading);
    let writing = view.write()?;
    on_another_thread(refuses_all);
    stream.synchronize()?;
    assert_eq!(*writing, [0]);
    drop(writing);
    stream.launch_graph(&exec)?;
    assert_eq!(*pinned.read()?, [1, 2]);

    mem::forget(pinned.read()?);
    refuses_all();
    Ok(())
}

fn guards_exclude_one_another() -> Outcome {
    let pinned = device()?.alloc_pinned::<u8>(4)?;
    let (clone, readers) = (pinned.clone(), (pinned.read()?, pinned.read()?));
    assert_fails!(clone.write(), InvalidState, "another guard");
    drop(readers);
    let _writer = clone.write()?;
    assert_fails!(pinned.read(), InvalidState, "another guard");
    assert_fails!(pinned.write(), InvalidState, "another guard");
    assert_fails!(pinned.slice(2..5), InvalidArgument, "2..5");
    Ok(())
}

fn a_graph_reads_it_anew_at_each_launch() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (input, output) = (device.alloc_pinned::<u32>(1)?, device.alloc_pinned::<u32>(1)?);
    let exec = instantiate(&stream, |cap| {
        let between = cap.alloc(1)?;
        cap.copy(&input, &between)?;
        cap.copy(&between, &output)
    })?;
    for value in 1..50 {
        input.write()?[0] = value;
        stream.launch_graph(&exec)?;
        input.write()?[0] = 0;
        assert_eq!(*output.read()?, [value]);
    }
    Ok(())
}

fn it_outlives_a_transfer_in_flight() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (pinned, buffer) = (device.alloc_pinned::<u32>(4)?, stream.alloc::<u32>(4)?);
    pinned.write()?.fill(6);
    let held = hold(&stream)?;
    stream.copy(&pinned, &buffer)?;
    drop(pinned);
    device.alloc_pinned::<u32>(4)?.write()?.fill(7);
    drop(held);
    assert_eq!(stream.download(&buffer)?, [6; 4]);
    Ok(())
}

fn a_guard_that_must_wait_follows_the_capture_mode() -> Outcome {
    let (mut stream, other) = (device()?.stream()?, device()?.stream()?);
    let (busy, idle) = (device()?.alloc_pinned::<u32>(1)?, device()?.alloc_pinned::<u32>(1)?);
    let (buffer, held) = (other.upload(&[8])?, hold(&other)?);
    other.copy(&buffer, &busy)?;
    let (_graph, ()) = stream.capture(|_| {
        assert_refused(busy.read(), CaptureRule::ForbiddenByMode);
        idle.write().map(drop)
    })?;
    drop(held);
    assert_eq!(*busy.write()?, [8]);
    Ok(())
}

fn a_kernel_reads_and_writes_it() -> Outcome {
    let (stream, pinned) = (device()?.stream()?, device()?.alloc_pinned::<u32>(3)?);
    let kernels = Kernels::load(stream.device())?;
    pinned.write()?.copy_from_slice(&[1, 2, 3]);
    let (view, held) = (pinned.slice(1..)?, hold(&stream)?);
    let mut launch = stream.kernel(kernels.function("add"));
    // SAFETY: the kernel stays within the view's two elements.
    unsafe { launch.arg(&view).arg(10_u32).arg(view.len()).launch(LaunchConfig::for_len(2)) }?;
    held.release_soon();
    assert_eq!(*pinned.read()?, [1, 12, 13]);
    Ok(())
}
