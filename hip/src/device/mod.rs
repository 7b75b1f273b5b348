//! The process's [`Runtime`], and its GPUs.
//!
//! `selection` chooses and loads a back end. `runtime` keeps the result, with a [`DeviceState`] for
//! each GPU: its driver context and its memory caches. A [`Device`] is a reference to that state.
//! Higher layers add the methods that create their own types, such as `Device::stream`.
//!
//! # Invariants
//!
//! - A process starts at most one runtime, and never unloads it. A failed start can be tried again.
//! - A method reaches the driver through [`Device::context`], which fails after `fork`, during exit
//!   and inside callbacks.
//!
//! # Locks
//!
//! The only lock is the `OnceCell` that holds the runtime. It is held while the libraries load.

mod runtime;
mod selection;
mod visibility;

use std::ffi::c_int;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering;

use hip_sys::hipError_t;
pub(crate) use runtime::DeviceState;
pub use runtime::{Runtime, RuntimeBuilder};
pub use visibility::{VISIBILITY_VARIABLES, describe_visibility};

use crate::base::{Error, Result, process};
use crate::driver::{Attribute, Context, Properties, RawEvent, ffi, padded_text};
use crate::memory::{self, GraphPool, PoolStats};

/// One GPU. It owns nothing, so it is cheap to clone, and dropping it does nothing.
///
/// There is no current device to set: every handle knows its own, and each call selects it and
/// then restores the caller's. Unless they say otherwise, these methods do not wait for the device,
/// and may be called during a capture.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// for device in hip::Device::all()? {
///     let free = device.memory_info()?.free;
///     println!("{}: {}, {free} bytes free", device.ordinal(), device.architecture()?);
/// }
/// # Ok::<(), hip::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias(
    "hipSetDevice",
    "cudaSetDevice",
    "CUdevice",
    "CUcontext",
    "CudaContext",
    "hipDevice_t"
))]
pub struct Device {
    pub(crate) inner: &'static DeviceState,
}

/// The driver's view of a device's memory, in bytes. Memory cached by the pool counts as used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// What no process has taken.
    pub free: usize,
    /// All of it.
    pub total: usize,
}

fn device_states() -> Result<&'static [DeviceState]> {
    let runtime = Runtime::get()?;
    if runtime.devices.is_empty() { Err(runtime.no_device()) } else { Ok(&runtime.devices) }
}

impl Device {
    /// The device with this ordinal, counting visible devices from zero. Starts the [`Runtime`].
    ///
    /// # Errors
    /// [`NoDevice`](crate::ErrorKind::NoDevice) if there is none at all, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there are too few.
    #[doc(alias("hipDeviceGet", "cuDeviceGet"))]
    pub fn new(ordinal: usize) -> Result<Self> {
        let device_states = device_states()?;
        device_states.get(ordinal).map(|inner| Self { inner }).ok_or_else(|| {
            Error::invalid_argument(format!(
                "there is no device {ordinal}: this process sees {}, numbered from 0 ({})",
                device_states.len(),
                describe_visibility()
            ))
        })
    }

    /// The device that other code has made current on this thread, or device 0 if it has chosen none.
    /// This crate's own calls never change it.
    #[doc(alias("hipGetDevice", "cudaGetDevice", "cuCtxGetDevice", "current_device"))]
    pub fn current() -> Result<Self> {
        let context = Self::new(0)?.context()?;
        let mut ordinal: c_int = 0;
        // SAFETY: the output is a live local.
        unsafe { ffi!(context, hipGetDevice(&raw mut ordinal)) }?;
        // The NVIDIA adapter gives a negative token unless it has selected that context itself.
        if ordinal < 0 {
            // SAFETY: the output is a live local.
            match unsafe { ffi!(context, hipCtxGetDevice(&raw mut ordinal)) } {
                Err(error) if error.has_code(hipError_t::hipErrorInvalidContext) => ordinal = 0,
                outcome => outcome?,
            }
        }
        Self::new(ordinal as usize)
    }

    /// Every visible device. If there is none, the error says what to check.
    pub fn all() -> Result<Vec<Self>> {
        Ok(device_states()?.iter().map(|inner| Self { inner }).collect())
    }

    /// The number of visible devices. It can be zero only if you chose the back end or its library,
    /// since the automatic choice fails without a device.
    #[doc(alias("hipGetDeviceCount", "cudaGetDeviceCount", "cuDeviceGetCount", "device_count"))]
    pub fn count() -> Result<usize> {
        Ok(Runtime::get()?.devices.len())
    }

    /// This device's number.
    #[inline]
    pub fn ordinal(&self) -> usize {
        self.inner.context.ordinal
    }

