//! CUDA source on either vendor's compiler, and the options that mean the same on both.

use std::time::Duration;
use std::{env, fs};

use rccl::hip::{
    Backend, CodeObject, CompileOptions, Dialect, ErrorKind, Function, LaunchConfig, Module,
};

use crate::harness::{Case, Group, Need, Outcome, place};
use crate::support::{assert_fails, backend, device};

/// Lists files of CUDA kernels, as `PATH` lists folders.
const FILES: &str = "SUITE_CUDA_FILES";

const GPU: Need = Need::That("a GPU that runs the compiled code", |machine| {
    machine.backend() != Backend::Emulator && !machine.has_stand_in_devices()
});

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::dialect")
            .case(the_source_takes_its_cuda_branches)
            .case(a_missing_include_folder_is_named),
        Group::new("hip::dialect::compiler")
            .needs(Need::Driver)
            .case(errors_keep_their_lines)
            .case(headers_come_from_folders_however_they_are_saved)
            .case(every_recipe_compiles)
            .case(the_advice_on_cuda_source_is_true)
            .case(overloads_and_qualifiers_are_cudas)
            .case(short_macros_and_older_standards_leave_our_headers_whole)
            .case(what_amd_lacks_is_explained)
            .case(the_names_that_the_page_calls_missing_are)
            .case(kernels_allocate_with_new_and_structs_hold_handles)
            .case(each_option_changes_the_code)
            .case(Case::new(results_are_nvidias).needs(GPU))
            .case(Case::new(options_mean_the_same_everywhere).needs(GPU))
            .case(Case::new(a_grid_can_wait_for_itself).needs(GPU)),
        Group::new("hip::dialect::files")
            .needs(Need::That("SUITE_CUDA_FILES", |_| env::var_os(FILES).is_some()))
            .deadline(Duration::from_secs(1200))
            .case(each_compiles_and_all_its_kernels_load),
    ]
}

fn cuda() -> CompileOptions {
    CompileOptions::new().dialect(Dialect::Cuda)
}

/// The device's target, and the one that `SUITE_OTHER_TARGET` names.
fn targets() -> Outcome<Vec<String>> {
    let own = device()?.properties()?.target.clone();
    Ok([own].into_iter().chain(env::var("SUITE_OTHER_TARGET")).collect())
}

fn load(source: &str, options: &CompileOptions) -> Outcome<Module> {
    // SAFETY: this is the compiler's output.
    Ok(unsafe { Module::load(&device()?, device()?.compile_with(source, options)?) }?)
}

fn the_source_takes_its_cuda_branches() -> Outcome {
    let source = "#ifndef __CUDA_ARCH__\n#error no architecture\n#endif\n\
                  #ifdef __HIP__\n#error HIP\n#endif\n#ifndef __CUDACC__\n#error no CUDA\n#endif\n";
    assert_eq!(device()?.compile_with(source, &cuda())?.log(), "");
    Ok(())
}

fn a_missing_include_folder_is_named() -> Outcome {
    let options = cuda().include_dir(place().scratch.join("no such folder"));
    assert_fails!(device()?.compile_with("", &options), InvalidArgument, "no such folder");
    Ok(())
}

fn errors_keep_their_lines() -> Outcome {
    let source = "#include <cuda_bf16.h>\n\n__global__ void k(__nv_bfloat16 *x) { *x = absent; }";
    for target in targets()? {
        let error =
            assert_fails!(CodeObject::compile(&target, source, &cuda().name("my.cu")), Compile);
        let ErrorKind::Compile { log, .. } = error.kind() else { unreachable!() };
        assert!(log.contains("my.cu:3:") || log.contains("my.cu(3)"), "{log}");
        assert_eq!(log.matches("error: ").count(), 1, "{log}");
    }
    Ok(())
}

fn headers_come_from_folders_however_they_are_saved() -> Outcome {
    let folder = place().scratch.join("my kernels, größer");
    fs::create_dir_all(folder.join("parts"))?;
    fs::write(folder.join("parts/size.cuh"), "#pragma once\r\n#define SIZE \\\r\n 4\r\n")?;
    fs::write(folder.join("marked.cuh"), "\u{feff}#include \"parts/size.cuh\"\r\n")?;
    let check = "\n#include <cstdint>\nstatic_assert(SIZE == sizeof(uint32_t) && OWN, \"\");";
    // A header of the user's takes the place of ours.
    let options = cuda().include_dir(&folder).header("cuda_fp16.h", "#define OWN 1");
    for target in targets()? {
        let compile = |header: &str| {
            let source = format!("#include <cuda_fp16.h>\n#include \"{header}\"{check}");
            CodeObject::compile(&target, &source, &options)
        };
        compile("parts/size.cuh")?;
        if let Err(error) = compile("marked.cuh") {
            assert!(error.to_string().contains("byte order mark"), "{error}");
        }
    }
    Ok(())
}

