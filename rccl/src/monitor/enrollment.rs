//! Giving the ranks of a new communicator their places in a group.
//!
//! In a job, each rank's token in the rendezvous says whether it has a monitor. If all have, rank 0
//! sends an invitation with the communicator's id. Each rank then tells rank 0's monitor how to reach
//! its own, and gets the table of all. If any of this fails, the job goes on without a monitor.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use hip::ext::sync::Deadline;
use hip::{Error, Result};

use super::engine::{Joining, Packet, join_limit};
use super::identity::{GroupId, Identity, Secret};
use super::member::{Member, Request};
use super::net::card::Card;
use super::service::Monitor;
use crate::json::{Json, json_struct};
use crate::library::UniqueId;
use crate::options::ResolvedOptions;
use crate::rendezvous::{Job, Offer, listener};

/// The table of a larger job would not fit in a message.
const MOST_RANKS: usize = 1 << 16;
const LOOK_UP_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Invitation {
    pub(super) group: GroupId,
    pub(super) card: Card,
    /// Rank 0's name for its machine.
    host: String,
}

json_struct!(Invitation { group, card, host });

fn warn(problem: impl std::fmt::Display) {
    static WARN: Once = Once::new();
    WARN.call_once(|| {
        log::warn!("running without the job monitor, so only deadlines find a lost rank: {problem}")
    });
}

/// Meets the other ranks of a job. Returns the id of their communicator, and this rank's place in its
/// group if it has one.
pub(crate) fn meet(
    job: &Job,
    deadline: Deadline,
    options: &ResolvedOptions,
) -> Result<(UniqueId, Option<Member>)> {
    let monitor = (options.wants_monitor && job.size() > 1).then(|| {
        if job.size() > MOST_RANKS {
            Err(io::Error::other(format!("it takes up to {MOST_RANKS} ranks")))
        } else {
            Monitor::get()
        }
    });
    let monitor = monitor.and_then(|monitor| monitor.map_err(warn).ok());
    let invite = |spans_machines| {
        let invitation = invite(monitor?, job, spans_machines, deadline);
        invitation.map(|invitation| invitation.to_line()).map_err(warn).ok()
    };
    let offer = monitor.map(|monitor| Offer { machine: monitor.card.machine, invite: &invite });
    let (id, invitation) = job.exchange(
        deadline.timeout(),
        UniqueId::generate,
        Some(options.checks_agreement),
        offer,
    )?;
    let member = monitor.zip(invitation).and_then(|(monitor, invitation)| {
        let invitation = Invitation::from_line(&invitation).map_err(io::Error::other);
        invitation
            .and_then(|invitation| join(monitor, job, invitation, deadline))
            .map_err(warn)
            .ok()
    });
    Ok((id, member))
}

pub(super) fn invite(
    monitor: &Arc<Monitor>,
    job: &Job,
    spans_machines: bool,
    deadline: Deadline,
) -> io::Result<Invitation> {
    let (group, size) = (GroupId(Secret::random()?.0 as u64), job.size());
    let host = Identity::of_this_process(monitor.card.process, None).host;
    let address =
        spans_machines.then(|| listen(monitor, job, find(job, &host, deadline)?)).transpose()?;
    listener::raise_file_limit(size);
    // It must be known before any rank can answer, since the thread reads messages before commands.
    monitor.ask(move |engine| {
        engine.joining.retain(|_, joining| joining.is_open());
        engine
            .joining
            .insert(group, Joining { size, began: Instant::now(), joined: HashMap::new() });
    })?;
    Ok(Invitation { group, card: Card { address, ..monitor.card }, host })
}

pub(super) fn join(
    monitor: &Arc<Monitor>,
    job: &Job,
    invitation: Invitation,
    deadline: Deadline,
) -> io::Result<Member> {
    let (Invitation { group, card: mut first, host }, rank) = (invitation, job.rank());
    let mut card = monitor.card;
    if let Some(address) = &mut first.address {
        if address.ip().is_unspecified() {
            address.set_ip(find(job, &host, deadline)?);
        }
        card.address = Some(listen(monitor, job, address.ip())?);
    }
    let identity = Identity::of_this_process(card.process, Some(rank));
    let request = Request::new(monitor, (group, rank), move |engine| {
        let packet = Packet::Join { group, rank, identity, card };
        engine.process.network.cards.insert(first.process, first);
        if first.process == card.process {
            engine.receive_packet(card.process, packet);
        } else {
            engine.process.network.send(first.process, &(packet.to_line() + "\n"));
        }
    });
    // Rank 0 gives up first, so that it never welcomes a rank that has stopped waiting.
    let limit = join_limit(job.size()).min(deadline.remaining() / 3);
    let limit = Deadline::after(if rank == 0 { limit } else { limit * 3 / 2 });
    let in_time = || {
        if limit.has_passed() {
            Err(Error::timeout("connecting to it", limit.timeout()))
        } else {
            Ok(())
        }
    };
    request
        .wait(in_time)
        .map_err(io::Error::other)?
        .ok_or_else(|| io::Error::other("it refused this rank"))
}

/// An address of rank 0's machine.
fn find(job: &Job, first_host: &str, deadline: Deadline) -> io::Result<IpAddr> {
    let addresses = job
        .look_up_first_host(first_host, deadline.within(LOOK_UP_LIMIT))
        .map_err(io::Error::other)?;
    let best = addresses.iter().map(SocketAddr::ip).min_by_key(IpAddr::is_loopback);
    best.ok_or_else(|| io::Error::other("rank 0's host has no address"))
}

/// Listens on the interface that leads to rank 0's machine. If that machine knows its own name only as
/// loopback, its ranks listen on every interface, as the rendezvous does.
fn listen(monitor: &Monitor, job: &Job, first: IpAddr) -> io::Result<SocketAddr> {
    let any = if first.is_ipv4() {
        IpAddr::from(Ipv4Addr::UNSPECIFIED)
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    // Connecting a datagram socket sends nothing, and only chooses a route.
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect((first, 9))?;
    let own = socket.local_addr()?.ip();
    let ip = if own.is_loopback() && !job.is_on_loopback() { any } else { own };
    monitor.ask(move |engine| engine.process.network.listen(ip))?
}

/// The places of all ranks of a communicator that lies within this process.
pub(crate) fn local_group(size: usize) -> Vec<Option<Member>> {
    let start = || -> io::Result<Vec<Option<Member>>> {
        let (monitor, group) = (Monitor::get()?, GroupId(Secret::random()?.0 as u64));
        let requests: Vec<_> =
            (0..size).map(|rank| Request::new(monitor, (group, rank), |_| ())).collect();
        let members = vec![Identity::of_this_process(monitor.card.process, None); size];
        monitor.ask(move |engine| engine.welcome(group, members, Vec::new()))?;
        requests
            .into_iter()
            .map(|request| request.wait(|| Ok(())).map_err(io::Error::other))
            .collect()
    };
    start().map_err(warn).unwrap_or_default()
}
