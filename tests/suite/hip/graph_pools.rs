//! Memory that is allocated during a capture: sharing it, and when it holds a result.

use rccl::hip::CaptureRule::GraphBufferNotValid;
use rccl::hip::{self, Buffer, CaptureOptions, GraphExec, GraphPool, Stream};

use super::instantiate;
use crate::harness::{Group, Outcome};
use crate::support::{Kernels, MOMENT, assert_fails, assert_refused, device, hold, settle};

const LEN: usize = 1 << 18;

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::graph_pools")
            .case(a_buffer_is_valid_from_its_graphs_launch)
            .case(a_buffer_is_spoiled_by_a_graph_that_aliases_it)
            .case(a_graph_takes_the_output_of_another)
            .case(smaller_graphs_reuse_the_scratch_of_the_first)
            .case(graphs_of_one_pool_do_not_overlap)
            .case(scratch_survives_a_trim_and_is_never_lent_out)
            .case(a_fork_does_not_share_scratch_with_its_origin)
            .case(a_buffer_outlives_its_graph)
            .case(a_pool_serves_one_capture_at_a_time),
    ]
}

/// A graph that passes `value` through a scratch buffer to its output.
fn through_scratch(
    stream: &Stream,
    pool: &GraphPool,
    len: usize,
    value: u32,
) -> Outcome<(GraphExec, Buffer<u32>)> {
    let (graph, output) = stream.clone().capture_with(CaptureOptions::new().pool(pool), |cap| {
        let (output, scratch) = (cap.alloc(1)?, cap.alloc(len)?);
        cap.fill(&scratch, value)?;
        cap.copy(&scratch.slice(len - 1..)?, &output).map(|()| output)
    })?;
    Ok((graph.instantiate()?, output))
}

fn a_buffer_is_valid_from_its_graphs_launch() -> Outcome {
    let stream = device()?.stream()?;
    let kernels = Kernels::load(stream.device())?;
    let (exec, output) = through_scratch(&stream, &stream.device().graph_pool(), 4, 5)?;
    stream.upload_graph(&exec)?;
    assert_refused(stream.download(&output), GraphBufferNotValid);
    assert_refused(stream.zero(&output), GraphBufferNotValid);
    assert_refused(kernels.add(&stream, &output, 1), GraphBufferNotValid);
    assert_refused(output.device_ptr(&stream), GraphBufferNotValid);
    stream.launch_graph(&exec)?;
    kernels.add(&stream, &output, 1)?;
    assert_eq!(stream.download(&output)?, [6]);
    Ok(())
}

fn a_buffer_is_spoiled_by_a_graph_that_aliases_it() -> Outcome {
    let (stream, pool) = (device()?.stream()?, device()?.graph_pool());
    let (first, kept) = through_scratch(&stream, &pool, LEN, 1)?;
    // This output lies in the first graph's scratch.
    let (second, aliased) = through_scratch(&stream, &pool, 4, 2)?;
    stream.launch_graph(&first)?;
    stream.launch_graph(&second)?;
    assert_eq!((stream.download(&kept)?, stream.download(&aliased)?), (vec![1], vec![2]));
    stream.launch_graph(&first)?;
    assert_refused(stream.download(&aliased), GraphBufferNotValid);
    // The garbage stays when the graph that left it goes.
    drop((first, kept));
    settle()?;
    assert_refused(stream.download(&aliased), GraphBufferNotValid);
    stream.launch_graph(&second)?;
    assert_eq!(stream.download(&aliased)?, [2]);
    Ok(())
}

fn a_graph_takes_the_output_of_another() -> Outcome {
    let (stream, pool) = (device()?.stream()?, device()?.graph_pool());
    let (spoiler, _) = through_scratch(&stream, &pool, LEN, 1)?;
    let (producer, middle) = through_scratch(&stream, &pool, 4, 8)?;
    let result = stream.alloc::<u32>(1)?;
    let consumer = instantiate(&stream, |cap| cap.copy(&middle, &result))?;
    drop(middle);
    assert_refused(stream.launch_graph(&consumer), GraphBufferNotValid);
    stream.launch_graph(&producer)?;
    stream.launch_graph(&consumer)?;
    assert_eq!(stream.download(&result)?, [8]);
    stream.launch_graph(&spoiler)?;
    assert_refused(stream.launch_graph(&consumer), GraphBufferNotValid);
    Ok(())
}

