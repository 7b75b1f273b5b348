//! Compiling, loading and launching kernels, and the errors on the way.

use std::fs;

use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{Backend, CodeObject, CompileOptions, ErrorKind, LaunchConfig, Module};

use super::instantiate;
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::support::{Kernels, assert_fails, assert_same, backend, device, hold, settle};

const RUNS_DEVICE_CODE: Need =
    Need::That("devices that run what was compiled", |machine| !machine.has_stand_in_devices());

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::kernels")
            .case(a_launch_covers_its_elements_and_no_more)
            .case(every_axis_reaches_the_kernel)
            .case(arguments_of_mixed_sizes_arrive)
            .case(a_module_outlives_its_queued_launches)
            .case(a_buffer_passed_by_address_is_kept)
            .case(wrong_arguments_are_refused)
            .case(wrong_shapes_are_refused)
            .case(sizes_beyond_32_bits)
            .case(dynamic_shared_memory_goes_up_to_the_limit)
            .case(occupancy_is_within_the_devices_limits)
            .case(modules_load_from_files)
            .case(Case::new(damaged_images_are_refused).needs(Need::Driver)),
        Group::new("hip::compiler")
            .case(a_failure_carries_the_compilers_log)
            .case(a_global_is_a_buffer_that_keeps_its_module)
            .case(Case::new(templates_take_headers_and_flags).needs(RUNS_DEVICE_CODE))
            .case(Case::new(kernel_architecture_mismatch).needs(Need::Driver)),
    ]
}

fn a_launch_covers_its_elements_and_no_more() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    for len in [0, 1, 255, 256, 257, 100_000] {
        let whole = stream.alloc_zeroed::<u32>(len + 2)?;
        kernels.add(&stream, &whole.slice(1..=len)?, 3)?;
        assert_same(&stream.download(&whole)?, &[vec![0], vec![3; len], vec![0]].concat());
    }
    Ok(())
}

fn every_axis_reaches_the_kernel() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let out = stream.alloc::<u32>(6)?;
    // SAFETY: the kernel writes six elements.
    let launch =
        |config| unsafe { stream.kernel(kernels.function("shape")).arg(&out).launch(config) };
    launch(LaunchConfig::new((2, 3, 4), (5, 6, 7)))?;
    assert_eq!(stream.download(&out)?, [2, 3, 4, 5, 6, 7]);
    stream.launch_graph(&instantiate(&stream, |_| {
        launch(LaunchConfig::new((7, 6, 5), (4, 3, 2)))
    })?)?;
    assert_eq!(stream.download(&out)?, [7, 6, 5, 4, 3, 2]);
    Ok(())
}

fn arguments_of_mixed_sizes_arrive() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let out = stream.alloc::<u64>(4)?;
    let launch = |a: u8| {
        let mut launch = stream.kernel(kernels.function("widen"));
        launch
            .arg(&out)
            .arg(a)
            .arg(u64::MAX - 1)
            .arg_bytes(&60_000_u16.to_ne_bytes())
            .arg(1e15_f64);
        // SAFETY: the kernel writes four elements.
        unsafe { launch.launch(LaunchConfig::new(1, 1)) }
    };
    let exec = instantiate(&stream, |_| launch(201))?;
    launch(200)?;
    assert_eq!(stream.download(&out)?, [200, u64::MAX - 1, 60_000, 1_000_000_000_000_000]);
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&out)?, [201, u64::MAX - 1, 60_000, 1_000_000_000_000_000]);
    Ok(())
}

fn a_module_outlives_its_queued_launches() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (counter, held) = (stream.alloc_zeroed(1)?, hold(&stream)?);
    kernels.add(&stream, &counter, 1)?;
    drop(kernels);
    held.release_soon();
    assert_eq!(stream.download(&counter)?, [1]);
    Ok(())
}

fn a_buffer_passed_by_address_is_kept() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (state, input) = (stream.upload(&[1_u32])?, stream.upload(&[4_u32])?);
    let exec = instantiate(&stream, |cap| {
        let mut launch = cap.kernel(kernels.function("fold"));
        // SAFETY: the kernel uses one element of each.
        unsafe {
            launch.arg(&state).arg(input.address()).uses(&input).launch(LaunchConfig::new(1, 1))
        }
    })?;
    drop(input);
    let _later = stream.upload(&[100_u32])?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&state)?, [7]);
    Ok(())
}

