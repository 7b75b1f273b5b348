//! The options that a communicator is created with.

use std::ffi::{CString, c_int};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use hip::{Error, Result};
use rccl_sys::compat::Config;

use crate::library::{Feature, Library};
use crate::settings::{self, Variables};

const CHECK_VARIABLE: &str = "HIP_RS_CHECK_AGREEMENT";
const MONITOR_VARIABLE: &str = "HIP_RS_MONITOR";
const SILENCE_VARIABLE: &str = "HIP_RS_SILENCE_LIMIT";
const EXIT_VARIABLE: &str = "HIP_RS_EXIT_ON_FAILURE";
const DUMP_VARIABLE: &str = "HIP_RS_DUMP_DIR";
const BLOCKING_VARIABLE: &str = "NCCL_COMM_BLOCKING";

/// A shorter limit would take an ordinary delay for a silence.
const LEAST_SILENCE_LIMIT: Duration = Duration::from_millis(100);

/// Settings for creating a [`Communicator`](crate::Communicator). Each overrides its environment
/// variable, and communicators made by splitting or shrinking inherit them.
///
/// ```no_run
/// use std::time::Duration;
/// use rccl::{Communicator, CommunicatorOptions};
///
/// let options = CommunicatorOptions::new().timeout(Duration::from_secs(30)).check_agreement(true);
/// let comm = Communicator::from_env_with(&options)?;
/// # Ok::<(), rccl::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
#[doc(alias = "ncclConfig_t")]
pub struct CommunicatorOptions {
    timeout: Option<Duration>,
    check_agreement: Option<bool>,
    channels: Option<RangeInclusive<usize>>,
    monitor: Option<bool>,
    silence_limit: Option<Duration>,
    exit_on_failure: Option<bool>,
}

/// Options with every default filled in, and checked.
#[derive(Clone)]
pub(crate) struct ResolvedOptions {
    pub(crate) timeout: Duration,
    pub(crate) checks_agreement: bool,
    pub(crate) wants_monitor: bool,
    pub(crate) silence_limit: Option<Duration>,
    pub(crate) exits_on_failure: bool,
    pub(crate) dump_folder: Option<PathBuf>,
    channels: Option<(c_int, c_int)>,
}

