//! HIP on NVIDIA GPUs: an adapter that provides HIP's functions by calling the CUDA driver and NVRTC.
//!
//! ```no_run
//! // SAFETY: the NVIDIA driver of this machine is trusted.
//! let library = unsafe { hip_sys::nvidia::hip(None) }?;
//! // SAFETY: the adapter gives each function HIP's signature.
//! let hip = unsafe { hip_sys::Functions::load(|name| library.symbol(name)) };
//! # Ok::<(), hip_sys::LoadError>(())
//! ```
//!
//! The adapter serves the functions that the safe crates use. The others are null, as is any that
//! the installed driver is too old for. Where the signatures agree, the address is that of the
//! driver's own function. Where they differ, it is that of a shim, a small function that translates
//! the call. Handles are the driver's own: a `hipStream_t` is a `CUstream`.
//!
//! # Differences from HIP
//!
//! - A device is its primary context, which `hipSetDevice` creates. A thread must select a device
//!   before it works with one.
//! - `hipGetDevice` never creates a context. If the thread has none, it gives device 0 provided that
//!   device has been selected before. Otherwise, and if the thread has another library's context, it
//!   gives a negative token, with which `hipSetDevice` restores exactly that state.
//! - `hipGetLastError` always gives success: the driver keeps no last error.
//! - An error that HIP does not have keeps CUDA's code and name.
//! - `hipModuleLaunchKernel` takes `kernelParams`, but not HIP's form of `extra`.
//! - `hipExtMallocWithFlags` gives ordinary memory for fine-grained, and refuses the other kinds.
//! - Both version functions give the driver's CUDA version: 13.0 is 130000000.
//! - Of the device properties, only the name, the memory and `gcnArchName` (`sm_90`) are set.

mod attributes;
mod context;
mod cuda;
mod device;
mod errors;
mod execution;
mod memory;
mod nvrtc;
mod pages;
mod symbols;

use std::ffi::{CStr, c_void};
use std::path::Path;
use std::sync::OnceLock;

use amdhip_settings::roots;

use crate::load::{Search, open};
use crate::{Library, LoadError};

/// Loads the CUDA driver, to be used through HIP's names.
///
/// A copy that the process has loaded already is adopted. Otherwise it comes from `explicit` or
/// `HIP_RS_CUDA_LIBRARY` (a file, or a folder to look in) if one is set, or else from the system's
/// loader.
///
/// # Errors
///
/// As for [`open`]. The adapter serves one driver in a process; a second is a
/// [`LoadError::Conflict`].
///
/// # Safety
///
/// As for [`open`].
pub unsafe fn hip(explicit: Option<&Path>) -> Result<Library, LoadError> {
    const NAME: &str = "the CUDA driver";
    let search = Search::new(NAME, "libcuda", &[1], c"cuDriverGetVersion")
        .explicit(explicit, "HIP_RS_CUDA_LIBRARY")
        .fallback_folders(["/usr/lib/wsl".into(), "/usr/local/nvidia".into()])
        .advice("Install NVIDIA's driver; a container must be started with access to the GPUs.");
    // SAFETY: the caller's promise is the same.
    let driver = unsafe { open(&search) }?;
    // SAFETY: the library is the CUDA driver, whose signatures the table has, and it stays loaded.
    let load = || unsafe { cuda::Functions::load(|name| driver.symbol(name)) };
    adapt(NAME, &driver, &cuda::LOADED, load, symbols::runtime)
}

/// Loads NVRTC, to be used through hiprtc's names.
///
/// It comes from `explicit` or `HIP_RS_NVRTC_LIBRARY` if one is set, or else from `CUDA_HOME`,
/// `CUDA_PATH`, the system's loader or `/usr/local/cuda*`. In each place, releases that the loaded
/// driver supports come first.
///
/// The options `--offload-arch`, `-ffast-math` and `-O1` to `-O3` are translated, and others reach
/// NVRTC as they are. The code is a cubin for an `sm_` architecture, and otherwise PTX.
///
/// # Errors
///
/// As for [`open`]. The adapter serves one NVRTC in a process; a second is a
/// [`LoadError::Conflict`].
///
/// # Safety
///
/// As for [`open`].
pub unsafe fn hiprtc(explicit: Option<&Path>) -> Result<Library, LoadError> {
    const NAME: &str = "NVRTC";
    let mut majors = [13, 12];
    // A driver cannot load the code of a later major release.
    let supported = device::cuda_version().map_or(u32::MAX, |(major, _)| major.unsigned_abs());
    majors.sort_by_key(|&major| major > supported);
    let search = Search::new(NAME, "libnvrtc", &majors, c"nvrtcCreateProgram")
        .also_version("11.2")
        .explicit(explicit, "HIP_RS_NVRTC_LIBRARY")
        .folders_in("CUDA_HOME")
        .folders_in("CUDA_PATH")
        .fallback_folders(roots::installed_in(Path::new("/usr/local"), "cuda"))
        .allow_copies()
        .advice("Install the CUDA toolkit's NVRTC, or set CUDA_HOME to where it is.");
    // SAFETY: the caller's promise is the same.
    let compiler = unsafe { open(&search) }?;
    // SAFETY: the library is NVRTC, whose signatures the table has, and it stays loaded.
    let load = || unsafe { nvrtc::Functions::load(|name| compiler.symbol(name)) };
    let adapter = adapt(NAME, &compiler, &nvrtc::LOADED, load, symbols::compiler)?;
    // SAFETY: the caller trusts NVRTC's folder.
    unsafe { nvrtc::load_builtins() };
    Ok(adapter)
}

/// The library that the shims call. They are plain C functions, so they find it in a static.
struct Loaded<F> {
    library: Library,
    functions: F,
}

fn adapt<F>(
    name: &'static str,
    library: &Library,
    slot: &'static OnceLock<Loaded<F>>,
    load: impl FnOnce() -> F,
    lookup: fn(&Library, &CStr) -> *mut c_void,
) -> Result<Library, LoadError> {
    let first =
        &slot.get_or_init(|| Loaded { library: library.clone(), functions: load() }).library;
    if first.path() != library.path() {
        return Err(LoadError::Conflict {
            library: name,
            copies: first.path().into_iter().chain(library.path()).map(Path::to_owned).collect(),
            cause: "the first of these is in use and the second was asked for".into(),
        });
    }
    Ok(Library::from_lookup(first.path().map(Path::to_owned), move |name| lookup(first, name)))
}
