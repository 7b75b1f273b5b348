//! Registered memory, views of pinned memory, and host closures that borrow it.

use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rccl::hip::{self, Copy2d, Device, LaunchConfig, PinnedBuffer, ext};

use super::{HOST_FILLS, instantiate, is_before_hip_7};
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::raw::call;
use crate::support::{DropToken, Drops, Kernels, MOMENT, assert_fails, device, hold};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::host_memory")
            .case(registered_memory_stays_where_it_is)
            .case(neighbours_in_one_page_are_registered_apart)
            .case(an_owner_outlives_transfers_and_graphs)
            .case(Case::new(other_devices_use_registered_memory).needs(Need::Devices(2)))
            .case(casts_check_size_and_alignment)
            .case(Case::new(a_device_view_is_guarded_too).needs(HOST_FILLS))
            .case(
                Case::new(only_kernels_take_views_before_hip_7)
                    .needs(Need::That("a HIP before 7", |_| is_before_hip_7())),
            )
            .case(Case::new(guards_wait_for_foreign_work).needs(HOST_FILLS)),
        Group::new("hip::host_memory::closures")
            .case(a_closure_runs_between_copies_and_in_graphs)
            .case(a_closure_is_ordered_with_other_streams)
            .case(a_closure_is_ordered_with_other_branches)
            .case(overlaps_and_open_guards_are_refused)
            .case(a_closure_never_sees_garbage),
    ]
}

/// Numbers that tell when they are dropped.
struct Owner(Vec<u32>, #[expect(dead_code, reason = "held for its destructor")] DropToken);

impl AsMut<[u32]> for Owner {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

fn registered_memory_stays_where_it_is() -> Outcome {
    let (device, stream, kernels) = (device()?, device()?.stream()?, Kernels::load(&device()?)?);
    let numbers: Vec<u32> = (0..300_000).collect();
    let start = numbers.as_ptr();
    let host = device.register_host(numbers)?;
    assert_eq!((host.len(), host.read()?.as_ptr()), (300_000, start));

    let (tail, buffer) = (host.slice(299_996..)?, stream.alloc_zeroed::<u32>(4)?);
    let mut launch = stream.kernel(kernels.function("add"));
    // SAFETY: the kernel stays within the view's four elements.
    unsafe { launch.arg(&tail).arg(4_u32).arg(4_usize).launch(LaunchConfig::for_len(4)) }?;
    stream.copy(&tail, &buffer)?;
    stream.copy_2d(&buffer, &host, Copy2d::new(2, 2).destination_pitch(3))?;
    assert_eq!(host.read()?[..6], [300_000, 300_001, 2, 300_002, 300_003, 5]);

    let empty = device.register_host(Vec::<u64>::new())?;
    assert!(empty.read()?.is_empty());
    assert_fails!(device.register_host(vec![(); 2]), InvalidArgument, "no size");
    Ok(())
}

fn neighbours_in_one_page_are_registered_apart() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let mut all = (0..16).map(|n| device.register_host([n; 3])).collect::<hip::Result<Vec<_>>>()?;
    all.retain(|host| host.read().unwrap()[0] % 2 == 1);
    crate::support::settle()?;
    let buffer = stream.alloc::<u32>(3)?;
    for (host, n) in all.iter().zip((1..).step_by(2)) {
        stream.copy(host, &buffer)?;
        assert_eq!(stream.download(&buffer)?, [n; 3]);
    }
    Ok(())
}

fn an_owner_outlives_transfers_and_graphs() -> Outcome {
    let (device, stream, drops) = (device()?, device()?.stream()?, Drops::default());
    let register = |value| device.register_host(Owner(vec![value; 4], drops.token()));
    let (first, second, buffer) = (register(1)?, register(2)?, stream.alloc::<u32>(4)?);
    let exec = instantiate(&stream, |cap| cap.copy(&second, &buffer))?;
    let held = hold(&stream)?;
    stream.copy(&first, &buffer)?;
    drop((first, second));
    std::thread::sleep(MOMENT);
    assert_eq!(drops.now(), 0);
    drop(held);
    assert_eq!((stream.download(&buffer)?, drops.settled()?), (vec![1; 4], 1));
    stream.launch_graph(&exec)?;
    drop(exec);
    assert_eq!((stream.download(&buffer)?, drops.settled()?), (vec![2; 4], 2));
    Ok(())
}

fn other_devices_use_registered_memory() -> Outcome {
    let (host, other) = (Device::new(0)?.register_host(vec![1_u32, 2])?, Device::new(1)?);
    Kernels::load(&other)?.add(&other.stream()?, &host.device_view(&other), 10)?;
    assert_eq!(*host.read()?, [11, 12]);
    Ok(())
}

fn casts_check_size_and_alignment() -> Outcome {
    let (device, stream, kernels) = (device()?, device()?.stream()?, Kernels::load(&device()?)?);
    for host in [device.alloc_pinned::<u64>(2)?, device.register_host(vec![0_u64; 2])?] {
        let bytes = host.to_bytes();
        assert_eq!((bytes.len(), host.size_in_bytes()), (16, 16));
        assert_fails!(bytes.slice(1..5)?.cast::<u32>(), InvalidArgument, "alignment");
        assert_fails!(bytes.slice(..6)?.cast::<u32>(), InvalidArgument, "multiple of its size");
        let word = bytes.slice(8..12)?.cast::<u32>()?;
        assert_eq!(word.address(), host.address() + 8);

        let (view, mut launch) =
            (word.device_view(&device), stream.kernel(kernels.function("add")));
        launch.arg(word.address()).arg(7_u32).arg(1_usize).uses(&view);
        // SAFETY: the kernel stays within the word, which the launch keeps.
        unsafe { launch.launch(LaunchConfig::for_len(1)) }?;
        assert_eq!(*host.read()?, [0, u64::from_ne_bytes(hip::bytemuck::cast([7_u32, 0]))]);
    }
    Ok(())
}

fn a_device_view_is_guarded_too() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let host = device.alloc_pinned::<u32>(4)?;
    let view = host.device_view(&device);
    stream.zero(&view)?;
    let held = hold(&stream)?;
    stream.fill(&view.slice(1..)?, 0x0102_0304)?;
    held.release_soon();
    let guard = host.read()?;
    assert_eq!(*guard, [0, 0x0102_0304, 0x0102_0304, 0x0102_0304]);
    assert_fails!(stream.zero(&view), InvalidState, "guard");
    assert_fails!(stream.download(&view), InvalidState, "guard");
    assert_fails!(view.device_ptr(&stream), InvalidState, "guard");
    drop(guard);
    assert_fails!(stream.copy(&host, &view), InvalidArgument, "overlap");
    assert_fails!(view.export_ipc(), InvalidArgument, "cannot be exported");
    host.write()?[0] = 9;
    assert_eq!(stream.download(&view.slice(..2)?)?, [9, 0x0102_0304]);
    Ok(())
}

