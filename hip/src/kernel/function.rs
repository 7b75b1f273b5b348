//! One kernel of a module, and its limits.

use std::ffi::c_int;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hip_sys::{hipError_t, hipFunction_attribute, hipFunction_t};

use super::module::Module;
use super::signature::Signature;
use crate::base::{Call, Result};
use crate::device::Device;
use crate::driver::{Context, Handle, Properties, ffi};
use crate::kernel::code_object::Parameter;

/// Dynamic shared memory beyond this, less the kernel's own, must be asked for on NVIDIA.
const SHARED_WITHOUT_OPT_IN: usize = 48 << 10;

/// A kernel, for [`Stream::kernel`](crate::Stream::kernel). Clones are handles, and keep the module alive.
#[derive(Clone)]
#[doc(alias("hipFunction_t", "CUfunction", "CudaFunction"))]
pub struct Function(pub(super) Arc<Kernel>);

pub(super) struct Kernel {
    pub(super) module: Module,
    /// A copy of the module's device, which saves each launch one load.
    device: Device,
    pub(super) name: String,
    pub(super) raw: Handle<hipFunction_t>,
    /// Unknown for an image whose metadata neither we nor the driver can list.
    pub(super) parameters: Option<Vec<Parameter>>,
    /// The parameters in a form that is quick to compare, if they fit that form.
    pub(super) signature: Option<Signature>,
    pub(super) attributes: FunctionAttributes,
    pub(super) limits: &'static Properties,
    /// The dynamic shared memory that the driver allows as things stand.
    shared_allowed: AtomicUsize,
}

/// What a kernel needs from the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias("hipFuncAttributes", "cudaFuncAttributes"))]
pub struct FunctionAttributes {
    /// The largest block that it can be launched with.
    pub max_threads_per_block: usize,
    /// The shared memory that it declares, in bytes.
    pub static_shared_bytes: usize,
    /// Registers per thread.
    pub registers: usize,
    /// Private memory per thread, in bytes: arrays, and values that did not fit in registers.
    #[doc(alias("localSizeBytes", "local_size_bytes"))]
    pub local_bytes: usize,
}

/// A launch shape that fills the device, from [`Function::best_occupancy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Occupancy {
    /// The block size that keeps the device fullest.
    pub threads_per_block: usize,
    /// The fewest such blocks that fill it.
    pub blocks: usize,
}

impl Function {
    /// # Safety
    /// `raw` is a kernel of `module`, whose device is current.
    pub(super) unsafe fn new(module: &Module, name: &str, raw: hipFunction_t) -> Result<Self> {
        let context = module.device().inner.context;
        let attribute = |which| {
            let mut value: c_int = 0;
            // SAFETY: the kernel is live, and the output is a live local.
            unsafe { ffi!(context, hipFuncGetAttribute(&raw mut value, which, raw)) }
                .map(|()| usize::try_from(value).unwrap_or(0))
        };
        let declared = module.0.metadata.kernel(name);
        let launch_bound = declared
            .and_then(|kernel| kernel.max_threads_per_block)
            .map_or(usize::MAX, |bound| bound as usize);
        let attributes = FunctionAttributes {
            max_threads_per_block: attribute(
                hipFunction_attribute::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
            )?
            .min(launch_bound),
            static_shared_bytes: attribute(
                hipFunction_attribute::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            )?,
            registers: attribute(hipFunction_attribute::HIP_FUNC_ATTRIBUTE_NUM_REGS)?,
            local_bytes: attribute(hipFunction_attribute::HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
        };
        let parameters = match declared {
            Some(kernel) => Some(kernel.parameters.clone()),
            // SAFETY: the caller vouches for the kernel.
            None => unsafe { ask_for_parameters(context, raw) }?,
        };
        Ok(Self(Arc::new(Kernel {
            module: module.clone(),
            device: module.device().clone(),
            name: name.to_owned(),
            raw: Handle(raw),
            signature: parameters.as_deref().and_then(Signature::of),
            parameters,
            attributes,
            limits: context.properties()?,
            shared_allowed: AtomicUsize::new(
                SHARED_WITHOUT_OPT_IN.saturating_sub(attributes.static_shared_bytes),
            ),
        })))
    }

    /// Its symbol.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// What it needs from the device.
    #[doc(alias(
        "hipFuncGetAttribute",
        "cudaFuncGetAttributes",
        "hipFuncGetAttributes",
        "cuFuncGetAttribute"
    ))]
    pub fn attributes(&self) -> FunctionAttributes {
        self.0.attributes
    }

    /// How many blocks of this size one compute unit can run at once.
    #[doc(alias(
        "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
    ))]
    pub fn max_active_blocks(
        &self,
        threads_per_block: usize,
        shared_bytes: usize,
    ) -> Result<usize> {
        let call = Call::here("Function::max_active_blocks");
        let context = self.device().context()?;
        let _current = context.make_current()?;
        let threads = self.0.check_threads(call, threads_per_block)?;
        self.0.allow_shared(call, shared_bytes)?;
        let mut blocks: c_int = 0;
        // SAFETY: the kernel is live, and the output is a live local.
        unsafe {
            ffi!(
                context,
                hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                    &raw mut blocks,
                    self.0.raw.0,
                    threads,
                    shared_bytes
                )
            )
        }?;
        Ok(usize::try_from(blocks).unwrap_or(0))
    }

    /// The block size that keeps the device fullest, and the fewest blocks that fill it.
    #[doc(alias(
        "hipModuleOccupancyMaxPotentialBlockSize",
        "cudaOccupancyMaxPotentialBlockSize",
        "hipOccupancyMaxPotentialBlockSize",
        "occupancy_max_potential_block_size"
    ))]
    pub fn best_occupancy(&self, shared_bytes: usize) -> Result<Occupancy> {
        let call = Call::here("Function::best_occupancy");
        let context = self.device().context()?;
        let _current = context.make_current()?;
        let most = self.0.check_threads(call, self.0.attributes.max_threads_per_block)?;
        self.0.allow_shared(call, shared_bytes)?;
        let (mut blocks, mut threads): (c_int, c_int) = (0, 0);
        // SAFETY: the kernel is live, and the outputs are live locals.
        unsafe {
            ffi!(
                context,
                hipModuleOccupancyMaxPotentialBlockSize(
                    &raw mut blocks,
                    &raw mut threads,
                    self.0.raw.0,
                    shared_bytes,
                    most
                )
            )
        }?;
        let [blocks, threads_per_block] =
            [blocks, threads].map(|count| usize::try_from(count).unwrap_or(0));
        Ok(Occupancy { threads_per_block, blocks })
    }

    /// The `hipFunction_t` or `CUfunction`. It is valid while its module is.
    pub fn as_raw(&self) -> *mut std::ffi::c_void {
        self.0.raw.0.cast()
    }
}

