//! The loaded runtime's function table, and thin wrappers that check each C call.
//!
//! - A [`Driver`] is the loaded library. A process has one.
//! - A [`Context`] is one device of it. It makes that device current on a thread.
//! - [`ffi!`] calls a function of the table, and turns its status into a `Result`.
//! - [`RawEvent`] and [`RawGraph`] wrap the driver's handles. They do not track what uses them.
//! - [`workarounds`] lists each fault of the vendors' runtimes, and what we do about it.
//!
//! # Invariants
//!
//! - The driver and its contexts are never freed, so other layers hold `&'static` references.
//! - Each call restores the thread's current device and capture mode before it returns.
//! - A call that queries, allocates or frees is made under [`Context::enter`]. Enqueuing needs only
//!   [`Context::make_current`].
//! - Apart from a few required symbols, a missing function fails only the call that needs it.
//!
//! # Locks
//!
//! | lock | guards | held across driver calls |
//! | --- | --- | --- |
//! | `Workarounds::graphs` | all graph calls on a device, on CUDA | yes |
//! | `Workarounds::kernels` | all launches on a device, on old HIP; taken after `graphs` | yes |
//! | `Context::spare_events` | events that can be reused | no |

mod context;
mod event;
mod ffi;
mod graph;
mod properties;
mod query;
mod schedule;
pub(crate) mod stack;
mod workarounds;

use std::ffi::{CStr, c_char, c_int};
use std::ptr::NonNull;
use std::time::Duration;

pub(crate) use context::{Context, Current};
pub(crate) use event::RawEvent;
pub use ffi::ffi;
pub(crate) use graph::{CaptureInfo, Edges, RawGraph};
use hip_sys::{Functions, Library, compat, hipError_t};
pub use properties::{Attribute, Properties};
pub use schedule::GraphSchedule;
pub(crate) use workarounds::{HIP_KEEPS_USER_OBJECTS_SINCE, Workarounds};

use crate::base::{Backend, Capabilities, Error, Result, Version};

const OLDEST: Version = Version::new(5, 7, 0);

/// A driver handle or device address. The driver lets any thread use these.
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct Handle<P>(pub(crate) P);

// SAFETY: Rust never dereferences a handle, and HIP's objects are not tied to a thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above; sharing only lets the value be copied.
unsafe impl<T> Sync for Handle<*mut T> {}

impl<P: Copy> Handle<P> {
    /// Unlike `.0`, makes a closure capture the whole handle.
    #[inline]
    pub(crate) fn get(&self) -> P {
        self.0
    }
}

pub(crate) struct Driver {
    pub(crate) backend: Backend,
    pub(crate) capabilities: Capabilities,
    pub(crate) library: Library,
    pub(crate) compat: compat::Functions,
    pub(crate) version: Version,
    pub(crate) graph_schedule: GraphSchedule,
    pub(crate) device_count: usize,
    pub(crate) spin_time: Duration,
    /// The driver's error, if it could not count the devices.
    pub(crate) start_error: Option<Error>,
    functions: Box<Functions>,
}

impl Driver {
    /// # Safety
    /// Each symbol of `library` must behave as the HIP function of that name.
    pub(crate) unsafe fn start(backend: Backend, library: Library) -> Result<Self> {
        let lookup = |name: &CStr| library.symbol(name);
        // SAFETY: the caller vouches for the symbols.
        let (functions, compat) =
            unsafe { (Box::new(Functions::load(lookup)), compat::Functions::load(lookup)) };
        let mut driver = Self {
            backend,
            capabilities: backend.capabilities(),
            library,
            compat,
            version: Version::new(0, 0, 0),
            graph_schedule: GraphSchedule::default_on(backend),
            device_count: 0,
            spin_time: Duration::ZERO,
            start_error: None,
            functions,
        };
        driver.require_core_symbols()?;
        driver.version = driver.read_version()?;
        match driver.count_devices() {
            Ok(count) => driver.device_count = count,
            Err(error) => driver.start_error = Some(error),
        }
        driver.spin_time = backend.spin_time(driver.device_count);
        Ok(driver)
    }

