//! Idle memory goes to whoever needs it, and its reuse adds no wait for a collective.

use std::{iter, thread};

use rccl::hip::ext::{self, Sequence};
use rccl::hip::{self, Buffer, CaptureOptions, Device, Error, Stream, emulator};

use super::instantiate;
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{MOMENT, PATIENCE, assert_fails, device, eventually, hold, settle};

const MIB: usize = 1 << 20;
const PINNED_LIMIT: usize = 256 * MIB;

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::idle_memory")
            .case(each_stream_and_graph_takes_only_what_it_needs)
            .case(a_small_buffer_does_not_pin_a_huge_dropped_one)
            .case(segments_and_blocks_change_streams_behind_a_collective)
            .case(a_block_is_not_lent_while_work_uses_it)
            .case(a_request_waits_for_a_lent_block_to_go_back)
            .case(a_graph_pool_gives_up_the_scratch_of_dropped_graphs)
            .case(a_hopeless_request_does_not_wait_for_a_collective)
            .case(a_failed_collective_ends_the_wait_for_memory)
            .case(a_new_buffer_does_not_wait_for_a_collective)
            .case(past_the_bound_a_new_buffer_waits_and_is_right)
            .case(threads_take_turns_with_all_of_the_memory)
            .case(random_requests_on_a_full_device_never_overlap),
        Group::new("hip::idle_memory::counts")
            .needs(Need::Emulator)
            .case(a_loop_ahead_of_its_collectives_stops_growing)
            .case(shrinking_never_waits_for_foreign_work)
            .case(a_wait_that_the_user_made_is_not_repeated)
            .case(the_pinned_cache_keeps_its_limit_behind_a_collective)
            .case(idle_staging_counts_as_pinned_cache)
            .case(Case::new(too_many_views_are_an_error).leaking()),
    ]
}

/// An empty pool with a limit, which is lifted on drop.
pub(super) struct Limited(pub(super) Device);

pub(super) fn limited(bytes: usize) -> Outcome<Limited> {
    let device = device()?;
    // A first hold or fill may load code, which must not wait for a hold.
    let stream = device.stream()?;
    drop(hold(&stream)?);
    stream.fill(&stream.alloc::<u32>(1)?, 0x0102_0304)?;
    stream.fill(&stream.alloc::<u8>(1)?, 1)?;
    drop(stream);
    settle()?;
    device.trim_pool()?;
    assert_eq!(device.pool_stats()?.bytes_reserved, 0);
    device.set_pool_limit(Some(bytes))?;
    Ok(Limited(device))
}

impl Drop for Limited {
    fn drop(&mut self) {
        self.0.set_pool_limit(None).unwrap();
    }
}

/// Puts a collective on the stream that ends when the first result is dropped.
pub(super) fn stuck_collective(stream: &Stream) -> Outcome<(impl Sized + Send + use<>, Sequence)> {
    let sequence = Sequence::collective();
    ext::submit(stream, "stuck", |work| work.follow(&sequence))?;
    let held = hold(stream)?;
    // The hold comes second, or the work before the collective would include it.
    ext::submit(stream, "stuck", |work| work.follow(&sequence))?;
    Ok((held, sequence))
}

pub(super) fn last_byte(stream: &Stream, buffer: &Buffer<u8>) -> hip::Result<u8> {
    Ok(stream.download(&buffer.slice(buffer.len() - 1..)?)?[0])
}

fn each_stream_and_graph_takes_only_what_it_needs() -> Outcome {
    let Limited(device) = &limited(64 * MIB)?;
    let streams = (0..8).map(|_| device.stream()).collect::<hip::Result<Vec<_>>>()?;
    let own: hip::Result<Vec<_>> = streams.iter().map(|one| one.alloc::<u8>(8 * MIB)).collect();
    drop(own?);
    let capture = |len| streams[0].clone().capture(|cap| cap.alloc_zeroed::<u8>(len));
    drop((0..8).map(|_| capture(8 * MIB)).collect::<hip::Result<Vec<_>>>()?);
    // More pools than there is room for segments.
    let small = (0..100).map(|_| capture(1000)).collect::<hip::Result<Vec<_>>>()?;
    assert_eq!(device.pool_stats()?.allocations, small.len());
    Ok(())
}

