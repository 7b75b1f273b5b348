//! 2D copies between devices.

use rccl::hip::{Copy2d, Device};

use super::instantiate;
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::assert_fails;

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::peer_rectangles")
            .case(Case::named("a_device_is_its_own_peer", || rectangles_arrive(0)))
            .case(Case::new(they_arrive_with_and_without_peer_access).needs(Need::Devices(2))),
    ]
}

/// Copies there and back on a stream of device 0, eagerly and in a graph.
fn rectangles_arrive(peer: usize) -> Outcome {
    let (stream, remote) = (Device::new(0)?.stream()?, Device::new(peer)?.stream()?);
    let (source, back) = (stream.upload(&[1_u32, 2, 0, 3, 4, 0, 5, 6])?, stream.alloc::<u32>(6)?);
    let there = remote.alloc::<u32>(10)?;
    let copy = || {
        stream.copy_2d_peer(
            &source,
            &there,
            Copy2d::new(3, 2).source_pitch(3).destination_pitch(4),
        )?;
        stream.copy_2d_peer(&there, &back, Copy2d::new(3, 2).source_pitch(4))
    };
    let exec = instantiate(&stream, |_| copy())?;
    for is_replayed in [false, true] {
        remote.fill(&there, 9)?;
        stream.wait_stream(&remote)?;
        stream.zero(&back)?;
        if is_replayed { stream.launch_graph(&exec) } else { copy() }?;
        assert_eq!(stream.download(&back)?, [1, 2, 3, 4, 5, 6]);
        assert_eq!(remote.download(&there)?, [1, 2, 9, 9, 3, 4, 9, 9, 5, 6]);
    }
    let too_many = Copy2d::new(4, 2).source_pitch(4);
    assert_fails!(stream.copy_2d_peer(&there, &source, too_many), InvalidArgument, "need 14");
    if peer != 0 {
        let elsewhere = stream.copy_2d_peer(&there, &remote.alloc(2)?, Copy2d::new(1, 2));
        assert_fails!(elsewhere, InvalidArgument, "from device 1 to device 1");
    }
    Ok(())
}

fn they_arrive_with_and_without_peer_access() -> Outcome {
    rectangles_arrive(1)?;
    Device::new(0)?.enable_peer_access(&Device::new(1)?)?;
    rectangles_arrive(1)
}
