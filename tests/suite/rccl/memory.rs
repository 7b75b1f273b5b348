//! Memory on a device that also runs collectives.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use rccl::hip::{Backend, Buffer, Copy2d, Device, Stream, StreamOptions, VirtualBuffer};
use rccl::{Communicator, CommunicatorOptions, Feature, ReduceOp};

use super::world::{
    assert_works, capture, each_on_a_thread, emulated, fresh, job, local, on_threads, supports,
    threads,
};
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::hip::{HOST_FILLS, foreign_host_memory, has_virtual_memory};
use crate::support::{MOMENT, assert_fails, backend, hold};

const MIB: usize = 1 << 20;

pub fn groups() -> Vec<Group> {
    let small = |topic| emulated(topic).env("HIP_RS_EMULATOR_MEMORY", "2G");
    vec![
        job("memory", 2)
            .case(a_dropped_buffer_does_not_hold_up_a_send)
            .case(scratch_behind_a_collective_does_not_grow_the_pool)
            .case(Case::new(collectives_take_every_kind_of_memory).needs(HOST_FILLS)),
        Group::new("rccl::memory::one_rank")
            .needs(Need::Rccl)
            .needs(Need::Devices(2))
            .case(Case::new(a_graph_takes_host_memory_or_refuses_it).needs(HOST_FILLS)),
        threads("memory", 2)
            .case(Case::new(ranks_may_use_each_others_host_memory).needs(HOST_FILLS))
            .case(Case::new(two_communicators_may_use_foreign_host_memory).needs(HOST_FILLS)),
        small("memory::slow_peer").case(a_slow_peer_only_delays_an_allocation),
        small("memory::own_peer").case(an_allocation_names_a_receive_that_waits_for_its_thread),
        small("memory::library").case(the_library_gets_the_idle_cache),
        small("memory::segments")
            .case(a_smaller_buffer_does_not_keep_a_huge_segment_from_the_library),
        small("memory::from_the_library").case(an_allocation_waits_for_dropped_library_memory),
        small("memory::library_behind_a_peer").case(a_slow_peer_only_delays_the_library),
    ]
}

/// A download that HIP ran on the late rank's null stream could keep that rank from its own work.
fn ranks_may_use_each_others_host_memory() -> Outcome {
    on_threads(2, |comm, stream| {
        let (own, other) = (comm.device(), Device::new(1 - comm.rank())?);
        let (x, y) = (other.alloc_pinned::<u32>(4)?, own.alloc_pinned::<u32>(4)?);
        let (x, y) = (x.device_view(own), y.device_view(own));
        let sum = || comm.all_reduce(&stream, &y, &x, ReduceOp::Sum);
        stream.fill(&y, 1)?;
        sum()?;
        let exec = capture(&stream, sum)?;
        for step in 0..8 {
            if step as usize % 2 == comm.rank() {
                thread::sleep(MOMENT);
            }
            stream.upload_into(&[step; 4], &y)?;
            if step < 4 { sum() } else { stream.launch_graph(&exec) }?;
            assert_eq!(stream.download(&x)?, [2 * step; 4]);
        }
        if backend() != Backend::Nvidia {
            let counts = [1, 3];
            let refused =
                comm.all_gather_uneven(&stream, &y.slice(..counts[comm.rank()])?, &x, &counts);
            assert_fails!(refused, Unsupported, "allocate that memory on the stream's device");
            let (ones, zeros) = (stream.upload(&[1_u32; 4])?, stream.alloc_zeroed(4)?);
            let mut group = rccl::Group::new();
            for (from, to) in [(&ones, &zeros), (&y, &x)] {
                group.send(&comm, &stream, from, comm.rank())?;
                group.recv(&comm, &stream, to, comm.rank())?;
            }
            assert_fails!(group.launch(), Unsupported, "host memory");
            assert_eq!(stream.download(&zeros)?, [0; 4]);
        }
        assert_works(&comm, &stream)
    })
}