fn only_kernels_take_views_before_hip_7() -> Outcome {
    let (device, stream, kernels) = (device()?, device()?.stream()?, Kernels::load(&device()?)?);
    let (pinned, managed) = (device.alloc_pinned::<u32>(4)?, device.alloc_managed::<u32>(4)?);
    let (registered, buffer) = (device.register_host(vec![0_u32; 4])?, stream.upload(&[7_u32; 4])?);
    let views = [
        pinned.device_view(&device),
        managed.device_view(&device),
        registered.device_view(&device),
    ];
    let step = || {
        stream.copy(&buffer, &pinned)?;
        stream.copy(&buffer, &managed)?;
        stream.copy(&buffer, &registered)?;
        for view in &views {
            kernels.add(&stream, view, 1)?;
            assert_fails!(stream.zero(view), Unsupported, "device_view", "HIP 7");
            assert_fails!(stream.upload_into(&[1; 4], view), Unsupported, "device_view");
            assert_fails!(stream.copy(view, &buffer), Unsupported, "device_view");
        }
        assert_fails!(stream.copy(&managed, &pinned), Unsupported, "managed memory");
        assert_fails!(
            stream.copy_2d(&pinned, &managed, Copy2d::new(2, 1).source_pitch(2)),
            Unsupported
        );
        Ok(())
    };
    let all = || Outcome::Ok([pinned.read()?[3], managed.read()?[3], registered.read()?[3]]);
    step()?;
    assert_eq!(all()?, [8; 3]);
    assert_fails!(stream.download(&views[0]), Unsupported, "device_view");
    let exec = instantiate(&stream, |_| step())?;
    let held = hold(&stream)?;
    stream.fill(&buffer, 20)?;
    step()?;
    stream.fill(&buffer, 30)?;
    stream.launch_graph(&exec)?;
    drop(held);
    assert_eq!(all()?, [31; 3]);
    Ok(())
}

fn guards_wait_for_foreign_work() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let host = device.alloc_pinned::<u32>(2)?;
    let pointer = host.device_view(&device).device_ptr(&stream)?;
    assert_fails!(host.read(), InvalidState, "DevicePtr");
    assert_fails!(stream.run_on_host_with(host.clone(), |_| ()), InvalidState, "DevicePtr");
    stream.synchronize()?;
    let (held, current) = (hold(&stream)?, ext::make_current(&device)?);
    // SAFETY: it writes the two elements, which `pointer` keeps for that work.
    unsafe { call!(hipMemsetD32Async(pointer.as_ptr().cast(), 6, 2, stream.as_raw().cast())) };
    drop((pointer, current));
    held.release_soon();
    assert_eq!(*host.read()?, [6, 6]);
    Ok(())
}

