//! Two failures from the field, each shown through raw calls and then absent through the safe API.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, ptr, thread};

use rccl::hip::emulator::Fault;
use rccl::hip::ext::sys::{self, hipStreamCaptureMode};
use rccl::hip::{self, CaptureMode, CaptureOptions, CaptureRule, ErrorKind, Stream, StreamOptions};

use crate::harness::{Case, Group, Need, Outcome};
use crate::support::raw::{
    FRAGILE_CAPTURES, ForeignStream, call, forgive_broken_capture, status_of,
};
use crate::support::{
    Drops, Kernels, MOMENT, PATIENCE, assert_fails, assert_refused, device, eventually, hold,
    on_another_thread,
};

/// The streams with which `hipStreamDestroy` hung for good on an RX 7900 XT.
const PRIORITIES: [i32; 9] = [1, 0, 0, 0, 0, -1, -1, -1, -1];

pub fn groups() -> Vec<Group> {
    let watched =
        [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed].map(|mode| {
            Case::named(format!("{mode:?}::a_watchdog_harms_no_capture"), move || {
                a_watchdog_harms_no_capture(mode)
            })
        });
    vec![
        // https://github.com/ROCm/HIP/issues/3876
        Group::new("hip::watchdog")
            .case(Case::new(a_raw_watchdog_kills_a_capture).needs(FRAGILE_CAPTURES))
            .cases(watched),
        Group::new("hip::destroy_hang")
            .case(busy_streams_of_mixed_priorities_drop_at_once)
            .case(Case::new(a_raw_destroy_blocks_its_caller).needs(Need::Emulator))
            .case(
                Case::new(drop_close_and_exit_survive_a_hung_destroy)
                    .needs(Need::Emulator)
                    .leaking(),
            ),
    ]
}

fn a_raw_watchdog_kills_a_capture() -> Outcome {
    let stream = ForeignStream::new(&device()?, 0)?;
    let (mut event, mut graph) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the outputs are live locals, and each handle is live where it is used.
    unsafe {
        call!(hipSetDevice(0));
        call!(hipEventCreateWithFlags(&raw mut event, sys::hipEventDisableTiming));
        call!(hipEventRecord(event, stream.raw()));
        call!(hipStreamBeginCapture(
            stream.raw(),
            hipStreamCaptureMode::hipStreamCaptureModeGlobal
        ));
        let address = event.expose_provenance();
        let polled = on_another_thread(|| {
            call!(hipSetDevice(0));
            status_of!(hipEventQuery(ptr::with_exposed_provenance_mut(address)))
        });
        assert!([900, 907].contains(&polled), "the query gave {polled}");
        assert_eq!(status_of!(hipStreamEndCapture(stream.raw(), &raw mut graph)), 901);
        call!(hipEventDestroy(event));
    }
    forgive_broken_capture();
    Ok(())
}

/// Stops a polling thread however the test ends.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn a_watchdog_harms_no_capture(mode: CaptureMode) -> Outcome {
    let (mut stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (counter, latest) = (stream.alloc_zeroed(1)?, Mutex::new(stream.record_event()?));
    let (is_over, polls, refusal) = (AtomicBool::new(false), AtomicUsize::new(0), Mutex::new(None));
    let watch = || {
        while !is_over.load(Ordering::SeqCst) {
            let event = latest.lock().unwrap().clone();
            if let error @ Err(_) = event.query() {
                *refusal.lock().unwrap() =
                    Some(assert_refused(error, CaptureRule::ForbiddenByMode));
            }
            polls.fetch_add(1, Ordering::SeqCst);
            thread::yield_now();
        }
    };
    thread::scope(|scope| -> Outcome {
        let _stop = Stop(&is_over);
        scope.spawn(watch);
        for _ in 0..50 {
            *latest.lock()? = stream.record_event()?;
            let (graph, ()) = stream.capture_with(CaptureOptions::new().mode(mode), |cap| {
                let seen = polls.load(Ordering::SeqCst);
                eventually("the watchdog polls", || polls.load(Ordering::SeqCst) > seen + 1);
                kernels.add(cap, &counter, 1)
            })?;
            stream.launch_graph(&graph.instantiate()?)?;
        }
        Ok(())
    })?;
    assert_eq!(stream.download(&counter)?, [50]);

    let refusal = refusal.into_inner()?;
    assert_eq!(refusal.is_some(), mode == CaptureMode::Global);
    if let Some(ErrorKind::CaptureViolation { call, location, began, .. }) =
        refusal.as_ref().map(hip::Error::kind)
    {
        let began = began.as_ref().unwrap();
        assert_eq!((*call, location.file()), ("Event::query", file!()));
        assert_eq!((began.location.file(), began.thread.as_str()), (file!(), "main"));
    }
    Ok(())
}

fn nine_streams() -> Outcome<Vec<Stream>> {
    let create = |&priority| {
        let stream = device()?.stream_with(StreamOptions::new().priority(priority))?;
        assert_eq!(stream.download(&stream.upload(&[priority])?)?, [priority]);
        Ok(stream)
    };
    PRIORITIES.iter().map(create).collect()
}

/// A drop that waited for its stream would never get to release it.
fn busy_streams_of_mixed_priorities_drop_at_once() -> Outcome {
    let streams = nine_streams()?;
    let holds = streams.iter().map(hold).collect::<Outcome<Vec<_>>>()?;
    let last = streams[8].clone();
    drop(streams);
    assert_fails!(last.clone().close(MOMENT), Timeout, "still running");
    drop(holds);
    Ok(last.close(PATIENCE)?)
}

fn a_raw_destroy_blocks_its_caller() -> Outcome {
    let stream = ForeignStream::new(&device()?, PRIORITIES[0])?;
    let hang = Fault::hang("hipStreamDestroy").inject()?;
    let caller = thread::spawn(|| drop(stream));
    assert!(hang.wait_for_hit(PATIENCE));
    thread::sleep(MOMENT);
    assert!(!caller.is_finished());
    drop(hang);
    caller.join().unwrap();
    Ok(())
}

fn drop_close_and_exit_survive_a_hung_destroy() -> Outcome {
    let mut streams = nine_streams()?;
    let hang = Fault::hang("hipStreamDestroy").inject()?;
    let last = streams.pop().unwrap();
    drop(streams);
    eventually("eight destroys hang", || hang.hits() == 8);
    drop(last.clone().close(MOMENT));
    eventually("the ninth hangs", || hang.hits() == 9);
    assert_fails!(last.close(MOMENT), Timeout, "hipStreamDestroy has not returned");

    // However many hang, other work and other releases go on.
    (0..100).try_for_each(|_| device()?.stream().map(drop))?;
    eventually("all of them hang", || hang.hits() == 109);
    let (stream, drops) = (device()?.stream()?, Drops::default());
    stream.retain(Arc::new(drops.token()))?;
    assert_eq!(stream.download(&stream.upload(&[1])?)?, [1]);
    eventually("a later release runs", || drops.now() == 1);
    // The process must exit with those threads still stuck.
    mem::forget(hang);
    Ok(())
}
