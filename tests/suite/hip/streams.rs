//! Streams, events, futures and host closures.

use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use rccl::hip::{self, ErrorKind, EventFlags, StreamFlags, StreamOptions};

use super::instantiate;
use crate::harness::{Group, Outcome};
use crate::support::{
    Drops, Kernels, MOMENT, PATIENCE, assert_fails, block_on, device, eventually, hold, settle,
};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::streams")
            .case(priorities_are_clamped_and_flags_kept)
            .case(a_busy_stream_is_not_ready_and_times_out)
            .case(an_event_marks_only_the_work_before_it)
            .case(a_stream_waits_for_an_event_and_the_host_does_not)
            .case(an_event_outlives_its_stream)
            .case(events_time_the_work_between_them)
            .case(a_dropped_stream_finishes_its_work)
            .case(closing_ends_every_handle)
            .case(threads_share_one_stream)
            .case(a_future_wakes_when_its_event_fires)
            .case(host_closures_run_in_stream_order)
            .case(a_host_closure_may_drop_but_not_call),
        // After a failure, every call in the process takes a slower path.
        Group::new("hip::panics")
            .case(a_panic_fails_its_stream_and_what_waits_for_it)
            .case(a_panic_spoils_only_later_results)
            .case(a_panic_in_a_graph_fails_the_graph)
            .case(a_panicking_destructor_stops_no_other_release),
    ]
}

fn priorities_are_clamped_and_flags_kept() -> Outcome {
    let device = device()?;
    let range = device.priority_range()?;
    assert_eq!(device.stream()?.options()?, StreamOptions::new());
    for priority in [i32::MIN, -1, 0, 1, i32::MAX] {
        let options = StreamOptions::new().priority(priority).flags(StreamFlags::BLOCKING);
        let expected = options.priority(priority.clamp(*range.start(), *range.end()));
        assert_eq!(device.stream_with(options)?.options()?, expected);
    }
    Ok(())
}

fn a_busy_stream_is_not_ready_and_times_out() -> Outcome {
    let stream = device()?.stream()?;
    assert!(stream.query()?);
    let held = hold(&stream)?;
    let event = stream.record_event()?;
    assert!(!stream.query()? && !event.query()?);
    let start = Instant::now();
    let error = assert_fails!(stream.synchronize_timeout(MOMENT), Timeout, file!());
    assert!(start.elapsed() >= MOMENT);
    assert!(matches!(error.kind(), ErrorKind::Timeout { after: MOMENT, .. }));
    assert_fails!(event.synchronize_timeout(Duration::ZERO), Timeout);
    assert_fails!(stream.device().synchronize_timeout(MOMENT), Timeout);
    drop(held);
    eventually("the stream is ready", || stream.query().unwrap());
    assert!(event.query()?);
    stream.synchronize_timeout(Duration::ZERO)?;
    stream.device().synchronize_timeout(Duration::MAX)?;
    Ok(())
}

fn an_event_marks_only_the_work_before_it() -> Outcome {
    let stream = device()?.stream()?;
    for flags in [EventFlags::empty(), EventFlags::BLOCKING_SYNC, EventFlags::all()] {
        let first = hold(&stream)?;
        let between = stream.record_event_with(flags)?;
        let _second = hold(&stream)?;
        // More than are ever left unread.
        let later = (0..100).map(|_| stream.record_event()).collect::<hip::Result<Vec<_>>>()?;
        first.release_soon();
        between.synchronize()?;
        assert!(!later[0].query()? && !later[99].query()?);
    }
    Ok(())
}

fn a_stream_waits_for_an_event_and_the_host_does_not() -> Outcome {
    let (producer, consumer) = (device()?.stream()?, device()?.stream()?);
    let (value, result) = (producer.upload(&[1_u32])?, consumer.alloc::<u32>(1)?);
    let held = hold(&producer)?;
    producer.fill(&value, 2)?;
    let filled = producer.record_event()?;
    let _later = hold(&producer)?;
    consumer.wait(&filled)?;
    consumer.wait_stream(&consumer)?;
    drop(filled);
    consumer.copy(&value, &result)?;
    assert_fails!(consumer.synchronize_timeout(MOMENT), Timeout);
    drop(held);
    assert_eq!(consumer.download(&result)?, [2]);
    Ok(())
}