fn a_small_buffer_does_not_pin_a_huge_dropped_one() -> Outcome {
    for small in [4, 2 * MIB, 10 * MIB] {
        let Limited(device) = &limited(400 * MIB)?;
        let stream = device.stream()?;
        drop(stream.alloc::<u8>(180 * MIB)?);
        let _kept = stream.alloc::<u8>(small)?;
        assert_eq!(stream.alloc::<u8>(380 * MIB)?.len(), 380 * MIB);
    }
    Ok(())
}

fn segments_and_blocks_change_streams_behind_a_collective() -> Outcome {
    let Limited(device) = &limited(64 * MIB)?;
    let (inbox, mut other) = (device.stream()?, device.stream()?);
    let (whole, split) = (inbox.alloc_zeroed::<u8>(16 * MIB)?, inbox.alloc::<u8>(48 * MIB)?);
    drop(split);
    let kept = inbox.alloc::<u8>(24 * MIB)?;
    inbox.fill(&kept, 1)?;
    inbox.synchronize()?;
    let (held, _) = stuck_collective(&inbox)?;
    drop(whole);

    let taken = [other.alloc::<u8>(16 * MIB)?, other.alloc(12 * MIB)?, other.alloc(100)?];
    let (graph, output) = other.capture(|cap| cap.alloc_zeroed::<u8>(8 * MIB))?;
    (2..).zip(&taken).try_for_each(|(value, buffer)| other.fill(buffer, value))?;
    other.synchronize_timeout(PATIENCE)?;
    assert_eq!(device.pool_stats()?.bytes_reserved, 64 * MIB);
    drop(held);
    other.launch_graph(&graph.instantiate()?)?;
    for (value, buffer) in (0..).zip([&output, &kept].into_iter().chain(&taken)) {
        assert_eq!(last_byte(&other, buffer)?, value);
    }
    // What was lent goes back, and is whole again.
    drop((graph, output, kept, taken));
    assert_eq!(inbox.alloc::<u8>(64 * MIB)?.len(), 64 * MIB);
    Ok(())
}

fn a_block_is_not_lent_while_work_uses_it() -> Outcome {
    let Limited(device) = &limited(16 * MIB)?;
    let (home, other) = (device.stream()?, device.stream()?);
    drop(home.alloc::<u8>(16 * MIB)?);
    let (_kept, busy) = (home.alloc::<u8>(8 * MIB)?, home.alloc::<u8>(8 * MIB)?);
    let held = hold(&home)?;
    home.fill(&busy, 1)?;
    drop(busy);
    held.release_soon();
    let taken = other.alloc_zeroed::<u8>(8 * MIB)?;
    device.synchronize()?;
    assert_eq!(last_byte(&other, &taken)?, 0);
    Ok(())
}

fn a_request_waits_for_a_lent_block_to_go_back() -> Outcome {
    for is_behind_a_collective in [false, true] {
        let Limited(device) = &limited(16 * MIB)?;
        let (home, other) = (device.stream()?, device.stream()?);
        drop(home.alloc::<u8>(16 * MIB)?);
        let (kept, lent) = (home.alloc::<u8>(4 * MIB)?, other.alloc::<u8>(4 * MIB)?);
        let held = hold(&other)?;
        if is_behind_a_collective {
            ext::submit(&other, "stuck", |work| work.follow(&Sequence::collective()))?;
        }
        other.fill(&lent, 1)?;
        drop((kept, lent));
        held.release_soon();
        assert_eq!(home.alloc::<u8>(16 * MIB)?.len(), 16 * MIB);
    }
    Ok(())
}

