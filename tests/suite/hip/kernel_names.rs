//! Finding kernels by the names in their source, and checking their parameters' types.

use rccl::hip::emulator::{self, Ptr};
use rccl::hip::half::bf16;
use rccl::hip::{
    Buffer, CompileOptions, Dialect, Dyn, KernelSignature, LaunchConfig, Module, Parameters,
    Pointer,
};

use super::{instantiate, is_hip_5};
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{Kernels, assert_fails, device};

const SOURCE: &str = r#"
    #include <cuda_bf16.h>
    struct Step { float rate; double decay; };
    extern "C" __global__ void plain(const float *__restrict__ x, int n) {}
    extern "C" __global__ void mixed(__nv_bfloat16 *x, Step step, bool flag, void *any, size_t n) {}
    __global__ void overloaded(int *x) {}
    __global__ void overloaded(float *x) {}
    namespace ops {
    template <class T, int N> __global__ void scale(T *x, T factor) {}
    }  // no line end follows"#;

const PLAIN: KernelSignature<(Pointer<f32>, i32)> = KernelSignature::new("plain");
const SCALE: KernelSignature<(Pointer<f64>, f64)> = KernelSignature::new("ops::scale<double, 4>");
type Mixed = (Pointer<bf16>, [u64; 2], u8, Pointer<Dyn>, usize);
const MIXED: KernelSignature<Mixed> = KernelSignature::new("mixed");

const LOWERED_NAMES: Need =
    Need::That("a compiler that gives every expression's symbol", |machine| !is_hip_5(machine));

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::kernel_names")
            .case(typed_kernels_run_eagerly_and_in_graphs)
            .case(Case::new(the_emulator_lists_the_twins_of_its_source).needs(Need::Emulator)),
        Group::new("hip::kernel_names::compiler")
            .needs(Need::Driver)
            .case(kernels_are_listed_and_found_as_the_source_names_them)
            .case(types_are_checked_however_a_kernel_is_declared)
            .case(Case::new(the_usual_spellings_of_a_template_find_it).needs(LOWERED_NAMES))
            .case(kernels_of_two_namespaces_may_share_a_name)
            .case(without_recorded_types_only_sizes_are_checked),
    ]
}

fn load(options: CompileOptions) -> Outcome<Module> {
    load_source(SOURCE, options)
}

fn load_source(source: &str, options: CompileOptions) -> Outcome<Module> {
    let code = device()?.compile_with(source, &options.dialect(Dialect::Cuda))?;
    // SAFETY: this is the compiler's output.
    Ok(unsafe { Module::load(&device()?, code.as_bytes()) }?)
}

fn check<P: Parameters>(module: &Module, name: &'static str) -> rccl::Result<bool> {
    Ok(module.typed_function(&KernelSignature::<P>::new(name))?.are_types_checked())
}

fn kernels_are_listed_and_found_as_the_source_names_them() -> Outcome {
    let module = load(CompileOptions::new().kernel(&PLAIN).kernel(&SCALE).kernel(&PLAIN))?;
    let kernels = module.kernels()?;
    let scale = "ops::scale<double, 4>(double*, double)";
    let expected = ["mixed", scale, "overloaded(float*)", "overloaded(int*)", "plain"];
    assert_eq!(Vec::from_iter(kernels.iter().map(ToString::to_string)), expected);
    for name in [kernels[1].symbol(), kernels[1].name(), scale, " &ops::scale<double,4>"] {
        assert_eq!(module.function(name)?.name(), kernels[1].symbol());
    }
    assert_eq!(module.function("overloaded(int *)")?.name(), kernels[3].symbol());
    assert_fails!(module.function("overloaded"), InvalidArgument, expected[2], expected[3]);
    assert_fails!(module.function("Plian"), InvalidArgument, "nearest names are `plain`");
    assert_fails!(module.function("scale<float, 4>"), InvalidArgument, "are `ops::scale<double");
    Ok(())
}

fn types_are_checked_however_a_kernel_is_declared() -> Outcome {
    let module = load(CompileOptions::new().kernel(&PLAIN).kernel(&SCALE).kernel(&MIXED))?;
    assert!(module.typed_function(&PLAIN)?.are_types_checked());
    assert!(module.typed_function(&SCALE)?.are_types_checked());
    assert!(module.typed_function(&MIXED)?.are_types_checked());
    for (refused, words) in [
        (
            check::<(Pointer<f32>, f32)>(&module, "plain"),
            "`int` as parameter 1 (from 0), but its signature has `f32`",
        ),
        (check::<(Pointer<u32>, i32)>(&module, "plain"), "`float const*`"),
        (check::<(usize, i32)>(&module, "plain"), "parameter 0"),
        (check::<(Pointer<f32>,)>(&module, "plain"), "takes 2 parameters"),
        (check::<(Pointer<f64>, i64)>(&module, "ops::scale<double, 4>"), "`double`"),
        (check::<(Pointer<f32>,)>(&module, "overloaded(int*)"), "`int*`"),
        (check::<(Pointer<u16>, [u64; 2], u8, Pointer<u8>, usize)>(&module, "mixed"), "bfloat16"),
        (check::<(Pointer<bf16>, [u32; 3], u8, Pointer<u8>, usize)>(&module, "mixed"), "16 bytes"),
    ] {
        assert_fails!(refused, InvalidArgument, words);
    }
    let absent =
        CompileOptions::new().dialect(Dialect::Cuda).kernel(&KernelSignature::<()>::new("absent"));
    assert_fails!(device()?.compile_with(SOURCE, &absent), Compile, "absent");
    Ok(())
}

