//! The process-wide choice of back end.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::selection;
use crate::base::sync::{Deadline, poll_until};
use crate::base::{Backend, Error, Result, Version, process};
use crate::driver::{Context, Driver, GraphSchedule, Workarounds};
use crate::memory::{HostCache, Pool};
use crate::worker;

static RUNTIME: OnceCell<Runtime> = OnceCell::new();

/// The loaded GPU runtime. A process has one, which is never unloaded.
///
/// The first call that needs it starts it: on the back end that `HIP_RS_BACKEND` names, or else on
/// AMD if that has a device, then on NVIDIA. Use [`builder`](Self::builder) before that call to
/// choose in code.
///
/// ```no_run
/// use hip::{Backend, Runtime};
///
/// let runtime = Runtime::builder().backend(Backend::Amd).hip_library("/opt/rocm/lib").init()?;
/// println!("HIP {}", runtime.version());
/// # Ok::<(), hip::Error>(())
/// ```
pub struct Runtime {
    pub(crate) driver: &'static Driver,
    pub(crate) devices: Vec<DeviceState>,
    pub(crate) settings: RuntimeBuilder,
    passed_over: Vec<String>,
}

/// What the process keeps for one device.
pub(crate) struct DeviceState {
    pub(crate) context: &'static Context,
    pub(crate) pool: Pool,
    pub(crate) host: HostCache,
    /// By ordinal: whether this device's kernels can reach that device's memory.
    pub(crate) peers: Vec<AtomicBool>,
}

impl DeviceState {
    pub(crate) fn new(context: &'static Context) -> Self {
        let is_own = |peer| AtomicBool::new(peer == context.ordinal);
        let peers = (0..context.driver.device_count).map(is_own).collect();
        Self { context, pool: Pool::new(context), host: HostCache::new(context), peers }
    }
}

/// Settings for starting the [`Runtime`]. Each one overrides its environment variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "nothing is loaded until `init` is called"]
pub struct RuntimeBuilder {
    backend: Option<Backend>,
    falls_back_to_emulator: bool,
    graph_schedule: Option<GraphSchedule>,
    hip_library: Option<PathBuf>,
    pub(crate) hiprtc_library: Option<PathBuf>,
    pub(crate) rccl_library: Option<PathBuf>,
}

impl RuntimeBuilder {
    /// Uses this back end and tries no other. If it loads but has no device, the runtime still
    /// starts.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Uses the emulator if no back end is named and no GPU is found. Needs the `emulator` feature.
    #[cfg(feature = "emulator")]
    pub fn fall_back_to_emulator(mut self) -> Self {
        self.falls_back_to_emulator = true;
        self
    }

    /// How the branches of graphs run on HIP, in place of `HIP_RS_GRAPH_SCHEDULE`. CUDA always runs
    /// them side by side.
    pub fn graph_schedule(mut self, schedule: GraphSchedule) -> Self {
        self.graph_schedule = Some(schedule);
        self
    }

    /// The file or folder of `libamdhip64`, or of `libcuda` if the back end is set to NVIDIA.
    pub fn hip_library(mut self, path: impl Into<PathBuf>) -> Self {
        self.hip_library = Some(path.into());
        self
    }

    /// The file or folder of `libhiprtc`, or of `libnvrtc` on NVIDIA.
    pub fn hiprtc_library(mut self, path: impl Into<PathBuf>) -> Self {
        self.hiprtc_library = Some(path.into());
        self
    }

    /// The file or folder of `librccl`, or of `libnccl` on NVIDIA.
    pub fn rccl_library(mut self, path: impl Into<PathBuf>) -> Self {
        self.rccl_library = Some(path.into());
        self
    }

