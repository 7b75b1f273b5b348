//! Tensors that go to and come from other frameworks.

use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::thread;

use dlpack_ffi::{
    DLDataType, DLDevice, DLDeviceType, DLManagedTensorVersioned, DLPackVersion, DLTensor,
};
use rccl::hip::CaptureRule::*;
use rccl::hip::dlpack::{self, Abi, ManagedTensor, Tensor};
use rccl::hip::{self, Buffer, DType, Error, ext};

use crate::harness::{Group, Outcome};
use crate::support::framework::{Framework, StreamKind};
use crate::support::{
    DropToken, Drops, MOMENT, assert_fails, assert_refused, device, hold, settle,
};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::dlpack")
            .case(every_type_and_shape_round_trips)
            .case(the_deleter_follows_the_last_work)
            .case(bad_tensors_are_refused)
            .case(read_only_tensors_stay_so)
            .case(the_consumer_waits_for_the_producer)
            .case(memory_outlives_the_consumers_work)
            .case(memory_that_the_host_borrows_is_not_exported)
            .case(garbage_and_captures_are_not_exported),
    ]
}

/// A producer's struct, and what its deleter frees.
#[repr(C)]
pub struct Produced {
    managed: DLManagedTensorVersioned,
    shape: [i64; 2],
    strides: [i64; 2],
    _owned: (Buffer<u32>, DropToken),
}

/// Two rows of three from `buffer`, unless `change` says otherwise.
pub fn produce(
    buffer: &Buffer<u32>,
    drops: &Drops,
    change: impl FnOnce(&mut Produced),
) -> ManagedTensor {
    unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
        // SAFETY: it is the first field of the box that is leaked below.
        drop(unsafe { Box::from_raw(managed.cast::<Produced>()) });
    }
    let (device_type, device_id) = dlpack::device_of(buffer.device());
    let dl_tensor = DLTensor {
        data: ptr::with_exposed_provenance_mut(buffer.address()),
        device: DLDevice { device_type: DLDeviceType(device_type), device_id },
        ndim: 2,
        dtype: DLDataType { code: 1, bits: 32, lanes: 1 },
        shape: ptr::null_mut(),
        strides: ptr::null_mut(),
        byte_offset: 0,
    };
    let (version, manager_ctx) = (DLPackVersion { major: 1, minor: 9 }, ptr::null_mut());
    let managed = DLManagedTensorVersioned {
        version,
        manager_ctx,
        deleter: Some(delete),
        flags: 0,
        dl_tensor,
    };
    let _owned = (buffer.clone(), drops.token());
    let produced =
        Box::leak(Box::new(Produced { managed, shape: [2, 3], strides: [3, 1], _owned }));
    produced.managed.dl_tensor.shape = produced.shape.as_mut_ptr();
    produced.managed.dl_tensor.strides = produced.strides.as_mut_ptr();
    change(produced);
    // SAFETY: the struct owns what it describes, or describes something that is refused.
    unsafe { ManagedTensor::from_raw(NonNull::from(produced).cast(), Abi::Versioned) }
}

fn every_type_and_shape_round_trips() -> Outcome {
    let stream = device()?.stream()?;
    let shapes: [&[usize]; 4] = [&[], &[5], &[2, 1, 3], &[4, 0]];
    for (&dtype, shape) in DType::ALL.iter().flat_map(|dtype| shapes.map(|shape| (dtype, shape))) {
        let buffer = stream.alloc_dyn(dtype, shape.iter().product())?;
        for abi in [Abi::Versioned, Abi::Legacy] {
            let back = Tensor::import(Tensor::new(&buffer, shape)?.export(&stream, None, abi)?)?;
            let found = back.writable_buffer()?;
            assert_eq!(
                (found.address(), found.len(), found.dtype()),
                (buffer.address(), buffer.len(), dtype)
            );
            assert_eq!(back.shape(), shape);
        }
    }
    assert_fails!(Tensor::new(&stream.alloc::<f32>(5)?, &[2, 3]), InvalidArgument, "6 elements");
    assert_fails!(
        Tensor::new(&stream.alloc::<f32>(0)?, &[0, usize::MAX]),
        InvalidArgument,
        "too many"
    );
    settle()?;
    assert_eq!(device()?.pool_stats()?.bytes_in_use, 0);
    Ok(())
}

fn the_deleter_follows_the_last_work() -> Outcome {
    let (stream, drops) = (device()?.stream()?, Drops::default());
    let (buffer, result) = (stream.upload(&[0, 1, 2, 3, 4, 5, 6])?, stream.alloc::<u32>(6)?);
    let tensor = Tensor::import(produce(&buffer, &drops, |it| {
        (it.managed.dl_tensor.byte_offset, it.managed.dl_tensor.strides) = (4, ptr::null_mut());
    }))?;
    let held = hold(&stream)?;
    stream.copy(&tensor.buffer().downcast()?, &result)?;
    drop(tensor);
    thread::sleep(MOMENT);
    assert_eq!(drops.now(), 0);
    drop(held);
    assert_eq!((stream.download(&result)?, drops.settled()?), (vec![1, 2, 3, 4, 5, 6], 1));
    Ok(())
}

