//! Events between processes. Rank 0 records, and rank 1 waits.

use std::time::Duration;

use rccl::hip::{Buffer, CaptureRule, Device, ImportedEvent, IpcEvent, IpcEventHandle, IpcHandle};

use super::is_before_hip_7;
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::support::{MOMENT, PATIENCE, assert_fails, assert_refused, hold, settle};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::ipc_events")
            .ranks(2)
            .needs(Need::That("HIP 7", |_| !is_before_hip_7()))
            .case(a_stream_waits_for_the_other_process)
            .case(the_host_polls_while_both_capture),
        Group::new("hip::ipc_events::alone")
            .case(
                Case::new(an_import_is_refused)
                    .needs(Need::That("a HIP before 7", |_| is_before_hip_7())),
            )
            .case(it_outlives_its_stream_and_its_record)
            .case(Case::new(only_its_device_records_it).needs(Need::Devices(2))),
    ]
}

enum End {
    Exporter(IpcEvent),
    Importer(ImportedEvent),
}

fn connect(device: &Device) -> Outcome<End> {
    if place().rank == 0 {
        let event = IpcEvent::new(device)?;
        place().exchange(&event.handle().to_bytes())?;
        return Ok(End::Exporter(event));
    }
    let handle = IpcEventHandle::from_bytes(&place().exchange(&[])?[0])?;
    // SAFETY: rank 0 keeps its event until the last barrier of each case.
    Ok(End::Importer(unsafe { ImportedEvent::open(device, &handle) }?))
}

fn a_stream_waits_for_the_other_process() -> Outcome {
    let (device, stream) = (Device::new(0)?, Device::new(0)?.stream()?);
    let own = stream.alloc_zeroed::<u32>(2)?;
    stream.synchronize()?;
    let memory = IpcHandle::from_bytes(&place().exchange(&own.export_ipc()?.to_bytes())?[0])?;
    assert_fails!(IpcEventHandle::from_bytes(&memory.to_bytes()), InvalidArgument, "of this kind");
    match connect(&device)? {
        End::Exporter(event) => {
            for round in 1..=3 {
                let held = hold(&stream)?;
                stream.fill(&own, round)?;
                stream.record_ipc(&event)?;
                place().barrier()?;
                held.release_soon();
                place().barrier()?;
            }
            place().barrier()
        }
        End::Importer(event) => {
            // SAFETY: rank 0 keeps its buffer until the last barrier.
            let shared = unsafe { Buffer::import_ipc(&device, &memory) }?.cast::<u32>()?;
            for round in 1..=3 {
                place().barrier()?;
                stream.wait_ipc(&event)?;
                assert_eq!(stream.download(&shared)?, [round; 2]);
                place().barrier()?;
            }
            drop((event, shared));
            settle()?;
            place().barrier()
        }
    }
}

fn the_host_polls_while_both_capture() -> Outcome {
    let device = Device::new(0)?;
    let (mut stream, end) = (device.stream()?, connect(&device)?);
    let x = stream.alloc_zeroed::<u32>(1)?;
    match &end {
        End::Exporter(event) => {
            place().barrier()?;
            let held = hold(&stream)?;
            stream.record_ipc(event)?;
            place().barrier()?;
            place().barrier()?;
            drop(held);
        }
        End::Importer(event) => {
            assert!(event.query()?, "it has never been recorded");
            place().barrier()?;
            place().barrier()?;
            assert!(!event.query()?);
            assert_fails!(event.synchronize_timeout(MOMENT), Timeout, "ImportedEvent");
            place().barrier()?;
            event.synchronize_timeout(PATIENCE)?;
        }
    }
    let clone = stream.clone();
    let (graph, ()) = stream.capture(|cap| {
        match &end {
            End::Exporter(event) => {
                drop(assert_refused(clone.record_ipc(event), CaptureRule::NotRecordable))
            }
            End::Importer(event) => {
                assert_refused(clone.wait_ipc(event), CaptureRule::NotRecordable);
                assert_refused(event.query(), CaptureRule::ForbiddenByMode);
                assert_refused(
                    event.synchronize_timeout(Duration::ZERO),
                    CaptureRule::ForbiddenByMode,
                );
                assert!(crate::support::on_another_thread(|| event.query())?);
            }
        }
        cap.fill(&x, 4)
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&x)?, [4]);
    let exporter = matches!(end, End::Exporter(_)).then_some(end);
    settle()?;
    place().barrier().map(|()| drop(exporter))
}

fn it_outlives_its_stream_and_its_record() -> Outcome {
    let device = Device::new(0)?;
    let (event, x) = (IpcEvent::new(&device)?, device.alloc_pinned::<u32>(1)?);
    for value in [1, 2] {
        let stream = device.stream()?;
        stream.copy(&stream.upload(&[value])?, &x)?;
        stream.record_ipc(&event)?;
        drop(stream);
        settle()?;
        assert_eq!(*x.read()?, [value]);
    }
    let stream = device.stream()?;
    let held = hold(&stream)?;
    stream.record_ipc(&event)?;
    drop(event);
    held.release_soon();
    Ok(stream.synchronize()?)
}

fn only_its_device_records_it() -> Outcome {
    let event = IpcEvent::new(&Device::new(0)?)?;
    assert_fails!(
        Device::new(1)?.stream()?.record_ipc(&event),
        InvalidArgument,
        "device 0",
        "device 1"
    );
    Ok(())
}

fn an_import_is_refused() -> Outcome {
    let device = Device::new(0)?;
    let event = IpcEvent::new(&device)?;
    // SAFETY: the handle is unchanged, and its event is live.
    let opened = unsafe { ImportedEvent::open(&device, &event.handle()) };
    assert_fails!(opened, Unsupported, "HIP 7");
    Ok(())
}
