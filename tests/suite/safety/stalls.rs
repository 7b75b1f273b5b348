//! Nothing waits inside the driver for work that waits for another rank.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rccl::hip::ext::{self, Sequence};
use rccl::hip::{Error, Stream};

use crate::harness::{Group, Outcome};
use crate::support::{MOMENT, PATIENCE, assert_fails, device, eventually, hold};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("safety::stalls")
            .case(a_backlog_waits_where_a_failure_can_end_it)
            .case(polling_leaves_room_in_the_backlog)
            .case(nothing_waits_for_a_collective_that_came_later)
            .case(a_trim_neither_frees_nor_lends_behind_a_collective),
    ]
}

/// Makes the stream's work so far count as a collective.
fn collective(stream: &Stream) -> Outcome<Sequence> {
    let sequence = Sequence::collective();
    ext::submit(stream, "collective", |work| work.follow(&sequence))?;
    Ok(sequence)
}

fn a_backlog_waits_where_a_failure_can_end_it() -> Outcome {
    let stream = device()?.stream()?;
    let _held = hold(&stream)?;
    let (sequence, admitted) = (collective(&stream)?, AtomicUsize::new(0));
    let submit = |_| ext::submit(&stream, "more", |_| Ok(admitted.fetch_add(1, Ordering::SeqCst)));
    let outcome = thread::scope(|scope| {
        let submitter = scope.spawn(|| (0..1000).try_for_each(|call| submit(call).map(drop)));
        eventually("the backlog is full", || admitted.load(Ordering::SeqCst) >= 500);
        thread::sleep(MOMENT);
        sequence.fail(Error::aborted("it was stuck"));
        submitter.join().unwrap()
    });
    assert!(admitted.into_inner() <= 512);
    assert_fails!(outcome, Aborted, "stuck");
    Ok(())
}

fn polling_leaves_room_in_the_backlog() -> Outcome {
    let stream = device()?.stream()?;
    let held = hold(&stream)?;
    collective(&stream)?;
    for _ in 0..1000 {
        assert!(!stream.query()?);
        assert_fails!(stream.synchronize_timeout(Duration::ZERO), Timeout);
        assert_fails!(stream.device().synchronize_timeout(Duration::ZERO), Timeout);
    }
    (0..400).try_for_each(|_| ext::submit(&stream, "more", |_| Ok(())))?;
    drop(held);
    stream.synchronize_timeout(PATIENCE)?;
    assert!(stream.query()?);
    Ok(())
}

/// In a pipeline, the peer answers the collective only after it has had what these waits lead to.
fn nothing_waits_for_a_collective_that_came_later() -> Outcome {
    let device = device()?;
    let (stream, other) = (device.stream()?, device.stream()?);
    // A first hold or fill may load code, which must not wait for a hold.
    drop(hold(&stream)?);
    let (pinned, x) = (device.alloc_pinned::<u32>(1)?, other.alloc_zeroed::<u32>(1)?);
    other.fill(&x, 1)?;
    assert_eq!(other.download(&x)?, [1]);

    stream.copy(&x, &pinned)?;
    drop(stream.alloc_zeroed::<u32>(1)?);
    let recycled = stream.alloc::<u32>(1)?;
    collective(&stream)?;
    let _held = hold(&stream)?;

    other.fill(&recycled, 7)?;
    other.synchronize_timeout(PATIENCE)?;
    assert_eq!(*pinned.read()?, [1]);
    Ok(())
}

fn a_trim_neither_frees_nor_lends_behind_a_collective() -> Outcome {
    const SIZE: usize = 4 << 20;
    let device = device()?;
    let (stream, idle) = (device.stream()?, device.stream()?);
    let takers = [device.stream()?, device.stream()?];
    let (in_use, unused) = (stream.alloc::<u8>(SIZE)?, idle.alloc::<u8>(SIZE)?);
    let address = in_use.address();
    let held = hold(&stream)?;
    collective(&stream)?;
    stream.zero(&in_use)?;
    drop((in_use, unused));

    assert_eq!(device.trim_pool()?, 0);
    let taken = [takers[0].alloc::<u8>(SIZE)?, takers[1].alloc(SIZE)?];
    assert!(taken.iter().all(|buffer| buffer.address() != address));
    drop((taken, held));
    assert!(device.trim_pool()? >= 2 * SIZE);
    Ok(())
}
