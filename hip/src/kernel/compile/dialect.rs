//! The CUDA dialect: the headers and flags with which either vendor's compiler takes CUDA source.
//!
//! `cuda/standard` has the parts of C and C++ that neither run-time compiler has. `cuda/amd` has CUDA's
//! own headers for hiprtc, while NVRTC gets NVIDIA's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::options::CompileOptions;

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

/// Hides the user's macros with names such as `T` or `N` while a header of ours is read. NVRTC
/// lacks these pragmas, so the standard headers use reserved names instead.
fn shielded(text: &str) -> String {
    let words = text.split(|letter: char| letter != '_' && !letter.is_ascii_alphanumeric());
    let is_capital = |word: &&str| matches!(word.as_bytes(), [b'A'..=b'Z']);
    let (mut before, mut after) = (String::new(), String::new());
    for name in BTreeSet::from_iter(words.filter(is_capital)) {
        before += &format!("#pragma push_macro(\"{name}\")\n#undef {name}\n");
        after += &format!("#pragma pop_macro(\"{name}\")\n");
    }
    format!("{before}#line 1\n{text}{after}")
}

/// The lines that do what a `-D` or `-U` flag does, unless it may be meant for hiprtc's declarations
/// or ours.
fn as_directives(flag: &str) -> Option<String> {
    let (kind, definition) = flag.split_at_checked(2)?;
    let (head, value) = definition.split_once('=').unwrap_or((definition, "1"));
    let name = head.split('(').next()?;
    let is_ours = name == "NDEBUG" || name.starts_with("HIP_");
    let fits_a_line = !flag.contains(['\n', '\r']) && !flag.ends_with('\\');
    if is_ours || !fits_a_line || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return None;
    }
    match kind {
        "-D" => Some(format!("#undef {name}\n#define {head} {value}\n")),
        "-U" => Some(format!("#undef {name}\n")),
        _ => None,
    }
}

/// Adds our headers, behind any of the user's that have the same names.
fn add_headers(
    options: &mut CompileOptions,
    files: &[(&str, impl AsRef<str>)],
    aliases: &[(&str, &str)],
) {
    let files = files.iter().map(|(name, text)| (*name, text.as_ref().to_owned()));
    let aliases = aliases.iter().flat_map(|(header, names)| {
        names.split(' ').map(move |name| (name, format!("#include <hip_rs/{header}>\n")))
    });
    for (name, text) in files.chain(aliases) {
        if options.headers.iter().all(|(own, _)| own != name) {
            options.headers.push((name.to_owned(), text));
        }
    }
}

/// `first` and `last` are read before the source, which so keeps its line numbers.
fn add_standard(options: &mut CompileOptions, first: &str, last: &str) {
    add_headers(options, STANDARD, STANDARD_ALIASES);
    let first = format!("{first}#include <hip_rs/c.h>\n{last}");
    options.headers.push((FIRST.to_owned(), first));
    options.name.get_or_insert_with(|| "kernel.cu".to_owned());
}

pub(super) fn adapt_to_hiprtc(options: &mut CompileOptions) {
    let names = || REDEFINED.split_whitespace();
    let restored: String = names().map(|name| format!("#undef {name}\n")).collect();
    // hiprtc's own declarations use names such as `T`, so the user's macros must come after them.
    let mut macros = String::new();
    options.flags.retain(|flag| as_directives(flag).map(|lines| macros += &lines).is_none());
    add_standard(options, &(restored + "#include <hip_rs/device.h>\n"), &macros);
    let amd = Vec::from_iter(AMD.iter().map(|&(name, text)| (name, shielded(text))));
    add_headers(options, &amd, AMD_ALIASES);
    let hidden = names().map(|name| format!("-D{name}=__hip_rs_hidden_{name}"));
    let own = ["-std=c++17", "-Wno-register", "-Wno-c++11-narrowing", "-include", FIRST];
    options.flags.splice(..0, hidden.chain(own.map(str::to_owned)));
}

/// `nvrtc` is the library's file.
pub(super) fn adapt_to_nvrtc(options: &mut CompileOptions, nvrtc: Option<&Path>) {
    add_standard(options, "", "");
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
