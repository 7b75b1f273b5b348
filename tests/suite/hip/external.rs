//! Work on a framework's streams and in its captures, and what else its adapters need.

use std::sync::Arc;
use std::{panic, thread};

use rccl::hip::CaptureRule::*;
use rccl::hip::{self, Backend, Buffer, Copy2d, Device, LaunchConfig, Stream, Version, ext};

use super::instantiate;
use crate::harness::{Case, Group, Machine, Need, Outcome};
use crate::support::framework::{Framework, StreamKind};
use crate::support::{
    Drops, Kernels, MOMENT, assert_fails, assert_refused, assert_same, device, eventually, hold,
    on_another_thread,
};

pub fn groups() -> Vec<Group> {
    let on = |kinds: &[StreamKind], name: &str, test: fn(&Framework) -> Outcome| {
        let case = |&kind: &StreamKind| {
            Case::named(format!("{kind:?}::{name}"), move || {
                test(&Framework::new(&device()?, kind)?)
            })
        };
        kinds.iter().map(case).collect::<Vec<_>>()
    };
    let capturable = &StreamKind::CAPTURABLE;
    vec![
        Group::new("hip::external")
            .cases(on(&StreamKind::ALL, "work_keeps_its_place", work_keeps_its_place))
            .cases(on(
                capturable,
                "a_capture_may_begin_at_any_time",
                a_capture_may_begin_at_any_time,
            ))
            .case(the_owner_may_destroy_its_stream)
            .case(Case::new(threads_have_their_own_streams).needs(Need::Emulator))
            .case(a_failure_does_not_outlast_its_call),
        Group::new("hip::external::recording")
            .needs(Need::That("HIP 6.3", |machine| !is_old(machine)))
            .cases(on(
                capturable,
                "the_owners_graph_keeps_what_it_uses",
                the_owners_graph_keeps_what_it_uses,
            ))
            .cases(on(
                capturable,
                "refusals_leave_the_capture_intact",
                refusals_leave_the_capture_intact,
            )),
        Group::new("hip::external::old").needs(Need::That("a HIP before 6.3", is_old)).cases(on(
            capturable,
            "recording_is_unsupported",
            recording_is_unsupported,
        )),
        Group::new("hip::adapters")
            .case(the_current_device_is_other_codes_choice)
            .case(a_buffer_may_be_absent_and_may_outlive_its_builder)
            .case(columns_upload_from_a_slice),
    ]
}

fn is_old(machine: &Machine) -> bool {
    machine.backend() != Backend::Nvidia && machine.runtime.version() < Version::new(6, 3, 0)
}

fn recording_is_unsupported(framework: &Framework) -> Outcome {
    let [x] = words()?;
    let graph = framework.capture(|| {
        assert_fails!(framework.capturable_stream().run(|it| it.zero(&x)), Unsupported, "HIP 6.3");
        framework.fill(&x, 3);
        Ok(())
    })?;
    framework.replay(&graph);
    framework.synchronize();
    assert_eq!(read(&x)?, 3);
    Ok(())
}

fn words<const N: usize>() -> Outcome<[Buffer<u32>; N]> {
    let stream = device()?.stream()?;
    let words = [(); N].map(|()| stream.alloc_zeroed(1).unwrap());
    stream.synchronize()?;
    Ok(words)
}

fn read(word: &Buffer<u32>) -> Outcome<u32> {
    Ok(device()?.stream()?.download(word)?[0])
}

fn work_keeps_its_place(framework: &Framework) -> Outcome {
    let ([x, seen], kernels, blocker) = (words()?, Kernels::load(&device()?)?, device()?.stream()?);
    framework.stream().run(|stream| kernels.add(stream, &x, 0))?;
    let held = hold(&blocker)?;
    framework.wait_for(&blocker)?;
    framework.fill(&x, 5);
    framework.stream().run(|stream| kernels.add(stream, &x, 2))?;
    let panicked = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        framework.stream().run::<()>(|stream| {
            kernels.add(stream, &x, 10)?;
            panic::resume_unwind(Box::new(()))
        })
    }));
    framework.copy(&x, &seen);
    assert!(panicked.is_err() && !framework.is_idle());
    drop(held);
    framework.synchronize();
    assert_eq!(read(&seen)?, 17);
    Ok(())
}

