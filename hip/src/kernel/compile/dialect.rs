//! The CUDA dialect: the headers and flags with which either vendor's compiler takes CUDA source.
//!
//! `cuda/standard` has the parts of C and C++ that neither run-time compiler has. `cuda/amd` has CUDA's
//! own headers for hiprtc, while NVRTC gets NVIDIA's.

use std::path::{Path, PathBuf};

use super::options::CompileOptions;

/// The language of kernel source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Whatever the vendor's compiler takes: HIP on AMD, and CUDA with no headers on NVIDIA.
    #[default]
    Native,
    /// CUDA, on both vendors, with its headers for 16-bit and 8-bit floats and cooperative groups.
    /// A warp has 32 lanes. No AMD GPU has executed this dialect yet.
    Cuda,
}

/// Each header's name and text.
macro_rules! headers {
    ($folder:literal: $($name:literal)*) => {
        &[$(($name, include_str!(concat!("cuda/", $folder, "/", $name)))),*]
    };
}

const STANDARD: &[(&str, &str)] = headers!("standard":
    "hip_rs/c.h" "hip_rs/cmath.h" "hip_rs/float.h" "hip_rs/limits.h" "hip_rs/stdint.h"
    "hip_rs/utility.h"
);

const AMD: &[(&str, &str)] = headers!("amd":
    "cooperative_groups.h" "cuda_bf16.h" "cuda_fp16.h" "cuda_fp8.h" "math_constants.h"
    "hip_rs/atomics.h" "hip_rs/cache.h" "hip_rs/device.h" "hip_rs/float16.h" "hip_rs/floats.h"
    "hip_rs/group_algorithms.h" "hip_rs/identity.h" "hip_rs/integers.h" "hip_rs/libcudacxx.h"
    "hip_rs/overloads.h" "hip_rs/rounding.h" "hip_rs/vectors.h" "hip_rs/warp.h"
);

/// One of our headers, and the names that stand for it. What `c.h` stands for is always declared.
const STANDARD_ALIASES: &[(&str, &str)] = &[
    (
        "c.h",
        "assert.h cassert limits.h climits initializer_list math.h stdbool.h stdio.h stdlib.h string.h",
    ),
    ("cmath.h", "cmath cstdio cstdlib cstring"),
    ("float.h", "float.h cfloat"),
    ("limits.h", "limits"),
    ("stdint.h", "stdint.h cstdint stddef.h cstddef inttypes.h"),
    ("stdint.h", "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h"),
    ("utility.h", "algorithm type_traits utility"),
];

const AMD_ALIASES: &[(&str, &str)] = &[
    ("c.h", "builtin_types.h device_functions.h vector_functions.h vector_types.h"),
    ("group_algorithms.h", "cooperative_groups/memcpy_async.h cooperative_groups/reduce.h"),
    ("group_algorithms.h", "cooperative_groups/scan.h"),
    ("libcudacxx.h", "cuda/std/cfloat cuda/std/climits cuda/std/cmath cuda/std/cstddef"),
    ("libcudacxx.h", "cuda/std/cstdint cuda/std/limits cuda/std/type_traits cuda/std/utility"),
];

/// The names that hiprtc declares for every program, and that our headers define anew. They are
/// macros for other names while hiprtc reads its own declarations.
const REDEFINED: &str = include_str!("cuda/redefined.txt");

const FIRST: &str = "hip_rs/first.h";

/// Adds our headers, behind any of the user's that have the same names.
fn add_headers(options: &mut CompileOptions, files: &[(&str, &str)], aliases: &[(&str, &str)]) {
    let files = files.iter().map(|&(name, text)| (name, text.to_owned()));
    let aliases = aliases.iter().flat_map(|(header, names)| {
        names.split(' ').map(move |name| (name, format!("#include <hip_rs/{header}>\n")))
    });
    for (name, text) in files.chain(aliases) {
        if options.headers.iter().all(|(own, _)| own != name) {
            options.headers.push((name.to_owned(), text));
        }
    }
}

/// `first` is read before the source, which so keeps its line numbers.
fn add_standard(options: &mut CompileOptions, first: &str) {
    add_headers(options, STANDARD, STANDARD_ALIASES);
    let first = format!("{first}#include <hip_rs/c.h>\n");
    options.headers.push((FIRST.to_owned(), first));
    options.name.get_or_insert_with(|| "kernel.cu".to_owned());
}

pub(super) fn adapt_to_hiprtc(options: &mut CompileOptions) {
    let names = || REDEFINED.split_whitespace();
    let restored: String = names().map(|name| format!("#undef {name}\n")).collect();
    add_standard(options, &(restored + "#include <hip_rs/device.h>\n"));
    add_headers(options, AMD, AMD_ALIASES);
    let hidden = names().map(|name| format!("-D{name}=__hip_rs_hidden_{name}"));
    let own = ["-std=c++17", "-Wno-register", "-Wno-c++11-narrowing", "-include", FIRST];
    options.flags.splice(..0, hidden.chain(own.map(str::to_owned)));
}

/// `nvrtc` is the library's file.
pub(super) fn adapt_to_nvrtc(options: &mut CompileOptions, nvrtc: Option<&Path>) {
    add_standard(options, "");
    // NVIDIA's headers define some limits again, with the same values, which gives warning 47. Our
    // `INFINITY` gives 221.
    let own = ["--diag-suppress=47,221", "--builtin-move-forward=false", "-include", FIRST];
    options.flags.splice(..0, own.map(str::to_owned));
    options.include_dirs.extend(cuda_include_dirs(nvrtc));
}

/// The emulator reads no header of ours, and only needs to take the source's CUDA branches.
pub(super) fn adapt_to_emulator(options: &mut CompileOptions) {
    let identity = include_str!("cuda/amd/hip_rs/identity.h");
    options.headers.push((FIRST.to_owned(), identity.to_owned()));
    options.flags.splice(..0, ["-include", FIRST].map(str::to_owned));
}

/// Prefers the headers that were installed with NVRTC, by the toolkit or by pip.
fn cuda_include_dirs(nvrtc: Option<&Path>) -> Vec<PathBuf> {
    let nvrtc = nvrtc.and_then(|file| file.canonicalize().ok());
    let above = |levels| nvrtc.as_deref().and_then(|file| file.ancestors().nth(levels));
    let beside = [above(2).map(Path::to_owned), above(3).map(|it| it.join("cuda_runtime"))];
    let named =
        ["CUDA_HOME", "CUDA_PATH"].map(|name| amdhip_settings::variable(name).map(PathBuf::from));
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr"].map(PathBuf::from);
    let mut roots = beside.into_iter().chain(named).flatten().chain(usual);
    let root = roots.find(|root| root.join("include/cuda_fp16.h").exists());
    let folders = ["include", "include/cccl", "../cuda_cccl/include"];
    root.iter().flat_map(|root| folders.map(|it| root.join(it))).filter(|it| it.is_dir()).collect()
}