/// Each rank has a stream for each communicator. Rank 1 enqueues on the second one only after it has
/// a result of the first, and by then rank 0 has enqueued copies behind its second sum.
fn two_communicators_may_use_foreign_host_memory() -> Outcome {
    let options = CommunicatorOptions::new();
    let ranks = local(2, &options)?.into_iter().zip(local(2, &options)?);
    let ready = Barrier::new(2);
    each_on_a_thread(ranks, |((first, first_stream), (second, _))| {
        let own = first.device();
        // Streams of one priority can share a hardware queue.
        let second_stream = own.stream_with(StreamOptions::new().priority(-1))?;
        let (comms, streams) = ([&first, &second], [&first_stream, &second_stream]);
        let view = || foreign_host_memory(own, 4).map(Option::unwrap);
        let (sums, results) = ([view()?, view()?], [view()?, view()?]);
        let sum = |side: usize| {
            comms[side].all_reduce_in_place(streams[side], &sums[side], ReduceOp::Sum)?;
            streams[side].copy(&sums[side], &results[side])
        };
        let mut execs = Vec::new();
        for (side, stream) in streams.into_iter().enumerate() {
            sum(side)?;
            stream.synchronize()?;
            execs.push(capture(stream, || sum(side))?);
        }
        for step in 1..=4 {
            ready.wait();
            let start = |side: usize| {
                streams[side].upload_into(&[step + 10 * side as u32; 4], &sums[side])?;
                if step % 2 == 0 { streams[side].launch_graph(&execs[side]) } else { sum(side) }
            };
            start(0)?;
            if first.rank() == 0 {
                start(1)?;
            }
            assert_eq!(first_stream.download(&results[0])?, [2 * step; 4]);
            ready.wait();
            if first.rank() == 1 {
                start(1)?;
            }
            assert_eq!(second_stream.download(&results[1])?, [2 * step + 20; 4]);
        }
        Ok(())
    })
}

/// With one rank, RCCL captures a plain copy.
fn a_graph_takes_host_memory_or_refuses_it() -> Outcome {
    let own = Device::new(0)?;
    let comm = Communicator::init_all(std::slice::from_ref(&own))?.remove(0);
    let mut stream = own.stream()?;
    for homes in [[0, 1], [0, 0], [1, 0], [1, 1]] {
        let pinned = |home| Device::new(home)?.alloc_pinned::<u32>(3);
        let (input, output) =
            (pinned(homes[0])?.device_view(&own), pinned(homes[1])?.device_view(&own));
        let captured = stream.capture(|stream| {
            stream.fill(&input, 7)?;
            comm.all_reduce(stream, &input, &output, ReduceOp::Sum)
        });
        if backend() != Backend::Nvidia && homes != [0, 0] {
            assert_fails!(captured, Unsupported, "memory of device 1 on a stream of device 0");
            assert_fails!(comm.all_reduce(&stream, &input, &output, ReduceOp::Sum), Unsupported);
            for refused in [
                comm.gather(&stream, &input, &output, 0),
                comm.scatter(&stream, &input, &output, 0),
                comm.all_to_all(&stream, &input, &output),
                comm.all_to_all_uneven(&stream, &input, &[3], &output, &[3]),
            ] {
                assert_fails!(refused, Unsupported, "host memory");
            }
            comm.all_reduce_in_place(&stream, &input, ReduceOp::Sum)?;
            continue;
        }
        stream.launch_graph(&captured?.0.instantiate()?)?;
        assert_eq!(stream.download(&output)?, [7; 3]);
    }
    Ok(())
}

fn collectives_take_every_kind_of_memory() -> Outcome {
    let (comm, stream) = fresh()?;
    let device = comm.device();
    let (registered, managed) = (device.register_host(vec![0_u32; 4])?, device.alloc_managed(4)?);
    let mut buffers = vec![
        device.alloc_pinned(4)?.device_view(device),
        registered.device_view(device),
        managed.device_view(device),
        device.alloc_fine_grained(4)?,
    ];
    if has_virtual_memory() {
        // It lies across two pages.
        let mut cache = VirtualBuffer::new(device, MIB)?;
        cache.resize(MIB / 2 + 2)?;
        buffers.push(cache.buffer().slice(MIB / 2 - 2..)?);
    }
    for x in &buffers {
        let sum = || comm.all_reduce_in_place(&stream, x, ReduceOp::Sum);
        stream.fill(x, comm.rank() as u32 + 1)?;
        sum()?;
        stream.launch_graph(&capture(&stream, sum)?)?;
        assert_eq!(stream.download(x)?, [6; 4]);
    }
    comm.all_reduce(&stream, &buffers[1], &buffers[2], ReduceOp::Sum)?;
    assert_eq!([&*managed.read()?, &*registered.read()?], [[12; 4], [6; 4]]);
    Ok(())
}

