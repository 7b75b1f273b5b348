//! Creating communicators from an id, a list of devices, or a job.

use std::ffi::c_int;
use std::ptr;

use hip::ext::{self, Task, ffi};
use hip::{Device, Error, Result};

use super::blocking::{deadline_check, run_creation};
use super::handle::{Communicator, default_name};
use crate::library::{Library, Symptom, UniqueId};
use crate::monitor::{self, Member};
use crate::options::{CommunicatorOptions, ResolvedOptions};
use crate::rendezvous::Job;
use crate::state::exit::{self, Stage};
use crate::state::{CreationKey, Membership, RawComm, tasks};
use crate::sync::{Deadline, retry};

impl Communicator {
    /// Joins a communicator of `size` ranks as `rank`. All ranks pass the same [`UniqueId`], and each
    /// needs a GPU of its own.
    ///
    /// Blocks until all have called, up to the [deadline](CommunicatorOptions::timeout). Like any
    /// call that blocks, it is refused during a capture.
    ///
    /// ```
    /// # rccl::hip::Runtime::builder().fall_back_to_emulator().init()?;
    /// use rccl::hip::Device;
    /// use rccl::{Communicator, ReduceOp, Result, UniqueId};
    ///
    /// let (id, size) = (UniqueId::generate()?, Device::count()?);
    /// let run = |rank| -> Result<Vec<u32>> {
    ///     let comm = Communicator::new(&Device::new(rank)?, id, rank, size)?;
    ///     let stream = comm.device().stream()?;
    ///     let count = stream.upload(&[1_u32])?;
    ///     comm.all_reduce_in_place(&stream, &count, ReduceOp::Sum)?;
    ///     stream.download(&count)
    /// };
    /// std::thread::scope(|scope| {
    ///     for rank in 0..size {
    ///         scope.spawn(move || assert_eq!(run(rank).unwrap(), [size as u32]));
    ///     }
    /// });
    /// # Ok::<(), rccl::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias("ncclCommInitRank", "from_rank"))]
    pub fn new(device: &Device, id: UniqueId, rank: usize, size: usize) -> Result<Self> {
        Self::new_with(device, id, rank, size, &CommunicatorOptions::new())
    }

    /// Like [`new`](Self::new), with options.
    #[track_caller]
    #[doc(alias = "ncclCommInitRankConfig")]
    pub fn new_with(
        device: &Device,
        id: UniqueId,
        rank: usize,
        size: usize,
        options: &CommunicatorOptions,
    ) -> Result<Self> {
        Creation::prepare(options)?.join(device, id, rank, size, &mut None)
    }

    /// One communicator for each of `devices`, whose order gives the ranks. Blocks until they are ready.
    ///
    /// Drive each from a thread of its own, or all from one thread through a [`Group`](crate::Group).
    #[track_caller]
    #[doc(alias("ncclCommInitAll", "from_devices"))]
    pub fn init_all(devices: &[Device]) -> Result<Vec<Self>> {
        Self::init_all_with(devices, &CommunicatorOptions::new())
    }

    /// Like [`init_all`](Self::init_all), with options.
    #[track_caller]
    pub fn init_all_with(devices: &[Device], options: &CommunicatorOptions) -> Result<Vec<Self>> {
        if devices.is_empty() {
            return Err(Error::invalid_argument("a communicator needs at least one device"));
        }
        if let Some((_, repeated)) =
            devices.iter().enumerate().find(|&(rank, device)| devices[..rank].contains(device))
        {
            return Err(Error::invalid_argument(format!(
                "device {} is listed twice, but each rank needs its own",
                repeated.ordinal()
            )));
        }
        let creation = Creation::prepare(options)?;
        let id = UniqueId::generate()?;
        let start = |(rank, device)| Ok((rank, creation.start(device, id, rank, devices.len())?));
        let tasks = devices.iter().enumerate().map(start).collect::<Result<_>>()?;
        let what = format!("creating communicators for {} devices", devices.len());
        let created = creation.finish(tasks, devices, &what, None).map_err(|error| {
            creation.library.with_known_issues(error, Symptom::Creation, &devices[0], devices.len())
        })?;
        devices.iter().zip(created).map(|(device, raw)| creation.adopt(device, raw, None)).collect()
    }

    /// Joins the job that launched this process, on the device of its local rank.
    ///
    /// It works under torchrun, mpirun and srun, and with `RANK`, `WORLD_SIZE`, `MASTER_ADDR` and
    /// `MASTER_PORT` set by hand: see [`Job`]. It blocks until all ranks have called, and a timeout
    /// names those that never came.
    #[track_caller]
    #[doc(alias = "init_process_group")]
    pub fn from_env() -> Result<Self> {
        Self::from_env_with(&CommunicatorOptions::new())
    }

    /// Like [`from_env`](Self::from_env), with options.
    #[track_caller]
    pub fn from_env_with(options: &CommunicatorOptions) -> Result<Self> {
        let job = Job::from_env()?;
        let device = Device::new(job.device_ordinal(Device::all()?.len())?)?;
        Self::from_job(&job, &device, options)
    }

