//! More streams than hardware queues, as any busy program on AMD has.

use crate::harness::{Group, Outcome};
use crate::support::{Kernels, device};

pub fn group() -> Group {
    Group::new("stress::one_hardware_queue")
        .env("GPU_MAX_HW_QUEUES", 1)
        .case(a_graph_with_branches_keeps_its_place_in_the_stream)
}

/// HIP 6.4 crashes if two of a graph's own streams share a queue with the one that launches it.
fn a_graph_with_branches_keeps_its_place_in_the_stream() -> Outcome {
    let (kernels, mut stream) = (Kernels::load(&device()?)?, device()?.stream()?);
    let sums = stream.alloc::<u32>(3)?;
    let (graph, ()) = stream.capture(|cap| {
        let mut parts = (1..).zip(sums.chunks(1)?);
        parts.try_for_each(|(amount, part)| kernels.add(&cap.fork()?, &part, amount))
    })?;
    let exec = graph.instantiate()?;
    for start in [10, 20] {
        stream.fill(&sums, start)?;
        stream.launch_graph(&exec)?;
        assert_eq!(stream.download(&sums)?, [start + 1, start + 2, start + 3]);
    }
    Ok(())
}
