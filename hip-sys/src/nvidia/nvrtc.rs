//! hiprtc on top of NVRTC. The two number their results alike.
#![allow(unreachable_pub)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use super::Loaded;
use crate::rtc::{hiprtcProgram, hiprtcResult};

pub(super) static LOADED: OnceLock<Loaded<Functions>> = OnceLock::new();

crate::function_table! {
    fn nvrtcVersion(major: *mut c_int, minor: *mut c_int) -> hiprtcResult;
    fn nvrtcCompileProgram(program: hiprtcProgram, count: c_int, options: *const *const c_char) -> hiprtcResult;
    fn nvrtcGetCUBINSize(program: hiprtcProgram, size: *mut usize) -> hiprtcResult;
    fn nvrtcGetCUBIN(program: hiprtcProgram, code: *mut c_char) -> hiprtcResult;
    fn nvrtcGetPTXSize(program: hiprtcProgram, size: *mut usize) -> hiprtcResult;
    fn nvrtcGetPTX(program: hiprtcProgram, code: *mut c_char) -> hiprtcResult;
}

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        match LOADED.get().and_then(|nvrtc| nvrtc.functions.$function) {
            Some(function) => function($($argument),*),
            None => hiprtcResult::HIPRTC_ERROR_INTERNAL_ERROR,
        }
    };
}

fn version() -> (c_int, c_int) {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both are writable.
    unsafe { call!(nvrtcVersion(&mut major, &mut minor)) };
    (major, minor)
}

fn changes_arithmetic(option: &CStr) -> bool {
    let option = option.to_string_lossy();
    let starts = |name| option.trim_start_matches([' ', '-']).starts_with(name);
    ["ftz", "fmad", "prec-", "use_fast_math"].into_iter().any(starts)
}

/// NVRTC opens a second library by its bare name when it first compiles, which fails in a folder
/// that the system's loader does not search, unless that library is loaded already.
///
/// # Safety
///
/// The initializers of that library, from NVRTC's folder, run.
pub(super) unsafe fn load_builtins() {
    let (major, minor) = version();
    let name = format!("libnvrtc-builtins.so.{major}.{minor}");
    let nvrtc = LOADED.get().and_then(|nvrtc| nvrtc.library.path()?.canonicalize().ok());
    let path = nvrtc.map(|file| file.with_file_name(name).into_os_string().into_vec());
    if let Some(path) = path.and_then(|path| CString::new(path).ok()) {
        // If this fails NVRTC makes its own attempt, and names the file in its log.
        // SAFETY: the path ends in a zero byte, and the caller accepts the initializers.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
    }
}

/// NVRTC's spelling of one of hiprtc's options, or `None` for one that it has no need of.
fn translate(option: &CStr) -> Option<CString> {
    let bytes = option.to_bytes().trim_ascii();
    if let Some(architecture) = bytes.strip_prefix(b"--offload-arch=") {
        return CString::new([b"--gpu-architecture=", architecture].concat()).ok();
    }
    match bytes {
        // NVRTC always optimizes, and refuses these.
        b"-O1" | b"-O2" | b"-O3" => None,
        b"-ffast-math" => Some(c"--use_fast_math".into()),
        _ => Some(option.into()),
    }
}

/// HIP 7 made the array of options `const`, so `List` is whichever pointer the headers declare.
pub(super) unsafe extern "C" fn compile<List: Copy>(
    program: hiprtcProgram,
    count: c_int,
    options: List,
) -> hiprtcResult {
    const { assert!(size_of::<List>() == size_of::<usize>()) };
    // SAFETY: both of the headers' types are pointers to C strings.
    let options: *const *const c_char = unsafe { std::mem::transmute_copy(&options) };
    if count < 0 || (count > 0 && options.is_null()) {
        return hiprtcResult::HIPRTC_ERROR_INVALID_INPUT;
    }
    let mut translated = Vec::new();
    for index in 0..count as usize {
        // SAFETY: hiprtc's caller passes `count` pointers.
        let option = unsafe { *options.add(index) };
        if option.is_null() {
            return hiprtcResult::HIPRTC_ERROR_INVALID_INPUT;
        }
        // SAFETY: each of them that is not null is a C string.
        translated.extend(translate(unsafe { CStr::from_ptr(option) }));
    }
    // From 12.9, NVRTC's cache on disk can return code that was compiled with another `--ftz`.
    if version() >= (12, 9) && translated.iter().any(|option| changes_arithmetic(option)) {
        translated.push(c"--no-cache".into());
    }
    let pointers: Vec<_> = translated.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the strings outlive the call, and hiprtc's caller passes a live program.
    unsafe { call!(nvrtcCompileProgram(program, pointers.len() as c_int, pointers.as_ptr())) }
}

/// A program compiled for a virtual architecture, or for none, has only PTX.
///
/// # Safety
///
/// `program` is live.
unsafe fn has_cubin(program: hiprtcProgram) -> bool {
    let mut size = 0;
    // SAFETY: `size` is writable, and the caller passes a live program.
    unsafe { call!(nvrtcGetCUBINSize(program, &mut size)) };
    size != 0
}

pub(super) unsafe extern "C" fn get_code_size(
    program: hiprtcProgram,
    size: *mut usize,
) -> hiprtcResult {
    // SAFETY: hiprtc's caller passes a live program and a writable size.
    unsafe {
        if has_cubin(program) {
            call!(nvrtcGetCUBINSize(program, size))
        } else {
            call!(nvrtcGetPTXSize(program, size))
        }
    }
}

pub(super) unsafe extern "C" fn get_code(
    program: hiprtcProgram,
    code: *mut c_char,
) -> hiprtcResult {
    // SAFETY: hiprtc's caller passes a live program and as much room as `get_code_size` asked for.
    unsafe {
        if has_cubin(program) {
            call!(nvrtcGetCUBIN(program, code))
        } else {
            call!(nvrtcGetPTX(program, code))
        }
    }
}