    /// Its name, target and limits.
    #[doc(alias(
        "hipGetDeviceProperties",
        "cudaGetDeviceProperties",
        "hipDeviceGetName",
        "cuDeviceGetName"
    ))]
    pub fn properties(&self) -> Result<&'static Properties> {
        self.context()?.properties()
    }

    /// Its architecture, such as `gfx942` or `sm_90`.
    #[doc(alias = "gcnArchName")]
    pub fn architecture(&self) -> Result<&'static str> {
        Ok(self.properties()?.architecture())
    }

    /// One of its limits or features.
    #[doc(alias("hipDeviceGetAttribute", "cudaDeviceGetAttribute", "cuDeviceGetAttribute"))]
    pub fn attribute(&self, attribute: Attribute) -> Result<usize> {
        self.context()?.attribute(attribute)
    }

    /// Its PCI address as in `/sys/bus/pci/devices`, such as `0000:c1:00.0`.
    #[doc(alias("hipDeviceGetPCIBusId", "cudaDeviceGetPCIBusId"))]
    pub fn pci_bus_id(&self) -> Result<String> {
        let context = self.context()?;
        let mut text = [0_u8; 32];
        // SAFETY: the length given is that of the output, a live local.
        unsafe {
            ffi!(
                context,
                hipDeviceGetPCIBusId(text.as_mut_ptr().cast(), text.len() as c_int, context.raw())
            )
        }?;
        Ok(padded_text(&text).to_ascii_lowercase())
    }

    /// Its free and total memory.
    #[doc(alias("hipMemGetInfo", "cudaMemGetInfo", "cuMemGetInfo", "mem_get_info"))]
    pub fn memory_info(&self) -> Result<MemoryInfo> {
        let context = self.context()?;
        let _current = context.enter()?;
        let mut info = MemoryInfo { free: 0, total: 0 };
        // SAFETY: both outputs are fields of a live local.
        unsafe { ffi!(context, hipMemGetInfo(&raw mut info.free, &raw mut info.total)) }?;
        Ok(info)
    }

    /// The priorities that its streams can have. Lower numbers run first.
    #[doc(alias("hipDeviceGetStreamPriorityRange", "cudaDeviceGetStreamPriorityRange"))]
    pub fn priority_range(&self) -> Result<RangeInclusive<i32>> {
        let context = self.context()?;
        let _current = context.make_current()?;
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: both outputs are live locals.
        unsafe {
            ffi!(context, hipDeviceGetStreamPriorityRange(&raw mut least, &raw mut greatest))
        }?;
        Ok(greatest.min(least)..=least.max(greatest))
    }

    /// Whether this device's kernels could reach the memory of `peer`. A device can reach its own.
    #[doc(alias("hipDeviceCanAccessPeer", "cudaDeviceCanAccessPeer"))]
    pub fn can_access_peer(&self, peer: &Self) -> Result<bool> {
        let context = self.context()?;
        if self == peer {
            return Ok(true);
        }
        let mut can_access: c_int = 0;
        // SAFETY: the output is a live local.
        unsafe {
            ffi!(
                context,
                hipDeviceCanAccessPeer(
                    &raw mut can_access,
                    context.raw(),
                    peer.inner.context.raw()
                )
            )
        }?;
        Ok(can_access != 0)
    }

    /// Lets this device's kernels use buffers of `peer` from now on. Calling it again does nothing.
    #[doc(alias(
        "hipDeviceEnablePeerAccess",
        "cudaDeviceEnablePeerAccess",
        "cuCtxEnablePeerAccess"
    ))]
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        let context = self.context()?;
        let is_enabled = &self.inner.peers[peer.ordinal()];
        if is_enabled.load(Ordering::Acquire) {
            return Ok(());
        }
        if !self.can_access_peer(peer)? {
            let found =
                format!("no such path from device {} to device {}", self.ordinal(), peer.ordinal());
            return Err(Error::unsupported(
                "peer access",
                "a direct link, or PCIe peer-to-peer support",
                found,
            ));
        }
        let _current = context.enter()?;
        // SAFETY: it takes any ordinal, and the flags must be zero.
        let enabled =
            unsafe { ffi!(context, hipDeviceEnablePeerAccess(peer.inner.context.raw(), 0)) };
        // RCCL enables peers too.
        enabled.or_else(|error| {
            if error.has_code(hipError_t::hipErrorPeerAccessAlreadyEnabled) {
                Ok(())
            } else {
                Err(error)
            }
        })?;
        is_enabled.store(true, Ordering::Release);
        Ok(())
    }

    /// What the caching pool behind [`Stream::alloc`](crate::Stream::alloc) holds now.
    pub fn pool_stats(&self) -> Result<PoolStats> {
        process::ensure_usable()?;
        Ok(self.inner.pool.stats())
    }

    /// Caps the bytes that the pool takes from the driver. What it already has stays until a trim.
    pub fn set_pool_limit(&self, bytes: Option<usize>) -> Result<()> {
        process::ensure_usable()?;
        self.inner.pool.set_limit(bytes);
        Ok(())
    }

    /// Gives cached device and pinned memory back to the driver, and returns the device bytes freed.
    ///
    /// Blocks until the device's work is done. While a collective there is unfinished, freeing could
    /// deadlock: it waits five seconds for that, and then frees nothing.
    #[doc(alias("hipMemPoolTrimTo", "cudaMemPoolTrimTo", "empty_cache"))]
    pub fn trim_pool(&self) -> Result<usize> {
        let context = self.context()?;
        let freed = memory::trim(&self.inner.pool)?;
        self.inner.host.trim()?;
        RawEvent::destroy_spare(context);
        Ok(freed)
    }

    /// A new, empty pool for graphs to share.
    #[doc(alias = "graph_pool_handle")]
    #[must_use]
    pub fn graph_pool(&self) -> GraphPool {
        GraphPool::new(&self.inner.pool)
    }

    /// The device's driver context, or an error if the driver must not be called now.
    #[inline]
    pub(crate) fn context(&self) -> Result<&'static Context> {
        process::ensure_usable().map(|()| self.inner.context)
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.inner, other.inner)
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ordinal().hash(state);
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.ordinal()).finish()
    }
}
