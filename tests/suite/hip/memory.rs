//! The caching pool, and views of buffers.

use std::thread;

use rccl::hip::{self, DType, Device, ErrorKind, Stream};

use crate::harness::{Group, Outcome};
use crate::support::{Kernels, MOMENT, assert_fails, device, hold, settle};

const MIB: usize = 1 << 20;

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::memory")
            .case(statistics_follow_allocations_and_trim)
            .case(the_limit_holds_and_the_cache_makes_way)
            .case(an_allocation_waits_for_memory_that_work_holds)
            .case(running_out_leaves_the_device_and_a_capture_usable)
            .case(sizes_that_overflow_are_refused)
            .case(alignment_beyond_the_pools_is_refused)
            .case(recycled_memory_is_zeroed_on_request)
            .case(a_block_is_reused_at_once_on_its_own_stream)
            .case(a_block_that_another_stream_uses_is_not_reused)
            .case(another_stream_waits_for_a_blocks_earlier_owner)
            .case(a_buffer_outlives_its_stream)
            .case(views_share_memory_and_keep_it)
            .case(bad_views_are_refused)
            .case(threads_trade_buffers_between_streams),
    ]
}

fn empty_pool() -> Outcome<(Device, Stream)> {
    let device = device()?;
    settle()?;
    device.trim_pool()?;
    assert_eq!(device.pool_stats()?.bytes_reserved, 0);
    Ok((device.clone(), device.stream()?))
}

fn statistics_follow_allocations_and_trim() -> Outcome {
    let (device, stream) = empty_pool()?;
    let (small, large) = (stream.alloc::<u8>(1)?, stream.alloc_zeroed::<u8>(5 * MIB)?);
    let full = device.pool_stats()?;
    assert_eq!((full.allocations, full.bytes_in_use, full.segments), (2, 5 * MIB + 256, 2));
    assert!(
        full.bytes_reserved >= full.bytes_in_use && full.peak_bytes_reserved >= full.bytes_reserved
    );
    assert_eq!((small.address() % 256, large.address() % 256), (0, 0));
    assert_eq!(device.trim_pool()?, 0);

    drop(large);
    assert_eq!(device.pool_stats()?.bytes_reserved, full.bytes_reserved);
    let (freed, after) = (device.trim_pool()?, device.pool_stats()?);
    assert!(freed >= 5 * MIB);
    assert_eq!((after.allocations, after.bytes_in_use, after.segments), (1, 256, 1));
    assert_eq!(after.bytes_reserved, full.bytes_reserved - freed);
    assert_eq!(after.peak_bytes_reserved, full.peak_bytes_reserved);
    Ok(())
}

fn the_limit_holds_and_the_cache_makes_way() -> Outcome {
    let (device, stream) = empty_pool()?;
    let other = device.stream()?;
    device.set_pool_limit(Some(16 * MIB))?;
    let first = stream.alloc_zeroed::<u8>(10 * MIB)?;
    let error = assert_fails!(other.alloc::<u8>(10 * MIB), OutOfMemory, "limit of 16777216");
    assert!(
        matches!(error.kind(), ErrorKind::OutOfMemory { requested, device: Some(0), .. } if *requested == 10 * MIB)
    );
    drop(first);
    // A small buffer must not pin a segment that takes up the whole limit.
    let buffers = (other.alloc::<u8>(4 * MIB)?, stream.alloc::<u8>(4 * MIB)?);
    drop(buffers);
    let _whole = other.alloc::<u8>(16 * MIB)?;
    let stats = device.pool_stats()?;
    assert_eq!((stats.bytes_reserved, stats.limit), (16 * MIB, Some(16 * MIB)));
    device.set_pool_limit(None)?;
    assert_eq!(stream.alloc::<u8>(20 * MIB)?.len(), 20 * MIB);
    Ok(())
}

fn an_allocation_waits_for_memory_that_work_holds() -> Outcome {
    let (device, stream) = empty_pool()?;
    let other = device.stream()?;
    device.set_pool_limit(Some(8 * MIB))?;
    let (buffer, held) = (stream.alloc::<u8>(8 * MIB)?, hold(&other)?);
    other.fill(&buffer, 1)?;
    drop(buffer);
    held.release_soon();
    let again = stream.alloc_zeroed::<u8>(8 * MIB)?;
    other.synchronize()?;
    assert!(stream.download(&again)? == vec![0; 8 * MIB]);
    Ok(device.set_pool_limit(None)?)
}