fn every_recipe_compiles() -> Outcome {
    let guide = include_str!("../../../docs/porting.md");
    let recipes = guide.split("```cuda\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let recipes: Vec<_> = recipes.chain([include_str!("../../dialect/probe.cu")]).collect();
    assert!(recipes.len() > 2, "the guide's recipes were not found");
    for target in targets()? {
        for recipe in &recipes {
            assert_eq!(CodeObject::compile(&target, recipe, &cuda())?.log(), "", "{recipe}");
        }
    }
    Ok(())
}

fn the_advice_on_cuda_source_is_true() -> Outcome {
    let kernel = |body| format!("__global__ void k(float *x) {{ {body}; }}");
    let sources = [
        "#include <cuda_fp16.h>".to_owned(),
        "#include <cuda_bf16.h>".to_owned(),
        "#include <cooperative_groups.h>".to_owned(),
        kernel("*x = __shfl_down_sync(0xffffffff, *x, 1)"),
        kernel("*x = INFINITY"),
        kernel("assert(x)"),
    ];
    for target in targets()? {
        for source in &sources {
            if let Err(error) = CodeObject::compile(&target, source, &CompileOptions::new()) {
                assert!(error.to_string().contains("Dialect::Cuda"), "{error}");
            }
            CodeObject::compile(&target, source, &cuda())?;
        }
        let foreign = if target.starts_with("sm_") { "-ffp-contract=off" } else { "--fmad=false" };
        let refused = CodeObject::compile(&target, "", &cuda().flag(foreign));
        assert_fails!(refused, Compile, "fused_multiply_add");
    }
    Ok(())
}

fn overloads_and_qualifiers_are_cudas() -> Outcome {
    let source = r#"#include <type_traits>
        __device__ float atomicMax(float *at, float x) {
            return __int_as_float(atomicMax((int *)at, __float_as_int(x)));
        }
        __device__ double atomicMin(double *, double x) { return x; }
        __device__ float atomicCAS(float *, float, float x) { return x; }
        __device__ size_t atomicAdd(size_t *at, size_t x) {
            return atomicAdd((unsigned long long *)at, x);
        }
        struct texture { float x; };
        __managed__ float shared_with_host;
        __device__ __inline_hint__ float one() { return 1; }
        __global__ void __maxnreg__(32) k(float *x, long long *n) {
            static_assert(sizeof(rsqrt(*x) + exp10(*x) + normcdf(*x) + erfinv(*x)) == 4, "");
            static_assert(sizeof(rsqrt(1.0)) == 8, "");
            static_assert(std::is_same_v<decltype(__umul24(1, 1)), unsigned>, "");
            sincos(atomicMax(x, __tanhf(one())), x + 1, x + 2);
            atomicMin_system(n, atomicOr(n, 1ll));
            new (x) texture{shared_with_host};
        }"#;
    for target in targets()? {
        assert_eq!(CodeObject::compile(&target, source, &cuda())?.log(), "");
    }
    Ok(())
}

fn short_macros_and_older_standards_leave_our_headers_whole() -> Outcome {
    let includes = ["cuda_fp8.h", "cfloat", "cmath", "cstdint", "limits", "type_traits"];
    let includes = includes.map(|name| format!("#include <{name}>\n")).concat();
    let source = format!(
        "#define U 5\n#define T int\n{includes}#ifdef GONE\n#error\n#endif\n\
         static_assert(std::is_integral<T>::value && TWICE(M) == N + E + U, \"\");\n\
         static_assert(1 / FLT_EPSILON == 1 << 23 && FLT_TRUE_MIN == FLT_MIN * FLT_EPSILON, \"\");\n\
         static_assert(1 / DBL_EPSILON == 1ll << 52 && DBL_MAX * DBL_MIN == 4 - 2 * DBL_EPSILON, \"\");"
    );
    let flags = ["-DM=4", "-DE", "-DTWICE(x)=2*x", "-DGONE", "-UGONE"];
    for target in targets()? {
        for standard in ["-std=c++14", "-std=c++17", "-std=c++20"] {
            let options = flags.into_iter().fold(cuda().flag(standard), CompileOptions::flag);
            let compile = |n| CodeObject::compile(&target, &source, &options.clone().flag(n));
            assert_eq!(compile("-DN=2")?.log(), "");
            assert_fails!(compile("-DN=3"), Compile, "static assertion");
        }
        // NVRTC's own declarations do not survive this.
        if !target.starts_with("sm_") {
            CodeObject::compile(&target, "__device__ T x;", &cuda().flag("-DT=float"))?;
        }
    }
    Ok(())
}

fn what_amd_lacks_is_explained() -> Outcome {
    let ptx =
        r#"extern "C" __global__ void k(int *x) { asm("mov.u32 %0, %%laneid;" : "=r"(*x)); }"#;
    let wide_tile = "#include <cooperative_groups.h>\nusing namespace cooperative_groups;\n\
                     __global__ void k() { tiled_partition<64>(this_thread_block()).sync(); }";
    for (source, words) in [
        (ptx, "inline PTX"),
        ("__global__ void k(cudaTextureObject_t) {}", "no textures"),
        (wide_tile, "at most 32 threads"),
    ] {
        let compiled = device()?.compile_with(source, &cuda());
        if backend() == Backend::Amd {
            assert_fails!(compiled, Compile, words);
        } else {
            compiled?;
        }
    }
    Ok(())
}

/// Each name that the page calls missing on AMD, and a statement that needs it.
const MISSING: &[(&str, &str)] = &[
    ("cuComplex.h", "static_assert(HAS_COMPLEX, \"\")"),
    ("__fadd_rz", "__fadd_rz(1, 2)"),
    ("__isShared", "__isShared(x)"),
    ("__cvta", "__cvta_generic_to_shared(x)"),
    ("__brkpt", "__brkpt()"),
    ("__vimax3_s32", "__vimax3_s32(1, 2, 3)"),
    ("__hcmadd", "__hcmadd(*x, *x, *x)"),
    ("htanh_approx", "htanh_approx(x->x)"),
    ("double4_32a", "double4_32a wide"),
    ("invoke_one", "cg::invoke_one(cg::this_thread_block(), [] {})"),
    ("cudaIpcMemHandle_t", "cudaIpcMemHandle_t handle"),
];

/// The same for both vendors.
const MISSING_TRAITS: &[(&str, &str)] =
    &[("decay_t", "std::decay_t<int> n"), ("make_unsigned_t", "std::make_unsigned_t<int> n")];

fn the_names_that_the_page_calls_missing_are() -> Outcome {
    let page = include_str!("../../../docs/cuda-dialect.md");
    let quoted_between = |start, end| {
        let passage = page.split_once(start).unwrap().1.split_once(end).unwrap().0;
        passage.split('`').skip(1).step_by(2)
    };
    let listed = quoted_between("- So are ", "a `__shared__` variable")
        .chain(quoted_between("names are missing", "`__fns`"))
        .chain(quoted_between("Both vendors lack", "\n"));
    let all = [MISSING, MISSING_TRAITS].concat();
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(all.iter().map(|(name, _)| *name)));

    // The statements are on the lines from 1,000 on.
    let mut source = "#include <cooperative_groups.h>\n#include <cuda_fp16.h>\n\
                      #include <type_traits>\nnamespace cg = cooperative_groups;\n\
                      #if __has_include(<cuComplex.h>)\n#define HAS_COMPLEX 1\n#endif\n#line 1000\n"
        .to_owned();
    for (index, (_, statement)) in all.iter().enumerate() {
        source += &format!("__global__ void k{index}(__half2 *x) {{ {statement}; }}\n");
    }
    for target in targets()? {
        let error = assert_fails!(CodeObject::compile(&target, &source, &cuda()), Compile);
        let ErrorKind::Compile { log, .. } = error.kind() else { unreachable!() };
        for (line, row) in (1000..).zip(&all) {
            let places = [format!("kernel.cu:{line}:"), format!("kernel.cu({line})")];
            let is_refused = (log.lines().filter(|it| it.contains("error: ")))
                .any(|it| places.iter().any(|place| it.contains(place)));
            let is_missing = !target.starts_with("sm_") || MISSING_TRAITS.contains(row);
            assert_eq!(is_refused, is_missing, "{} for {target}: {log}", row.0);
        }
    }
    Ok(())
}