    /// Without these, no stream can be run or destroyed. If any other symbol is missing, only the
    /// calls that need it fail.
    fn require_core_symbols(&self) -> Result<()> {
        let required = [
            c"hipRuntimeGetVersion",
            c"hipGetDeviceCount",
            c"hipGetDevice",
            c"hipSetDevice",
            c"hipMalloc",
            c"hipFree",
            c"hipMemcpyAsync",
            c"hipStreamCreateWithPriority",
            c"hipStreamDestroy",
            c"hipStreamQuery",
            c"hipEventCreateWithFlags",
            c"hipEventRecord",
            c"hipEventQuery",
        ];
        let Some(absent) = self.library.lacking(&required) else { return Ok(()) };
        Err(Error::load(format!("{} lacks the required symbols {absent}", self.origin())))
    }

    fn read_version(&self) -> Result<Version> {
        let mut code: c_int = 0;
        // SAFETY: the output is a live local.
        unsafe { ffi!(self, hipRuntimeGetVersion(&raw mut code)) }?;
        let code = code.max(0).cast_unsigned();
        let version = Version::new(code / 10_000_000, code / 100_000 % 100, code % 100_000);
        if version < OLDEST {
            let found = format!("{version} in {}", self.origin());
            return Err(Error::unsupported("this HIP runtime", "HIP 5.7 or later", found));
        }
        Ok(version)
    }

    fn count_devices(&self) -> Result<usize> {
        // SAFETY: the flags must be zero.
        let started = unsafe { ffi!(self, hipInit(0)) };
        let mut count: c_int = 0;
        // SAFETY: the output is a live local.
        let counted = unsafe { ffi!(self, hipGetDeviceCount(&raw mut count)) };
        // HIP explains a failure better when counting, CUDA when starting.
        counted.map_err(|error| match started {
            Err(cause) => error.with_note(cause.to_string()),
            Ok(()) => error,
        })?;
        Ok(usize::try_from(count).unwrap_or(0))
    }

    fn origin(&self) -> String {
        self.library.path().map_or_else(
            || format!("the {} back end", self.backend),
            |path| path.display().to_string(),
        )
    }

    /// For example "HIP 6.3.42134 (/opt/rocm/lib/libamdhip64.so.6)".
    pub(crate) fn describe(&self) -> String {
        let name = format!("{} {}", self.capabilities.runtime_name, self.version);
        match self.library.path() {
            Some(path) => format!("{name} ({})", path.display()),
            None => name,
        }
    }

    #[inline]
    pub(crate) fn functions(&self) -> &Functions {
        &self.functions
    }

    pub(crate) fn check(&self, function: &'static str, status: hipError_t) -> Result<()> {
        if status == hipError_t::hipSuccess {
            Ok(())
        } else {
            Err(self.error(function, status, None))
        }
    }

    #[cold]
    pub(crate) fn error(
        &self,
        function: &'static str,
        status: hipError_t,
        device: Option<usize>,
    ) -> Error {
        let table = self.functions();
        // SAFETY: both accept any code, and return a static C string or null.
        let [name, text] = [table.hipGetErrorName, table.hipGetErrorString]
            .map(|f| f.and_then(|f| unsafe { c_text(f(status)) }));
        if let Some(take_last_error) = table.hipGetLastError {
            // From HIP 7 an unread error stays, and the next library to look would take it for its own.
            // SAFETY: it has no preconditions.
            let _ = unsafe { take_last_error() };
        }
        let message = match (name, text) {
            (Some(name), Some(text)) if name != text => format!("{name}: {text}"),
            (name, text) => name.or(text).unwrap_or_else(|| "no description".to_owned()),
        };
        Error::library(function, status.0.cast_signed(), message, device)
    }

    #[cold]
    pub(crate) fn missing(&self, symbol: &'static str) -> Error {
        Error::unsupported(
            symbol,
            "a runtime that exports it, as HIP 5.7 and later do",
            self.describe(),
        )
    }
}

/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn c_text(text: *const c_char) -> Option<String> {
    // SAFETY: not null, so a C string by the caller's word.
    NonNull::new(text.cast_mut())
        .map(|text| unsafe { CStr::from_ptr(text.as_ptr()) }.to_string_lossy().into_owned())
}

/// The text in a fixed-size C array, up to its NUL or its end.
pub(crate) fn padded_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