fn a_graph_pool_gives_up_the_scratch_of_dropped_graphs() -> Outcome {
    let Limited(device) = &limited(40 * MIB)?;
    let (mut stream, options) =
        (device.stream()?, CaptureOptions::new().pool(&device.graph_pool()));
    let mut capture = |len| {
        stream.capture_with(options.clone(), |cap| {
            let (output, scratch) = (cap.alloc::<u8>(1)?, cap.alloc::<u8>(len)?);
            cap.fill(&scratch, 7)?;
            cap.copy(&scratch.slice(len - 1..)?, &output).map(|()| output)
        })
    };
    let (large, (small, output)) = (capture(32 * MIB)?, capture(8 * MIB)?);
    assert_fails!(stream.alloc::<u8>(24 * MIB), OutOfMemory);
    drop(large);
    let taken = stream.alloc_zeroed::<u8>(24 * MIB)?;
    stream.launch_graph(&small.instantiate()?)?;
    assert!(stream.download(&taken)?.iter().all(|&byte| byte == 0));
    drop((small, taken));
    let _all_but_the_output = stream.alloc_zeroed::<u8>(38 * MIB)?;
    assert_eq!(stream.download(&output)?, [7]);
    Ok(())
}

fn a_hopeless_request_does_not_wait_for_a_collective() -> Outcome {
    let Limited(device) = &limited(16 * MIB)?;
    let stream = device.stream()?;
    let _live = stream.alloc::<u8>(12 * MIB)?;
    drop(stream.alloc::<u8>(2 * MIB)?);
    let _stuck = stuck_collective(&stream)?;
    assert_fails!(stream.alloc::<u8>(8 * MIB), OutOfMemory, "12582912 in use");
    Ok(())
}

fn a_failed_collective_ends_the_wait_for_memory() -> Outcome {
    let Limited(device) = &limited(16 * MIB)?;
    let (inbox, stream) = (device.stream()?, device.stream()?);
    drop((stream.alloc::<u8>(8 * MIB)?, stream.alloc::<u8>(8 * MIB)?));
    let (held, sequence) = stuck_collective(&inbox)?;
    thread::scope(|scope| {
        let waiter = scope.spawn(|| stream.alloc::<u8>(16 * MIB));
        thread::sleep(4 * MOMENT);
        assert!(!waiter.is_finished());
        sequence.fail(Error::aborted("it was stuck"));
        drop(held);
        assert_eq!(waiter.join().unwrap()?.len(), 16 * MIB);
        Ok(())
    })
}

/// The collective is a receive, whose peer answers only after it has had the other stream's result.
fn a_new_buffer_does_not_wait_for_a_collective() -> Outcome {
    for (len, is_used, is_captured) in [
        (1000, false, false),
        (1000, true, false),
        (1000, true, true),
        (100 * MIB, true, false),
        (100 * MIB, false, true),
    ] {
        let Limited(device) = &limited(400 * MIB)?;
        let (main, sender) = (device.stream()?, device.stream()?);
        let (before, dropped) = (main.alloc_zeroed::<u8>(len)?, main.alloc::<u8>(len)?);
        let (held, _) = stuck_collective(&main)?;
        if is_used {
            main.fill(&dropped, 1)?;
        }
        drop((before, dropped));
        let new = [main.alloc::<u8>(len)?, main.alloc(len)?];
        let fill = |stream: &Stream| new.iter().try_for_each(|buffer| stream.fill(buffer, 2));
        let exec = is_captured.then(|| instantiate(&sender, |_| fill(&sender))).transpose()?;
        exec.as_ref().map_or_else(|| fill(&sender), |exec| sender.launch_graph(exec))?;
        sender.synchronize_timeout(PATIENCE)?;
        drop(held);
        main.synchronize()?;
        assert_eq!((last_byte(&main, &new[0])?, last_byte(&main, &new[1])?), (2, 2));
    }
    Ok(())
}

fn past_the_bound_a_new_buffer_waits_and_is_right() -> Outcome {
    let Limited(device) = &limited(8 * MIB)?;
    let (main, other) = (device.stream()?, device.stream()?);
    let dropped = main.alloc::<u8>(8 * MIB)?;
    let (held, _) = stuck_collective(&main)?;
    main.fill(&dropped, 1)?;
    drop(dropped);
    let new = main.alloc::<u8>(8 * MIB)?;
    // The capture does not wait. Its launch does.
    let exec = instantiate(&other, |cap| cap.fill(&new, 2))?;
    other.launch_graph(&exec)?;
    assert_fails!(other.synchronize_timeout(MOMENT), Timeout);
    drop(held);
    assert_eq!(last_byte(&other, &new)?, 2);
    Ok(())
}

