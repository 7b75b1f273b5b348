//! Loading hiprtc, or NVRTC under its names, and calling it.

use std::ffi::{CString, c_char, c_int};
use std::path::Path;
use std::ptr;

use hip_sys::Library;
use hip_sys::rtc::{Functions, hiprtcProgram, hiprtcResult};
use once_cell::sync::OnceCell;

use crate::base::{Backend, Call, Error, Result};
use crate::device::Runtime;
use crate::driver::{c_text, ffi, padded_text};
use crate::kernel::c_string;

/// The compiler library, loaded on first use: it is large, and many programs never need it.
pub(super) struct Compiler {
    library: Library,
    functions: Functions,
    pub(super) backend: Backend,
}

impl Compiler {
    /// The running back end's compiler, or NVRTC for a target of NVIDIA's on an AMD machine.
    pub(super) fn for_target(target: &str) -> Result<&'static Self> {
        static OWN: OnceCell<Compiler> = OnceCell::new();
        static NVRTC: OnceCell<Compiler> = OnceCell::new();
        let runtime = Runtime::get()?;
        let is_nvidias = cfg!(feature = "nvidia") && target.starts_with("sm_");
        if is_nvidias && runtime.backend() == Backend::Amd {
            return NVRTC.get_or_try_init(|| Self::load(runtime, Backend::Nvidia, None));
        }
        let path = runtime.settings.hiprtc_library.as_deref();
        OWN.get_or_try_init(|| Self::load(runtime, runtime.backend(), path))
    }

    fn load(runtime: &Runtime, backend: Backend, path: Option<&Path>) -> Result<Self> {
        let library = match backend {
            #[cfg(feature = "nvidia")]
            // SAFETY: the installed compiler is trusted as a linked one would be.
            Backend::Nvidia => unsafe { hip_sys::nvidia::hiprtc(path) }?,
            #[cfg(feature = "emulator")]
            Backend::Emulator => amdhip_emulator::hip_library(),
            // SAFETY: as above.
            _ => unsafe { hip_sys::load::hiprtc(&runtime.driver.library, path) }?,
        };
        // SAFETY: all three serve hiprtc's functions under its names.
        let functions = unsafe { Functions::load(|name| library.symbol(name)) };
        Ok(Self { library, functions, backend })
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.library.path()
    }

    fn functions(&self) -> &Functions {
        &self.functions
    }

    fn check(&self, function: &'static str, status: hiprtcResult) -> Result<()> {
        if status == hiprtcResult::HIPRTC_SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static C string or null.
        let text = self
            .functions
            .hiprtcGetErrorString
            .and_then(|describe| unsafe { c_text(describe(status)) });
        Err(Error::library(function, status.0.cast_signed(), text.unwrap_or_default(), None))
    }

    fn missing(&self, symbol: &'static str) -> Error {
        let found = self
            .library
            .path()
            .map_or_else(|| "a library without it".to_owned(), |path| path.display().to_string());
        Error::unsupported(symbol, "the hiprtc of HIP 5.7 or later", found)
    }
}

pub(super) struct Program {
    compiler: &'static Compiler,
    raw: hiprtcProgram,
}

impl Program {
    pub(super) fn new(
        compiler: &'static Compiler,
        call: Call,
        name: &str,
        source: &str,
        headers: &[(String, String)],
    ) -> Result<Self> {
        let (name, source) =
            (c_string(call, "the name", name)?, file_text(call, "the source", source)?);
        let header_names =
            c_strings(call, "a header's name", headers.iter().map(|(name, _)| name))?;
        let header_sources = headers.iter().map(|(_, source)| file_text(call, "a header", source));
        let header_sources = header_sources.collect::<Result<Vec<_>>>()?;
        let ((mut names, count), (mut sources, _)) =
            (pointers(call, &header_names)?, pointers(call, &header_sources)?);
        let mut raw = ptr::null_mut();
        // SAFETY: all are C strings, there are `count` of each in the arrays, and the output is a live local.
        unsafe {
            ffi!(
                compiler,
                hiprtcCreateProgram(
                    &raw mut raw,
                    source.as_ptr(),
                    name.as_ptr(),
                    count,
                    sources.as_mut_ptr() as _,
                    names.as_mut_ptr() as _
                )
            )
        }?;
        Ok(Self { compiler, raw })
    }

    pub(super) fn add_name_expression(&self, expression: &CString) -> Result<()> {
        // SAFETY: the program is live, and the expression is a C string.
        unsafe { ffi!(self.compiler, hiprtcAddNameExpression(self.raw, expression.as_ptr())) }
    }

    /// The inner result is the compiler's verdict.
    pub(super) fn compile(&self, call: Call, flags: &[CString]) -> Result<Result<()>> {
        let (mut flags, count) = pointers(call, flags)?;
        // SAFETY: the program is live, and there are that many C strings.
        Ok(unsafe {
            ffi!(self.compiler, hiprtcCompileProgram(self.raw, count, flags.as_mut_ptr() as _))
        })
    }

    pub(super) fn log(&self) -> Result<String> {
        let mut size = 0;
        // SAFETY: the program is live, and the output is a live local.
        unsafe { ffi!(self.compiler, hiprtcGetProgramLogSize(self.raw, &raw mut size)) }?;
        // Some versions count the final NUL, and some do not.
        let mut log = vec![0_u8; size + 1];
        if size > 0 {
            // SAFETY: the output has the room that was asked for.
            unsafe { ffi!(self.compiler, hiprtcGetProgramLog(self.raw, log.as_mut_ptr().cast())) }?;
        }
        Ok(padded_text(&log).trim_end().to_owned())
    }

    pub(super) fn code(&self) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live, and the output is a live local.
        unsafe { ffi!(self.compiler, hiprtcGetCodeSize(self.raw, &raw mut size)) }?;
        let mut code = vec![0_u8; size];
        // SAFETY: the output has the room that was asked for.
        unsafe { ffi!(self.compiler, hiprtcGetCode(self.raw, code.as_mut_ptr().cast())) }?;
        Ok(code)
    }

    pub(super) fn lowered_name(&self, expression: &CString) -> Result<String> {
        let mut name = ptr::null();
        // SAFETY: the output is a live local, and then a C string that lives as long as the program.
        unsafe {
            ffi!(
                self.compiler,
                hiprtcGetLoweredName(self.raw, expression.as_ptr(), &raw mut name)
            )?;
            Ok(c_text(name).unwrap_or_default())
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and is not used again.
        if let Err(error) = unsafe { ffi!(self.compiler, hiprtcDestroyProgram(&raw mut self.raw)) }
        {
            log::warn!("leaking a compiled program: {error}");
        }
    }
}

/// A file's text in a form that every compiler reads alike, with the same line numbers. NVRTC refuses
/// a byte order mark and does not end a line at a lone CR, and hiprtc refuses an empty file.
fn file_text(call: Call, what: &str, text: &str) -> Result<CString> {
    c_string(call, what, text)
        .map_err(|error| error.with_note("if the file is in UTF-16, save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    c_string(call, what, if text.is_empty() { "\n" } else { &text })
}

pub(super) fn c_strings<'a>(
    call: Call,
    what: &str,
    texts: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<CString>> {
    texts.into_iter().map(|text| c_string(call, what, text)).collect()
}

fn pointers(call: Call, texts: &[CString]) -> Result<(Vec<*const c_char>, c_int)> {
    let count = c_int::try_from(texts.len())
        .map_err(|_| call.bad_argument("there are too many flags or headers"))?;
    Ok((texts.iter().map(|text| text.as_ptr()).collect(), count))
}