/// Past a bound, a pool that grew would lend that memory again, along with a wait for the collective.
fn scratch_behind_a_collective_does_not_grow_the_pool() -> Outcome {
    const LEN: usize = MIB / size_of::<u32>();
    let (comm, stream) = fresh()?;
    comm.barrier(&stream)?;
    let (near, far) = (stream.alloc::<u32>(2 * LEN)?, foreign_host_memory(comm.device(), LEN)?);
    let (pinned, data) = (comm.device().alloc_pinned::<u32>(LEN)?, vec![7; LEN]);
    let step = || {
        stream.upload_2d(&data, &near, Copy2d::new(2, LEN / 2).destination_pitch(LEN))?;
        far.iter().try_for_each(|far| stream.copy(&pinned, far))
    };
    // Pinning more memory for uploads could wait for the collective.
    let held = hold(&stream)?;
    (0..9).try_for_each(|_| step())?;
    drop(held);
    stream.synchronize()?;
    if comm.rank() == 0 {
        comm.stream_barrier(&stream)?;
        step()?;
        let reserved = comm.device().pool_stats()?.bytes_reserved;
        (0..8).try_for_each(|_| step())?;
        assert_eq!(comm.device().pool_stats()?.bytes_reserved, reserved);
        // The scratch could not make room for this, so it must not wait for the barrier.
        comm.device().set_pool_limit(Some(reserved))?;
        let refused = stream.alloc::<u8>(reserved);
        comm.device().set_pool_limit(None)?;
        assert_fails!(refused, OutOfMemory);
    }
    place().barrier()?;
    if comm.rank() == 1 {
        comm.stream_barrier(&stream)?;
    }
    assert_eq!(stream.download(&near.slice(LEN..LEN + 2)?)?, [7; 2]);
    Ok(())
}

/// Fills the device with cache, in segments of 64 MiB.
fn fill_cache(stream: &Stream) -> Outcome {
    let mut buffers: Vec<Buffer<u8>> = Vec::new();
    while stream.device().memory_info()?.free >= 64 * MIB {
        buffers.push(stream.alloc(64 * MIB)?);
    }
    Ok(())
}

/// A pipeline stage posts its receive early, and sends on another stream.
fn a_dropped_buffer_does_not_hold_up_a_send() -> Outcome {
    let ((forward, main), (backward, sender)) = (fresh()?, fresh()?);
    let gradient = main.alloc_zeroed::<u32>(256)?;
    for step in 1..=3 {
        if forward.rank() == 0 {
            // The first step connects the peers, and so cannot post early.
            if step > 1 {
                let dropped = main.alloc::<u32>(256)?;
                backward.recv(&main, &gradient, 1)?;
                if step > 2 {
                    main.copy(&gradient, &dropped)?;
                }
            }
            let activation = main.alloc::<u32>(256)?;
            sender.fill(&activation, step)?;
            forward.send(&sender, &activation, 1)?;
            if step == 1 {
                backward.recv(&main, &gradient, 1)?;
                main.copy(&gradient, &main.alloc(256)?)?;
            }
        } else {
            forward.recv(&main, &gradient, 0)?;
            backward.send(&main, &gradient, 0)?;
        }
        assert_eq!(main.download(&gradient)?, [step; 256]);
        sender.synchronize()?;
    }
    Ok(())
}

fn a_slow_peer_only_delays_an_allocation() -> Outcome {
    on_threads(2, |comm, stream| {
        assert_works(&comm, &stream)?;
        let x = stream.upload(&[1_u32])?;
        if comm.rank() == 0 {
            fill_cache(&stream)?;
        } else {
            // Longer than any wait that has a limit.
            thread::sleep(Duration::from_secs(12));
        }
        comm.all_reduce_in_place(&stream, &x, ReduceOp::Sum)?;
        assert_eq!(stream.alloc::<u8>(512 * MIB)?.len(), 512 * MIB);
        assert_eq!(stream.download(&x)?, [2]);
        Ok(())
    })
}

