//! The registered kernels.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use super::launch::Launch;
use super::module::Module;
use super::params::Params;
use super::symbol::symbol;
use crate::base::sync::lock;

static KERNELS: Mutex<BTreeMap<String, Arc<Kernel>>> = Mutex::new(BTreeMap::new());

/// Makes `kernel` the code of every kernel called `name` that is looked up from now on.
///
/// The closure runs once for each launch, not once for each thread. Its second argument is a
/// tuple of the kernel's parameters. An instance of a template is registered under its name
/// expression, such as `"scale<float>"`.
///
/// ```
/// use amdhip_emulator::{Ptr, register_kernel};
///
/// // extern "C" __global__ void scale(float *x, float factor, unsigned n)
/// register_kernel("scale", |launch, (x, factor, n): (Ptr<f32>, f32, u32)| {
///     let len = launch.threads().min(n as usize);
///     launch.update(x, len, |x| x.iter_mut().for_each(|x| *x *= factor));
/// });
/// ```
pub fn register_kernel<P: Params>(
    name: &str,
    kernel: impl Fn(&Launch<'_>, P) + Send + Sync + 'static,
) {
    let run = Box::new(move |launch: &Launch<'_>, bytes: &[u8]| kernel(launch, P::decode(bytes)));
    let kernel = Arc::new(Kernel { name: name.to_owned(), params: P::layout(), run });
    let _replaced = lock(&KERNELS).insert(symbol(name), kernel);
}

type Code = dyn Fn(&Launch<'_>, &[u8]) + Send + Sync;

pub(crate) struct Kernel {
    pub(crate) name: String,
    pub(crate) params: Vec<std::ops::Range<usize>>,
    pub(crate) run: Box<Code>,
}

impl Kernel {
    /// Copies the arguments of a launch into one block. `None` if a pointer is null.
    ///
    /// # Safety
    /// `arguments` is null, or has for each parameter a pointer to a value of its size.
    pub(crate) unsafe fn pack(&self, arguments: *mut *mut c_void) -> Option<Vec<u8>> {
        let mut block = vec![0_u8; self.params.last().map_or(0, |param| param.end)];
        for (index, param) in self.params.iter().enumerate() {
            // SAFETY: the caller promises an entry for each parameter.
            let value = (!arguments.is_null()).then(|| unsafe { *arguments.add(index) });
            let value = value.filter(|value| !value.is_null())?.cast::<u8>();
            // SAFETY: the caller promises a value of the parameter's size.
            unsafe { value.copy_to(block[param.clone()].as_mut_ptr(), param.len()) };
        }
        Some(block)
    }
}

pub(crate) fn names() -> Vec<String> {
    lock(&KERNELS).values().map(|kernel| kernel.name.clone()).collect()
}

pub(crate) fn find(name: &str) -> Option<Arc<Kernel>> {
    lock(&KERNELS).get(&symbol(name)).cloned()
}

/// A kernel that was looked up in a module.
#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) module: Arc<Module>,
    pub(crate) kernel: Arc<Kernel>,
}
