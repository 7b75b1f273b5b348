//! Tensors and the other kinds of memory, used by two communicators on two streams.

use rccl::Communicator;
use rccl::ReduceOp::Sum;
use rccl::hip::dlpack::{Abi, Tensor};
use rccl::hip::{self, Buffer, Device, Stream, StreamOptions, VirtualBuffer};

use super::world::{assert_works, fresh, job};
use crate::harness::{Group, Outcome, place};
use crate::hip::{HOST_FILLS, has_virtual_memory, produce_tensor};
use crate::support::{Drops, assert_fails};

/// The elements of a produced tensor.
const LEN: usize = 6;

pub fn groups() -> Vec<Group> {
    vec![job("side_by_side", 2).needs(HOST_FILLS).case(an_abort_spoils_only_its_own_memory)]
}

/// Two connected communicators, each with a stream that cannot hold up the other's.
pub fn pair() -> Outcome<[(Communicator, Stream); 2]> {
    let (first, second) = (fresh()?, Communicator::from_env()?);
    // Streams of one priority can share a hardware queue.
    let stream = second.device().stream_with(StreamOptions::new().priority(-1))?;
    let pair = [first, (second, stream)];
    pair.iter().try_for_each(|(comm, stream)| assert_works(comm, stream))?;
    Ok(pair)
}

/// One buffer of each kind.
struct Kinds {
    buffers: Vec<(&'static str, Buffer<u32>)>,
    registered: hip::PinnedBuffer<u32>,
    managed: hip::ManagedBuffer<u32>,
}

impl Kinds {
    fn new(device: &Device, deleted: &Drops) -> Outcome<Self> {
        let (registered, managed) =
            (device.register_host(vec![0_u32; LEN])?, device.alloc_managed(LEN)?);
        let tensor =
            Tensor::import(produce_tensor(&device.stream()?.alloc(LEN)?, deleted, |_| ()))?;
        let mut buffers = vec![
            ("imported", tensor.writable_buffer()?.downcast()?),
            ("registered", registered.device_view(device)),
            ("managed", managed.device_view(device)),
            ("fine-grained", device.alloc_fine_grained(LEN)?),
        ];
        if has_virtual_memory() {
            let mut cache = VirtualBuffer::new(device, 1 << 20)?;
            cache.resize(LEN)?;
            buffers.push(("virtual", cache.buffer().clone()));
        }
        Ok(Self { buffers, registered, managed })
    }

    fn sum(&self, comm: &Communicator, stream: &Stream) -> rccl::Result<()> {
        self.buffers.iter().try_for_each(|(_, x)| comm.all_reduce_in_place(stream, x, Sum))
    }

    #[track_caller]
    fn assert_hold(&self, stream: &Stream, value: u32) -> Outcome {
        assert_eq!([&*self.registered.read()?, &*self.managed.read()?], [[value; LEN]; 2]);
        for (kind, x) in &self.buffers {
            assert_eq!(stream.download(x)?, [value; LEN], "{kind}");
        }
        Ok(())
    }
}

fn an_abort_spoils_only_its_own_memory() -> Outcome {
    let [(kept, main), (lost, side)] = pair()?;
    let (device, deleted) = (kept.device(), [(); 3].map(|()| Drops::default()));
    let [spared, spoiled, dropped] = deleted.each_ref().map(|drops| Kinds::new(device, drops));
    let (spared, spoiled, dropped) = (spared?, spoiled?, dropped?);
    for kinds in [&spared, &spoiled, &dropped] {
        kinds.buffers.iter().try_for_each(|(_, x)| main.fill(x, kept.rank() as u32 + 1))?;
        kinds.sum(&kept, &main)?;
        side.wait_stream(&main)?;
        kinds.sum(&lost, &side)?;
        kinds.assert_hold(&side, 6)?;
    }

    // Rank 1 never joins these.
    let is_stuck = lost.rank() == 0;
    if is_stuck {
        spoiled.sum(&lost, &side)?;
        dropped.sum(&lost, &side)?;
    }
    drop(dropped);
    spared.sum(&kept, &main)?;
    spared.assert_hold(&main, 12)?;
    if is_stuck {
        assert_eq!(deleted[2].now(), 0, "a tensor was deleted under a collective");
        lost.abort();
        assert_fails!(side.synchronize(), Aborted);
        assert_fails!(spoiled.registered.read(), Aborted);
        assert_fails!(spoiled.managed.read(), Aborted);
        for (_, x) in &spoiled.buffers {
            assert_fails!(main.download(x), Aborted);
            assert_fails!(Tensor::new(x, &[LEN])?.export(&main, None, Abi::Versioned), Aborted);
        }
    }
    place().barrier()?;
    lost.abort();
    assert_eq!(deleted[2].settled()?, 1);

    spared.sum(&kept, &main)?;
    spared.assert_hold(&main, 24)?;
    let exported =
        Tensor::new(&spared.buffers[0].1, &[LEN])?.export(&main, None, Abi::Versioned)?;
    drop((spared, spoiled));
    assert_eq!([deleted[0].settled()?, deleted[1].settled()?], [0, 1]);
    drop(exported);
    assert_eq!(deleted[0].settled()?, 1);
    Ok(kept.health()?)
}