    /// Starts the runtime, blocking while it loads. After a failure it can be tried again.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load) or [`NoDevice`](crate::ErrorKind::NoDevice), listing every
    /// attempt. [`InvalidState`](crate::ErrorKind::InvalidState) if the runtime has already started
    /// with another back end or other libraries.
    #[doc(alias("hipInit", "cuInit"))]
    pub fn init(self) -> Result<&'static Runtime> {
        process::ensure_usable()?;
        let runtime = RUNTIME.get_or_try_init(|| Runtime::start(self.clone()))?;
        let running = &runtime.settings;
        let paths = [
            (&self.hip_library, &running.hip_library),
            (&self.hiprtc_library, &running.hiprtc_library),
            (&self.rccl_library, &running.rccl_library),
        ];
        if self.backend.is_some_and(|backend| backend != runtime.backend())
            || self.graph_schedule.is_some()
                && GraphSchedule::choose(runtime.backend(), self.graph_schedule)?
                    != runtime.graph_schedule()
            || paths.iter().any(|(wanted, given)| wanted.is_some() && wanted != given)
        {
            return Err(Error::invalid_state(format!(
                "the runtime has already started with other settings, as {runtime}; call init before any other function"
            )));
        }
        Ok(runtime)
    }
}

impl Runtime {
    /// The runtime, started with default settings if it is not running yet.
    pub fn get() -> Result<&'static Self> {
        Self::builder().init()
    }

    /// Settings with which to start it.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    fn start(settings: RuntimeBuilder) -> Result<Self> {
        let (mut driver, passed_over) = selection::select(
            settings.backend,
            settings.hip_library.as_deref(),
            settings.falls_back_to_emulator,
        )?;
        driver.graph_schedule = GraphSchedule::choose(driver.backend, settings.graph_schedule)?;
        if Workarounds::exits_only_on_loading_thread(&driver) {
            process::guard_exit_on_other_threads();
        }
        process::install_hooks();
        let driver: &'static Driver = Box::leak(Box::new(driver));
        let describe_device =
            |ordinal| DeviceState::new(Box::leak(Box::new(Context::new(driver, ordinal))));
        Ok(Self {
            driver,
            devices: (0..driver.device_count).map(describe_device).collect(),
            settings,
            passed_over,
        })
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.driver.backend
    }

    /// The version of HIP, or of the CUDA driver on NVIDIA.
    #[doc(alias("hipRuntimeGetVersion", "cudaRuntimeGetVersion", "cuDriverGetVersion"))]
    pub fn version(&self) -> Version {
        self.driver.version
    }

    /// How the branches of graphs run: by default as a chain on HIP, and side by side on CUDA.
    pub fn graph_schedule(&self) -> GraphSchedule {
        self.driver.graph_schedule
    }

    /// The file that the runtime was loaded from. The emulator has none.
    pub fn library_path(&self) -> Option<&Path> {
        self.driver.library.path()
    }

    /// Why each back end that was tried before this one was not used.
    pub fn passed_over(&self) -> impl Iterator<Item = &str> {
        self.passed_over.iter().map(String::as_str)
    }

    /// Blocks until everything that was dropped has been released, which happens in the background.
    ///
    /// Only a test that looks for leaks needs this.
    ///
    /// # Errors
    /// [`Timeout`](crate::ErrorKind::Timeout) if a release still waits for the device or the driver.
    pub fn settle(&self, timeout: Duration) -> Result<()> {
        process::ensure_usable()?;
        let is_idle = poll_until(Deadline::after(timeout), worker::is_idle);
        if is_idle { Ok(()) } else { Err(Error::timeout("releasing dropped resources", timeout)) }
    }

    pub(crate) fn no_device(&self) -> Error {
        selection::no_device(self.driver)
    }
}

/// For example `amd: HIP 6.3.42134 (/opt/rocm/lib/libamdhip64.so.6)`.
impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.backend(), self.driver.describe())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("backend", &self.backend())
            .field("version", &self.version())
            .field("library_path", &self.library_path())
            .field("devices", &self.devices.len())
            .finish()
    }
}
