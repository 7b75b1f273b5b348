//! The three back ends, and how they differ.

use std::fmt;
use std::str::FromStr;
use std::thread;
use std::time::Duration;

use crate::base::Error;

/// The runtime that provides HIP's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// AMD's HIP runtime and RCCL.
    Amd,
    /// The CUDA driver and NCCL. It needs the `nvidia` feature.
    Nvidia,
    /// Host threads that stand in for GPUs. It needs the `emulator` feature.
    Emulator,
}

/// How the back ends differ by design. Their faults are in `driver::workarounds`.
#[derive(Debug)]
pub(crate) struct Capabilities {
    /// What the version number is a version of.
    pub(crate) runtime_name: &'static str,
    /// Whether a thread must bind a device even when there is only one.
    pub(crate) binds_threads: bool,
    /// Whether managed memory can be closed to the host while any kernel runs. HIP uses pinned
    /// memory where it cannot move pages.
    pub(crate) may_lock_managed_memory: bool,
    pub(crate) no_device_advice: &'static str,
}

impl Backend {
    /// How long a host wait spins before it sleeps, given the number of devices.
    pub(crate) fn spin_time(self, devices: usize) -> Duration {
        let has_spare_cores = thread::available_parallelism().is_ok_and(|it| it.get() > devices);
        match self {
            // Its devices need the processor that spinning would take.
            Self::Emulator => Duration::from_micros(100),
            _ if has_spare_cores => Duration::from_secs(1),
            _ => Duration::from_millis(20),
        }
    }

    pub(crate) fn capabilities(self) -> Capabilities {
        match self {
            Self::Amd => Capabilities {
                runtime_name: "HIP",
                binds_threads: false,
                may_lock_managed_memory: false,
                no_device_advice: "check that the amdgpu driver is loaded, and that you can open /dev/kfd and \
                    /dev/dri/renderD* (join the render and video groups, or pass them to the container)",
            },
            Self::Nvidia => Capabilities {
                runtime_name: "CUDA",
                binds_threads: true,
                may_lock_managed_memory: true,
                no_device_advice: "check that nvidia-smi lists a GPU",
            },
            Self::Emulator => Capabilities {
                runtime_name: "emulated HIP",
                binds_threads: false,
                may_lock_managed_memory: false,
                no_device_advice: "check HIP_RS_EMULATOR_DEVICES",
            },
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amd => "amd",
            Self::Nvidia => "nvidia",
            Self::Emulator => "emulator",
        })
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_ascii_lowercase().as_str() {
            "amd" | "rocm" | "hip" => Ok(Self::Amd),
            "nvidia" | "cuda" => Ok(Self::Nvidia),
            "emulator" | "emu" => Ok(Self::Emulator),
            _ => Err(Error::invalid_argument(format!(
                "unknown back end {text:?}; expected amd, nvidia or emulator"
            ))),
        }
    }
}