fn an_event_outlives_its_stream() -> Outcome {
    let (stream, other) = (device()?.stream()?, device()?.stream()?);
    let timed = || stream.record_event_with(EventFlags::TIMING);
    let (start, end) = (timed()?, timed()?);
    stream.close(PATIENCE)?;
    assert!(end.query()?);
    other.wait(&end)?;
    assert!(end.elapsed_since(&start)? < PATIENCE);
    assert_eq!(end.elapsed_since(&end)?, Duration::ZERO);
    Ok(block_on(end.into_future())?)
}

fn events_time_the_work_between_them() -> Outcome {
    let stream = device()?.stream()?;
    drop(hold(&stream)?);
    let (before, start) = (Instant::now(), stream.record_event_with(EventFlags::TIMING)?);
    start.synchronize()?;
    let held = hold(&stream)?;
    let end = stream.record_event_with(EventFlags::TIMING)?;
    held.release_soon();
    let elapsed = end.elapsed_since(&start)?;
    assert!(elapsed >= MOMENT / 2 && elapsed <= 2 * before.elapsed(), "{elapsed:?}");
    assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    assert_fails!(stream.record_event()?.elapsed_since(&start), InvalidArgument, "TIMING");
    Ok(())
}

fn a_dropped_stream_finishes_its_work() -> Outcome {
    let (stream, other, drops) = (device()?.stream()?, device()?.stream()?, Drops::default());
    let held = hold(&stream)?;
    let buffer = stream.upload(&[1_u32, 2])?;
    stream.retain(Arc::new(drops.token()))?;
    drop(stream);
    assert_fails!(hip::Runtime::get()?.settle(MOMENT), Timeout);
    assert_eq!(drops.now(), 0);
    held.release_soon();
    other.device().synchronize()?;
    assert_eq!((other.download(&buffer)?, drops.settled()?), (vec![1, 2], 1));
    Ok(())
}

fn closing_ends_every_handle() -> Outcome {
    let stream = device()?.stream()?;
    let (buffer, held) = (stream.alloc::<u8>(1)?, hold(&stream)?);
    assert_fails!(stream.clone().close(MOMENT), Timeout, "still running");
    assert_fails!(stream.zero(&buffer), InvalidState, "closed");
    assert_fails!(stream.alloc::<u8>(1), InvalidState, "closed");
    assert_fails!(stream.upload_into(&[1], &buffer), InvalidState, "closed");
    drop(held);
    stream.clone().close(PATIENCE)?;
    assert_fails!(stream.synchronize(), InvalidState, "closed");
    assert_fails!(stream.download(&buffer), InvalidState, "closed");
    assert_fails!(stream.options(), InvalidState, "closed");
    assert_fails!(stream.clone().capture(|_| Ok(())), InvalidState, "closed");
    assert_fails!(device()?.stream()?.wait_stream(&stream), InvalidState, "closed");
    Ok(stream.close(PATIENCE)?)
}

fn threads_share_one_stream() -> Outcome {
    let stream = device()?.stream()?;
    let (kernels, counter) = (Kernels::load(stream.device())?, stream.alloc_zeroed(1)?);
    let work = |id: u32| -> Outcome {
        for round in 0..100 {
            kernels.add(&stream, &counter, 1)?;
            let values = [id, round];
            assert_eq!(stream.download(&stream.upload(&values)?)?, values);
            stream.record_event()?.query()?;
        }
        Ok(())
    };
    thread::scope(|scope| (0..4).for_each(|id| drop(scope.spawn(move || work(id).unwrap()))));
    assert_eq!(stream.download(&counter)?, [400]);
    Ok(())
}

fn a_future_wakes_when_its_event_fires() -> Outcome {
    let stream = device()?.stream()?;
    let held = hold(&stream)?;
    let event = stream.record_event()?;
    let _later = hold(&stream)?;
    let mut context = Context::from_waker(Waker::noop());
    assert!(pin!((&event).into_future()).poll(&mut context).is_pending());
    // It moves to another task after its first poll.
    let mut moved = (&event).into_future();
    assert!(pin!(&mut moved).poll(&mut context).is_pending());
    let task = thread::spawn(|| block_on(moved));
    held.release_soon();
    block_on(async { (&event).await })?;
    assert!(event.query()?);
    Ok(task.join().unwrap()?)
}

fn host_closures_run_in_stream_order() -> Outcome {
    let (stream, seen) = (device()?.stream()?, Arc::new(Mutex::new(Vec::new())));
    let held = hold(&stream)?;
    for index in 0..20 {
        let seen = Arc::clone(&seen);
        stream.run_once_on_host(move || {
            thread::sleep(Duration::from_millis(1));
            seen.lock().unwrap().push(index);
        })?;
    }
    thread::sleep(MOMENT);
    assert!(seen.lock()?.is_empty());
    drop(held);
    stream.synchronize()?;
    assert_eq!(*seen.lock()?, (0..20).collect::<Vec<_>>());
    Ok(())
}

