//! Listing a module's kernels, and finding one by the name that its source gives it.

use std::ffi::{CStr, c_char, c_void};

use hip_sys::hipError_t;

use super::names::{KernelName, near_misses};
use super::{Function, Module, c_string};
use crate::base::{Call, Error, Result};
use crate::driver::ffi;

impl Module {
    /// Its kernels, sorted by name. On the emulator, those are the registered ones in its source.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) before CUDA 12.4.
    #[doc(alias = "cuModuleEnumerateFunctions")]
    pub fn kernels(&self) -> Result<Vec<KernelName>> {
        Ok(self.all_kernels()?.iter().filter(|kernel| !kernel.is_probe()).cloned().collect())
    }

    pub(super) fn all_kernels(&self) -> Result<&[KernelName]> {
        let list = || {
            let mut kernels: Vec<_> = self.0.metadata.names().map(KernelName::new).collect();
            if kernels.is_empty() {
                kernels = self.ask_for_kernels()?;
            }
            kernels.sort();
            Ok(kernels)
        };
        self.0.kernels.get_or_try_init(list).map(Vec::as_slice)
    }

    fn ask_for_kernels(&self) -> Result<Vec<KernelName>> {
        unsafe extern "C" fn add(kernels: *mut c_void, symbol: *const c_char) {
            // SAFETY: the first is the list below, and the second is a C string.
            unsafe {
                let kernel = KernelName::new(&CStr::from_ptr(symbol).to_string_lossy());
                (*kernels.cast::<Vec<KernelName>>()).push(kernel);
            }
        }

        let (context, mut kernels) = (self.device().context()?, Vec::<KernelName>::new());
        let _current = context.enter()?;
        match context.driver.compat.hipRsModuleListKernels {
            // SAFETY: the module is live, and `add` is called only until this returns.
            Some(list) => context.check("cuModuleEnumerateFunctions", unsafe {
                list(self.as_raw().cast(), Some(add), (&raw mut kernels).cast())
            })?,
            None if self.0.metadata.is_present() => {}
            None => {
                let (needs, found) = ("CUDA 12.4", context.driver.describe());
                return Err(Error::unsupported("cuModuleEnumerateFunctions", needs, found));
            }
        }
        Ok(kernels)
    }

    /// The kernel with this symbol, or with this name in the source, such as `ops::scale<float>`. To
    /// choose among overloads, add the parameters as [`kernels`](Self::kernels) shows them. Look it up
    /// once, and keep it.
    ///
    /// The code does not have your own typedefs, enumerators or default arguments, so give a template
    /// all its arguments, as built-in types and numbers. An `extern "C"` kernel has no namespace.
    ///
    /// # Errors
    /// If no kernel or more than one has that name. The error lists the nearest names.
    #[doc(alias("hipModuleGetFunction", "cuModuleGetFunction", "load_function"))]
    pub fn function(&self, name: &str) -> Result<Function> {
        let call = Call::here("Module::function");
        if let Some(function) = self.by_symbol(call, name)? {
            return Ok(function);
        }
        let kernels = self.kernels().unwrap_or_default();
        let list = |kernels: &[&KernelName]| {
            Vec::from_iter(kernels.iter().map(|kernel| format!("`{kernel}`"))).join(", ")
        };
        let mut matches = Vec::from_iter(kernels.iter().filter(|it| it.answers_to(name)));
        if matches.is_empty() {
            matches.extend(kernels.iter().filter(|it| it.answers_loosely_to(name)));
        }
        let found = match &matches[..] {
            [] => None,
            [kernel] => self.by_symbol(call, kernel.symbol())?,
            several => {
                return Err(
                    call.bad_argument(format!("{name:?} could be any of {}", list(several)))
                );
            }
        };
        found.ok_or_else(|| {
            let near = near_misses(&kernels, name);
            let note = (!near.is_empty()).then(|| format!("the nearest names are {}", list(&near)));
            let error = call.bad_argument(format!("the module has no kernel named {name:?}"));
            note.into_iter().fold(error, Error::with_note).with_note(
                "a template is compiled only for the arguments that CompileOptions::name_expression \
                 gives it, a kernel under `#if __CUDA_ARCH__` needs Dialect::Cuda on AMD, and the \
                 emulator has only the kernels given to emulator::register_kernel",
            )
        })
    }

    fn by_symbol(&self, call: Call, name: &str) -> Result<Option<Function>> {
        let symbol = c_string(call, "the name", name)?;
        let context = self.device().context()?;
        // With another device current, HIP aborts the process here.
        let _current = context.enter()?;
        let mut raw = std::ptr::null_mut();
        // SAFETY: the module is live, the name is a C string, and the output is a live local that then
        // holds a kernel of this module.
        unsafe {
            let module = self.as_raw().cast();
            match ffi!(context, hipModuleGetFunction(&raw mut raw, module, symbol.as_ptr())) {
                Err(error) if error.has_code(hipError_t::hipErrorNotFound) => Ok(None),
                found => found.and_then(|()| Function::new(self, name, raw)).map(Some),
            }
        }
    }
}