/// The background thread is asking about unfinished work all through the capture.
fn a_capture_may_begin_at_any_time(framework: &Framework) -> Outcome {
    let ([x], blocker, drops) = (words()?, device()?.stream()?, Drops::default());
    let held = hold(&blocker)?;
    let event = framework.stream().run(|stream| {
        stream.wait_stream(&blocker)?;
        stream.retain(Arc::new(drops.token()))?;
        stream.record_event()
    })?;
    let graph = framework.capture(|| {
        framework.fill(&x, 3);
        thread::sleep(MOMENT);
        assert!(!event.query()?);
        drop(held);
        eventually("the work's value was released", || drops.now() == 1);
        Ok(())
    })?;
    framework.replay(&graph);
    framework.synchronize();
    assert_eq!(read(&x)?, 3);
    Ok(())
}

fn the_owners_graph_keeps_what_it_uses(framework: &Framework) -> Outcome {
    let ([x, between, total], drops) = (words()?, Drops::default());
    let kernels = Kernels::load(&device()?)?;
    let graph = framework.capture(|| {
        framework.fill(&x, 1);
        framework.capturable_stream().run(|stream| {
            stream.retain(Arc::new(drops.token()))?;
            let scratch = stream.duplicate(&x)?;
            kernels.add(stream, &scratch, 2)?;
            stream.copy(&scratch, &x)
        })?;
        framework.copy(&x, &between);
        framework.capturable_stream().run(|stream| kernels.fold(stream, &total, &between))?;
        Ok(())
    })?;
    assert!(graph.widest_fork <= 1, "HIP runs graphs with branches wrongly");
    drop(kernels);
    assert_eq!(drops.settled()?, 0);
    // More than a stream admits at once, had the launches not been seen to end.
    let mut expected = 0;
    for _ in 0..150 {
        framework.replay(&graph);
        expected = (3 * expected + 3) % 1009;
    }
    device()?.synchronize()?;
    framework.synchronize();
    assert_eq!(framework.stream().run(|stream| stream.download(&total))?, [expected]);
    drop(graph);
    eventually("the graph's value was released", || drops.now() == 1);
    Ok(())
}

fn refusals_leave_the_capture_intact(framework: &Framework) -> Outcome {
    let ([x], pinned) = (words()?, device()?.alloc_pinned::<u32>(1)?);
    let graph = framework.capture(|| {
        assert!(framework.stream().is_capturing()?);
        let error =
            assert_refused(framework.stream().run(|stream| stream.zero(&x)), StreamIsCapturing);
        assert!(error.to_string().contains("allow_capture"), "{error}");
        let external = framework.capturable_stream();
        let escaped = external.run(|stream| {
            assert_refused(stream.synchronize(), StreamIsCapturing);
            assert_refused(stream.fork(), NotRecordable);
            assert_refused(stream.copy(&x, &pinned), NotRecordable);
            assert_fails!(external.run(|_| Ok(())), InvalidState, "enclosing");
            stream.fill(&x, 4).map(|()| stream.clone())
        })?;
        assert_refused(escaped.zero(&x), OutsideClosure);
        Ok(())
    })?;
    assert_eq!(read(&x)?, 0);
    framework.replay(&graph);
    framework.synchronize();
    assert_eq!(read(&x)?, 4);
    Ok(())
}

fn the_owner_may_destroy_its_stream() -> Outcome {
    let [x] = words()?;
    let mut last = None;
    for value in 1..=3 {
        let framework = Framework::new(&device()?, StreamKind::Ordinary)?;
        last.iter().try_for_each(hip::Event::synchronize)?;
        last = Some(
            framework.stream().run(|stream| stream.fill(&x, value).and(stream.record_event()))?,
        );
    }
    last.unwrap().synchronize()?;
    assert_eq!(read(&x)?, 3);
    Ok(())
}

