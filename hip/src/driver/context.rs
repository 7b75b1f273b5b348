//! One device as the driver sees it, and making it current.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use hip_sys::{Functions, hipError_t, hipEvent_t, hipStreamCaptureMode};
use once_cell::sync::OnceCell;

use super::workarounds::Workarounds;
use super::{Driver, Handle, Properties, ffi};
use crate::base::sync::SpinMutex;
use crate::base::{Error, Result, process};

pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    /// A copy of the driver's reference, which saves each call one load.
    functions: &'static Functions,
    pub(crate) ordinal: usize,
    /// Whether this is the only device, and the driver makes it current on every thread by itself.
    is_always_current: bool,
    pub(crate) workarounds: Workarounds,
    /// How many calls that wait for the whole device are running. See `track::device_wide`.
    pub(crate) device_wide_calls: AtomicUsize,
    /// The number of tickets queued behind collectives on all its streams. See
    /// `track::timeline::backlog`.
    pub(crate) backlog: AtomicU64,
    pub(super) properties: OnceCell<Properties>,
    /// Events to record again, with their flags.
    pub(super) spare_events: SpinMutex<Vec<(u32, Handle<hipEvent_t>)>>,
}

impl Context {
    pub(crate) fn new(driver: &'static Driver, ordinal: usize) -> Self {
        Self {
            driver,
            functions: driver.functions(),
            ordinal,
            is_always_current: driver.device_count == 1 && !driver.capabilities.binds_threads,
            workarounds: Workarounds::needed_by(driver),
            device_wide_calls: AtomicUsize::new(0),
            backlog: AtomicU64::new(0),
            properties: OnceCell::new(),
            spare_events: SpinMutex::default(),
        }
    }

    /// The driver counted the devices in a `c_int`, so this is exact.
    #[inline]
    pub(crate) fn raw(&self) -> c_int {
        self.ordinal as c_int
    }

    #[inline]
    pub(crate) fn functions(&self) -> &'static Functions {
        self.functions
    }

    #[inline]
    pub(crate) fn check(&self, function: &'static str, status: hipError_t) -> Result<()> {
        if status == hipError_t::hipSuccess {
            Ok(())
        } else {
            Err(self.driver.error(function, status, Some(self.ordinal)))
        }
    }

    /// The outcome of a query, where "not ready" is no error.
    pub(crate) fn check_ready(&self, function: &'static str, status: hipError_t) -> Result<bool> {
        if status == hipError_t::hipErrorNotReady {
            Ok(false)
        } else {
            self.check(function, status).map(|()| true)
        }
    }

    pub(crate) fn missing(&self, symbol: &'static str) -> Error {
        self.driver.missing(symbol)
    }

    /// Makes this device current until the guard is dropped. Enough for enqueuing.
    #[inline(always)]
    pub(crate) fn make_current(&self) -> Result<Current> {
        process::note_driver_call();
        let mut previous = self.raw();
        if !self.is_always_current {
            // SAFETY: the output is a live local.
            unsafe { ffi!(self, hipGetDevice(&raw mut previous)) }?;
        }
        let device = (previous != self.raw()).then_some(previous);
        if device.is_some() {
            // SAFETY: it takes any ordinal.
            unsafe { ffi!(self, hipSetDevice(self.raw())) }?;
        }
        Ok(Current { driver: self.driver, device, mode: None, thread: PhantomData })
    }

    /// Like [`make_current`](Self::make_current), and also relaxes the thread's capture mode.
    /// Otherwise a query, an allocation or a free would invalidate a capture that foreign code
    /// began in global mode.
    pub(crate) fn enter(&self) -> Result<Current> {
        let mut current = self.make_current()?;
        if self.functions().hipThreadExchangeStreamCaptureMode.is_some() {
            let mut mode = hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
            // SAFETY: the argument is a live local that holds a valid mode.
            unsafe { ffi!(self, hipThreadExchangeStreamCaptureMode(&raw mut mode)) }?;
            current.mode = Some(mode);
        }
        Ok(current)
    }
}

/// Restores the thread's device and capture mode.
#[must_use]
pub(crate) struct Current {
    driver: &'static Driver,
    device: Option<c_int>,
    mode: Option<hipStreamCaptureMode>,
    thread: PhantomData<*const ()>,
}

impl Current {
    #[inline(never)]
    fn restore(&mut self) {
        let driver = self.driver;
        // SAFETY: the argument is a live local that holds the mode which the driver gave us.
        let mode = self.mode.map(|mut mode| unsafe {
            ffi!(driver, hipThreadExchangeStreamCaptureMode(&raw mut mode))
        });
        // SAFETY: the driver gave us this ordinal.
        let device = self.device.map(|device| unsafe { ffi!(driver, hipSetDevice(device)) });
        for error in [mode, device].into_iter().flatten().filter_map(Result::err) {
            log::warn!("cannot restore the thread's GPU settings: {error}");
        }
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if self.device.is_some() || self.mode.is_some() {
            self.restore();
        }
    }
}