/// Each request needs the other thread's cache to be freed or lent, and never more than there is.
fn threads_take_turns_with_all_of_the_memory() -> Outcome {
    let Limited(device) = &limited(64 * MIB)?;
    let turn = std::sync::Mutex::new(());
    let take_turns = |sizes: [usize; 3]| -> Outcome {
        let stream = device.stream()?;
        for size in sizes.into_iter().cycle().take(60) {
            let alone = turn.lock()?;
            stream.zero(&stream.alloc::<u8>(size * MIB)?.slice(..1)?)?;
            drop(alone);
            device.trim_pool()?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| take_turns([40, 64, 2]));
        take_turns([30, 50, 60]).and(other.join().unwrap())
    })
}

/// How much ever smaller requests get, down to the pool's granule.
fn bytes_available(stream: &Stream) -> usize {
    let take_all = |shift: u32| iter::from_fn(move || stream.alloc::<u8>(1 << shift).ok());
    let taken: Vec<_> = (8..24).rev().flat_map(take_all).collect();
    taken.iter().map(|buffer| buffer.len()).sum()
}

fn random_requests_on_a_full_device_never_overlap() -> Outcome {
    const LIMIT: usize = 24 * MIB;
    let Limited(device) = &limited(LIMIT)?;
    let mut streams = [device.stream()?, device.stream()?, device.stream()?];
    let (mut live, mut state) = (Vec::<(Buffer<u8>, u8)>::new(), 1_u64);
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let (mut refusals, sequence) = (0, Sequence::collective());
    for step in 0..1500 {
        let stream = &mut streams[below(3)];
        match below(20) {
            0 => *stream = device.stream()?,
            1 | 2 => ext::submit(stream, "collective", |work| work.follow(&sequence))?,
            _ => {}
        }
        let len = 1 + below(64 << (step % 18));
        match stream.alloc::<u8>(len) {
            Ok(buffer) => {
                assert!(live.iter().all(|(other, _)| !other.overlaps(&buffer)));
                stream.fill(&buffer.slice(len - 1..)?, step as u8)?;
                live.push((buffer, step as u8));
            }
            Err(error) => {
                assert_fails!(Err::<(), _>(error), OutOfMemory);
                refusals += 1;
                settle()?;
                // Waiting would not have helped, and no byte is out of reach.
                assert_fails!(stream.alloc::<u8>(len), OutOfMemory);
                let held: usize = live.iter().map(|one| one.0.len().next_multiple_of(256)).sum();
                assert_eq!(held + bytes_available(stream), LIMIT, "at step {step}");
                for _ in 0..live.len().div_ceil(2) {
                    let (buffer, value) = live.swap_remove(below(live.len()));
                    assert_eq!(last_byte(stream, &buffer)?, value);
                }
            }
        }
        if below(3) == 0 && !live.is_empty() {
            live.swap_remove(below(live.len()));
        }
    }
    assert!(refusals > 0, "the pool was never full");
    drop(live);
    assert_eq!(streams[0].alloc::<u8>(LIMIT)?.len(), LIMIT);
    Ok(())
}

fn calls_of(name: &str, work: impl FnOnce() -> Outcome) -> Outcome<u64> {
    let before = emulator::call_counts_on_this_thread();
    work()?;
    let calls = emulator::call_counts_on_this_thread().since(&before);
    Ok(calls.iter().filter(|call| call.0.contains(name)).map(|call| call.1).sum())
}

fn a_loop_ahead_of_its_collectives_stops_growing() -> Outcome {
    for len in [300_000, 3 * MIB / 2, 40 * MIB] {
        let Limited(device) = &limited(usize::MAX)?;
        let stream = device.stream()?;
        let (_held, sequence) = stuck_collective(&stream)?;
        let step = || {
            let buffer = stream.alloc::<u8>(len)?;
            ext::submit(&stream, "sum", |work| work.write(&buffer).and(work.follow(&sequence)))
        };
        (0..8).try_for_each(|_| step())?;
        let reserved = device.pool_stats()?.bytes_reserved;
        assert!(reserved <= (4 * len).max(70 * MIB), "{reserved} bytes for buffers of {len}");
        assert_eq!(calls_of("Malloc", || Ok((0..100).try_for_each(|_| step())?))?, 0);
    }
    Ok(())
}