/// Real streams may share a hardware queue, and then wait for one another all the same.
fn threads_have_their_own_streams() -> Outcome {
    let (framework, [x]) = (Framework::new(&device()?, StreamKind::PerThread)?, words()?);
    let held = framework.stream().run(|stream| Ok(hold(stream).unwrap()))?;
    on_another_thread(|| -> Outcome {
        let other = Framework::new(&device()?, StreamKind::PerThread)?;
        other.stream().run(|stream| stream.fill(&x, 1))?;
        other.synchronize();
        Ok(())
    })?;
    assert!(!framework.is_idle());
    drop(held);
    assert_eq!(read(&x)?, 1);
    Ok(())
}

fn a_failure_does_not_outlast_its_call() -> Outcome {
    let (framework, [x]) = (Framework::new(&device()?, StreamKind::Null)?, words()?);
    let sequence = ext::Sequence::collective();
    let failed = framework.stream().run(|stream| {
        let _held = hold(stream).unwrap();
        ext::submit(stream, "stuck", |work| work.follow(&sequence))?;
        sequence.fail(hip::Error::aborted("given up"));
        stream.synchronize()
    });
    assert_fails!(failed, Aborted, "given up");
    assert_eq!(framework.stream().run(|stream| stream.fill(&x, 2).and(stream.download(&x)))?, [2]);
    Ok(())
}

fn the_current_device_is_other_codes_choice() -> Outcome {
    assert_eq!(on_another_thread(Device::current)?.ordinal(), 0);
    for device in Device::all()?.into_iter().take(2) {
        let _current = ext::make_current(&device)?;
        Device::new(0)?.stream()?.synchronize()?;
        assert_eq!(Device::current()?, device);
    }
    Ok(())
}

fn a_buffer_may_be_absent_and_may_outlive_its_builder() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let address_of = |buffer: Option<&Buffer<u32>>| -> hip::Result<Buffer<u64>> {
        let out = stream.alloc(1)?;
        let mut launch = stream.kernel(kernels.function("address_of"));
        launch.arg(&out).optional_arg(buffer);
        // SAFETY: the kernel writes one number.
        unsafe { launch.launch(LaunchConfig::new(1, 1)) }?;
        Ok(out)
    };
    let [x] = words()?;
    assert_eq!(stream.download(&address_of(Some(&x))?)?, [x.address() as u64]);
    assert_eq!(stream.download(&address_of(None)?)?, [0]);
    Ok(())
}

fn columns_upload_from_a_slice() -> Outcome {
    let (stream, data) = (device()?.stream()?, Vec::from_iter(1..=1_300_000_u32));
    let shapes = [
        (3, 2, 5, 2),
        (3, 2, 2, 4),
        (4, 3, 3, 3),
        (0, 2, 5, 2),
        (600, 1000, 2000, 1000),
        (2, 600_000, 600_001, 600_002),
    ];
    for (rows, width, from, to) in shapes {
        let shape = Copy2d::new(rows, width).source_pitch(from).destination_pitch(to);
        let mut expected = vec![0; rows * to + 1];
        for row in 0..rows {
            expected[row * to..][..width].copy_from_slice(&data[1 + row * from..][..width]);
        }
        let buffer = stream.alloc_zeroed(expected.len())?;
        stream.upload_2d(&data[1..], &buffer, shape)?;
        assert_same(&stream.download(&buffer)?, &expected);
        let exec = instantiate(&stream, |cap| {
            cap.zero(&buffer).and(cap.upload_2d(&data[1..], &buffer, shape))
        })?;
        stream.launch_graph(&exec)?;
        assert_same(&stream.download(&buffer)?, &expected);
    }
    let upload =
        |stream: &Stream, len, shape| stream.upload_2d(&data[..len], &stream.alloc(4)?, shape);
    assert_fails!(
        upload(&stream, 6, Copy2d::new(2, 2).source_pitch(5)),
        InvalidArgument,
        "the source has 6"
    );
    assert_fails!(upload(&stream, 6, Copy2d::new(3, 2)), InvalidArgument, "the destination has 4");
    let (_graph, unfilled) = stream.clone().capture(|cap| cap.alloc_zeroed::<u32>(4))?;
    let refused = stream.upload_2d(&[1, 2], &unfilled, Copy2d::new(2, 1).destination_pitch(2));
    let error = refused.unwrap_err().to_string();
    assert!(error.contains("upload_2d") && error.contains(file!()), "{error}");
    Ok(())
}
