//! Programs shaped like a server's, with exact results.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rccl::hip::{self, CaptureRule, Capturing, Error, Event, Stream};

use super::instantiate;
use crate::harness::{Group, Outcome};
use crate::support::{Kernels, assert_fails, assert_refused, device, eventually, settle};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::scenarios")
            .case(pipelined_inputs)
            .case(a_capture_fails_and_the_server_lives),
    ]
}

/// Step `t` runs while the host feeds the next and reads the last, with events only.
fn pipelined_inputs() -> Outcome {
    let device = device()?;
    let (compute, feeder, kernels) = (device.stream()?, device.stream()?, Kernels::load(&device)?);
    let (state, input) = (compute.upload(&[1])?, compute.alloc(1)?);
    let step = instantiate(&compute, |cap| kernels.fold(cap, &state, &input))?;
    let pair = || Ok::<_, Error>([device.alloc_pinned::<u32>(1)?, device.alloc_pinned(1)?]);
    let (inputs, outputs) = (pair()?, pair()?);

    let mut results = Vec::new();
    let mut previous: Option<Event> = None;
    for t in 0..1000 {
        inputs[t % 2].write()?[0] = t as u32;
        previous.iter().try_for_each(|done| feeder.wait(done))?;
        feeder.copy(&inputs[t % 2], &input)?;
        compute.wait(&feeder.record_event()?)?;
        compute.launch_graph(&step)?;
        compute.copy(&state, &outputs[t % 2])?;
        if let Some(done) = previous.replace(compute.record_event()?) {
            done.synchronize()?;
            results.push(outputs[(t - 1) % 2].read()?[0]);
        }
    }
    results.push(outputs[1].read()?[0]);
    assert_eq!(results[..5], [3, 10, 32, 99, 301]);
    assert_eq!((results[999], results.iter().sum::<u32>()), (257, 503_348));
    Ok(())
}

fn a_capture_fails_and_the_server_lives() -> Outcome {
    const ROUNDS: usize = 1000;
    let device = device()?;
    let (stream, kernels) = (device.stream()?, Kernels::load(&device)?);
    let counter = stream.alloc_zeroed(1)?;
    let in_use = || settle().and_then(|()| device.pool_stats()).map(|stats| stats.bytes_in_use);
    let (at_start, served) = (in_use()?, AtomicUsize::new(0));

    let serve = || -> hip::Result<()> {
        let own = device.stream()?;
        for round in 0..ROUNDS {
            let (from, to) = (own.upload(&[round; 16])?, own.alloc(16)?);
            own.copy(&from, &to)?;
            let copied = own.record_event()?;
            while !copied.query()? {
                thread::yield_now();
            }
            assert_eq!(own.download(&to)?, [round; 16]);
            served.fetch_add(1, Ordering::SeqCst);
        }
        Ok(())
    };
    // Each capture stays open until the other thread has got further.
    let begin = |cap: &Stream<Capturing<'_>>| {
        let next = (served.load(Ordering::SeqCst) + 2).min(ROUNDS);
        eventually("the other thread serves", || served.load(Ordering::SeqCst) >= next);
        cap.zero(&cap.alloc::<u8>(1 << 20)?)?;
        kernels.add(cap, &counter, 1)
    };
    thread::scope(|scope| -> Outcome {
        let server = scope.spawn(serve);
        loop {
            let downloads = stream.clone().capture(|cap| begin(cap).and(stream.download(&counter)));
            assert_refused(downloads, CaptureRule::StreamIsCapturing);
            let gives_up = || Err::<(), _>(Error::aborted("on purpose"));
            assert_fails!(stream.clone().capture(|cap| begin(cap).and(gives_up())), Aborted);
            let panics =
                || stream.clone().capture::<()>(|cap| panic::resume_unwind(Box::new(begin(cap))));
            assert!(panic::catch_unwind(AssertUnwindSafe(panics)).is_err());
            assert_fails!(
                stream.clone().capture(|cap| begin(&cap.fork()?).and(gives_up())),
                Aborted
            );
            if server.is_finished() {
                return Ok(server.join().unwrap()?);
            }
        }
    })?;

    assert_eq!(stream.download(&counter)?, [0]);
    let fresh = instantiate(&stream, begin)?;
    (0..3).try_for_each(|_| stream.launch_graph(&fresh))?;
    assert_eq!(stream.download(&counter)?, [3]);
    drop(fresh);
    assert_eq!(in_use()?, at_start);
    Ok(())
}