impl CommunicatorOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The deadline for creation and for each operation: by default `HIP_RS_TIMEOUT`, or 10 minutes.
    ///
    /// An operation's time starts when it is enqueued or when the operation before it ends, whichever
    /// is later. So the time includes other work that is ahead of it on its stream. With one rank, no
    /// event marks the operation's end, so the time may also include work that is right behind it.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Compares each call with the other ranks' before it is enqueued, and returns
    /// [`Mismatch`](hip::ErrorKind::Mismatch) naming those that differ. By default
    /// `HIP_RS_CHECK_AGREEMENT`, or off.
    ///
    /// Every call then blocks until its peers have made theirs. All ranks must use the same value, or
    /// some get wrong data. [`from_env`](crate::Communicator::from_env) checks that, except for ranks
    /// of release 0.1.0.
    pub fn check_agreement(self, check: bool) -> Self {
        Self { check_agreement: Some(check), ..self }
    }

    /// How many channels, and so compute units, a collective may use. Needs [`Feature::Channels`].
    ///
    /// RCCL can use more channels than the range allows: see [`Library::caveat`].
    #[doc(alias("minCTAs", "maxCTAs"))]
    pub fn channels(self, channels: RangeInclusive<usize>) -> Self {
        Self { channels: Some(channels), ..self }
    }

    /// Whether to use the [job monitor](crate::monitor) where that is possible. By default
    /// `HIP_RS_MONITOR`, or on. If any rank of a job turns it off, all run without it.
    pub fn monitor(self, monitor: bool) -> Self {
        Self { monitor: Some(monitor), ..self }
    }

    /// Has the [job monitor](crate::monitor) fail the communicator once another rank has not answered
    /// for this long, even between operations. By default `HIP_RS_SILENCE_LIMIT`. With no limit, a rank
    /// that is paused or cut off fails nothing before an operation's deadline.
    pub fn silence_limit(self, limit: Duration) -> Self {
        Self { silence_limit: Some(limit), ..self }
    }

    /// Ends the process with status 1 when the communicator fails, before any garbage can be read. By
    /// default `HIP_RS_EXIT_ON_FAILURE`, or off.
    ///
    /// The [failure callbacks](crate::Communicator::on_failure) run first, and the error goes to
    /// stderr. No destructor or exit handler runs. An [`abort`](crate::Communicator::abort) with no
    /// unfinished work leaves no garbage, and so does not end the process.
    pub fn exit_on_failure(self, exit: bool) -> Self {
        Self { exit_on_failure: Some(exit), ..self }
    }

    pub(crate) fn resolve(&self, library: &Library) -> Result<ResolvedOptions> {
        if settings::flag(BLOCKING_VARIABLE)? == Some(false) {
            let problem = "non-blocking communicators are not supported; unset it, as every call here already has a deadline";
            return Err(Error::invalid_setting(BLOCKING_VARIABLE, problem));
        }
        let channels = |range: &RangeInclusive<usize>| match (
            c_int::try_from(*range.start()),
            c_int::try_from(*range.end()),
        ) {
            (Ok(least), Ok(most)) if 1 <= least && least <= most => {
                library.warn_of_caveat(Feature::Channels);
                library.require(Feature::Channels).map(|()| (least, most))
            }
            _ => Err(Error::invalid_argument(format!(
                "the channel range {range:?} must start at 1 or more, and not be empty"
            ))),
        };
        let flag = |set: Option<bool>, name| set.map_or_else(|| settings::flag(name), |_| Ok(set));
        Ok(ResolvedOptions {
            timeout: self.timeout.map_or_else(settings::default_timeout, check_timeout)?,
            checks_agreement: flag(self.check_agreement, CHECK_VARIABLE)?.unwrap_or(false),
            wants_monitor: flag(self.monitor, MONITOR_VARIABLE)?.unwrap_or(true),
            exits_on_failure: flag(self.exit_on_failure, EXIT_VARIABLE)?.unwrap_or(false),
            silence_limit: match self.silence_limit {
                Some(limit) => Some(check_silence_limit(limit).map_err(Error::invalid_argument)?),
                None => (Variables::PROCESS.time(SILENCE_VARIABLE)?.map(check_silence_limit))
                    .transpose()
                    .map_err(|problem| Error::invalid_setting(SILENCE_VARIABLE, problem))?,
            },
            dump_folder: dump_folder()?,
            channels: self.channels.as_ref().map(channels).transpose()?,
        })
    }
}

impl ResolvedOptions {
    /// The configuration to pass to the library, or `None` if its defaults apply.
    pub(crate) fn config(&self) -> Option<Config> {
        self.channels.map(|(least, most)| Config {
            minCTAs: least,
            maxCTAs: most,
            ..Config::default()
        })
    }
}

pub(crate) fn check_timeout(timeout: Duration) -> Result<Duration> {
    if timeout.is_zero() {
        return Err(Error::invalid_argument("a communicator's timeout must be more than zero"));
    }
    Ok(timeout.min(settings::LONGEST_TIMEOUT))
}

fn check_silence_limit(limit: Duration) -> Result<Duration, String> {
    if limit < LEAST_SILENCE_LIMIT {
        return Err(format!(
            "the silence limit must be at least {LEAST_SILENCE_LIMIT:?}, not {limit:?}"
        ));
    }
    Ok(limit.min(settings::LONGEST_TIMEOUT))
}

/// The folder for the reports of failed ranks, if one is set. It is created if need be.
fn dump_folder() -> Result<Option<PathBuf>> {
    let Some(path) = Variables::PROCESS.path(DUMP_VARIABLE)? else { return Ok(None) };
    // The process may change its directory before it fails.
    let created = std::fs::create_dir_all(&path).and_then(|()| path.canonicalize());
    let check_writable = |folder: PathBuf| {
        let name = CString::new(folder.as_os_str().as_encoded_bytes())?;
        // SAFETY: the name is a C string.
        match unsafe { libc::access(name.as_ptr(), libc::W_OK | libc::X_OK) } {
            0 => Ok(Some(folder)),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    created.and_then(check_writable).map_err(|cause| {
        let problem = format!("cannot use the folder {}: {cause}", path.display());
        Error::invalid_setting(DUMP_VARIABLE, problem)
    })
}
