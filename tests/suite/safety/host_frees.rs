//! Freeing host memory leaves alone what another thread allocates at the same addresses.
//!
//! HIP frees such an address once for each device. The stand-in devices pause between those frees.

use std::thread;
use std::time::Duration;

use rccl::Communicator;
use rccl::hip::{Buffer, Result, Stream};

use crate::harness::{Case, Group, Machine, Need, Outcome};
use crate::support::{PATIENCE, device, settle};

const LARGE: usize = 8 << 20;
const PAGE: usize = 1024;

pub fn groups() -> Vec<Group> {
    let ending = |case: Case| case.needs(Need::Rccl);
    vec![
        Group::new("safety::host_frees")
            .needs(Need::That("stand-in devices", Machine::has_stand_in_devices))
            .needs(Need::Devices(2))
            .env("NULLGPU_HOST_FREE_PAUSE_MS", 10)
            .case(host_memory_goes_back_to_the_system)
            .case(a_free_of_pinned_memory_spares_new_buffers)
            .case(ending(Case::new(the_end_of_a_communicator_spares_new_buffers))),
    ]
}

fn host_memory_goes_back_to_the_system() -> Outcome {
    let device = device()?;
    let (pinned, managed) =
        (device.alloc_pinned::<u32>(LARGE)?, device.alloc_managed::<u32>(LARGE)?);
    let starts = [pinned.read()?.as_ptr(), managed.read()?.as_ptr()];
    // SAFETY: it only looks the addresses up.
    let is_mapped = |start: *const u32| unsafe {
        libc::msync(start.cast_mut().cast(), 4 * LARGE, libc::MS_ASYNC) == 0
    };
    assert_eq!(starts.map(is_mapped), [true; 2]);
    drop((pinned, managed));
    settle()?;
    device.trim_pool()?;
    assert_eq!(starts.map(is_mapped), [false; 2]);
    Ok(())
}

fn a_free_of_pinned_memory_spares_new_buffers() -> Outcome {
    let device = device()?;
    for _ in 0..4 {
        drop(device.alloc_pinned::<u32>(LARGE)?);
        allocate_during(|| device.trim_pool().map(drop), |stream| stream.alloc(LARGE))?;
    }
    Ok(())
}

fn the_end_of_a_communicator_spares_new_buffers() -> Outcome {
    let device = device()?;
    let comm = Communicator::init_all(std::slice::from_ref(&device))?.remove(0);
    // These fill the gaps that were there before, which the system would hand out first.
    let _fillers =
        (0..200).map(|_| device.alloc_fine_grained::<u32>(PAGE)).collect::<Result<Vec<_>>>()?;
    allocate_during(|| comm.close(PATIENCE), |_| device.alloc_fine_grained(PAGE))
}

/// Allocates while `free` runs on another thread, and then checks that each buffer still works.
fn allocate_during(
    free: impl FnOnce() -> Result<()> + Send,
    allocate: impl Fn(&Stream) -> Result<Buffer<u32>>,
) -> Outcome {
    let (stream, mut buffers) = (device()?.stream()?, Vec::new());
    thread::scope(|scope| {
        let freeing = scope.spawn(free);
        while !freeing.is_finished() && buffers.len() < 800 {
            buffers.push(allocate(&stream)?.slice(..1)?);
            thread::sleep(Duration::from_millis(2));
        }
        freeing.join().unwrap()
    })?;
    for (value, buffer) in (0..).zip(&buffers) {
        stream.upload_into(&[value], buffer)?;
    }
    for (value, buffer) in (0..).zip(&buffers) {
        assert_eq!(stream.download(buffer)?, [value]);
    }
    Ok(())
}
