//! A failure reaches all that depends on the failed work, and finished work stays valid.

use std::thread;

use rccl::hip::ext::{self, Sequence};
use rccl::hip::{self, Buffer, Error, Stream};

use crate::harness::{Group, Outcome};
use crate::support::{MOMENT, assert_fails, device, hold};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("safety::failures")
            .case(a_waiter_does_not_vouch_for_work_after_its_event)
            .case(a_failure_travels_along_the_order_of_another_sequence)
            .case(a_past_failure_does_not_spoil_another_sequence)
            .case(a_waiter_survives_if_the_work_was_seen_to_finish)
            .case(a_graph_refuses_an_input_that_was_spoiled_since_its_last_launch)
            .case(a_device_forgets_a_failed_stream_once_it_is_dropped)
            .case(garbage_does_not_pass_through_pinned_memory)
            .case(a_download_sees_a_failure_that_comes_while_it_waits),
    ]
}

/// Enqueues a copy as the next piece of `sequence`, as a collective would be.
fn piece(
    stream: &Stream,
    sequence: &Sequence,
    from: &Buffer<u32>,
    to: &Buffer<u32>,
) -> hip::Result<()> {
    ext::submit(stream, "piece", |work| {
        work.follow(sequence)?;
        work.mark_exactly();
        work.copy_buffer(from, to)
    })
}

/// Two idle streams, and three buffers of one element.
fn fixture() -> Outcome<([Stream; 2], [Buffer<u32>; 3])> {
    let (first, second) = (device()?.stream()?, device()?.stream()?);
    let buffers = [first.upload(&[1])?, first.upload(&[2])?, second.upload(&[3])?];
    first.synchronize().and(second.synchronize())?;
    Ok(([first, second], buffers))
}

fn a_waiter_does_not_vouch_for_work_after_its_event() -> Outcome {
    let ([stream, waiter], [x, y, _]) = fixture()?;
    let sequence = Sequence::collective();
    let first_held = hold(&stream)?;
    piece(&stream, &sequence, &x, &y)?;
    let between = stream.record_event()?;
    let second_held = hold(&stream)?;
    piece(&stream, &sequence, &y, &x)?;

    waiter.wait(&between)?;
    drop(first_held);
    waiter.synchronize()?;
    sequence.fail(Error::aborted("the second piece was stuck"));
    drop(second_held);
    assert_fails!(stream.download(&x), Aborted, "stuck");
    Ok(())
}

fn a_failure_travels_along_the_order_of_another_sequence() -> Outcome {
    let ([first, second], [x, y, z]) = fixture()?;
    let (doomed, healthy) = (Sequence::collective(), Sequence::collective());
    let held = hold(&first)?;
    piece(&first, &doomed, &x, &y)?;
    piece(&first, &healthy, &y, &x)?;
    piece(&second, &healthy, &x, &z)?;
    doomed.fail(Error::aborted("the first piece was stuck"));
    drop(held);
    assert_fails!(second.download(&z), Aborted, "stuck");
    Ok(())
}

fn a_past_failure_does_not_spoil_another_sequence() -> Outcome {
    let ([first, second], [x, y, z]) = fixture()?;
    let (doomed, healthy) = (Sequence::collective(), Sequence::collective());
    let held = hold(&first)?;
    piece(&first, &doomed, &x, &y)?;
    piece(&first, &healthy, &x, &y)?;
    doomed.fail(Error::aborted("the first piece was stuck"));
    assert_fails!(piece(&second, &healthy, &y, &z), Aborted, "garbage");
    piece(&second, &healthy, &x, &z)?;
    drop(held);
    assert_eq!(second.download(&z)?, [1]);
    Ok(())
}

fn a_waiter_survives_if_the_work_was_seen_to_finish() -> Outcome {
    let ([stream, waiter], [x, y, _]) = fixture()?;
    let sequence = Sequence::collective();
    let held = hold(&stream)?;
    piece(&stream, &sequence, &x, &y)?;
    let done = stream.record_event()?;
    waiter.wait(&done)?;
    let waiter_held = hold(&waiter)?;
    // The first stream now depends on the piece twice: as its own, and through the waiter.
    stream.wait_stream(&waiter)?;
    drop(held);
    done.synchronize()?;
    sequence.fail(Error::aborted("after the piece"));
    drop(waiter_held);
    assert_eq!(stream.download(&y)?, [1]);
    Ok(waiter.synchronize()?)
}

fn a_graph_refuses_an_input_that_was_spoiled_since_its_last_launch() -> Outcome {
    let ([first, mut second], [x, y, z]) = fixture()?;
    let exec = second.capture(|cap| cap.copy(&y, &z))?.0.instantiate()?;
    second.launch_graph(&exec).and(second.synchronize())?;
    let (sequence, _held) = (Sequence::collective(), hold(&first)?);
    piece(&first, &sequence, &x, &y)?;
    sequence.fail(Error::aborted("it was stuck"));
    assert_fails!(second.launch_graph(&exec), Aborted, "garbage");
    Ok(())
}

fn a_device_forgets_a_failed_stream_once_it_is_dropped() -> Outcome {
    for _ in 0..50 {
        let (stream, sequence) = (device()?.stream()?, Sequence::new());
        ext::submit(&stream, "piece", |work| work.follow(&sequence))?;
        sequence.fail(Error::aborted("it was stuck"));
        assert_fails!(device()?.synchronize(), Aborted, "stuck");
        drop(stream);
        device()?.synchronize()?;
    }
    Ok(())
}

fn garbage_does_not_pass_through_pinned_memory() -> Outcome {
    let ([first, second], [x, y, z]) = fixture()?;
    let pinned = device()?.alloc_pinned::<u32>(1)?;
    let (sequence, _held) = (Sequence::collective(), hold(&first)?);
    piece(&first, &sequence, &x, &y)?;
    first.copy(&y, &pinned)?;
    sequence.fail(Error::aborted("it was stuck"));
    assert_fails!(second.copy(&pinned, &z), Aborted, "stuck");
    Ok(())
}

fn a_download_sees_a_failure_that_comes_while_it_waits() -> Outcome {
    let ([first, second], [x, ..]) = fixture()?;
    let (sequence, _held, download_held) = (Sequence::collective(), hold(&first)?, hold(&second)?);
    ext::submit(&first, "piece", |work| work.follow(&sequence).and(work.write(&x).map(drop)))?;
    let outcome = thread::scope(|scope| {
        let download = scope.spawn(|| second.download(&x));
        thread::sleep(MOMENT);
        sequence.fail(Error::aborted("it was stuck"));
        drop(download_held);
        download.join().unwrap()
    });
    assert_fails!(outcome, Aborted, "garbage");
    Ok(())
}