fn running_out_leaves_the_device_and_a_capture_usable() -> Outcome {
    let (device, mut stream) = empty_pool()?;
    let (total, kept) = (device.properties()?.total_memory, stream.upload(&[1_u32])?);
    // Only the driver can tell that the first does not fit.
    assert_fails!(stream.alloc::<u8>(total), OutOfMemory, &total.to_string());
    assert_fails!(stream.alloc::<u8>(isize::MAX as usize), OutOfMemory);
    assert_fails!(device.alloc_pinned::<u8>(isize::MAX as usize), OutOfMemory);
    let (graph, ()) = stream.capture(|cap| {
        assert_fails!(cap.alloc::<u8>(total), OutOfMemory);
        cap.fill(&kept, 2)
    })?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&kept)?, [2]);
    Ok(())
}

fn sizes_that_overflow_are_refused() -> Outcome {
    let stream = device()?.stream()?;
    let wraps_to_eight = (1 << 61) + 1;
    assert_fails!(stream.alloc::<u64>(wraps_to_eight), InvalidArgument, "overflows");
    assert_fails!(stream.alloc_dyn(DType::F64, wraps_to_eight), InvalidArgument, "overflows");
    assert_fails!(
        stream.device().alloc_pinned::<u64>(wraps_to_eight),
        InvalidArgument,
        "overflows"
    );
    assert_fails!(stream.alloc::<u8>(usize::MAX), InvalidArgument, "overflows");
    assert_fails!(stream.alloc::<()>(1), InvalidArgument, "no size");
    Ok(())
}

fn alignment_beyond_the_pools_is_refused() -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(C, align(512))]
    struct Page([u8; 512]);
    // SAFETY: it is bytes with no padding.
    unsafe impl hip::bytemuck::Zeroable for Page {}
    // SAFETY: as above.
    unsafe impl hip::Pod for Page {}
    assert_fails!(device()?.stream()?.alloc::<Page>(1), InvalidArgument, "256 bytes, not 512");
    Ok(())
}

fn recycled_memory_is_zeroed_on_request() -> Outcome {
    let stream = device()?.stream()?;
    let address = stream.upload(&[u32::MAX; 100])?.address();
    let zeroed = stream.alloc_zeroed::<u32>(100)?;
    assert_eq!((zeroed.address(), stream.download(&zeroed)?), (address, vec![0; 100]));
    Ok(())
}

fn a_block_is_reused_at_once_on_its_own_stream() -> Outcome {
    let stream = device()?.stream()?;
    let results = stream.alloc::<u32>(3)?;
    let held = hold(&stream)?;
    let mut addresses = Vec::new();
    for (value, result) in (1..).zip(results.chunks(1)?) {
        let scratch = stream.alloc(1)?;
        stream.fill(&scratch, value)?;
        stream.copy(&scratch, &result)?;
        addresses.push(scratch.address());
    }
    drop(held);
    assert_eq!(
        (stream.download(&results)?, &addresses[..]),
        (vec![1, 2, 3], &[addresses[0]; 3][..])
    );
    Ok(())
}

fn a_block_that_another_stream_uses_is_not_reused() -> Outcome {
    let (home, other) = (device()?.stream()?, device()?.stream()?);
    let (source, result) = (home.upload(&[1_u32; 64])?, other.alloc::<u32>(64)?);
    home.synchronize()?;
    let held = hold(&other)?;
    other.copy(&source, &result)?;
    drop(source);
    thread::sleep(MOMENT);
    let later = home.upload(&[2_u32; 64])?;
    assert_eq!(home.download(&later)?, [2; 64]);
    assert_eq!(home.device().pool_stats()?.allocations, 3);
    drop(held);
    assert_eq!(other.download(&result)?, [1; 64]);
    Ok(())
}

fn another_stream_waits_for_a_blocks_earlier_owner() -> Outcome {
    let (home, mut other) = (device()?.stream()?, device()?.stream()?);
    for is_captured in [false, true] {
        let (old, held) = (home.alloc::<u32>(64)?, hold(&home)?);
        home.fill(&old, 1)?;
        let address = old.address();
        drop(old);
        let new = home.alloc::<u32>(64)?;
        assert_eq!(new.address(), address);
        held.release_soon();
        if is_captured {
            let (graph, ()) = other.capture(|cap| cap.fill(&new, 2))?;
            other.launch_graph(&graph.instantiate()?)?;
        } else {
            other.fill(&new, 2)?;
        }
        home.device().synchronize()?;
        assert_eq!(other.download(&new)?, [2; 64]);
        drop(new);
        settle()?;
    }
    Ok(())
}

