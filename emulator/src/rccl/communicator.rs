//! A communicator's state, and the table of all communicators.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Instant;

use super::backlog::Backlog;
use super::error::{self, Outcome, R, fail, invalid};
use super::numeric::Type;
use super::operation::Scalar;
use super::proxy::Proxy;
use super::quirks::is_switched_on;
use super::transport::{Channel, Mailbox, RankInfo};
use crate::base::machine::machine;
use crate::base::resources::Resources;
use crate::base::sync::{lock, wait_while};
use crate::base::violation::ViolationKind::{ParallelCalls, UseAfterFree};
use crate::ffi::{Handle, Objects};
use crate::hip::RecordedEvent;
use crate::memory;

pub(super) static COMMUNICATORS: Mutex<Objects<Arc<Communicator>, R>> =
    Mutex::new(Objects::new("communicator", R::ncclInvalidArgument));

/// The number of communicators whose handle is gone, but whose destruction has not returned.
pub(super) static ENDING: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Communicator {
    pub(super) rank: usize,
    pub(super) device: usize,
    pub(super) members: Vec<RankInfo>,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) host: Mutex<HostState>,
    /// Operations that a stream is running now.
    pub(super) running: AtomicUsize,
    pub(super) connections: Mutex<Connections>,
    pub(super) proxy: Proxy,
    pub(super) created: Instant,
    graph_released: Condvar,
}

/// The part of a communicator that calls on the host change. It is never locked together with the
/// state of HIP.
#[derive(Default)]
pub(super) struct HostState {
    /// Each peer and channel for which a connection has been requested.
    pub(super) connected: BTreeSet<(usize, Channel)>,
    pub(super) last_eager: Option<RecordedEvent>,
    pub(super) last_captured: Option<RecordedEvent>,
    /// The last eager group on several streams. RCCL's own stream waits only for those.
    pub(super) last_joined: Option<RecordedEvent>,
    /// The stream of the last eager launch that used only one.
    pub(super) last_stream: Option<Handle>,
    pub(super) backlog: Backlog,
    pub(super) reduce_ops: BTreeMap<u32, (Type, Scalar)>,
    /// Address and size.
    pub(super) registrations: BTreeMap<Handle, (usize, usize)>,
    pub(super) callers: Vec<ThreadId>,
    graph_references: usize,
    pub(super) finalized: bool,
}

/// A rank's view of its peers' connection buffers. Within a process it uses them directly.
#[derive(Default)]
pub(super) struct Connections {
    /// The peers of the kernel that is running.
    in_use: BTreeSet<usize>,
    freed: BTreeSet<usize>,
}

impl Communicator {
    pub(super) fn create(
        rank: usize,
        members: Vec<RankInfo>,
        mailbox: Arc<Mailbox>,
    ) -> Outcome<Handle> {
        let places: BTreeSet<_> = members.iter().map(|m| (m.address.process, m.device)).collect();
        if places.len() < members.len() && !is_switched_on("NCCL_MULTI_RANK_GPU_ENABLE") {
            return fail(
                R::ncclInvalidUsage,
                "duplicate GPU: two ranks of a process share a device",
            );
        }
        let device = members[rank].device;
        allocate_buffers(device)?;
        let (host, running, connections, proxy, graph_released) = Default::default();
        let communicator = Self {
            rank,
            device,
            members,
            mailbox,
            host,
            running,
            connections,
            proxy,
            created: Instant::now(),
            graph_released,
        };
        Ok(lock(&COMMUNICATORS).add(Arc::new(communicator)))
    }

    pub(super) fn size(&self) -> usize {
        self.members.len()
    }

    pub(super) fn check_rank(&self, rank: c_int) -> Outcome<usize> {
        match usize::try_from(rank) {
            Ok(rank) if rank < self.size() => Ok(rank),
            _ => invalid(format!("rank {rank} is not among the {} ranks", self.size())),
        }
    }

