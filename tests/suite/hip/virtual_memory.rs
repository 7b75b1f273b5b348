//! Memory that grows and shrinks in place, and the other memory that bypasses the pool.

use std::panic;

use rccl::hip::{Attribute, Backend, Copy2d, Device, LaunchConfig, VirtualBuffer};

use super::instantiate;
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{Kernels, MOMENT, assert_fails, assert_same, backend, device, hold, settle};

const MIB: usize = 1 << 20;
/// The elements in a page of the default size.
const PAGE: usize = 2 * MIB / size_of::<u32>();

const VIRTUAL_MEMORY: Need = Need::That("virtual memory", |_| has_virtual_memory());
/// Other programs can use a real GPU's memory meanwhile.
const OWN_DEVICE: Need = Need::That("a device that only this test uses", |machine| {
    machine.backend() == Backend::Emulator || machine.has_stand_in_devices()
});

pub fn has_virtual_memory() -> bool {
    !super::is_before_hip_7()
        && Device::new(0).and_then(|device| device.attribute(Attribute::VirtualMemory)).unwrap()
            != 0
}

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::virtual_memory")
            .needs(VIRTUAL_MEMORY)
            .case(it_grows_in_place_and_work_crosses_pages)
            .case(views_and_graphs_keep_their_pages)
            .case(pages_outlive_work_that_reaches_them_by_address)
            .case(a_failed_write_is_known_at_every_length)
            .case(bad_sizes_are_refused)
            .case(Case::new(peers_reach_it).needs(Need::Devices(2))),
        Group::new("hip::virtual_memory::small_device")
            .needs(VIRTUAL_MEMORY)
            .needs(OWN_DEVICE)
            .env("HIP_RS_EMULATOR_MEMORY", "256M")
            .env("NULLGPU_MEMORY_MIB", 256)
            .case(it_shares_the_device_with_the_pool),
        Group::new("hip::virtual_memory::absent")
            .needs(Need::That("no virtual memory", |_| !has_virtual_memory()))
            .case(it_is_unsupported),
        Group::new("hip::coherent").case(fine_grained_and_uncached_memory_are_buffers),
    ]
}

fn it_grows_in_place_and_work_crosses_pages() -> Outcome {
    let (device, stream, kernels) = (device()?, device()?.stream()?, Kernels::load(&device()?)?);
    // Far more than any device holds.
    let mut cache = VirtualBuffer::<u32>::new(&device, 1 << 36)?;
    let address = cache.buffer().address();
    assert_eq!((cache.len(), cache.capacity(), cache.mapped_bytes()), (0, 1 << 36, 0));
    let mut expected: Vec<u32> = Vec::new();
    for (len, pages) in [(5, 1), (PAGE, 1), (PAGE + 1, 2), (2 * PAGE + 9, 3)] {
        let old = cache.len();
        cache.resize(len)?;
        assert_eq!((cache.buffer().address(), cache.mapped_bytes()), (address, pages * 2 * MIB));
        expected.extend(old as u32..len as u32);
        stream.upload_into(&expected[old..], &cache.buffer().slice(old..)?)?;
    }
    assert_same(&stream.download(&stream.duplicate(cache.buffer())?)?, &expected);

    let [first, second] =
        [PAGE, 2 * PAGE].map(|edge| cache.buffer().slice(edge - 2..edge + 2).unwrap());
    let work = || {
        stream.fill(&first, 7)?;
        kernels.add(&stream, &first, 1)?;
        stream.copy(&first, &second)?;
        kernels.add(&stream, &second, 1)?;
        stream.copy_2d(&second, &first, Copy2d::new(2, 1).destination_pitch(3))
    };
    work()?;
    assert_eq!([stream.download(&first)?, stream.download(&second)?], [[9, 8, 8, 9], [9; 4]]);
    stream.zero(cache.buffer())?;
    stream.launch_graph(&instantiate(&stream, |_| work())?)?;
    assert_eq!([stream.download(&first)?, stream.download(&second)?], [[9, 8, 8, 9], [9; 4]]);
    Ok(())
}