impl Kernel {
    #[inline]
    pub(super) fn check_threads(&self, call: Call, threads: usize) -> Result<c_int> {
        let most = self.attributes.max_threads_per_block;
        match c_int::try_from(threads) {
            Ok(count) if (1..=most).contains(&threads) => Ok(count),
            _ => Err(call.bad_argument(format_args!(
                "a block of {} can have 1 to {most} threads, not {threads}",
                self.name
            ))),
        }
    }

    /// Checks an amount of dynamic shared memory, and opts in to it. The device must be current.
    #[inline]
    pub(super) fn allow_shared(&self, call: Call, bytes: usize) -> Result<u32> {
        let most = self
            .limits
            .max_shared_memory_per_block
            .saturating_sub(self.attributes.static_shared_bytes);
        let Some(allowed) = u32::try_from(bytes).ok().filter(|_| bytes <= most) else {
            return Err(call.bad_argument(format_args!(
                "{} can have at most {most} bytes of dynamic shared memory, not {bytes}",
                self.name
            )));
        };
        if bytes > self.shared_allowed.load(Ordering::Acquire) {
            self.opt_in_to_shared(most)?;
        }
        Ok(allowed)
    }

    /// Asks for the maximum, so that no other handle of this kernel can lower the limit again.
    #[cold]
    fn opt_in_to_shared(&self, most: usize) -> Result<()> {
        let context = self.module.device().inner.context;
        if let Some(opt_in) = context.driver.compat.hipRsFuncSetMaxDynamicSharedBytes {
            // SAFETY: the kernel is live.
            context.check("cuFuncSetAttribute", unsafe {
                opt_in(self.raw.0, c_int::try_from(most).unwrap_or(c_int::MAX))
            })?;
        }
        self.shared_allowed.store(most, Ordering::Release);
        Ok(())
    }
}

/// # Safety
/// `raw` is a live kernel.
unsafe fn ask_for_parameters(
    context: &Context,
    raw: hipFunction_t,
) -> Result<Option<Vec<Parameter>>> {
    let Some(describe) = context.driver.compat.hipRsFuncGetParamInfo else { return Ok(None) };
    let mut parameters = Vec::new();
    loop {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the caller vouches for the kernel, and the outputs are live locals.
        match unsafe { describe(raw, parameters.len(), &raw mut offset, &raw mut size) } {
            hipError_t::hipErrorInvalidValue => return Ok(Some(parameters)),
            status => context.check("cuFuncGetParamInfo", status)?,
        }
        // The driver does not say which are pointers, so whatever has the size of one may be.
        parameters.push(Parameter { size, is_pointer: size == size_of::<usize>() });
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function")
            .field("name", &self.name())
            .field("device", &self.device().ordinal())
            .finish()
    }
}