fn wrong_arguments_are_refused() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (x, one) = (stream.upload(&[1_u32])?, LaunchConfig::new(1, 1));
    let add = || stream.kernel(kernels.function("add"));
    // SAFETY: none of these reaches the driver.
    unsafe {
        assert_fails!(
            add().arg(&x).arg(1_u32).launch(one),
            InvalidArgument,
            "add takes 3",
            "given 2"
        );
        assert_fails!(
            add().arg(&x).arg(1_u32).arg(1_usize).arg(0_u8).launch(one),
            InvalidArgument,
            "given 4"
        );
        assert_fails!(
            add().arg(&x).arg(1_u32).arg(1_u32).launch(one),
            InvalidArgument,
            "argument 2",
            "4 bytes"
        );
        assert_fails!(add().arg(&x).arg(&x).arg(1_usize).launch(one), InvalidArgument, "a buffer");
    }
    assert_eq!(stream.download(&x)?, [1]);
    Ok(())
}

fn wrong_shapes_are_refused() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let out = stream.alloc_zeroed::<u32>(6)?;
    // SAFETY: the kernel writes six elements.
    let launch =
        |config| unsafe { stream.kernel(kernels.function("shape")).arg(&out).launch(config) };
    assert_fails!(launch(LaunchConfig::new(1, 0)), InvalidArgument, "not 0");
    assert_fails!(launch(LaunchConfig::new(1, 1025)), InvalidArgument, "not 1025");
    assert_fails!(launch(LaunchConfig::new(1, (64, 32))), InvalidArgument, "not 2048");
    assert_fails!(launch(LaunchConfig::new(1, (1 << 32) + 1)), InvalidArgument);
    assert_fails!(launch(LaunchConfig::new((1, 1 << 31), 1)), InvalidArgument, "along y");
    assert_fails!(launch(LaunchConfig::new(usize::MAX, 2)), InvalidArgument, "32-bit");
    launch(LaunchConfig::new((4, 0), 64))?;
    assert_eq!(stream.download(&out)?, [0; 6]);
    Ok(())
}

fn sizes_beyond_32_bits() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let x = stream.upload(&[1_u32])?;
    let mut add = stream.kernel(kernels.function("add"));
    add.arg(&x).arg(1_u32).arg(x.len());
    // SAFETY: threads past the one element do nothing.
    let launch = |blocks: usize| unsafe { add.launch(LaunchConfig::new(blocks, 256)) };
    launch((1 << 24) - 1)?;
    assert_fails!(launch(1 << 24), InvalidArgument, "4294967296", "limit of 4294967295");
    assert_fails!(launch((1 << 24) + 1), InvalidArgument, "4294967552");
    assert_eq!(stream.download(&x)?, [2]);
    Ok(())
}

fn dynamic_shared_memory_goes_up_to_the_limit() -> Outcome {
    let (stream, kernels) = (device()?.stream()?, Kernels::load(&device()?)?);
    let (out, most) =
        (stream.alloc_zeroed::<u32>(6)?, device()?.properties()?.max_shared_memory_per_block);
    let mut shape = stream.kernel(kernels.function("shape"));
    shape.arg(&out);
    // SAFETY: the kernel writes six elements.
    let launch = |bytes| unsafe { shape.launch(LaunchConfig::new(1, 1).shared_bytes(bytes)) };
    assert_fails!(launch(most + 1), InvalidArgument, &format!("at most {most} bytes"));
    assert_fails!(launch(1 << 32), InvalidArgument, "shared memory");
    launch(most)?;
    assert_eq!(stream.download(&out)?, [1; 6]);
    Ok(())
}

fn occupancy_is_within_the_devices_limits() -> Outcome {
    let (properties, kernels) = (device()?.properties()?, Kernels::load(&device()?)?);
    let add = kernels.function("add");
    let attributes = add.attributes();
    assert_eq!(
        (add.name(), attributes.max_threads_per_block, attributes.static_shared_bytes),
        ("add", 1024, 0)
    );
    let (lean, greedy) = (add.max_active_blocks(64, 0)?, add.max_active_blocks(64, 40 << 10)?);
    assert!(greedy >= 1 && greedy < lean, "{greedy} and {lean}");
    let rccl::hip::Occupancy { blocks, threads_per_block: threads, .. } = add.best_occupancy(0)?;
    assert!(blocks >= properties.multiprocessor_count, "{blocks}");
    assert!((1..=1024).contains(&threads) && threads % properties.warp_size == 0, "{threads}");
    assert_fails!(add.max_active_blocks(0, 0), InvalidArgument, "not 0");
    Ok(())
}

