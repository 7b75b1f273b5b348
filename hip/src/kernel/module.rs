//! Loaded code.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, mem, ptr};

use hip_sys::{hipError_t, hipModule_t};
use once_cell::sync::OnceCell;

use super::c_string;
use super::names::KernelName;
use crate::base::{Call, Error, Result, process};
use crate::buffer::Buffer;
use crate::device::Device;
use crate::driver::{Handle, ffi};
use crate::kernel::code_object::{self, Checked, Metadata};
use crate::track::{Usage, timelines_of, when_no_collective_runs};
use crate::worker::helper::OnDrop;

/// The least size of our copy of an image, in 8-byte words. HIP reads a whole ELF header from any
/// image, however short.
const SHORTEST_IMAGE: usize = 8;

/// Kernels loaded on one device.
///
/// Clones are handles to one module, and its functions and graphs keep it alive. Dropping the last
/// returns at once; it is unloaded in the background, after the work that was enqueued before.
#[derive(Clone)]
#[doc(alias("hipModule_t", "CUmodule", "CudaModule", "hipModuleUnload", "cuModuleUnload"))]
pub struct Module(pub(super) Arc<Loaded>);

pub(super) struct Loaded {
    pub(super) device: Device,
    raw: Handle<hipModule_t>,
    pub(super) metadata: Metadata,
    /// Listed when they are first needed.
    pub(super) kernels: OnceCell<Vec<KernelName>>,
    /// HIP reads it in place until the module is unloaded. Words keep it aligned.
    image: Vec<u64>,
}

impl Module {
    /// Loads a code object, an offload bundle, a cubin, a fatbin or PTX. Works during a capture.
    ///
    /// A compressed bundle is unpacked first. An image may have up to 4 GiB, packed or unpacked.
    ///
    /// # Errors
    /// [`InvalidCode`](crate::ErrorKind::InvalidCode) if it is truncated or was built for another
    /// architecture. The driver does not see such an image.
    ///
    /// # Safety
    /// The image must be a compiler's output. Our checks cover only its headers and tables, and the
    /// driver trusts the rest. Any initialisers in it run.
    #[doc(alias("hipModuleLoadData", "cuModuleLoadData", "load_module"))]
    pub unsafe fn load(device: &Device, image: impl AsRef<[u8]>) -> Result<Self> {
        let context = device.context()?;
        let Checked { image: bytes, metadata } =
            code_object::check(image.as_ref(), &context.properties()?.target)?;
        // At least one zero follows, which ends a text image.
        let mut image = vec![0_u64; (bytes.len() / size_of::<u64>() + 1).max(SHORTEST_IMAGE)];
        bytemuck::cast_slice_mut(&mut image)[..bytes.len()].copy_from_slice(&bytes);
        let _current = context.enter()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the image is whole, the caller vouches for its content, and it is kept until the unload.
        unsafe { ffi!(context, hipModuleLoadData(&raw mut raw, image.as_ptr().cast())) }?;
        let (device, raw, kernels) = (device.clone(), Handle(raw), OnceCell::new());
        Ok(Self(Arc::new(Loaded { device, raw, metadata, kernels, image })))
    }

    /// Like [`load`](Self::load), from a file.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[doc(alias("hipModuleLoad", "cuModuleLoad"))]
    pub unsafe fn load_file(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let image = fs::read(path)
            .map_err(|cause| Error::io(format_args!("cannot read {}", path.display()), &cause))?;
        // SAFETY: the caller vouches for the image.
        unsafe { Self::load(device, image) }
            .map_err(|error| error.with_note(format!("while loading {}", path.display())))
    }

    /// The device that it is loaded on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The bytes of a `__device__` or `__constant__` variable. The buffer keeps the module alive.
    #[doc(alias(
        "hipModuleGetGlobal",
        "hipMemcpyToSymbol",
        "cudaMemcpyToSymbol",
        "get_global",
        "cuModuleGetGlobal",
        "hipMemcpyFromSymbol",
        "cudaMemcpyFromSymbol"
    ))]
    pub fn global(&self, name: &str) -> Result<Buffer<u8>> {
        let call = Call::here("Module::global");
        let symbol = c_string(call, "the name", name)?;
        let context = self.device().context()?;
        let _current = context.enter()?;
        let (mut address, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the module is live, the name is a C string, and the outputs are live locals.
        unsafe {
            ffi!(
                context,
                hipModuleGetGlobal(&raw mut address, &raw mut size, self.0.raw.0, symbol.as_ptr())
            )
        }
        .map_err(|error| not_found(call, error, name))?;
        // SAFETY: the variable is device memory of that size for as long as the module is loaded.
        unsafe { Buffer::from_raw_parts(self.device(), address.cast(), size, self.clone()) }
    }

    /// The `hipModule_t` or `CUmodule`. It is valid while a handle lives.
    pub fn as_raw(&self) -> *mut std::ffi::c_void {
        self.0.raw.0.cast()
    }
}

fn not_found(call: Call, error: Error, name: &str) -> Error {
    if !error.has_code(hipError_t::hipErrorNotFound) {
        return error;
    }
    call.bad_argument(format!("the module has no variable named {name:?}")).with_note(
        "C++ names are mangled: declare it extern \"C\", or use CompileOptions::name_expression; \
         the emulator has only the variables given to emulator::register_global",
    )
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let (context, raw, image) =
            (self.device.inner.context, Handle(self.raw.0), mem::take(&mut self.image));
        if !process::is_running() {
            return mem::forget(image);
        }
        let unload = move || {
            // SAFETY: no handle or graph is left, and all work that could run its kernels is done.
            let unloaded = context
                .enter()
                .and_then(|_current| unsafe { ffi!(context, hipModuleUnload(raw.get())) });
            if let Err(error) = unloaded {
                log::warn!("leaking a module: {error}");
                mem::forget(image);
            }
        };
        // Waiting for every stream here spares each launch from noting which one it used.
        Usage::all_of(timelines_of(context))
            .keep(OnDrop::new(move || when_no_collective_runs(context, unload)));
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("device", &self.device().ordinal())
            .field("raw", &self.as_raw())
            .finish()
    }
}