fn the_usual_spellings_of_a_template_find_it() -> Outcome {
    let source = "#include <cuda_fp16.h>\n#include <cstdint>\n\
                  template <class T, size_t N, long M> __global__ void tile(T *x) {}";
    let names = [
        "tile<half, 64, 1>",
        "tile<half, 32u, -1>",
        "tile<unsigned, 64, 1>",
        "tile<std::uint8_t, 64, 1>",
        "tile<int64_t, 64, 1>",
        "tile<long, 64, 2>",
    ];
    let signatures = names.map(KernelSignature::<(Pointer<Dyn>,)>::new);
    let options = signatures.iter().fold(CompileOptions::new(), CompileOptions::kernel);
    let code = device()?.compile_with(source, &options.dialect(Dialect::Cuda))?;
    // SAFETY: this is the compiler's output.
    let module = unsafe { Module::load(&device()?, &code) }?;
    for (name, signature) in names.iter().zip(&signatures) {
        let kernel = module.typed_function(signature)?;
        assert_eq!(Some(kernel.function().name()), code.lowered_name(name));
    }
    assert_fails!(module.function("tile<half, 32, 1>"), InvalidArgument, "no kernel named");
    Ok(())
}

fn kernels_of_two_namespaces_may_share_a_name() -> Outcome {
    let source = r#"extern "C" __global__ void run(unsigned) {}
        namespace a { __global__ void run(int) {} }
        namespace b { __global__ void run(float) {} }"#;
    let options = CompileOptions::new()
        .kernel(&KernelSignature::<(i32,)>::new("a::run"))
        .kernel(&KernelSignature::<(f32,)>::new("b::run"));
    let module = load_source(source, options.clone())?;
    assert!(check::<(i32,)>(&module, "a::run")? && check::<(f32,)>(&module, "b::run")?);
    assert!(!check::<(u32,)>(&module, "run")?);
    let module = load_source(source, options.kernel(&KernelSignature::<(u32,)>::new("run")))?;
    assert!(check::<(u32,)>(&module, "run")?);
    Ok(())
}

fn without_recorded_types_only_sizes_are_checked() -> Outcome {
    let module = load(CompileOptions::new())?;
    assert!(!check::<(Pointer<f32>, i32)>(&module, "plain")?);
    assert!(check::<(Pointer<i32>,)>(&module, "overloaded(int*)")?);
    assert_fails!(check::<(Pointer<f32>, i64)>(&module, "plain"), InvalidArgument, "4 bytes");
    Ok(())
}

fn typed_kernels_run_eagerly_and_in_graphs() -> Outcome {
    const ADDRESS_OF: KernelSignature<(Pointer<u64>, Pointer<u32>)> =
        KernelSignature::new("address_of");
    let (device, stream) = (device()?, device()?.stream()?);
    // SAFETY: this is the compiler's output.
    let module = unsafe { Module::load(&device, Kernels::code(&device)?) }?;
    let (kernel, one) = (module.typed_function(&ADDRESS_OF)?, LaunchConfig::new(1, 1));
    let (out, x) = (device.alloc_pinned::<u64>(1)?, stream.alloc::<u32>(1)?);
    // SAFETY: the kernel writes one number.
    let run =
        |x: Option<&Buffer<u32>>| unsafe { stream.typed_kernel(&kernel, (&out, x)).launch(one) };
    let exec = instantiate(&stream, |_| run(Some(&x)))?;
    stream.launch_graph(&exec)?;
    assert_eq!(*out.read()?, [x.address() as u64]);
    run(None)?;
    assert_eq!(*out.read()?, [0]);
    assert_fails!(check::<(Pointer<u64>, u32)>(&module, "address_of"), InvalidArgument, "8 bytes");
    Ok(())
}

fn the_emulator_lists_the_twins_of_its_source() -> Outcome {
    emulator::register_kernel("plain", |_, _: (Ptr<f32>, i32)| ());
    emulator::register_kernel("ops::scale<double, 4>", |_, _: (Ptr<f64>, f64)| ());
    emulator::register_kernel("elsewhere", |_, ()| ());
    let module = load(CompileOptions::new().kernel(&PLAIN).kernel(&SCALE))?;
    let names = Vec::from_iter(module.kernels()?.iter().map(ToString::to_string));
    assert_eq!(names, ["ops::scale<double, 4>", "plain"]);
    assert!(!module.typed_function(&SCALE)?.are_types_checked());
    assert_fails!(module.function("plane"), InvalidArgument, "nearest names are `plain`");
    Ok(())
}