fn shrinking_never_waits_for_foreign_work() -> Outcome {
    let Limited(device) = &limited(usize::MAX)?;
    let (stream, foreign) = (device.stream()?, device.stream()?);
    let held = emulator::hold_stream(foreign.as_raw())?;
    let before = emulator::call_counts();
    (1..4).try_for_each(|step| stream.alloc::<u8>(step * 20 * MIB).map(drop))?;
    assert!(emulator::call_counts().since(&before).iter().all(|call| call.0 != "hipFree"));
    drop(held);
    foreign.synchronize()?;
    drop(stream.alloc::<u8>(80 * MIB)?);
    eventually("the pool has shrunk", || device.pool_stats().unwrap().bytes_reserved == 80 * MIB);
    Ok(())
}

fn a_wait_that_the_user_made_is_not_repeated() -> Outcome {
    let (home, other) = (device()?.stream()?, device()?.stream()?);
    let _held = hold(&home)?;
    for (is_ordered, waits) in [(true, 0), (false, 1)] {
        drop(home.alloc_zeroed::<u32>(1)?);
        let recycled = home.alloc::<u32>(1)?;
        if is_ordered {
            other.wait_stream(&home)?;
        }
        assert_eq!(calls_of("WaitEvent", || Ok(other.zero(&recycled)?))?, waits);
    }
    Ok(())
}

fn the_pinned_cache_keeps_its_limit_behind_a_collective() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (held, _) = stuck_collective(&stream)?;
    for size in (2..=40).step_by(2).chain([100, 7, 200, 1]) {
        drop(device.alloc_pinned::<u8>(size * MIB)?);
        assert!(emulator::resources().pinned_bytes <= PINNED_LIMIT, "after {size} MiB");
    }
    // What is dropped cannot be unpinned yet, so the next request that needs more waits.
    drop(device.alloc_pinned::<u8>(PINNED_LIMIT + MIB)?);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| device.alloc_pinned::<u8>(PINNED_LIMIT + 4 * MIB).map(drop));
        thread::sleep(4 * MOMENT);
        assert!(!waiter.is_finished());
        drop(held);
        waiter.join().unwrap()
    })?;
    settle()?;
    assert!(emulator::resources().pinned_bytes <= PINNED_LIMIT);
    Ok(())
}

fn idle_staging_counts_as_pinned_cache() -> Outcome {
    let device = device()?;
    let streams = (0..10).map(|_| device.stream()).collect::<hip::Result<Vec<_>>>()?;
    let (data, mut holds) = (vec![1_u8; 2 * MIB], Vec::new());
    for stream in &streams {
        let buffer = stream.alloc::<u8>(data.len())?;
        holds.push(hold(stream)?);
        (0..15).try_for_each(|_| stream.upload_into(&data, &buffer))?;
    }
    assert!(emulator::resources().pinned_bytes > PINNED_LIMIT);
    drop(holds);
    eventually("the limit holds", || emulator::resources().pinned_bytes <= PINNED_LIMIT);
    device.trim_pool()?;
    assert_eq!(emulator::resources().pinned_bytes, 0);
    Ok(())
}

/// It caps the process's address space for good.
fn too_many_views_are_an_error() -> Outcome {
    let stream = device()?.stream()?;
    let buffer = stream.alloc::<u8>(1 << 30)?;
    let pages: u64 =
        std::fs::read_to_string("/proc/self/statm")?.split(' ').next().ok_or("")?.parse()?;
    // SAFETY: it takes any name.
    let bytes = pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.cast_unsigned() + (512 << 20);
    // SAFETY: the limit is a live local.
    let status = unsafe {
        libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes })
    };
    assert_eq!(status, 0);
    assert_fails!(buffer.chunks(1), OutOfMemory, "1073741824 views");
    assert_fails!(stream.download(&buffer), OutOfMemory, "1073741824");
    assert_eq!(buffer.chunks(MIB)?.len(), 1024);
    Ok(())
}
