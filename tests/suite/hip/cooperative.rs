//! Cooperative launches: the whole grid runs at once.

use rccl::hip::{
    self, Backend, Buffer, Function, GraphUpdate, LaunchConfig, Module, Runtime, State, Stream,
    Version,
};

use super::instantiate;
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{Kernels, assert_fails, backend, device, hold};

const GPU: Need = Need::That("a GPU that runs device code", |machine| {
    machine.backend() != Backend::Emulator && !machine.has_stand_in_devices()
});

pub fn groups() -> Vec<Group> {
    let emulated = |name: &str, version| {
        Group::new(format!("hip::cooperative::{name}"))
            .needs(Need::Emulator)
            .env("HIP_RS_EMULATOR_HIP_VERSION", version)
            .case(it_is_captured_or_refused)
    };
    vec![
        Group::new("hip::cooperative")
            .case(the_largest_grid_runs_and_a_larger_is_refused)
            .case(it_keeps_stream_order_and_its_buffers)
            .case(it_is_captured_or_refused)
            .case(Case::new(all_blocks_meet_at_a_barrier).needs(GPU)),
        emulated("hip_6", "6.4.43484"),
        emulated("hip_7", "7.2.53211"),
    ]
}

/// Whether the runtime can record a cooperative launch.
pub fn is_recordable() -> bool {
    backend() == Backend::Nvidia || Runtime::get().unwrap().version() >= Version::new(7, 2, 0)
}

fn the_largest_grid_runs_and_a_larger_is_refused() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (shape, out) = (kernels.function("shape"), stream.alloc_zeroed::<u32>(6)?);
    let launch = |grid: (usize, usize), shared_bytes| {
        let config = LaunchConfig::new(grid, (32, 4)).shared_bytes(shared_bytes);
        // SAFETY: the kernel writes six numbers.
        unsafe { stream.kernel(shape).arg(&out).launch_cooperative(config) }
    };
    let [most, fewer] =
        [0, 32 << 10].map(|bytes| shape.max_cooperative_blocks(128, bytes).unwrap());
    assert!(0 < fewer && fewer < most, "{fewer} with shared memory, {most} without");

    assert_fails!(launch((most + 1, 1), 0), InvalidArgument, &format!("{most} blocks of shape"));
    assert_fails!(launch((most, 2), 0), InvalidArgument, &format!("not {}", 2 * most));
    assert_fails!(launch((fewer + 1, 1), 32 << 10), InvalidArgument, "32768 bytes");
    assert_fails!(shape.max_cooperative_blocks(0, 0), InvalidArgument, "not 0");
    launch((0, 1), 0)?;
    assert_eq!(stream.download(&out)?, [0; 6]);
    for (blocks, shared_bytes) in [(most, 0), (fewer, 32 << 10)] {
        launch((blocks, 1), shared_bytes)?;
        assert_eq!(stream.download(&out)?, [blocks as u32, 1, 1, 32, 4, 1]);
    }
    // SAFETY: it is refused, for lack of an argument.
    let refused = unsafe { stream.kernel(shape).launch_cooperative(LaunchConfig::new(1, 1)) };
    assert_fails!(refused, InvalidArgument, "launch_cooperative", "takes 1 arguments");
    Ok(())
}

fn it_keeps_stream_order_and_its_buffers() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (x, result) = (stream.alloc_zeroed::<u32>(600)?, stream.alloc::<u32>(600)?);
    // The first such launch may set the device up, which waits for it.
    kernels.add_cooperatively(&stream, &x, 1)?;
    let held = hold(&stream)?;
    stream.fill(&x, 5)?;
    kernels.add_cooperatively(&stream, &x, 10)?;
    stream.copy(&x, &result)?;
    drop((x, kernels, held));
    assert_eq!(stream.download(&result)?, [15; 600]);
    Ok(())
}

fn it_is_captured_or_refused() -> Outcome {
    let (mut stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let x = stream.alloc_zeroed::<u32>(600)?;
    let mut exec = instantiate(&stream, |cap| {
        kernels.add(cap, &x, 1)?;
        let recorded = kernels.add_cooperatively(cap, &x, 10);
        if is_recordable() {
            return recorded;
        }
        assert_fails!(recorded, Unsupported, "capturing a cooperative launch", "7.2");
        kernels.add(cap, &x, 10)
    })?;
    assert_eq!(stream.download(&x)?, [0; 600], "it ran during the capture");
    stream.launch_graph(&exec)?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&x)?, [22; 600]);

    // The same kernels in the same shape, of which none is cooperative.
    let (plain, ()) = stream.capture(|cap| (0..2).try_for_each(|_| kernels.add(cap, &x, 100)))?;
    let update = exec.update(&plain)?;
    if is_recordable() && backend() != Backend::Nvidia {
        assert_eq!(update, GraphUpdate::Rebuilt);
    }
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&x)?, [222; 600]);
    Ok(())
}

/// Each block counts itself in, waits for all others, and then notes how many it saw.
const BARRIER: &str = r#"extern "C" __global__ void meet(unsigned *arrived, unsigned *seen) {
    if (threadIdx.x != 0) return;
    atomicAdd(arrived, 1);
    for (unsigned tries = 0; tries < 2000000 && atomicAdd(arrived, 0) < gridDim.x; tries++) {}
    seen[blockIdx.x] = atomicAdd(arrived, 0);
}"#;

fn all_blocks_meet_at_a_barrier() -> Outcome {
    fn meet<S: State>(
        stream: &Stream<S>,
        kernel: &Function,
        seen: &Buffer<u32>,
    ) -> hip::Result<()> {
        let (arrived, config) =
            (stream.alloc_zeroed::<u32>(1)?, LaunchConfig::new(seen.len(), 256));
        // SAFETY: the kernel uses one counter, and one element for each block.
        unsafe { stream.kernel(kernel).arg(&arrived).arg(seen).launch_cooperative(config) }
    }
    let (device, stream) = (device()?, device()?.stream()?);
    // SAFETY: this is the compiler's output.
    let kernel = unsafe { Module::load(&device, device.compile(BARRIER)?) }?.function("meet")?;
    let blocks = kernel.max_cooperative_blocks(256, 0)?;
    let seen = stream.alloc_zeroed::<u32>(blocks)?;
    meet(&stream, &kernel, &seen)?;
    assert_eq!(stream.download(&seen)?, vec![blocks as u32; blocks]);
    if is_recordable() {
        stream.zero(&seen)?;
        stream.launch_graph(&instantiate(&stream, |cap| meet(cap, &kernel, &seen))?)?;
        assert_eq!(stream.download(&seen)?, vec![blocks as u32; blocks]);
    }
    Ok(())
}