fn kernels_allocate_with_new_and_structs_hold_handles() -> Outcome {
    let source = r#"struct Plan { cudaStream_t stream; cudaEvent_t event; };
        struct Node {
            int *items;
            __device__ Node() : items(new int[4]) {}
            __device__ virtual ~Node() { delete[] items; }
        };
        extern "C" __global__ void make(Node **x) { x[0] = new Node, x[1] = new Node[2]; }
        extern "C" __global__ void end(Node **x) { delete x[0], delete[] x[1]; }"#;
    // Only a call of the program's own operator leaves this text in the code.
    let own =
        r#"__device__ void *operator new(size_t) { return malloc(printf("own allocator")); }"#;
    for target in targets()? {
        assert_eq!(CodeObject::compile(&target, source, &cuda())?.log(), "");
        let code = CodeObject::compile(&target, &format!("{source}\n{own}"), &cuda())?;
        assert!(code.as_bytes().windows(13).any(|it| it == b"own allocator"), "{target}");
    }
    Ok(load(source, &cuda())?.function("make").map(drop)?)
}

const ARITHMETIC: &str = r#"extern "C" __global__ void arithmetic(float *x) {
    x[0] = x[0] * x[1];
    x[2] = x[2] * x[3] + x[4];
    x[5] = isnan(x[5]) ? 1 : x[5] / x[6];
}"#;