fn modules_load_from_files() -> Outcome {
    let (device, path) = (device()?, place().scratch.join("my kernels.co"));
    // SAFETY: the file is missing, and then holds the compiler's output.
    let load = || unsafe { Module::load_file(&device, &path) };
    assert_fails!(load(), Io, "my kernels.co");
    fs::write(&path, Kernels::code(&device)?)?;
    let module = load()?;
    assert_eq!(module.function("fold")?.device(), &device);
    assert_fails!(
        module.function("folds"),
        InvalidArgument,
        "\"folds\"",
        "nearest names are `fold`"
    );
    assert_fails!(module.function("fold\0"), InvalidArgument, "NUL");
    assert_fails!(module.global("nothing"), InvalidArgument, "\"nothing\"");
    Ok(())
}

fn damaged_images_are_refused() -> Outcome {
    let (device, code) = (device()?, Kernels::code(&device()?)?);
    // SAFETY: none of these reaches the driver.
    let load = |image: &[u8]| unsafe { Module::load(&device, image) };
    // Some compilers pad their output, so the last few bytes may mean nothing.
    for len in (0..code.len() - 16).step_by(7) {
        assert_fails!(load(&code[..len]), InvalidCode);
    }
    assert_fails!(load(&[0xff; 4096]), InvalidCode, "not a code object");
    Ok(())
}

fn a_failure_carries_the_compilers_log() -> Outcome {
    let options = CompileOptions::new().name("mine.hip");
    let error = assert_fails!(device()?.compile_with("\n#error out of order\n", &options), Compile);
    let ErrorKind::Compile { name, log, .. } = error.kind() else { unreachable!() };
    assert!(name == "mine.hip" && log.contains("out of order"), "{error}");
    assert_fails!(device()?.compile("\0"), InvalidArgument, "NUL");
    Ok(())
}

fn a_global_is_a_buffer_that_keeps_its_module() -> Outcome {
    emulator::register_global("table", &[3_u32, 1, 4]);
    let stream = device()?.stream()?;
    let source = r#"__device__ unsigned table[3] = {3, 1, 4};
        extern "C" __global__ void look_up(unsigned *x) { *x = table[*x]++; }"#;
    // SAFETY: this is the compiler's output.
    let module = unsafe { Module::load(stream.device(), stream.device().compile(source)?) }?;
    let table = module.global("table")?.cast::<u32>()?;
    drop(module);
    settle()?;
    stream.fill(&table.slice(1..2)?, 9)?;
    assert_eq!(stream.download(&table)?, [3, 9, 4]);
    Ok(())
}

fn templates_take_headers_and_flags() -> Outcome {
    emulator::register_kernel("put<short>", |launch, (x,): (Ptr<i16>,)| launch.write(x, &[42]));
    let source = "#include \"base.h\"
        #if !defined(BASE) || !defined(EXTRA)
        #error the options were lost
        #endif
        template <class T> __global__ void put(T *x) { *x = BASE + EXTRA; }";
    let options = CompileOptions::new().header("base.h", "#define BASE 40\n").flag("-DEXTRA=2");
    let stream = device()?.stream()?;
    let code = stream.device().compile_with(source, &options.name_expression("put<short>"))?;
    assert_eq!(code.lowered_name("put<int>"), None);
    let (symbol, x) = (code.lowered_name("put<short>").unwrap(), stream.alloc::<i16>(1)?);
    // SAFETY: this is the compiler's output, and the kernel writes one element.
    unsafe {
        let put = Module::load(stream.device(), &code)?.function(symbol)?;
        stream.kernel(&put).arg(&x).launch(LaunchConfig::new(1, 1))?;
    }
    assert_eq!(stream.download(&x)?, [42]);
    Ok(())
}

fn kernel_architecture_mismatch() -> Outcome {
    let (device, own) = (device()?, device()?.architecture()?);
    let targets =
        if backend() == Backend::Nvidia { ["sm_75", "sm_80"] } else { ["gfx906", "gfx908"] };
    let other = targets.into_iter().find(|&target| target != own).unwrap();
    let code = CodeObject::compile(
        other,
        r#"extern "C" __global__ void idle() {}"#,
        &CompileOptions::new(),
    )?;
    // SAFETY: this is the compiler's output.
    assert_fails!(unsafe { Module::load(&device, code) }, InvalidCode, other, own);
    Ok(())
}