fn bad_tensors_are_refused() -> Outcome {
    type Change = fn(&mut Produced);
    let faults: [(&str, Change); 15] = [
        ("DLPack 2.9", |it| it.managed.version.major = 2),
        ("CPU memory", |it| it.managed.dl_tensor.device.device_type = DLDeviceType::kDLCPU),
        ("device type 77", |it| it.managed.dl_tensor.device.device_type = DLDeviceType(77)),
        ("no device 99", |it| it.managed.dl_tensor.device.device_id = 99),
        ("device -1", |it| it.managed.dl_tensor.device.device_id = -1),
        ("complex of 32 bits", |it| it.managed.dl_tensor.dtype.code = 5),
        ("in 4 lanes", |it| it.managed.dl_tensor.dtype.lanes = 4),
        ("-1 dimensions", |it| it.managed.dl_tensor.ndim = -1),
        ("shape is null", |it| it.managed.dl_tensor.shape = ptr::null_mut()),
        ("negative", |it| it.shape = [2, -3]),
        ("too many elements", |it| it.shape = [i64::MAX, 3]),
        ("the strides [1, 2]", |it| it.strides = [1, 2]),
        ("the strides [0, 1]", |it| it.strides = [0, 1]),
        ("offset of 2 bytes", |it| it.managed.dl_tensor.byte_offset = 2),
        ("not an aligned address", |it| it.managed.dl_tensor.data = ptr::null_mut()),
    ];
    let (buffer, drops) = (device()?.stream()?.alloc::<u32>(6)?, Drops::default());
    for (index, (words, change)) in faults.into_iter().enumerate() {
        assert_fails!(Tensor::import(produce(&buffer, &drops, change)), InvalidArgument, words);
        assert_eq!(drops.now(), index + 1);
    }
    let row = produce(&buffer, &drops, |it| (it.shape, it.strides) = ([1, 3], [77, 1]));
    assert_eq!(Tensor::import(row)?.buffer().len(), 3);
    Ok(())
}

fn read_only_tensors_stay_so() -> Outcome {
    let stream = device()?.stream()?;
    let produced = produce(&stream.alloc(6)?, &Drops::default(), |it| it.managed.flags = 1);
    let tensor = Tensor::import(produced)?;
    assert_fails!(tensor.writable_buffer(), InvalidArgument, "read-only");
    assert_fails!(tensor.export(&stream, None, Abi::Legacy), InvalidArgument, "read-only");
    assert!(Tensor::import(tensor.export(&stream, None, Abi::Versioned)?)?.is_read_only());
    Ok(())
}

fn the_consumer_waits_for_the_producer() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (x, seen) = (stream.alloc::<u32>(1)?, stream.alloc::<u32>(1)?);
    for (value, kind) in (1..).zip(StreamKind::ALL) {
        let framework = Framework::new(&device, kind)?;
        let number = (kind != StreamKind::Null).then(|| framework.raw().addr() as i64);
        // SAFETY: the number is the framework's stream.
        let consumer = unsafe { dlpack::consumer_stream(&device, number) }?;
        let held = hold(&stream)?;
        stream.fill(&x, value)?;
        let managed = Tensor::new(&x, &[1])?.export(&stream, consumer.as_ref(), Abi::Versioned)?;
        framework.copy(&x, &seen);
        assert!(!framework.is_idle());
        drop(held);
        framework.synchronize();
        assert_eq!(stream.download(&seen)?, [value]);
        drop(managed);
        settle()?;
    }
    // SAFETY: neither number is taken for a stream.
    unsafe {
        assert!(dlpack::consumer_stream(&device, Some(-1))?.is_none());
        assert_fails!(dlpack::consumer_stream(&device, Some(-2)), InvalidArgument, "-2");
    }
    Ok(())
}

/// The consumer's work is on a stream that the producer was never told of.
fn memory_outlives_the_consumers_work() -> Outcome {
    let (stream, drops) = (device()?.stream()?, Drops::default());
    let (buffer, framework) = (stream.alloc(6)?, Framework::new(&device()?, StreamKind::Ordinary)?);
    let tensor = Tensor::import(produce(&buffer, &drops, |_| ()))?;
    let managed = tensor.export(&stream, None, Abi::Versioned)?;
    stream.synchronize()?;
    let blocker = device()?.stream()?;
    let held = hold(&blocker)?;
    framework.wait_for(&blocker)?;
    framework.fill(&buffer, 1);
    drop((tensor, managed));
    thread::sleep(4 * MOMENT);
    assert_eq!(drops.now(), 0);
    drop(held);
    assert_eq!(drops.settled()?, 1);
    assert!(framework.is_idle());
    Ok(())
}

/// Otherwise safe code could import the tensor again, and write to it under an open guard.
fn memory_that_the_host_borrows_is_not_exported() -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (pinned, managed) = (device.alloc_pinned::<u32>(6)?, device.alloc_managed::<u32>(6)?);
    for view in [pinned.device_view(&device), managed.device_view(&device)] {
        let exported = Tensor::new(&view, &[6])?.export(&stream, None, Abi::Versioned);
        assert_fails!(exported, InvalidArgument, "pinned or managed");
    }
    Ok(())
}

fn garbage_and_captures_are_not_exported() -> Outcome {
    let (mut stream, stuck) = (device()?.stream()?, device()?.stream()?);
    let (x, framework) =
        (stream.alloc::<u32>(1)?, Framework::new(&device()?, StreamKind::Ordinary)?);
    let tensor = Tensor::new(&x, &[1])?;
    stream
        .capture(|cap| -> hip::Result<()> {
            assert_refused(tensor.export(ext::untyped(cap), None, Abi::Legacy), NotRecordable);
            cap.retain(Arc::new(()))
        })
        .map(drop)?;
    drop(framework.capture(|| {
        framework.fill(&x, 1);
        assert_refused(
            tensor.export(&stream, Some(&framework.stream()), Abi::Legacy),
            OutsideDependency,
        );
        Ok(())
    })?);

    let (sequence, _held) = (ext::Sequence::collective(), hold(&stuck)?);
    ext::submit(&stuck, "write", |work| work.follow(&sequence).and(work.write(&x).map(drop)))?;
    sequence.fail(Error::aborted("given up"));
    assert_fails!(tensor.export(&stream, None, Abi::Versioned), Aborted, "garbage");
    Ok(())
}