fn a_closure_runs_between_copies_and_in_graphs() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (input, sum) = (device.register_host(vec![0_u8; 3])?, device.alloc_pinned::<u32>(1)?);
    let (source, result) = (stream.upload(&[1_u8, 2, 3])?, stream.alloc::<u32>(1)?);
    let step = || {
        stream.copy(&source, &input)?;
        stream.run_on_host_with((input.clone(), sum.clone()), |(input, sum)| {
            sum[0] += input.iter().map(|&byte| u32::from(byte)).sum::<u32>();
        })?;
        stream.copy(&sum, &result)
    };
    step()?;
    assert_eq!(stream.download(&result)?, [6]);
    let exec = instantiate(&stream, |_| step())?;
    stream.fill(&source, 10)?;
    stream.launch_graph(&exec)?;
    stream.launch_graph(&exec)?;
    assert_eq!((*sum.read()?).to_vec(), [66]);
    assert_eq!(stream.download(&result)?, [66]);
    Ok(())
}

/// Slowly, so that any use which overlaps it goes wrong.
fn double(numbers: &mut [u32]) {
    let before = numbers.to_vec();
    numbers.fill(0);
    std::thread::sleep(MOMENT / 5);
    numbers.iter_mut().zip(before).for_each(|(number, before)| *number = 2 * before);
}

fn a_closure_is_ordered_with_other_streams() -> Outcome {
    let device = device()?;
    let ([first, second], host) =
        ([device.stream()?, device.stream()?], device.alloc_pinned::<u32>(2)?);
    let (source, result) = (first.upload(&[1, 2])?, first.alloc::<u32>(2)?);
    let exec = instantiate(&first, |cap| cap.run_on_host_with(host.clone(), double))?;
    let held = hold(&first)?;
    first.copy(&source, &host)?;
    held.release_soon();
    // Nothing but the memory orders these.
    second.run_on_host_with(host.clone(), double)?;
    first.launch_graph(&exec)?;
    second.run_on_host_with(host.clone(), double)?;
    first.copy(&host, &result)?;
    assert_eq!(first.download(&result)?, [8, 16]);
    Ok(())
}

fn a_closure_is_ordered_with_other_branches() -> Outcome {
    let (stream, host) = (device()?.stream()?, device()?.alloc_pinned::<u32>(2)?);
    let (source, result) = (stream.upload(&[1, 2])?, stream.alloc::<u32>(2)?);
    let exec = instantiate(&stream, |cap| {
        let (left, right) = (cap.fork()?, cap.fork()?);
        left.copy(&source, &host)?;
        right.run_on_host_with(host.clone(), double)?;
        cap.run_on_host_with(host.clone(), double)?;
        left.copy(&host, &result)
    })?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&result)?, [4, 8]);
    Ok(())
}

fn overlaps_and_open_guards_are_refused() -> Outcome {
    let (stream, host) = (device()?.stream()?, device()?.alloc_pinned::<u32>(4)?);
    let parts = |ranges: &[(usize, usize)]| -> Vec<PinnedBuffer<u32>> {
        ranges.iter().map(|&(start, end)| host.slice(start..end).unwrap()).collect()
    };
    let number =
        |parts: Vec<&mut [u32]>| parts.into_iter().zip(1..).for_each(|(part, n)| part.fill(n));
    let overlapping = parts(&[(2, 4), (0, 1), (1, 3)]);
    assert_fails!(stream.run_on_host_with(overlapping, number), InvalidArgument, "overlap");
    let twice = (host.clone(), host.to_bytes());
    assert_fails!(stream.run_on_host_with(twice, |_| ()), InvalidArgument, "overlap");
    let guard = host.read()?;
    assert_fails!(stream.run_on_host_with(parts(&[(0, 1)]), number), InvalidState, "guard");
    drop(guard);
    stream.run_on_host_with(parts(&[(2, 4), (3, 3), (0, 2)]), number)?;
    assert_eq!(*host.read()?, [3, 3, 1, 1]);
    Ok(())
}

fn a_closure_never_sees_garbage() -> Outcome {
    let device = device()?;
    let ([failing, other], host) =
        ([device.stream()?, device.stream()?], device.alloc_pinned::<u32>(1)?);
    let (runs, held) = (Arc::new(AtomicUsize::new(0)), hold(&failing)?);
    failing.run_on_host_with(host.clone(), |_| panic::resume_unwind(Box::new("on purpose")))?;
    for stream in [&failing, &other] {
        let runs = Arc::clone(&runs);
        stream.run_on_host_with(host.clone(), move |_| _ = runs.fetch_add(1, Ordering::SeqCst))?;
    }
    drop(held);
    assert_fails!(other.synchronize(), Aborted, "on purpose");
    assert_fails!(host.read(), Aborted, "on purpose");
    let (third, kernels) = (device.stream()?, Kernels::load(&device)?);
    assert_fails!(kernels.add(&third, &host.device_view(&device), 1), Aborted, "on purpose");
    if !is_before_hip_7() {
        assert_fails!(third.download(&host.device_view(&device)), Aborted, "on purpose");
    }
    crate::support::settle()?;
    assert_eq!(runs.load(Ordering::SeqCst), 0);
    Ok(())
}