fn views_and_graphs_keep_their_pages() -> Outcome {
    let (stream, mut cache) =
        (device()?.stream()?, VirtualBuffer::<u32>::new(&device()?, 4 * PAGE)?);
    let settled = |cache: &VirtualBuffer<u32>| settle().map(|()| cache.mapped_bytes() / (2 * MIB));
    let result = stream.alloc::<u32>(1)?;
    cache.resize(2 * PAGE)?;
    let exec =
        instantiate(&stream, |cap| cap.copy(&cache.buffer().slice(2 * PAGE - 1..)?, &result))?;
    cache.resize(3 * PAGE)?;
    let view = cache.buffer().slice(3 * PAGE - 1..)?;
    cache.resize(4 * PAGE)?;
    stream.fill(cache.buffer(), 6)?;

    cache.resize(1)?;
    assert_eq!((settled(&cache)?, stream.download(&view)?), (3, vec![6]));
    drop(view);
    assert_eq!(settled(&cache)?, 2);
    stream.launch_graph(&exec)?;
    drop(exec);
    assert_eq!((settled(&cache)?, stream.download(&result)?), (1, vec![6]));

    // Pages that were given back come again, and so do those that are still on their way.
    for value in 0..4 {
        cache.resize(4 * PAGE)?;
        stream.fill(&cache.buffer().slice(1..)?, value)?;
        assert_eq!(stream.download(&cache.buffer().slice(4 * PAGE - 1..)?)?, [value]);
        cache.resize(1)?;
    }
    let last = cache.buffer().clone();
    drop(cache);
    settle()?;
    assert_eq!(stream.download(&last)?, [6]);
    Ok(())
}

fn pages_outlive_work_that_reaches_them_by_address() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let mut cache = VirtualBuffer::<u32>::new(&device()?, 2 * PAGE)?;
    cache.resize(2 * PAGE)?;
    let (state, held) = (stream.upload(&[0_u32])?, {
        stream.fill(cache.buffer(), 5)?;
        stream.synchronize()?;
        hold(&stream)?
    });
    let mut launch = stream.kernel(kernels.function("fold"));
    launch.arg(&state).arg(cache.buffer().address() + 2 * MIB);
    // SAFETY: the kernel uses one element at each address, and was enqueued before the shrink.
    unsafe { launch.launch(LaunchConfig::new(1, 1)) }?;
    cache.resize(0)?;
    std::thread::sleep(MOMENT);
    assert_eq!(cache.mapped_bytes(), 4 * MIB);
    drop(held);
    assert_eq!(stream.download(&state)?, [5]);
    settle()?;
    assert_eq!(cache.mapped_bytes(), 0);
    Ok(())
}

fn a_failed_write_is_known_at_every_length() -> Outcome {
    let (failing, other) = (device()?.stream()?, device()?.stream()?);
    let mut cache = VirtualBuffer::<u32>::new(&device()?, 3 * PAGE)?;
    cache.resize(1)?;
    let before = cache.buffer().clone();
    cache.resize(PAGE + 1)?;
    other.zero(cache.buffer())?;
    other.synchronize()?;
    let held = hold(&failing)?;
    failing.run_on_host(|| panic::resume_unwind(Box::new("on purpose")))?;
    failing.zero(cache.buffer())?;
    drop(held);
    assert_fails!(failing.synchronize(), Aborted);
    cache.resize(3 * PAGE)?;
    for buffer in [&before, cache.buffer()] {
        assert_fails!(other.download(&buffer.slice(..1)?), Aborted, "on purpose", "garbage");
    }
    Ok(())
}