fn a_buffer_outlives_its_stream() -> Outcome {
    let device = device()?;
    let buffer = device.stream()?.upload(&[1_u32, 2])?;
    settle()?;
    device.trim_pool()?;
    // This one inherits the heap that the buffer lies in.
    let heir = device.stream()?;
    let neighbour = heir.upload(&[3_u32, 4])?;
    assert_eq!((heir.download(&buffer)?, heir.download(&neighbour)?), (vec![1, 2], vec![3, 4]));
    Ok(())
}

fn views_share_memory_and_keep_it() -> Outcome {
    let stream = device()?.stream()?;
    let whole = stream.upload(&[0_u32, 1, 2, 3, 4])?;
    let ((head, tail), chunks) = (whole.split_at(2)?, whole.chunks(2)?);
    assert_eq!(chunks.iter().map(hip::Buffer::len).collect::<Vec<_>>(), [2, 2, 1]);
    assert!(
        head.overlaps(&chunks[0]) && !head.overlaps(&tail) && !whole.overlaps(&whole.slice(1..1)?)
    );
    stream.fill(&chunks[1].to_bytes().cast::<u16>()?.slice(..1)?, 9)?;
    let floats = tail.cast_dyn(DType::F32)?.downcast::<f32>()?;
    stream.fill(&floats.slice(2..)?, 1.0)?;
    drop((whole, head, chunks, floats));
    let _later = stream.alloc_zeroed::<u32>(5)?;
    assert_eq!(stream.download(&tail)?, [9, 3, 1.0_f32.to_bits()]);
    Ok(())
}

fn bad_views_are_refused() -> Outcome {
    let bytes = device()?.stream()?.alloc::<u8>(10)?;
    assert_fails!(bytes.slice(4..11), InvalidArgument, "4..11", "10 elements");
    assert_fails!(bytes.slice(11..), InvalidArgument);
    assert_fails!(bytes.slice(..=usize::MAX), InvalidArgument);
    assert_fails!(bytes.split_at(11), InvalidArgument);
    assert_fails!(bytes.chunks(0), InvalidArgument, "at least one");
    assert_fails!(bytes.cast::<u32>(), InvalidArgument, "10 bytes");
    assert_fails!(bytes.slice(1..9)?.cast::<u32>(), InvalidArgument, "alignment");
    assert_fails!(bytes.slice(1..9)?.cast_dyn(DType::BF16), InvalidArgument, "alignment");
    assert_fails!(bytes.cast::<()>(), InvalidArgument, "no size");
    assert_fails!(bytes.to_dyn().downcast::<i8>(), InvalidArgument, "holds u8");
    Ok(())
}

/// Each thread hands its buffers to the next, which uses and drops them. The emulator sees any race.
fn threads_trade_buffers_between_streams() -> Outcome {
    const THREADS: usize = 3;
    let (device, kernels) = (device()?, Kernels::load(&device()?)?);
    let (mut senders, receivers): (Vec<_>, Vec<_>) =
        (0..THREADS).map(|_| std::sync::mpsc::channel()).unzip();
    senders.rotate_left(1);
    thread::scope(|scope| {
        for (sender, receiver) in senders.into_iter().zip(receivers) {
            let (device, kernels) = (&device, &kernels);
            let trade = move || -> Outcome {
                let mut stream = device.stream()?;
                let total = stream.alloc_zeroed::<u32>(1)?;
                for round in 0..200 {
                    let own = stream.alloc::<u32>(1 + round % 7 * 100)?;
                    stream.fill(&own, round as u32)?;
                    sender.send((own, stream.record_event()?))?;
                    let (given, is_ready) = receiver.recv()?;
                    stream.wait(&is_ready)?;
                    kernels.fold(&stream, &total, &given.slice(given.len() - 1..)?)?;
                    if round % 50 == 49 {
                        let next = device.stream()?;
                        next.wait_stream(&stream)?;
                        stream = next;
                    }
                }
                assert_eq!(stream.download(&total)?, [(0..200).fold(0, |s, t| (3 * s + t) % 1009)]);
                Ok(())
            };
            scope.spawn(move || trade().unwrap());
        }
    });
    Ok(())
}
