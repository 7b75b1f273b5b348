//! Loads HIP, hiprtc and RCCL through the raw bindings, and prints their versions and files.
//! It needs no GPU, and fails only if HIP itself is unusable.

use std::error::Error;
use std::ffi::CStr;
use std::path::Path;
use std::process::ExitCode;

use hip_sys::{Library, hipError_t, load, rtc};
use rccl_sys::ncclResult_t;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match report() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn report() -> Result<()> {
    // SAFETY: the ROCm installation of this machine is trusted.
    let library = unsafe { load::hip(None) }?;
    // SAFETY: the symbols come from HIP, which is never unloaded.
    let hip = unsafe { hip_sys::Functions::load(|name| library.symbol(name)) };

    let mut version = 0;
    // SAFETY: `version` is a writable `int`.
    match unsafe { hip.hipRuntimeGetVersion.ok_or("no hipRuntimeGetVersion")?(&mut version) } {
        hipError_t::hipSuccess => println!("{}", describe("HIP", version, &library)),
        status => println!("{}", describe("HIP", error_name(&hip, status)?, &library)),
    }
    let mut count = 0;
    // SAFETY: `count` is a writable `int`.
    match unsafe { hip.hipGetDeviceCount.ok_or("no hipGetDeviceCount")?(&mut count) } {
        hipError_t::hipSuccess => println!("devices: {count}"),
        status => println!("devices: {}", error_name(&hip, status)?),
    }
    for line in [hiprtc(&library), rccl(&library)] {
        println!("{}", line.unwrap_or_else(|error| error.to_string()));
    }
    Ok(())
}

fn hiprtc(hip: &Library) -> Result<String> {
    // SAFETY: the installation is trusted, as for HIP.
    let library = unsafe { load::hiprtc(hip, None) }?;
    // SAFETY: the symbols come from hiprtc, which is never unloaded.
    let hiprtc = unsafe { rtc::Functions::load(|name| library.symbol(name)) };
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both are writable `int`s.
    match unsafe { hiprtc.hiprtcVersion.ok_or("no hiprtcVersion")?(&mut major, &mut minor) } {
        rtc::hiprtcResult::HIPRTC_SUCCESS => {
            Ok(describe("hiprtc", format!("{major}.{minor}"), &library))
        }
        status => Err(format!("hiprtcVersion gave {status:?}").into()),
    }
}

fn rccl(hip: &Library) -> Result<String> {
    // SAFETY: the installation is trusted, as for HIP.
    let library = unsafe { rccl_sys::load::rccl(hip, None) }?;
    // SAFETY: the symbols come from RCCL, which is never unloaded.
    let rccl = unsafe { rccl_sys::Functions::load(|name| library.symbol(name)) };
    let mut version = 0;
    // SAFETY: `version` is a writable `int`.
    match unsafe { rccl.ncclGetVersion.ok_or("no ncclGetVersion")?(&mut version) } {
        ncclResult_t::ncclSuccess => Ok(describe("RCCL", version, &library)),
        status => Err(format!("ncclGetVersion gave {status:?}").into()),
    }
}

fn error_name(hip: &hip_sys::Functions, status: hipError_t) -> Result<String> {
    // SAFETY: HIP returns a static string for any code.
    let name = unsafe { CStr::from_ptr(hip.hipGetErrorName.ok_or("no hipGetErrorName")?(status)) };
    Ok(name.to_string_lossy().into_owned())
}

fn describe(name: &str, version: impl std::fmt::Display, library: &Library) -> String {
    format!("{name} {version} in {}", library.path().unwrap_or(Path::new("memory")).display())
}
