//! Each C function that the safe crates name is served by the emulator and by the NVIDIA adapter.
//!
//! The names come from the crates' source, so a new call is found without a change here.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, ptr};

use proc_macro2::{TokenStream, TokenTree};
use rccl::hip::emulator;
use rccl::hip::ext::sys as hip_sys;

type Names = BTreeSet<String>;

const OLD_PROPERTIES: (&str, &str) =
    ("hipGetDevicePropertiesR0000", "it is only called if hipGetDevicePropertiesR0600 is missing");

/// Each function, and why it is not needed.
const NOT_EMULATED: &[(&str, &str)] =
    &[OLD_PROPERTIES, ("hipRsFuncSetMaxDynamicSharedBytes", "HIP has no such limit to raise")];

const NOT_ADAPTED: &[(&str, &str)] = &[
    OLD_PROPERTIES,
    ("hipGraphAddDependencies", "only HIP's graphs are turned into chains"),
    ("hipGraphRemoveDependencies", "only HIP's graphs are turned into chains"),
    ("hipGraphGetEdges", "only HIP's graphs are turned into chains, or compared by their edges"),
    ("hipGraphNodeGetType", "only RCCL needs to hear of its host nodes"),
    ("hipGraphClone", "only the workarounds for HIP's graphs copy one"),
    ("hipGraphDestroyNode", "only the workarounds for HIP's graphs copy one"),
    ("hipStreamUpdateCaptureDependencies", "only captures on HIP are given edges without events"),
];

fn source_files(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        // Tests and loom's models have stand-ins of their own.
        if path.is_dir() && !path.ends_with("tests") && !path.ends_with("models") {
            source_files(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
}

fn add_names(code: TokenStream, names: &mut Names) {
    for token in code {
        match token {
            TokenTree::Group(group) => add_names(group.stream(), names),
            TokenTree::Ident(name) => drop(names.insert(name.to_string())),
            TokenTree::Literal(literal) => {
                let text = literal.to_string();
                names.extend(text.strip_prefix("c\"").map(|it| it.trim_end_matches('"').into()));
            }
            TokenTree::Punct(_) => {}
        }
    }
}

/// The identifiers and C strings in these folders of the repository.
fn names_in(folders: &[&str]) -> Names {
    let (mut files, mut names) = (Vec::new(), Names::new());
    for folder in folders {
        source_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &mut files);
    }
    for file in files {
        add_names(fs::read_to_string(file).unwrap().parse().unwrap(), &mut names);
    }
    names
}

/// The functions of HIP, hiprtc and RCCL that the safe crates name.
fn called() -> Names {
    let mut declared = Names::new();
    let mut note = |name: &CStr| {
        declared.insert(name.to_str().unwrap().to_owned());
        ptr::null_mut::<c_void>()
    };
    // SAFETY: every lookup gives null.
    unsafe {
        hip_sys::Functions::load(&mut note);
        hip_sys::compat::Functions::load(&mut note);
        hip_sys::rtc::Functions::load(&mut note);
        rccl_sys::Functions::load(&mut note);
        rccl_sys::compat::Functions::load(&mut note);
    }
    let called = &names_in(&["hip/src", "rccl/src"]) & &declared;
    for sample in ["hipMalloc", "hipRsFuncGetParamInfo", "hiprtcGetCode", "ncclCommShrink"] {
        assert!(called.contains(sample), "the search of the source missed {sample}");
    }
    called
}

#[track_caller]
fn assert_served(mut called: Names, libraries: &[hip_sys::Library], exempt: &[(&str, &str)]) {
    called.retain(|name| {
        let name = CString::new(name.as_str()).unwrap();
        libraries.iter().all(|library| library.symbol(&name).is_null())
    });
    let exempt: Names = exempt.iter().map(|&(name, _reason)| name.to_owned()).collect();
    assert_eq!(&called - &exempt, Names::new(), "serve these, or list them with a reason");
    assert_eq!(&exempt - &called, Names::new(), "these need no exemption");
}

#[test]
fn the_emulator_serves_every_call() {
    // It lacks what is newer than the versions that it claims.
    emulator::Config::new().hip_version(7, 99, 0).rccl_version(2, 99, 0).install().unwrap();
    assert_served(called(), &[emulator::hip_library(), emulator::rccl_library()], NOT_EMULATED);
}

/// NCCL needs no adapter. `.ci/cuda-headers` compares the adapter's own calls with CUDA's headers.
#[test]
fn the_nvidia_adapter_serves_every_call() {
    let is_nvidias = |name: &String| {
        let rest = name.strip_prefix("cu").or_else(|| name.strip_prefix("nvrtc"));
        rest.is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let functions = names_in(&["hip-sys/src/nvidia"]).into_iter().filter(is_nvidias);
    let code: String =
        functions.map(|name| format!("int {name}(void) {{ return 1; }}\n")).collect();
    let folder = tempfile::tempdir().unwrap();
    let [source, stub] = ["stub.c", "libstub.so"].map(|name| folder.path().join(name));
    fs::write(&source, code).unwrap();
    let compiled =
        Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&stub, &source]).status();
    assert!(compiled.unwrap().success());

    // SAFETY: the stub has no initializer, and its functions fail without touching an argument.
    let adapters =
        unsafe { [hip_sys::nvidia::hip(Some(&stub)), hip_sys::nvidia::hiprtc(Some(&stub))] };
    let mut called = called();
    called.retain(|name| name.starts_with("hip"));
    assert_served(called, &adapters.map(Result::unwrap), NOT_ADAPTED);
}
