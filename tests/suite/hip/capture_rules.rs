//! What each call does while a capture is open, in each mode. The graph must survive all of it.

use rccl::hip::CaptureRule::*;
use rccl::hip::{
    self, Advice, Buffer, CaptureMode, CaptureOptions, CaptureRule, Device, ErrorKind, Event,
    EventFlags, GraphExec, IpcEvent, Stream, VirtualBuffer, ext,
};

use super::instantiate;
use crate::harness::{Case, Group, Outcome};
use crate::support::{
    Kernels, PATIENCE, assert_fails, assert_refused, block_on, device, hold, on_another_thread,
    settle,
};

const MODES: [CaptureMode; 3] =
    [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

pub fn groups() -> Vec<Group> {
    type Row = fn(&Scene) -> Outcome;
    let rows: [(&str, Row); 9] = [
        ("the_capturing_stream_refuses_host_waits", the_capturing_stream_refuses_host_waits),
        ("a_captured_event_never_fires", a_captured_event_never_fires),
        ("work_from_outside_the_closure_is_refused", work_from_outside_the_closure_is_refused),
        ("unfinished_outside_work_is_refused", unfinished_outside_work_is_refused),
        ("another_captures_event_is_refused", another_captures_event_is_refused),
        ("device_synchronize_is_refused", device_synchronize_is_refused),
        ("other_waits_follow_the_mode", other_waits_follow_the_mode),
        ("allocation_upload_and_drop_work", allocation_upload_and_drop_work),
        ("the_other_kinds_of_memory_work", the_other_kinds_of_memory_work),
    ];
    let cells = MODES.into_iter().flat_map(|mode| {
        rows.map(|(name, row)| {
            Case::named(format!("{mode:?}::{name}"), move || Scene::run(mode, row))
        })
    });
    vec![
        Group::new("hip::capture_rules")
            .cases(cells)
            .case(forbidden_call_in_capture)
            .case(calls_with_no_recorded_form_are_refused),
    ]
}

struct Scene {
    mode: CaptureMode,
    device: Device,
    kernels: Kernels,
    /// An eager handle of the stream that is capturing.
    stream: Stream,
    other: Stream,
    counter: Buffer<u32>,
    /// Not part of the capture.
    spare: Buffer<u32>,
    /// Recorded on `stream` before the capture.
    earlier: Event,
    /// It would add 1,000 to the counter.
    exec: GraphExec,
}

impl Scene {
    /// Runs `row` in the middle of a capture, and then checks the graph.
    fn run(mode: CaptureMode, row: impl FnOnce(&Self) -> Outcome) -> Outcome {
        let device = device()?;
        let (kernels, stream, other) =
            (Kernels::load(&device)?, device.stream()?, device.stream()?);
        let (counter, spare) = (stream.alloc_zeroed(1)?, other.upload(&[7])?);
        let exec = instantiate(&stream, |cap| kernels.add(cap, &counter, 1000))?;
        let earlier = stream.record_event_with(EventFlags::TIMING)?;
        other.synchronize()?;
        let scene = Self { mode, device, kernels, stream, other, counter, spare, earlier, exec };
        let Self { kernels, stream, counter, .. } = &scene;

        let (graph, outcome) =
            stream.clone().capture_with(CaptureOptions::new().mode(mode), |cap| {
                kernels.add(cap, counter, 1)?;
                let outcome = row(&scene);
                kernels.add(cap, counter, 10).map(|()| outcome)
            })?;
        outcome?;
        assert_eq!(stream.download(counter)?, [0], "something ran during the capture");
        let exec = graph.instantiate()?;
        stream.launch_graph(&exec)?;
        stream.launch_graph(&exec)?;
        assert_eq!(stream.download(counter)?, [22]);
        Ok(())
    }

    /// Asserts that `call` is refused, inside the closure and on another thread.
    #[track_caller]
    fn refuses<T>(&self, rule: CaptureRule, call: impl Fn() -> hip::Result<T> + Sync) {
        assert_refused(call(), rule);
        assert_refused(on_another_thread(|| call().map(drop)), rule);
    }

    /// Asserts that `call` is refused where the mode says, and works elsewhere.
    #[track_caller]
    fn follows_mode<T>(&self, call: impl Fn() -> hip::Result<T> + Sync) {
        let inside = (call().map(drop), self.mode != CaptureMode::Relaxed);
        let outside = (on_another_thread(|| call().map(drop)), self.mode == CaptureMode::Global);
        for (result, is_forbidden) in [inside, outside] {
            if is_forbidden {
                drop(assert_refused(result, ForbiddenByMode))
            } else {
                result.unwrap()
            }
        }
    }
}

fn the_capturing_stream_refuses_host_waits(scene: &Scene) -> Outcome {
    let Scene { stream, counter, exec, .. } = scene;
    scene.refuses(StreamIsCapturing, || stream.query());
    scene.refuses(StreamIsCapturing, || stream.synchronize());
    scene.refuses(StreamIsCapturing, || stream.synchronize_timeout(PATIENCE));
    scene.refuses(StreamIsCapturing, || stream.download(counter));
    scene.refuses(StreamIsCapturing, || stream.download(&counter.slice(..0)?));
    scene.refuses(StreamIsCapturing, || stream.download_into(counter, &mut [0]));
    scene.refuses(StreamIsCapturing, || stream.launch_graph(exec));
    scene.refuses(StreamIsCapturing, || stream.upload_graph(exec));
    scene.refuses(StreamIsCapturing, || stream.clone().close(PATIENCE));
    scene.refuses(StreamIsCapturing, || stream.clone().capture(|_| Ok(())));
    scene.refuses(StreamIsCapturing, || stream.begin_capture(CaptureOptions::new()));
    Ok(())
}

fn a_captured_event_never_fires(scene: &Scene) -> Outcome {
    let event = scene.stream.record_event_with(EventFlags::TIMING)?;
    scene.refuses(CapturedEvent, || event.query());
    scene.refuses(CapturedEvent, || event.synchronize());
    scene.refuses(CapturedEvent, || event.synchronize_timeout(PATIENCE));
    scene.refuses(CapturedEvent, || event.elapsed_since(&event));
    scene.refuses(CapturedEvent, || block_on((&event).into_future()));
    assert!(event.as_raw().is_null());
    Ok(())
}

fn work_from_outside_the_closure_is_refused(scene: &Scene) -> Outcome {
    let Scene { kernels, stream, other, counter, spare, .. } = scene;
    let captured = stream.record_event()?;
    on_another_thread(|| {
        assert_refused(kernels.add(stream, counter, 100), OutsideClosure);
        assert_refused(stream.fill(counter, 100), OutsideClosure);
        assert_refused(stream.copy(spare, counter), OutsideClosure);
        assert_refused(stream.upload_into(&[100], counter), OutsideClosure);
        assert_refused(stream.record_event(), OutsideClosure);
        assert_refused(stream.wait(&scene.earlier), OutsideClosure);
        assert_refused(stream.run_on_host(|| panic!("it was refused")), OutsideClosure);
        assert_refused(counter.device_ptr(stream), OutsideClosure);
        assert_refused(other.wait(&captured), OutsideClosure);
    });
    assert!(!other.is_capturing());
    Ok(())
}

fn unfinished_outside_work_is_refused(scene: &Scene) -> Outcome {
    let Scene { stream, other, .. } = scene;
    // Finished work needs no edge, whether or not anyone has seen it finish.
    stream.wait(&scene.earlier)?;
    (0..20).try_for_each(|_| stream.wait_stream(other))?;

    let _held = hold(other)?;
    assert_refused(stream.wait(&other.record_event()?), OutsideDependency);
    assert_refused(stream.wait_stream(other), OutsideDependency);
    Ok(())
}

fn another_captures_event_is_refused(scene: &Scene) -> Outcome {
    let Scene { kernels, stream, other, spare, .. } = scene;
    let (graph, ()) = other.clone().capture(|inner| {
        kernels.add(inner, spare, 1)?;
        assert_refused(stream.wait(&other.record_event()?), OutsideDependency);
        assert_refused(other.wait(&stream.record_event()?), OutsideDependency);
        Ok(())
    })?;
    assert_eq!(graph.node_count()?, 1);
    Ok(())
}

fn device_synchronize_is_refused(scene: &Scene) -> Outcome {
    scene.refuses(StreamIsCapturing, || scene.device.synchronize());
    scene.refuses(StreamIsCapturing, || scene.device.synchronize_timeout(PATIENCE));
    Ok(())
}

fn other_waits_follow_the_mode(scene: &Scene) -> Outcome {
    let Scene { other, spare, earlier, .. } = scene;
    let fresh = || other.record_event_with(EventFlags::TIMING);
    scene.follows_mode(|| other.query());
    scene.follows_mode(|| other.synchronize());
    scene.follows_mode(|| other.download(spare).map(|values| assert_eq!(values, [7])));
    scene.follows_mode(|| fresh()?.query());
    scene.follows_mode(|| fresh()?.synchronize());
    scene.follows_mode(|| block_on(fresh()?.into_future()));
    scene.follows_mode(|| ext::allow_blocking("a library's wait"));
    // Asking the driver about this event would invalidate the capture, in every mode.
    scene.follows_mode(|| earlier.query().map(|has_fired| assert!(has_fired)));
    scene.follows_mode(|| earlier.synchronize());
    scene.follows_mode(|| fresh()?.elapsed_since(earlier));
    Ok(other.wait(earlier)?)
}

fn allocation_upload_and_drop_work(scene: &Scene) -> Outcome {
    let Scene { device, stream, .. } = scene;
    let churn = || -> Outcome {
        let fresh = device.stream()?;
        let pinned = device.alloc_pinned::<u8>(5 << 20)?;
        // Larger than anything cached, so that the driver is asked.
        let large = fresh.alloc::<u8>(device.pool_stats()?.bytes_reserved.min(64 << 20) + 1)?;
        let small = fresh.upload(&[1_u32, 2, 3])?;
        Kernels::load(device)?.add(&fresh, &small, 1)?;
        let graph = fresh.clone().capture(|cap| cap.zero(&small))?.0;
        fresh.launch_graph(&graph.instantiate()?)?;
        drop((stream.alloc::<u8>(100)?, fresh.record_event()?, graph, large, small, pinned, fresh));
        settle()?;
        Ok(())
    };
    churn()?;
    on_another_thread(churn)?;
    drop(stream.upload(&[1, 2, 3])?);
    Ok(())
}

fn the_other_kinds_of_memory_work(scene: &Scene) -> Outcome {
    let Scene { device, stream, other, .. } = scene;
    let churn = || -> Outcome {
        let (managed, registered) =
            (device.alloc_managed::<u32>(9)?, device.register_host([1_u32; 9])?);
        managed.advise(Advice::ReadMostly(true))?;
        other.prefetch(&managed, device)?;
        other.copy(&registered, &device.alloc_fine_grained(9)?)?;
        other.record_ipc(&IpcEvent::new(device)?)?;
        if super::has_virtual_memory() {
            let mut cache = VirtualBuffer::<u8>::new(device, 8 << 20)?;
            cache.resize(3 << 20)?;
            other.zero(&cache.buffer().slice(..1)?)?;
            cache.resize(1)?;
        }
        drop((managed, registered));
        Ok(settle()?)
    };
    churn()?;
    on_another_thread(churn)?;

    let (managed, event) = (device.alloc_managed::<u32>(1)?, IpcEvent::new(device)?);
    assert_refused(stream.prefetch(&managed, device), NotRecordable);
    assert_refused(stream.record_ipc(&event), NotRecordable);
    on_another_thread(|| {
        assert_refused(stream.prefetch(&managed, device), OutsideClosure);
        assert_refused(stream.run_on_host_with(managed.clone(), |_| ()), OutsideClosure);
        assert_refused(
            scene.kernels.add_cooperatively(stream, &scene.counter, 100),
            OutsideClosure,
        );
    });
    Ok(())
}

fn forbidden_call_in_capture() -> Outcome {
    let mut stream = device()?.stream()?;
    let (clone, buffer) = (stream.clone(), stream.upload(&[1_u32])?);
    let began_at = line!() + 1;
    let (graph, error) = stream.capture(|cap| {
        cap.fill(&buffer, 2)?;
        Ok(on_another_thread(|| clone.download(&buffer)).unwrap_err())
    })?;

    let ErrorKind::CaptureViolation { call, location, began: Some(began), .. } = error.kind()
    else {
        panic!("{error:#?}");
    };
    assert_eq!(
        (*call, location.file(), location.line()),
        ("Stream::download", file!(), began_at + 2)
    );
    assert_eq!((began.location.line(), began.thread.as_str()), (began_at, "main"));
    let place = format!("began at {}:{began_at}", file!());
    assert_fails!(Err::<(), _>(error), CaptureViolation, "Stream::download", &place, "'main'");
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&buffer)?, [2]);
    Ok(())
}

fn calls_with_no_recorded_form_are_refused() -> Outcome {
    Scene::run(CaptureMode::default(), |Scene { stream, .. }| {
        assert_refused(stream.run_once_on_host(|| panic!("it was refused")), NotRecordable);
        assert_refused(ext::submit(stream, "once", |work| work.require_eager()), NotRecordable);
        Ok(())
    })
}