fn a_host_closure_may_drop_but_not_call() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (inner, buffer, event) = (stream.clone(), stream.alloc::<u8>(1)?, stream.record_event()?);
    let capturing = device.stream()?;
    let handles = (
        instantiate(&stream, |cap| cap.zero(&buffer))?,
        Kernels::load(&device)?,
        device.alloc_pinned::<u8>(1)?,
        buffer.device_ptr(&stream)?,
        capturing.begin_capture(hip::CaptureOptions::new())?,
        device.stream()?,
    );
    let (sender, outcomes) = mpsc::channel();
    stream.run_once_on_host(move || {
        let calls = [
            inner.synchronize(),
            inner.zero(&buffer),
            event.synchronize(),
            device.stream().map(drop),
        ];
        drop((handles, buffer, event, inner));
        sender.send(calls).unwrap();
    })?;
    stream.synchronize()?;
    for outcome in outcomes.try_recv()? {
        assert_fails!(outcome, InvalidState, "host closure");
    }
    settle()?;
    Ok(capturing.synchronize()?)
}

fn a_panic_fails_its_stream_and_what_waits_for_it() -> Outcome {
    let device = device()?;
    let (stream, waiter, bystander) = (device.stream()?, device.stream()?, device.stream()?);
    let held = hold(&stream)?;
    let before = stream.record_event()?;
    stream.run_on_host(|| panic!("on purpose"))?;
    let after = stream.record_event()?;
    waiter.wait(&after)?;
    held.release_soon();
    assert_fails!(block_on((&after).into_future()), Aborted, "on purpose", file!());
    assert_fails!(after.query(), Aborted, "on purpose");
    assert_fails!(stream.synchronize(), Aborted, "on purpose");
    assert_fails!(stream.alloc_zeroed::<u8>(1), Aborted, "create a new one");
    assert_fails!(waiter.synchronize(), Aborted, "on purpose");
    assert_fails!(bystander.wait(&after), Aborted, "on purpose");
    before.synchronize()?;
    assert_eq!(bystander.download(&bystander.upload(&[1])?)?, [1]);
    assert_fails!(stream.close(PATIENCE), Aborted, "on purpose");
    drop(waiter);
    settle()?;
    Ok(device.synchronize()?)
}

fn a_panic_spoils_only_later_results() -> Outcome {
    let (stream, other) = (device()?.stream()?, device()?.stream()?);
    let (early, late) = (stream.upload(&[1_u32])?, stream.alloc::<u32>(1)?);
    let (pinned, held) = (device()?.alloc_pinned::<u32>(1)?, hold(&stream)?);
    stream.run_on_host(|| panic!("on purpose"))?;
    stream.copy(&early, &late)?;
    stream.copy(&early, &pinned)?;
    drop(held);
    assert_fails!(pinned.read(), Aborted, "on purpose");
    assert_fails!(other.download(&late), Aborted, "garbage");
    eventually("the stream's work ends", || {
        stream
            .clone()
            .close(PATIENCE)
            .is_err_and(|error| matches!(error.kind(), ErrorKind::Aborted { .. }))
    });
    assert_eq!(other.download(&early)?, [1]);
    Ok(())
}

fn a_panic_in_a_graph_fails_the_graph() -> Outcome {
    let (stream, other) = (device()?.stream()?, device()?.stream()?);
    let buffer = stream.alloc::<u32>(1)?;
    let mut launches = 0;
    let exec = instantiate(&stream, |cap| {
        cap.run_on_host(move || {
            launches += 1;
            assert!(launches < 2, "on purpose");
        })?;
        cap.fill(&buffer, 1)
    })?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&buffer)?, [1]);
    stream.launch_graph(&exec)?;
    assert_fails!(stream.synchronize(), Aborted, "on purpose");
    assert_fails!(other.launch_graph(&exec), Aborted, "on purpose");
    assert_fails!(other.download(&buffer), Aborted, "garbage");
    Ok(other.synchronize()?)
}

fn a_panicking_destructor_stops_no_other_release() -> Outcome {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("on purpose");
        }
    }
    let (stream, drops) = (device()?.stream()?, Drops::default());
    for _ in 0..40 {
        stream.retain(Arc::new(Bomb))?;
        stream.retain(Arc::new(drops.token()))?;
    }
    assert_eq!(drops.settled()?, 40);
    Ok(stream.synchronize()?)
}