fn each_option_changes_the_code() -> Outcome {
    let fast = || cuda().fast_math(true);
    let options = [
        cuda(),
        cuda().flush_denormals(true),
        cuda().fused_multiply_add(false),
        fast(),
        fast().flush_denormals(false),
    ];
    for target in targets()? {
        let mut codes = Vec::new();
        for options in &options {
            let code = CodeObject::compile(&target, ARITHMETIC, options)?;
            assert_eq!(code.log(), "");
            assert!(!codes.contains(&code), "{options:?} changes nothing for {target}");
            codes.push(code);
        }
    }
    Ok(())
}

fn options_mean_the_same_everywhere() -> Outcome {
    let (stream, wide) = (device()?.stream()?, 1.0 + 2_f32.powi(-13));
    let (denormal, fused) = (f32::MIN_POSITIVE / 2.0, 2_f32.powi(-26));
    for (options, expected) in [
        (cuda(), [denormal, fused]),
        (cuda().flush_denormals(true), [0.0, fused]),
        (cuda().fused_multiply_add(false), [denormal, 0.0]),
        (cuda().fast_math(true), [0.0, fused]),
        (cuda().fast_math(true).flush_denormals(false).fused_multiply_add(false), [denormal, 0.0]),
    ] {
        let kernel = load(ARITHMETIC, &options)?.function("arithmetic")?;
        let x =
            stream.upload(&[f32::MIN_POSITIVE, 0.5, wide, wide, -wide * wide, f32::NAN, 3.0])?;
        // SAFETY: the kernel uses seven floats.
        unsafe { stream.kernel(&kernel).arg(&x).launch(LaunchConfig::new(1, 1)) }?;
        let x = stream.download(&x)?;
        assert_eq!(([x[0], x[2]], x[5]), (expected, 1.0), "{options:?}");
    }
    Ok(())
}

fn results_are_nvidias() -> Outcome {
    const WORDS_IN_A_ROW: usize = 16;
    let (module, stream) =
        (load(include_str!("../../dialect/probe.cu"), &cuda())?, device()?.stream()?);
    let mut expected = include_str!("../../dialect/nvidia.txt").lines();
    let mut differences = Vec::new();
    for (name, blocks, threads) in [("numbers", 256, 256), ("lanes", 1, 128)] {
        let (kernel, rows) =
            (module.function(name)?, stream.alloc_zeroed::<u64>(1024 * WORDS_IN_A_ROW)?);
        // SAFETY: each kernel writes fewer than 1,024 rows.
        unsafe { stream.kernel(&kernel).arg(&rows).launch(LaunchConfig::new(blocks, threads)) }?;
        for row in stream.download(&rows)?.chunks(WORDS_IN_A_ROW).filter(|row| row[1] != 0) {
            let line = expected.next().ok_or("nvidia.txt has too few lines")?;
            differences
                .extend(Some(line).filter(|it| !it.starts_with(&format!("{:016x}", row[0]))));
        }
    }
    assert_eq!((differences, expected.next()), (Vec::new(), None));
    Ok(())
}

fn a_grid_can_wait_for_itself() -> Outcome {
    let source = r#"#include <cooperative_groups.h>
        extern "C" __global__ void count(unsigned *x) {
            auto grid = cooperative_groups::this_grid();
            atomicAdd(x, 1);
            grid.sync();
            atomicAdd(x + 1, *(volatile unsigned *)x == grid.size());
        }"#;
    let (kernel, stream): (Function, _) =
        (load(source, &cuda())?.function("count")?, device()?.stream()?);
    let (x, blocks) = (stream.alloc_zeroed::<u32>(2)?, kernel.max_cooperative_blocks(64, 0)?);
    // SAFETY: the kernel uses two numbers.
    unsafe { stream.kernel(&kernel).arg(&x).launch_cooperative(LaunchConfig::new(blocks, 64)) }?;
    assert_eq!(stream.download(&x)?, [64 * blocks as u32; 2]);
    Ok(())
}

fn each_compiles_and_all_its_kernels_load() -> Outcome {
    for file in env::split_paths(&env::var(FILES)?) {
        let options = cuda().name(file.to_string_lossy()).include_dir(file.parent().unwrap());
        let module = load(&fs::read_to_string(&file)?, &options)?;
        let kernels = module.kernels()?;
        assert!(!kernels.is_empty(), "{file:?} has no kernel");
        kernels.iter().try_for_each(|kernel| module.function(kernel.symbol()).map(drop))?;
    }
    Ok(())
}