    /// Like [`from_env`](Self::from_env), for a job and a device of your choosing.
    #[track_caller]
    pub fn from_job(job: &Job, device: &Device, options: &CommunicatorOptions) -> Result<Self> {
        let creation = Creation::prepare(options)?;
        // From here on the other ranks must hear a farewell, or they would take an exit for a death.
        exit::install_handler(Stage::Meeting);
        let (id, mut member) = monitor::meet(job, creation.deadline, &creation.options)?;
        creation.join(device, id, job.rank(), job.size(), &mut member)
    }
}

/// The options and the deadline of one call that creates communicators.
pub(super) struct Creation {
    name: String,
    library: &'static Library,
    options: ResolvedOptions,
    deadline: Deadline,
}

impl Creation {
    #[track_caller]
    fn prepare(options: &CommunicatorOptions) -> Result<Self> {
        let library = Library::get()?;
        ext::allow_blocking("creating a Communicator")?;
        let options = options.resolve(library)?;
        Ok(Self::new(library, options, default_name()))
    }

    pub(super) fn new(library: &'static Library, options: ResolvedOptions, name: String) -> Self {
        Self { name, library, deadline: Deadline::after(options.timeout), options }
    }

    /// Creates the communicator of a group that the job monitor has formed. It takes the member if it
    /// succeeds.
    pub(super) fn for_group(
        &self,
        device: &Device,
        member: &mut Option<Member>,
    ) -> Result<Communicator> {
        let Some(place) = member.as_ref().filter(|member| member.size() > 1) else {
            return self.join(device, UniqueId::generate()?, 0, 1, member);
        };
        let (rank, size) = (place.rank(), place.size());
        if rank == 0 {
            place.share_creation_id(UniqueId::generate()?);
        }
        let what = format!("creating a communicator of {size} ranks");
        let in_time = deadline_check(&what, self.deadline, []);
        let keep_waiting = |_| self.check_group(place, &what).and_then(|()| in_time());
        let id =
            retry(|| place.creation_id(), keep_waiting).map_err(|error| error.with_rank(rank))?;
        self.join(device, id, rank, size, member)
    }

    /// Fails if the group has.
    fn check_group(&self, member: &Member, what: &str) -> Result<()> {
        let Some(verdict) = member.notice().map(|notice| notice.verdict) else { return Ok(()) };
        let error = Error::early_timeout(what, self.deadline.timeout());
        Err(verdict.to_string().lines().fold(error, Error::with_note).with_attachment(verdict))
    }

    fn join(
        &self,
        device: &Device,
        id: UniqueId,
        rank: usize,
        size: usize,
        member: &mut Option<Member>,
    ) -> Result<Communicator> {
        let task = self.start(device, id, rank, size)?;
        let what = format!("creating a communicator of {size} ranks");
        let created =
            self.finish(vec![(rank, task)], std::slice::from_ref(device), &what, member.as_ref());
        created
            .and_then(|mut created| self.adopt(device, created.swap_remove(0), member.take()))
            .map_err(|error| self.library.with_known_issues(error, Symptom::Creation, device, size))
            .map_err(|error| error.with_rank(rank))
    }

    /// Waits for the tasks, each of which comes with its rank.
    fn finish(
        &self,
        started: Vec<(usize, Task<RawComm>)>,
        devices: &[Device],
        what: &str,
        member: Option<&Member>,
    ) -> Result<Vec<RawComm>> {
        let in_time = deadline_check(what, self.deadline, devices);
        let is_whole = || member.map_or(Ok(()), |member| self.check_group(member, what));
        tasks::wait_for_all(started, || is_whole().and_then(|()| in_time()))
            .inspect_err(|_| exit::install_handler(Stage::CreationFailed))
    }

    fn start(
        &self,
        device: &Device,
        id: UniqueId,
        rank: usize,
        size: usize,
    ) -> Result<Task<RawComm>> {
        let (Ok(raw_rank), Ok(raw_size), true) =
            (c_int::try_from(rank), c_int::try_from(size), rank < size)
        else {
            return Err(Error::invalid_argument(format!(
                "there is no rank {rank} of {size}: ranks count from 0, and a size is 1 to {}",
                c_int::MAX
            )));
        };
        exit::install_handler(Stage::Creating);
        let (library, options, owned_device) = (self.library, self.options.clone(), device.clone());
        let membership =
            Membership::join(library, CreationKey::Id(id), device, options.wants_monitor);
        let create = move || {
            let (api, id) = (library.api(Some(owned_device.ordinal())), id.to_raw());
            let mut comm = ptr::null_mut();
            let output = &raw mut comm;
            // SAFETY: the output and the configuration are live locals. On success the communicator is
            // new, blocking, and on the current device.
            unsafe {
                match options.config() {
                    Some(mut config) => ffi!(
                        api.compat(),
                        ncclCommInitRankConfig(output, raw_size, id, raw_rank, &raw mut config)
                    ),
                    None => ffi!(api, ncclCommInitRank(output, raw_size, id, raw_rank)),
                }?;
                Ok(RawComm::new(library, &owned_device, comm, None, membership))
            }
        };
        let for_thread = device.clone();
        ext::spawn(device, move || run_creation(&for_thread, false, create))
    }

    fn adopt(&self, device: &Device, raw: RawComm, member: Option<Member>) -> Result<Communicator> {
        let (options, name) = (self.options.clone(), self.name.clone());
        Communicator::from_raw_comm(self.library, device, raw, options, name, member)
    }
}