fn smaller_graphs_reuse_the_scratch_of_the_first() -> Outcome {
    let (stream, pool) = (device()?.stream()?, device()?.graph_pool());
    let mut graphs = vec![through_scratch(&stream, &pool, 8 * LEN, 8)?];
    let reserved = stream.device().pool_stats()?.bytes_reserved;
    for size in (1..8).rev() {
        graphs.push(through_scratch(&stream, &pool, size * LEN, size as u32)?);
    }
    assert_eq!(stream.device().pool_stats()?.bytes_reserved, reserved);
    for index in [3, 0, 7, 1, 1, 5] {
        stream.launch_graph(&graphs[index].0)?;
        assert_eq!(stream.download(&graphs[index].1)?, [8 - index as u32]);
    }
    Ok(())
}

fn graphs_of_one_pool_do_not_overlap() -> Outcome {
    let (left, right, pool) = (device()?.stream()?, device()?.stream()?, device()?.graph_pool());
    let (first, _) = through_scratch(&left, &pool, LEN, 1)?;
    let (second, output) = through_scratch(&right, &pool, LEN, 2)?;
    let (unrelated, other_output) = through_scratch(&right, &device()?.graph_pool(), LEN, 3)?;
    [&first, &second, &unrelated].into_iter().try_for_each(|exec| left.launch_graph(exec))?;
    left.synchronize()?;

    let held = hold(&left)?;
    left.launch_graph(&first)?;
    right.launch_graph(&unrelated)?;
    assert_eq!(right.download(&other_output)?, [3]);
    right.launch_graph(&second)?;
    assert_fails!(right.synchronize_timeout(MOMENT), Timeout);
    drop(held);
    assert_eq!(right.download(&output)?, [2]);
    Ok(())
}

fn scratch_survives_a_trim_and_is_never_lent_out() -> Outcome {
    let stream = device()?.stream()?;
    let result = stream.alloc::<u32>(1)?;
    let exec = instantiate(&stream, |cap| {
        let scratch = cap.alloc(LEN)?;
        cap.fill(&scratch, 4)?;
        cap.copy(&scratch.slice(..1)?, &result)
    })?;
    settle()?;
    stream.device().trim_pool()?;
    let later = (0..8).map(|_| stream.alloc_zeroed::<u32>(LEN)).collect::<hip::Result<Vec<_>>>()?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&result)?, [4]);
    for buffer in &later {
        assert!(stream.download(buffer)? == vec![0; LEN]);
    }
    Ok(())
}

fn a_fork_does_not_share_scratch_with_its_origin() -> Outcome {
    let stream = device()?.stream()?;
    let results = stream.alloc::<u32>(4)?;
    let exec = instantiate(&stream, |cap| {
        let fork = cap.fork()?;
        for (index, branch) in [cap, &fork, cap, &fork].into_iter().enumerate() {
            let scratch = branch.alloc(LEN)?;
            branch.fill(&scratch, index as u32)?;
            branch.copy(&scratch.slice(..1)?, &results.slice(index..=index)?)?;
        }
        Ok(())
    })?;
    for _ in 0..10 {
        stream.launch_graph(&exec)?;
        assert_eq!(stream.download(&results)?, [0, 1, 2, 3]);
    }
    Ok(())
}

fn a_buffer_outlives_its_graph() -> Outcome {
    let stream = device()?.stream()?;
    let (exec, output) = through_scratch(&stream, &stream.device().graph_pool(), LEN, 6)?;
    stream.launch_graph(&exec)?;
    drop(exec);
    settle()?;
    stream.device().trim_pool()?;
    let _later = stream.alloc_zeroed::<u32>(LEN)?;
    assert_eq!(stream.download(&output)?, [6]);
    Ok(())
}

fn a_pool_serves_one_capture_at_a_time() -> Outcome {
    let (mut first, second) = (device()?.stream()?, device()?.stream()?);
    let (graph, ()) = first.capture(|_| Ok(()))?;
    let options = CaptureOptions::new().pool(&graph.pool()?);
    let guard = first.begin_capture(options.clone())?;
    assert_fails!(second.begin_capture(options.clone()), InvalidState, "another capture");
    drop(guard);
    assert_eq!(second.begin_capture(options)?.end()?.node_count()?, 0);
    Ok(())
}
