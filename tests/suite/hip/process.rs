//! Several processes, `fork`, and exit.

use std::process;
use std::sync::Mutex;

use rccl::hip::{Buffer, Device, ErrorKind, IpcHandle, Stream};

use crate::harness::{Case, End, Group, Outcome, place};
use crate::support::{Kernels, assert_fails, device, hold, on_another_thread, settle};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::process")
            .case(a_forked_child_gets_errors_and_drops_nothing)
            .case(Case::new(crash_at_exit).ending(0, End::Status(3)))
            .case(Case::new(crash_at_exit_from_a_handler).ending(0, End::Status(3))),
        Group::new("hip::process::loaded_elsewhere").case(the_loading_thread_may_end_first),
        Group::new("hip::ipc")
            .ranks(2)
            .case(views_of_one_segment_cross_processes)
            .case(Case::new(an_exporter_outlives_a_killed_importer).ending(1, End::Killed)),
    ]
}

fn a_forked_child_gets_errors_and_drops_nothing() -> Outcome {
    let stream = device()?.stream()?;
    let buffer = stream.upload(&[1_u32, 2, 3])?;
    let (graph, ()) = stream.clone().capture(|cap| cap.zero(&buffer))?;
    let event = stream.record_event()?;
    // SAFETY: the child takes no lock but the allocator's, which glibc makes safe, and never returns.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let outcomes = [
            stream.synchronize(),
            stream.fill(&buffer, 9),
            stream.alloc::<u8>(1).map(drop),
            event.synchronize(),
            graph.instantiate().map(drop),
            Device::new(0).map(drop),
        ];
        let is_refused = |error: &rccl::Error| matches!(error.kind(), ErrorKind::InvalidState { message, .. } if message.contains("fork"));
        let allowed = outcomes.iter().position(|outcome| !outcome.as_ref().is_err_and(is_refused));
        drop((graph, event, buffer, stream));
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit(allowed.map_or(0, |index| index as i32 + 1)) };
    }
    let mut status = 0;
    // SAFETY: the output is a live local.
    assert_eq!(unsafe { libc::waitpid(child, &raw mut status, 0) }, child);
    assert_eq!(status, 0, "call {} (from 1) was not refused, or the child crashed", status >> 8);
    assert_eq!(stream.download(&buffer)?, [1, 2, 3]);
    Ok(())
}

fn crash_at_exit() -> Outcome {
    let stream = device()?.stream()?;
    let kernels = Kernels::load(stream.device())?;
    let counter = stream.alloc_zeroed::<u32>(1)?;
    let (graph, ()) = stream.clone().capture(|cap| kernels.add(cap, &counter, 1))?;
    let exec = graph.instantiate()?;
    stream.launch_graph(&exec)?;
    // These keep the background threads in the driver while the process leaves.
    for _ in 0..8 {
        stream.device().stream()?.zero(&stream.alloc::<u8>(64)?)?;
    }
    process::exit(3)
}

fn crash_at_exit_from_a_handler() -> Outcome {
    static KEPT: Mutex<Option<(Stream, Buffer<u32>)>> = Mutex::new(None);
    extern "C" fn drop_kept() {
        let (stream, buffer) = KEPT.lock().unwrap().take().unwrap();
        assert_fails!(stream.zero(&buffer), InvalidState, "exiting");
    }
    // SAFETY: it is a plain function. Being the first, it runs after the runtime's own handlers.
    assert_eq!(unsafe { libc::atexit(drop_kept) }, 0);
    let stream = device()?.stream()?;
    *KEPT.lock()? = Some((stream.clone(), stream.upload(&[1])?));
    process::exit(3)
}

/// Rank 0 gives `exported`, and rank 1 gets the same memory.
fn share(device: &Device, exported: Option<&Buffer<u32>>) -> Outcome<Buffer<u32>> {
    let handle = exported.map(Buffer::export_ipc).transpose()?.map(|handle| handle.to_bytes());
    let handles = place().exchange(handle.as_ref().map_or(&[], |bytes| bytes))?;
    if let Some(buffer) = exported {
        return Ok(buffer.clone());
    }
    let handle = IpcHandle::from_bytes(&handles[0])?;
    // SAFETY: rank 0 keeps its buffers until the last barrier of each case.
    Ok(unsafe { Buffer::import_ipc(device, &handle) }?.cast()?)
}

fn views_of_one_segment_cross_processes() -> Outcome {
    let is_exporter = place().rank == 0;
    let device = Device::new(0)?;
    let (stream, kernels) = (device.stream()?, Kernels::load(&device)?);
    let own = [stream.upload(&[1, 2, 3, 4])?, stream.upload(&[50, 60])?];
    stream.synchronize()?;

    let views = [own[0].slice(1..3)?, own[1].clone(), own[1].slice(..0)?];
    let [middle, second, empty] = views.map(|view| share(&device, is_exporter.then_some(&view)));
    let (middle, second) = (middle?, second?);
    assert!(empty?.is_empty());
    if !is_exporter {
        assert_eq!(stream.download(&middle)?, [2, 3]);
        // The mapping must outlive work that is still queued when its buffers are dropped.
        let held = hold(&stream)?;
        kernels.add(&stream, &middle, 10)?;
        stream.fill(&second, 7)?;
        drop((middle, second, held));
        stream.synchronize()?;
        settle()?;
    }
    place().barrier()?;
    if is_exporter {
        assert_eq!(stream.download(&own[0])?, [1, 12, 13, 4]);
        assert_eq!(stream.download(&own[1])?, [7, 7]);
    }
    Ok(())
}

fn an_exporter_outlives_a_killed_importer() -> Outcome {
    let stream = Device::new(0)?.stream()?;
    let own = stream.alloc::<u32>(2)?;
    let shared = share(stream.device(), (place().rank == 0).then_some(&own))?;
    if place().rank == 1 {
        stream.fill(&shared, 5)?;
        stream.synchronize()?;
        place().barrier()?;
        place().die();
    }
    place().barrier()?;
    assert_eq!(stream.download(&own)?, [5, 5]);
    Ok(())
}

/// The process must then exit cleanly.
fn the_loading_thread_may_end_first() -> Outcome {
    let stream = on_another_thread(device)?.stream()?;
    assert_eq!(stream.download(&stream.upload(&[7_u8])?)?, [7]);
    Ok(())
}
