//! Settings for the compiler.

use std::path::PathBuf;

use crate::base::{Call, Result};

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

/// Settings for [`Device::compile_with`](crate::Device::compile_with).
///
/// ```no_run
/// use hip::{CompileOptions, Device, Module};
///
/// let device = Device::new(0)?;
/// let source = "template <class T> __global__ void set(T *x) { *x = VALUE; }";
/// let options = CompileOptions::new().flag("-DVALUE=7").name_expression("set<float>");
/// let code = device.compile_with(source, &options)?;
/// let symbol = code.lowered_name("set<float>").expect("it was asked for");
/// // SAFETY: this is the compiler's output.
/// let set = unsafe { Module::load(&device, &code) }?.function(symbol)?;
/// # Ok::<(), hip::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct CompileOptions {
    pub(super) name: Option<String>,
    pub(super) flags: Vec<String>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) expressions: Vec<String>,
    pub(super) dialect: Dialect,
    pub(super) include_dirs: Vec<PathBuf>,
    /// The kernels whose types the code is to record.
    pub(in crate::kernel) typed: Vec<&'static str>,
    fast_math: bool,
    flush_denormals: Option<bool>,
    fused_multiply_add: Option<bool>,
}

impl CompileOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The file name that the compiler's messages use.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The language of the source.
    ///
    /// ```no_run
    /// use hip::{CompileOptions, Device, Dialect};
    ///
    /// let options = CompileOptions::new().dialect(Dialect::Cuda).include_dir("kernels");
    /// let code = Device::new(0)?.compile_with(r#"#include "softmax.cu""#, &options)?;
    /// # Ok::<(), hip::Error>(())
    /// ```
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Adds a folder in which `#include` looks. Compiling fails if there is no such folder.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// Allows approximate division, square roots and elementary functions of `float`, and flushes
    /// its denormals. Unlike `-ffast-math` on AMD, it keeps infinities, NaNs and the order of sums.
    #[doc(alias = "use_fast_math")]
    pub fn fast_math(self, fast_math: bool) -> Self {
        Self { fast_math, ..self }
    }

    /// Whether arithmetic on `float` takes denormal numbers for zero. By default it does so only with
    /// [`fast_math`](Self::fast_math).
    #[doc(alias = "ftz")]
    pub fn flush_denormals(self, flush: bool) -> Self {
        Self { flush_denormals: Some(flush), ..self }
    }

    /// Whether a product and a sum may become one operation, with one rounding. By default they may.
    #[doc(alias = "fmad")]
    pub fn fused_multiply_add(self, fuse: bool) -> Self {
        Self { fused_multiply_add: Some(fuse), ..self }
    }

    /// Adds one compiler argument, such as `-DTILE=16` or `-I/some/folder`.
    ///
    /// AMD's compiler takes Clang's flags. `-D`, `-I`, `-O3` and `-ffast-math` work on NVIDIA too.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Adds a header that the source can `#include` by this name.
    pub fn header(mut self, name: impl Into<String>, source: impl Into<String>) -> Self {
        self.headers.push((name.into(), source.into()));
        self
    }

    /// Instantiates a kernel that is not `extern "C"`, such as `scale<float>`, so that
    /// [`CodeObject::lowered_name`](crate::CodeObject::lowered_name) knows its symbol.
    #[doc(alias("hiprtcAddNameExpression", "nvrtcAddNameExpression"))]
    pub fn name_expression(mut self, expression: impl Into<String>) -> Self {
        self.expressions.push(expression.into());
        self
    }

    /// All the flags, in the spelling of NVRTC or of Clang.
    pub(super) fn all_flags(&self, call: Call, is_nvrtc: bool) -> Result<Vec<String>> {
        let flushes = self.flush_denormals.unwrap_or(self.fast_math);
        let typed = [
            (self.fast_math, "--use_fast_math", "-fno-hip-fp32-correctly-rounded-divide-sqrt"),
            (flushes, "--ftz=true", "-fgpu-flush-denormals-to-zero"),
            (self.fast_math && !flushes, "--ftz=false", "-fno-gpu-flush-denormals-to-zero"),
            (self.fused_multiply_add == Some(false), "--fmad=false", "-ffp-contract=off"),
        ];
        let typed = typed.iter().filter(|flag| flag.0).map(|it| if is_nvrtc { it.1 } else { it.2 });
        let mut flags: Vec<_> = typed.map(str::to_owned).chain(self.flags.clone()).collect();
        for folder in &self.include_dirs {
            let refuse = |why| call.bad_argument(format!("the include folder {folder:?} {why}"));
            // The compiler may run in another directory.
            let found = folder.canonicalize().ok().filter(|folder| folder.is_dir());
            let found = found.ok_or_else(|| refuse("is not a folder"))?;
            flags.push(format!("-I{}", found.to_str().ok_or_else(|| refuse("is not UTF-8"))?));
        }
        Ok(flags)
    }
}
