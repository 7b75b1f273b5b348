//! hiprtc's functions on the real NVRTC, which needs no GPU.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use hip_sys::rtc::{Functions, hiprtcResult};

const SOURCE: &CStr = c"template <class T> __global__ void fill(T *x) { *x = VALUE; }";
const KERNEL: &CStr = c"fill<int>";

/// The code and the kernel's lowered name, or the result and the log.
fn compile(options: &[&CStr]) -> Result<(Vec<u8>, String), (hiprtcResult, String)> {
    let succeeds = |result| assert_eq!(result, hiprtcResult::HIPRTC_SUCCESS);
    let mut options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut program, mut size, mut name) = (null_mut(), 0, std::ptr::null());
    // SAFETY: the installed NVRTC is trusted, strings end in a zero, each output has the size that
    // NVRTC asked for, and the program is destroyed last.
    unsafe {
        let library = hip_sys::nvidia::hiprtc(None).unwrap();
        let rtc = Functions::load(|name| library.symbol(name));
        let create = rtc.hiprtcCreateProgram.unwrap();
        succeeds(create(
            &mut program,
            SOURCE.as_ptr(),
            c"a.cu".as_ptr(),
            0,
            null_mut(),
            null_mut(),
        ));
        succeeds(rtc.hiprtcAddNameExpression.unwrap()(program, KERNEL.as_ptr()));
        let count = options.len() as c_int;
        let result = rtc.hiprtcCompileProgram.unwrap()(program, count, options.as_mut_ptr());
        let outcome = if result == hiprtcResult::HIPRTC_SUCCESS {
            succeeds(rtc.hiprtcGetCodeSize.unwrap()(program, &mut size));
            let mut code = vec![0_u8; size];
            succeeds(rtc.hiprtcGetCode.unwrap()(program, code.as_mut_ptr().cast()));
            succeeds(rtc.hiprtcGetLoweredName.unwrap()(program, KERNEL.as_ptr(), &mut name));
            Ok((code, CStr::from_ptr(name).to_string_lossy().into_owned()))
        } else {
            succeeds(rtc.hiprtcGetProgramLogSize.unwrap()(program, &mut size));
            let mut log = vec![0_u8; size];
            succeeds(rtc.hiprtcGetProgramLog.unwrap()(program, log.as_mut_ptr().cast()));
            Err((result, String::from_utf8_lossy(&log).into_owned()))
        };
        succeeds(rtc.hiprtcDestroyProgram.unwrap()(&mut program));
        outcome
    }
}

#[test]
fn hiprtc_options_give_a_cubin() {
    let options = [c"--offload-arch=sm_90", c"-O3", c"-ffast-math", c"-std=c++17", c"-DVALUE=7"];
    let (code, name) = compile(&options).unwrap();
    assert!(code.starts_with(b"\x7fELF"));
    assert!(String::from_utf8_lossy(&code).contains("sm_90"));
    assert_eq!(name, "_Z4fillIiEvPT_");
}

#[test]
fn without_a_real_architecture_the_code_is_ptx() {
    for options in [&[c"-DVALUE=7", c"--offload-arch=compute_80"][..], &[c"-DVALUE=7"]] {
        let (code, _) = compile(options).unwrap();
        assert!(CStr::from_bytes_with_nul(&code).unwrap().to_string_lossy().contains(".entry"));
    }
}

#[test]
fn failures_have_hiprtc_codes_and_a_log() {
    let (result, log) = compile(&[c"--offload-arch=sm_90"]).unwrap_err();
    assert_eq!(result, hiprtcResult::HIPRTC_ERROR_COMPILATION);
    assert!(log.contains("VALUE"), "{log}");
    let (result, log) = compile(&[c"--offload-arch=gfx942"]).unwrap_err();
    assert_eq!(result, hiprtcResult::HIPRTC_ERROR_INVALID_OPTION);
    assert!(log.contains("architecture"), "{log}");
}