fn an_allocation_names_a_receive_that_waits_for_its_thread() -> Outcome {
    let ranks = local(2, &CommunicatorOptions::new())?;
    let [(server, inbox), (client, outbox)] = &ranks[..] else {
        return Err("not two ranks".into());
    };
    let (request, message) = (inbox.alloc::<u32>(1)?, outbox.upload(&[5_u32])?);
    let mut group = rccl::Group::new();
    group.recv(server, inbox, &request, 1)?;
    group.send(client, outbox, &message, 0)?;
    group.launch()?;
    inbox.synchronize()?;

    server.recv(inbox, &request, 1)?;
    fill_cache(inbox)?;
    let other = inbox.device().stream()?;
    assert_eq!(other.alloc::<u8>(64 * MIB)?.len(), 64 * MIB);
    assert_fails!(other.alloc::<u8>(512 * MIB), OutOfMemory, "collective", "recv at", file!());
    client.send(outbox, &message, 0)?;
    assert_eq!(other.alloc::<u8>(512 * MIB)?.len(), 512 * MIB);
    assert_eq!(inbox.download(&request)?, [5]);
    Ok(())
}

fn the_library_gets_the_idle_cache() -> Outcome {
    assert!(supports(Feature::Allocator));
    let (comm, stream): (Communicator, _) = local(1, &CommunicatorOptions::new())?.remove(0);
    fill_cache(&stream)?;
    // Work that is still running holds the last of it.
    let (busy, held) = (stream.alloc::<u8>(64 * MIB)?, crate::support::hold(&stream)?);
    stream.zero(&busy.slice(..1)?)?;
    drop(busy);
    held.release_soon();
    let bytes = stream.device().pool_stats()?.bytes_reserved;
    assert_eq!(comm.alloc::<u8>(bytes)?.len(), bytes);
    Ok(())
}

fn a_smaller_buffer_does_not_keep_a_huge_segment_from_the_library() -> Outcome {
    let (comm, stream) = local(1, &CommunicatorOptions::new())?.remove(0);
    drop(stream.alloc::<u8>(1200 * MIB)?);
    let _smaller = stream.alloc::<u8>(300 * MIB)?;
    assert_eq!(comm.alloc::<u8>(1500 * MIB)?.len(), 1500 * MIB);
    let _larger = stream.alloc::<u8>(1200 * MIB)?;
    assert_fails!(comm.alloc::<u8>(1000 * MIB), Library, &format!("{} are in use", 1500 * MIB));
    Ok(())
}

/// That memory cannot be freed until rank 1 has joined the sum.
fn an_allocation_waits_for_dropped_library_memory() -> Outcome {
    on_threads(2, |comm, stream| {
        assert_works(&comm, &stream)?;
        let (x, large) = (stream.upload(&[1_u32])?, comm.alloc::<u8>(1200 * MIB)?);
        if comm.rank() == 1 {
            thread::sleep(Duration::from_secs(3));
        }
        comm.all_reduce_in_place(&stream, &x, ReduceOp::Sum)?;
        drop(large);
        assert_eq!(stream.alloc::<u8>(1200 * MIB)?.len(), 1200 * MIB);
        assert_eq!(stream.download(&x)?, [2]);
        Ok(())
    })
}

/// The cache cannot be freed until rank 1 has joined a collective of another communicator.
fn a_slow_peer_only_delays_the_library() -> Outcome {
    let options = CommunicatorOptions::new();
    let ranks = local(2, &options)?.into_iter().zip(local(2, &options)?);
    each_on_a_thread(ranks, |((comm, stream), (slow, its_stream))| {
        assert_works(&slow, &its_stream)?;
        let (x, y) = (stream.upload(&[comm.rank() as u32])?, its_stream.upload(&[1_u32])?);
        let behind_a_slow_peer = || -> Outcome {
            if comm.rank() == 0 {
                let mut cache = Vec::new();
                while stream.device().memory_info()?.free >= 2 * MIB {
                    cache.push(stream.alloc::<u8>(2 * MIB)?);
                }
            } else {
                thread::sleep(Duration::from_secs(1));
            }
            Ok(slow.all_reduce_in_place(&its_stream, &y, ReduceOp::Sum)?)
        };
        behind_a_slow_peer()?;
        let child = comm.split(0, 0)?.ok_or("no child")?;
        assert_works(&child, &stream)?;
        behind_a_slow_peer()?;
        match comm.rank() {
            0 => comm.recv(&stream, &x, 1)?,
            _ => comm.send(&stream, &x, 0)?,
        }
        assert_eq!((stream.download(&x)?, its_stream.download(&y)?), (vec![1], vec![4]));
        Ok(())
    })
}