    /// Sends to a rank. As in RCCL, it is no error if that rank has died.
    pub(super) fn send(&self, to: usize, channel: Channel, body: Vec<u8>) {
        let _ = self.mailbox.send(self.rank, self.members[to].address, channel, body);
    }

    /// Blocks the running call until a peer has sent on `channel`.
    pub(super) fn await_peer(&self, peer: usize, channel: Channel) -> Outcome<Vec<u8>> {
        self.mailbox.flush();
        let body = self.mailbox.receive(peer, channel);
        body.map_or_else(|| fail(R::ncclInternalError, "the communicator was aborted"), Ok)
    }

    pub(super) fn change_connections_in_use(&self, peers: BTreeSet<usize>) {
        let mut connections = lock(&self.connections);
        connections.in_use = peers;
        self.check_connections(&connections);
    }

    pub(super) fn lose_connection(&self, peer: usize) {
        let mut connections = lock(&self.connections);
        connections.freed.insert(peer);
        self.check_connections(&connections);
    }

    fn check_connections(&self, Connections { in_use, freed }: &Connections) {
        if let Some(peer) = in_use.intersection(freed).next()
            && !self.mailbox.is_stopped()
        {
            UseAfterFree.report(format!(
                "a kernel of rank {} uses the connections that rank {peer} of the same process \
                 freed when it was aborted",
                self.rank
            ));
        }
    }

    /// Waits until no graph holds the communicator, and then for its other operations.
    pub(super) fn await_graphs_and_drain(&self) {
        drop(wait_while(&self.graph_released, lock(&self.host), |host| host.graph_references > 0));
        let last = lock(&self.host).last_eager.clone();
        last.iter().for_each(RecordedEvent::wait_unobserved);
    }
}

/// Each graph that captured the communicator holds one. The communicator cannot be destroyed until
/// all are dropped.
pub(super) struct GraphReference(Arc<Communicator>);

impl GraphReference {
    pub(super) fn new(communicator: &Arc<Communicator>) -> Self {
        lock(&communicator.host).graph_references += 1;
        Self(communicator.clone())
    }
}

impl Drop for GraphReference {
    fn drop(&mut self) {
        lock(&self.0.host).graph_references -= 1;
        self.0.graph_released.notify_all();
    }
}

/// Shows that this thread is inside a call on a communicator, until it is dropped.
pub(super) struct Call(Arc<Communicator>, ThreadId);

impl Call {
    pub(super) fn enter(handle: Handle) -> Outcome<Self> {
        let mut communicators = lock(&COMMUNICATORS);
        let call = Self(communicators.get(handle)?.clone(), thread::current().id());
        let mut host = lock(&call.0.host);
        if host.callers.iter().any(|&caller| caller != call.1) {
            ParallelCalls.report("another thread is inside a call on this communicator");
        }
        host.callers.push(call.1);
        drop(host);
        Ok(call)
    }
}

impl Deref for Call {
    type Target = Arc<Communicator>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let callers = &mut lock(&self.0.host).callers;
        if let Some(index) = callers.iter().position(|&caller| caller == self.1) {
            callers.swap_remove(index);
        }
    }
}

pub(crate) fn count(resources: &mut Resources) {
    let communicators = lock(&COMMUNICATORS);
    resources.communicators = communicators.live.len() + ENDING.load(Relaxed);
    for communicator in communicators.live.values() {
        let host = lock(&communicator.host);
        resources.registrations += host.registrations.len();
        resources.reduce_ops += host.reduce_ops.len();
    }
}

/// Fails unless `device` has room for the buffers of a new communicator or connection. The room is
/// not kept, so that a program can still account for every byte of an emulated device.
pub(super) fn allocate_buffers(device: usize) -> Outcome {
    const BUFFER_BYTES: usize = 4 << 20;
    let capacity = machine().memory;
    if capacity - memory::used_on(device) < BUFFER_BYTES.min(capacity / 16) {
        return error::hip(Err(hip_sys::hipError_t::hipErrorOutOfMemory));
    }
    Ok(())
}
