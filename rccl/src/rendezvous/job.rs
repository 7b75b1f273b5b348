//! [`Job`], the public face of the rendezvous.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use hip::ext::sync::Deadline;
use hip::{Error, Result};

use super::launcher::ancestors::{self, Process};
use super::launcher::assignment::{Assignment, Launcher};
use super::launcher::environment;
use super::launcher::location::{self, Location};
use super::protocol::exchange::{self, Meeting};
use super::protocol::message::{Arrival, Declaration, MAX_SIZE, Token};
use super::setting_source::SettingSource;
use super::transport::address::Address;
use super::transport::endpoint::Endpoint;
use super::transport::resolver::Resolver;
use crate::UniqueId;
use crate::settings::{LONGEST_TIMEOUT, Variables};

/// A rank's offer to take part in the job monitor.
pub(crate) struct Offer<'a> {
    pub(crate) machine: u32,
    /// Runs on rank 0 if every rank has made an offer. It is told whether they are on several machines.
    pub(crate) invite: &'a dyn Fn(bool) -> Option<String>,
}

/// Describes this process in a job of several: its rank, the number of ranks, and where they meet.
///
/// A `Job` is only a description. It needs no GPU, and contacts no other rank until
/// [`exchange_id`](Self::exchange_id).
///
/// ```
/// use rccl::Job;
///
/// match Job::detect()? {
///     Some(job) => println!("rank {} of {}, started by {}", job.rank(), job.size(), job.launcher()),
///     None => println!("running alone"),
/// }
/// # Ok::<(), rccl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Job {
    launcher: Launcher,
    pub(super) rank: usize,
    size: usize,
    local_rank: Option<usize>,
    /// Tells apart jobs that were given the same endpoint by mistake.
    pub(super) identity: Token,
    /// `None` in a job of one rank.
    pub(super) endpoint: Option<Endpoint>,
}

