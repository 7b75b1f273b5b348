//! Compiling kernel source at run time.

mod advice;
mod dialect;
mod hiprtc;
mod options;
mod prelude;

use std::collections::BTreeMap;
use std::{fmt, mem};

use hiprtc::{Compiler, Program, c_strings};
pub use options::{CompileOptions, Dialect};

use super::names;
use crate::base::{Backend, Call, Error, ErrorKind, Result};
use crate::device::{Device, Runtime};
use crate::driver::Workarounds;

/// Compiled kernels, for [`Module::load`](crate::Module::load) or for storing.
#[derive(Clone, PartialEq, Eq)]
#[doc(alias("Ptx", "hsaco", "cubin"))]
pub struct CodeObject {
    bytes: Vec<u8>,
    log: String,
    lowered_names: BTreeMap<String, String>,
}

impl Device {
    /// Compiles HIP or CUDA C++ for this device. Blocks while it does, and works during a capture.
    ///
    /// The source and each header may start with a byte order mark, end lines in any way, or be empty.
    ///
    /// hiprtc 6 declares `uint32_t`, a few traits such as `std::is_same`, and a constant `warpSize`.
    /// hiprtc 7 does not, so source that fails there is compiled again with those declarations.
    ///
    /// # Errors
    /// [`Compile`](ErrorKind::Compile), with the compiler's log, and advice on common causes.
    #[doc(alias("hiprtcCompileProgram", "nvrtcCompileProgram", "compile_ptx"))]
    pub fn compile(&self, source: &str) -> Result<CodeObject> {
        self.compile_with(source, &CompileOptions::new())
    }

    /// Like [`compile`](Self::compile), with options.
    #[doc(alias = "compile_ptx_with_opts")]
    pub fn compile_with(&self, source: &str, options: &CompileOptions) -> Result<CodeObject> {
        CodeObject::compile(&self.properties()?.target, source, options)
    }
}

impl CodeObject {
    /// Compiles for a target such as `gfx942` or `sm_90`, which need not be installed. The target
    /// must be of the running back end's vendor, though an AMD machine that has NVRTC compiles for
    /// NVIDIA's too. Blocks while it compiles.
    pub fn compile(target: &str, source: &str, options: &CompileOptions) -> Result<Self> {
        let (call, target) = (Call::here("compile"), target.trim());
        let compiler = Compiler::for_target(target)?;
        let (mut options, mut source) = (options.clone(), source.to_owned());
        match (options.dialect, compiler.backend) {
            (Dialect::Native, _) => {}
            (Dialect::Cuda, Backend::Amd) => dialect::adapt_to_hiprtc(&mut options),
            (Dialect::Cuda, Backend::Nvidia) => {
                dialect::adapt_to_nvrtc(&mut options, compiler.path())
            }
            (Dialect::Cuda, Backend::Emulator) => dialect::adapt_to_emulator(&mut options),
        }
        let asked = options.expressions.len();
        for kernel in mem::take(&mut options.typed) {
            options.expressions.push(kernel.to_owned());
            if let Some(probe) =
                names::probe(kernel).filter(|_| compiler.backend != Backend::Emulator)
            {
                source += &probe.source;
                options.expressions.push(probe.expression);
            }
        }
        let compile =
            |it: &CompileOptions| Self::compile_once(compiler, call, target, &source, it, asked);
        compile(&options).or_else(|failure| {
            let workarounds = Workarounds::needed_by(Runtime::get()?.driver);
            let may_retry =
                options.dialect == Dialect::Native && compiler.backend != Backend::Nvidia;
            if may_retry
                && workarounds.retries_with_prelude
                && matches!(failure.kind(), ErrorKind::Compile { .. })
            {
                prelude::retry(failure, target, &options, compile)
            } else {
                Err(failure)
            }
        })
    }

    fn compile_once(
        compiler: &'static Compiler,
        call: Call,
        target: &str,
        source: &str,
        options: &CompileOptions,
        asked: usize,
    ) -> Result<Self> {
        let name = options.name.as_deref().unwrap_or("kernel.hip");
        let is_nvrtc = compiler.backend == Backend::Nvidia;
        let program = Program::new(compiler, call, name, source, &options.headers)?;
        let expressions = c_strings(call, "a name expression", &options.expressions)?;
        expressions.iter().try_for_each(|expression| program.add_name_expression(expression))?;
        let target = format!("--offload-arch={target}");
        let flags = c_strings(
            call,
            "a flag",
            [&target].into_iter().chain(&options.all_flags(call, is_nvrtc)?),
        )?;
        let compiled = program.compile(call, &flags)?;
        let log = program.log()?;
        if let Err(error) = compiled {
            let log = if log.is_empty() { error.to_string() } else { log };
            let error = Error::new(ErrorKind::Compile { name: name.to_owned(), log: log.clone() });
            return Err(advice::remedies(&log, options.dialect).fold(error, Error::with_note));
        }
        let mut lowered = Vec::new();
        for (index, expression) in expressions.iter().enumerate() {
            match program.lowered_name(expression) {
                Ok(symbol) => lowered.push((options.expressions[index].clone(), symbol)),
                Err(error) if index < asked => return Err(error),
                // HIP 5.7 cannot give every symbol, and typed kernels are found without theirs.
                Err(_) => {}
            }
        }
        Ok(Self { bytes: program.code()?, log, lowered_names: lowered.into_iter().collect() })
    }

    /// The code, as the driver loads it.
    #[doc(alias("hiprtcGetCode", "nvrtcGetCUBIN", "nvrtcGetPTX"))]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The compiler's warnings.
    #[doc(alias("hiprtcGetProgramLog", "nvrtcGetProgramLog"))]
    pub fn log(&self) -> &str {
        &self.log
    }

    /// The symbol of an expression that was given to [`CompileOptions::name_expression`].
    #[doc(alias("hiprtcGetLoweredName", "nvrtcGetLoweredName"))]
    pub fn lowered_name(&self, expression: &str) -> Option<&str> {
        self.lowered_names.get(expression).map(String::as_str)
    }
}

impl AsRef<[u8]> for CodeObject {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeObject")
            .field("size", &self.bytes.len())
            .field("log", &self.log)
            .finish_non_exhaustive()
    }
}
