//! A free leaves alone what another thread allocates at the same addresses.
//!
//! HIP acts on some addresses after it has given them back. The stand-in devices pause in between.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;
use std::{ptr, thread};

use rccl::Communicator;
use rccl::hip::ext::{self, sys::hipError_t};
use rccl::hip::{Buffer, IpcHandle, Result, Runtime, VirtualBuffer};

use crate::harness::{Case, Group, Machine, Need, Outcome, place};
use crate::hip::has_virtual_memory;
use crate::rccl::world::{assert_works, each_on_a_thread, with_stream};
use crate::support::{MOMENT, PATIENCE, device, settle};

const LARGE: usize = 2 << 20;
const PAGE: usize = 1024;
const MOST_ALLOCATIONS: usize = 500;

pub fn groups() -> Vec<Group> {
    let group = |name| {
        Group::new(name)
            .needs(Need::That("stand-in devices", Machine::has_stand_in_devices))
            .needs(Need::Devices(2))
            .env("NULLGPU_FREE_PAUSE_MS", 10)
    };
    let virtual_memory = Need::That("virtual memory", |_| has_virtual_memory());
    vec![
        group("safety::address_reuse")
            .case(host_memory_goes_back_to_the_system)
            .case(a_free_of_pinned_memory_spares_new_buffers)
            .case(a_free_of_managed_memory_spares_new_buffers)
            .case(Case::new(a_free_of_addresses_spares_new_reservations).needs(virtual_memory))
            .case(Case::new(the_end_of_a_communicator_spares_new_buffers).needs(Need::Rccl))
            .case(Case::new(frees_spare_new_buffers_beside_busy_communicators).needs(Need::Rccl)),
        group("safety::address_reuse::processes")
            .ranks(2)
            .case(closing_an_import_spares_new_buffers),
    ]
}

fn host_memory_goes_back_to_the_system() -> Outcome {
    const MARK: [u8; 16] = *b"still this data.";
    let (device, memory) = (device()?, File::open("/proc/self/mem")?);
    let (pinned, managed) = (device.alloc_pinned(LARGE)?, device.alloc_managed(LARGE)?);
    let starts = [pinned.write()?, managed.write()?].map(|mut bytes| {
        bytes[..MARK.len()].copy_from_slice(&MARK);
        bytes.as_ptr().addr() as u64
    });
    let is_there = |start| {
        let mut found = [0; MARK.len()];
        memory.read_exact_at(&mut found, start).is_ok() && found == MARK
    };
    assert_eq!(starts.map(is_there), [true; 2]);
    drop((pinned, managed));
    settle()?;
    device.trim_pool()?;
    assert_eq!(starts.map(is_there), [false; 2]);
    Ok(())
}

fn a_free_of_addresses_spares_new_reservations() -> Outcome {
    let device = device()?;
    let (stream, reserve) = (device.stream()?, || VirtualBuffer::new(&device, LARGE));
    for _ in 0..4 {
        let first = reserve()?;
        for mut pages in allocate_during(|| release(first), reserve)? {
            pages.resize(1)?;
            stream.fill(pages.buffer(), 7_u32)?;
            assert_eq!(stream.download(pages.buffer())?, [7]);
        }
        settle()?;
    }
    Ok(())
}

fn closing_an_import_spares_new_buffers() -> Outcome {
    let device = device()?;
    let own = device.alloc_fine_grained::<u32>(LARGE)?;
    let handles = place().exchange(&own.export_ipc()?.to_bytes())?;
    let handle = IpcHandle::from_bytes(&handles[1 - place().rank])?;
    for _ in 0..4 {
        // SAFETY: the other rank keeps its buffer until the barrier.
        let imported = unsafe { Buffer::import_ipc(&device, &handle) }?;
        check(&allocate_during(|| release(imported), || device.alloc_fine_grained(LARGE))?)?;
    }
    place().barrier()
}

fn a_free_of_pinned_memory_spares_new_buffers() -> Outcome {
    let device = device()?;
    for _ in 0..4 {
        let stream = device.stream()?;
        drop(device.alloc_pinned::<u32>(LARGE)?);
        check(&allocate_during(|| device.trim_pool().map(drop), || stream.alloc(LARGE))?)?;
    }
    Ok(())
}

fn a_free_of_managed_memory_spares_new_buffers() -> Outcome {
    let device = device()?;
    for _ in 0..4 {
        let managed = device.alloc_managed::<u32>(LARGE)?;
        check(&allocate_during(|| release(managed), || device.alloc_fine_grained(LARGE))?)?;
    }
    Ok(())
}

fn frees_spare_new_buffers_beside_busy_communicators() -> Outcome {
    let create = || with_stream(Communicator::init_all(&[device()?])?.remove(0));
    let busy = [create()?, create()?];
    thread::scope(|scope| {
        let frees = scope.spawn(|| {
            a_free_of_pinned_memory_spares_new_buffers()?;
            a_free_of_managed_memory_spares_new_buffers()?;
            the_end_of_a_communicator_spares_new_buffers()
        });
        each_on_a_thread(&busy, |(comm, stream)| {
            while !frees.is_finished() {
                assert_works(comm, stream)?;
                thread::sleep(MOMENT / 10);
            }
            Ok(())
        })?;
        frees.join().unwrap()
    })
}

fn the_end_of_a_communicator_spares_new_buffers() -> Outcome {
    let device = device()?;
    let comm = Communicator::init_all(std::slice::from_ref(&device))?.remove(0);
    // These fill the gaps that were there before, which the system would hand out first.
    let _fillers =
        (0..200).map(|_| device.alloc_fine_grained::<u32>(PAGE)).collect::<Result<Vec<_>>>()?;
    check(&allocate_during(|| comm.close(PATIENCE), || device.alloc_fine_grained(PAGE))?)
}

fn release<T>(value: T) -> Result<()> {
    drop(value);
    settle()
}

/// Allocates while `free` runs on another thread.
fn allocate_during<T>(
    free: impl FnOnce() -> Result<()> + Send,
    allocate: impl Fn() -> Result<T>,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let (freeing, mut allocated) = (scope.spawn(free), vec![allocate()?]);
        while !freeing.is_finished() && allocated.len() < MOST_ALLOCATIONS {
            thread::sleep(Duration::from_millis(2));
            allocated.push(allocate()?);
        }
        freeing.join().unwrap().map(|()| allocated)
    })
}

/// Each buffer has memory of its own, which the driver still knows.
fn check(buffers: &[Buffer<u32>]) -> Outcome {
    let stream = device()?.stream()?;
    for (value, buffer) in (0..).zip(buffers) {
        stream.upload_into(&[value], &buffer.slice(..1)?)?;
    }
    let find_range = ext::functions(Runtime::get()?).hipMemGetAddressRange.unwrap();
    for (value, buffer) in (0..).zip(buffers) {
        assert_eq!(stream.download(&buffer.slice(..1)?)?, [value]);
        let (mut start, mut size) = (ptr::null_mut(), 0);
        let address = ptr::without_provenance_mut(buffer.address());
        // SAFETY: it only looks the address up, and the outputs are live locals.
        let status = unsafe { find_range(&raw mut start, &raw mut size, address) };
        // HIP puts an unknown address in a range that covers all memory.
        assert!(status == hipError_t::hipSuccess && size < usize::MAX, "buffer {value} is lost");
    }
    Ok(())
}