impl Job {
    /// The job that a [`Launcher`] started, or that `RANK` and `WORLD_SIZE` describe. If launchers
    /// are nested, the innermost one counts.
    ///
    /// Ranks meet at `HIP_RS_RENDEZVOUS_FILE` if it is set, and otherwise at `MASTER_ADDR` and
    /// `MASTER_PORT`. Neither is needed under `srun` or Cray's PALS, or under `mpirun`, Flux or
    /// `jsrun` on one node.
    ///
    /// # Errors
    ///
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) names a variable that is missing,
    /// malformed or at odds with another. With no launcher, the error says how to use one.
    pub fn from_env() -> Result<Self> {
        Self::detect()?.ok_or_else(|| environment::no_launcher(Variables::PROCESS))
    }

    /// Like [`from_env`](Self::from_env), but `None` if no launcher started this process.
    ///
    /// A Slurm batch script that runs the program without `srun` does not count as a launcher.
    pub fn detect() -> Result<Option<Self>> {
        Self::detect_in(Variables::PROCESS, ancestors::of_this_process())
    }

    pub(super) fn detect_in(
        vars: Variables,
        ancestors: impl Iterator<Item = Process>,
    ) -> Result<Option<Self>> {
        let Some(me) = environment::detect(vars, ancestors)? else { return Ok(None) };
        let Location { identity, endpoint } = location::locate(vars, &me)?;
        let Assignment { launcher, rank, size, .. } = me;
        let local_rank = me.local_rank.or((size == 1).then_some(0));
        Ok(Some(Self { launcher, rank, size, local_rank, identity, endpoint }))
    }

    /// A job whose rank 0 listens at `address`, such as `node1:29500` or `[::1]:29500`.
    ///
    /// Debian and Ubuntu map a machine's own name to a loopback address. Given such a name, rank 0
    /// listens on every interface, so that other nodes can reach it. To keep a job on loopback, give
    /// `localhost` or a loopback address.
    ///
    /// Fails if the address is malformed or has no port, or if `rank` is not below `size`.
    pub fn tcp(address: &str, rank: usize, size: usize) -> Result<Self> {
        let address = Address::parse(address, SettingSource::Argument)?;
        if address.port.is_none() {
            return Err(Error::invalid_argument(format!("the address {address} needs a port")));
        }
        Self::explicit(Endpoint::Tcp { address, may_span_nodes: true }, rank, size)
    }

    /// A job that meets through files whose names start with `path`, in a directory that every
    /// rank can write. `path` may also be that directory. A file at `path` itself is never
    /// read or changed.
    ///
    /// Fails if the path is empty, or if `rank` is not below `size`.
    pub fn file(path: impl AsRef<Path>, rank: usize, size: usize) -> Result<Self> {
        Self::explicit(Endpoint::files(path.as_ref(), SettingSource::Argument)?, rank, size)
    }

    fn explicit(endpoint: Endpoint, rank: usize, size: usize) -> Result<Self> {
        if rank >= size || size > MAX_SIZE {
            return Err(Error::invalid_argument(format!(
                "a job has 1 to {MAX_SIZE} ranks, counted from 0; got rank {rank} of {size}"
            )));
        }
        let (local_rank, endpoint) =
            if size == 1 { (Some(0), None) } else { (None, Some(endpoint)) };
        let (launcher, identity) = (Launcher::Manual, Token::NONE);
        Ok(Self { launcher, rank, size, local_rank, identity, endpoint })
    }

    /// This process's rank, from 0 to `size() - 1`.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    #[doc(alias = "world_size")]
    pub fn size(&self) -> usize {
        self.size
    }

    /// This process's number among the job's processes on its node, if the launcher gave one.
    pub fn local_rank(&self) -> Option<usize> {
        self.local_rank
    }

    /// What started this process.
    pub fn launcher(&self) -> Launcher {
        self.launcher
    }

    /// Blocks until all ranks have made this call, then gives each the id that rank 0 generates.
    ///
    /// Creating a communicator can block for ever if a rank is missing, so ranks meet here first.
    /// They may start in any order, and may meet again any number of times, one call after another.
    /// `generate` runs on rank 0 only, once the others are there.
    ///
    /// Over TCP, rank 0 holds a socket for each rank. If they would take more than a quarter of the
    /// process's soft limit on open files, it raises that limit.
    ///
    /// ```
    /// use std::time::Duration;
    /// use rccl::{Job, UniqueId};
    ///
    /// let path = std::env::temp_dir().join(format!("job-{}", std::process::id()));
    /// let id = UniqueId::from_bytes([7; 128]);
    /// let rank = |rank| Job::file(&path, rank, 2)?.exchange_id(Duration::from_secs(60), || Ok(id));
    /// std::thread::scope(|scope| {
    ///     scope.spawn(|| rank(0));
    ///     assert_eq!(rank(1).unwrap(), id);
    /// });
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Timeout`](crate::ErrorKind::Timeout) names the ranks that never arrived, or a host name
    ///   that did not resolve. Names are looked up again until the deadline.
    /// - [`Mismatch`](crate::ErrorKind::Mismatch): ranks disagree on the size, or two have one rank.
    /// - If `generate` fails, rank 0 returns its error, and the others get its text in an
    ///   [`Aborted`](crate::ErrorKind::Aborted).
    /// - An address or directory that cannot be used gives an error that names its variable.
    pub fn exchange_id(
        &self,
        timeout: Duration,
        generate: impl FnOnce() -> Result<UniqueId>,
    ) -> Result<UniqueId> {
        self.exchange(timeout, generate, None, None).map(|(id, _)| id)
    }

    /// Like `exchange_id`. If every rank makes an offer, all get rank 0's invitation too. Ranks that
    /// give `checks_agreement` must give the same value, and only those can make an offer.
    pub(crate) fn exchange(
        &self,
        timeout: Duration,
        generate: impl FnOnce() -> Result<UniqueId>,
        checks_agreement: Option<bool>,
        offer: Option<Offer<'_>>,
    ) -> Result<Meeting> {
        let Some(endpoint) = &self.endpoint else { return Ok((generate()?, None)) };
        let deadline = Deadline::after(timeout.min(LONGEST_TIMEOUT));
        let machine = offer.as_ref().map(|offer| offer.machine);
        let declaring = |checks_agreement| {
            Token::declaring(self.rank, Declaration { machine, checks_agreement })
        };
        let me = Arrival {
            token: checks_agreement.map_or_else(Token::random, declaring),
            job: self.identity,
            rank: self.rank,
            size: self.size,
        };
        let title = format!("the rendezvous of {} ranks at {endpoint}", self.size);
        if self.rank == 0 {
            let generate = |spans_machines: Option<bool>| {
                let invite = |(offer, spans): (Offer<'_>, _)| (offer.invite)(spans);
                Ok((generate()?, offer.zip(spans_machines).and_then(invite)))
            };
            let mut server = endpoint.server(me, deadline)?;
            exchange::run_server(&mut *server, me, &title, deadline, generate)
        } else {
            exchange::run_client(&mut *endpoint.client(me, deadline)?, me, &title, deadline)
        }
    }

    /// The addresses of rank 0's machine. Its own `name` is used if the ranks met through files.
    pub(crate) fn look_up_first_host(
        &self,
        name: &str,
        deadline: Deadline,
    ) -> Result<Vec<SocketAddr>> {
        let address = self.endpoint.as_ref().and_then(Endpoint::address).cloned();
        let address = address.map_or_else(|| Address::parse(name, SettingSource::Argument), Ok)?;
        Resolver::system(&address).resolve(deadline)
    }

    /// Whether the job keeps to loopback if that is where its address leads.
    pub(crate) fn is_on_loopback(&self) -> bool {
        matches!(self.endpoint, Some(Endpoint::Tcp { may_span_nodes: false, .. }))
            || self
                .endpoint
                .as_ref()
                .and_then(Endpoint::address)
                .is_some_and(|it| !it.is_machine_name())
    }

    /// The device that this process should use, out of those that it sees.
    pub(crate) fn device_ordinal(&self, device_count: usize) -> Result<usize> {
        let problem = match self.local_rank {
            // The scheduler gave each task a GPU of its own, and hid the rest.
            _ if device_count == 1 => return Ok(0),
            Some(local_rank) if local_rank < device_count => return Ok(local_rank),
            Some(local_rank) => format!(
                "local rank {local_rank} has no GPU, since this process sees {device_count}; \
                 start at most one rank for each GPU of a node"
            ),
            None => format!("is not set, so it is unclear which of {device_count} GPUs to use"),
        };
        let problem = format!("{problem} ({})", hip::ext::describe_visibility());
        Err(Error::invalid_setting(self.launcher.names().local_rank, problem))
    }
}