fn bad_sizes_are_refused() -> Outcome {
    let device = device()?;
    assert_fails!(VirtualBuffer::<u32>::new(&device, usize::MAX / 2), InvalidArgument, "overflows");
    assert_fails!(VirtualBuffer::<u8>::new(&device, 1 << 62), OutOfMemory, "addresses");
    for page_size in [0, usize::MAX] {
        assert_fails!(
            VirtualBuffer::<u8>::with_page_size(&device, 1, page_size),
            InvalidArgument,
            "a page"
        );
    }
    let mut none = VirtualBuffer::<u8>::new(&device, 0)?;
    assert_fails!(none.resize(1), InvalidArgument, "capacity of 0");

    let mut huge = VirtualBuffer::<u8>::with_page_size(&device, 1 << 40, 3 * MIB + 1)?;
    assert!((3 * MIB + 1..=4 * MIB).contains(&huge.page_size()));
    huge.resize(10)?;
    assert_fails!(huge.buffer().export_ipc(), InvalidArgument, "virtual memory cannot be exported");
    assert_fails!(huge.resize(1 << 40), OutOfMemory);
    settle()?;
    assert_eq!((huge.len(), huge.mapped_bytes()), (10, huge.page_size()));
    Ok(())
}

fn peers_reach_it() -> Outcome {
    let (own, peer) = (Device::new(0)?, Device::new(1)?);
    let (stream, mut cache) = (peer.stream()?, VirtualBuffer::<u32>::new(&own, 2 * PAGE)?);
    cache.resize(2 * PAGE)?;
    let (edge, numbers) = (cache.buffer().slice(PAGE - 1..=PAGE)?, stream.upload(&[1, 2])?);
    stream.copy_peer(&numbers, &edge)?;
    peer.enable_peer_access(&own)?;
    Kernels::load(&peer)?.add(&stream, &edge, 10)?;
    stream.copy_peer(&edge, &numbers)?;
    assert_eq!(stream.download(&numbers)?, [11, 12]);
    Ok(())
}

fn it_shares_the_device_with_the_pool() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let mut cache = VirtualBuffer::<u8>::with_page_size(&device, 1 << 30, 16 * MIB)?;
    // Each fits only once the last has gone back to the driver.
    for _ in 0..2 {
        drop(stream.alloc::<u8>(160 * MIB)?);
        cache.resize(160 * MIB)?;
        cache.resize(0)?;
        drop(device.alloc_fine_grained::<u8>(160 * MIB)?);
        drop(device.alloc_fine_grained::<u8>(160 * MIB)?);
    }
    let _kept = stream.alloc::<u8>(160 * MIB)?;
    cache.resize(1)?;
    stream.fill(cache.buffer(), 3)?;
    assert_fails!(cache.resize(160 * MIB), OutOfMemory);
    assert_fails!(device.alloc_fine_grained::<u8>(160 * MIB), OutOfMemory);
    settle()?;
    assert_eq!((cache.mapped_bytes(), stream.download(cache.buffer())?), (16 * MIB, vec![3]));
    Ok(())
}

fn fine_grained_and_uncached_memory_are_buffers() -> Outcome {
    let (device, stream, kernels) = (device()?, device()?.stream()?, Kernels::load(&device()?)?);
    let (mut buffers, uncached) =
        (vec![device.alloc_fine_grained::<u32>(3)?], device.alloc_uncached(3));
    if backend() == Backend::Nvidia {
        assert_fails!(uncached, Unsupported, "uncached memory");
    } else {
        buffers.push(uncached?);
    }
    assert_eq!(device.pool_stats()?.allocations, 0);
    for x in buffers {
        let result = stream.alloc::<u32>(3)?;
        stream.upload_into(&[1, 2, 3], &x)?;
        let exec = instantiate(&stream, |cap| kernels.add(cap, &x, 10))?;
        let held = hold(&stream)?;
        stream.launch_graph(&exec)?;
        stream.copy(&x, &result)?;
        drop((x, exec));
        held.release_soon();
        assert_eq!(stream.download(&result)?, [11, 12, 13]);
    }
    assert!(device.alloc_fine_grained::<u8>(0)?.is_empty());
    assert_fails!(device.alloc_fine_grained::<u8>(1 << 50), OutOfMemory);
    Ok(())
}

fn it_is_unsupported() -> Outcome {
    assert_fails!(VirtualBuffer::<u8>::new(&device()?, MIB), Unsupported, "virtual memory");
    Ok(())
}
