//! Monitors that talk over real sockets, with stand-ins for their ranks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, OnceLock};
use std::thread;

use hip::ext::sync::{Deadline, poll_until};

use super::*;
use crate::json::Json;
use crate::monitor::engine::Packet;
use crate::monitor::enrollment::{Invitation, invite, join};
use crate::monitor::identity::Secret;
use crate::monitor::net::handshake::Greeting;
use crate::monitor::protocol::Message;
use crate::monitor::report::{Departure, Vote};
use crate::monitor::service::Monitor;
use crate::monitor::{Cause, LocalRank, Member, Notice};
use crate::rendezvous::{Job, listener};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct StandIn(pub(super) OnceLock<Notice>);

impl LocalRank for StandIn {
    fn name(&self) -> String {
        "stand-in".to_owned()
    }

    fn report(self: Arc<Self>) -> Option<Report> {
        Some(idle(1, 0, 1))
    }

    fn mark(self: Arc<Self>, notice: &Notice) -> Vec<GroupId> {
        self.0.get_or_init(|| notice.clone());
        Vec::new()
    }

    fn abort(&self) {}

    fn has_stopped(&self) -> bool {
        true
    }

    fn release(&self) {}
}

struct Rank {
    monitor: Arc<Monitor>,
    member: Member,
    stand_in: Arc<StandIn>,
}

impl Drop for Rank {
    fn drop(&mut self) {
        self.monitor.kill();
    }
}

/// Each rank claims to be on a machine of its own, so they use TCP on loopback.
fn start(size: usize) -> (Vec<Rank>, std::net::SocketAddr) {
    listener::raise_file_limit(16 * size);
    let (job, deadline) =
        (|rank| Job::tcp("127.0.0.1:1", rank, size).unwrap(), Deadline::after(PATIENCE));
    let monitors: Vec<_> = (0..size).map(|rank| Monitor::start(rank as u32).unwrap()).collect();
    let invitation = invite(&monitors[0], &job(0), true, deadline).unwrap();
    let enter = |rank, monitor: Arc<Monitor>| {
        let invitation = Invitation::from_line(&invitation.to_line()).unwrap();
        let (member, stand_in) =
            (join(&monitor, &job(rank), invitation, deadline).unwrap(), Arc::<StandIn>::default());
        assert_eq!(member.attach(Arc::downgrade(&stand_in) as _), None);
        Rank { monitor, member, stand_in }
    };
    let ranks: Vec<Rank> = thread::scope(|scope| {
        let threads =
            monitors.into_iter().enumerate().map(|(rank, it)| scope.spawn(move || enter(rank, it)));
        threads.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let is_connected = |rank: &Rank| {
        rank.monitor.ask(|engine| engine.process.network.is_flushed()).unwrap_or(false)
    };
    assert!(poll_until(deadline, || ranks.iter().all(is_connected)));
    (ranks, invitation.card.address.unwrap())
}

/// Ends a rank's monitor, and asserts that all others name that rank.
fn kill(mut ranks: Vec<Rank>, victim: usize) {
    assert!(ranks.iter().all(|rank| rank.member.notice().is_none()));
    drop(ranks.remove(victim));
    for rank in &ranks {
        assert!(poll_until(Deadline::after(PATIENCE), || rank.stand_in.0.get().is_some()));
        let verdict = &rank.stand_in.0.wait().verdict;
        assert_eq!((verdict.cause, verdict.ranks()), (Cause::Dead, vec![victim]));
    }
}

/// The ranks are connected already, so rank 1 can answer before rank 0's thread next runs.
#[test]
fn a_busy_monitor_loses_no_rank_of_a_second_group() {
    let (ranks, _) = start(2);
    let (tell, is_busy) = std::sync::mpsc::channel();
    ranks[0].monitor.post(move |_| {
        tell.send(()).unwrap();
        thread::sleep(Duration::from_millis(200));
    });
    is_busy.recv().unwrap();
    let (job, deadline) =
        (|rank| Job::tcp("127.0.0.1:1", rank, 2).unwrap(), Deadline::after(PATIENCE));
    let line = invite(&ranks[0].monitor, &job(0), false, deadline).unwrap().to_line();
    let enter = |rank: usize| {
        join(&ranks[rank].monitor, &job(rank), Invitation::from_line(&line).unwrap(), deadline)
    };
    thread::scope(|scope| {
        let second = scope.spawn(|| enter(1));
        assert_eq!(enter(0).unwrap().group(), second.join().unwrap().unwrap().group());
    });
}

#[test]
fn a_death_reaches_ranks_that_each_know_only_a_few_others() {
    for victim in [0, 20, 47] {
        let (ranks, _) = start(48);
        for rank in &ranks {
            let links = rank.monitor.ask(|engine| engine.process.network.peers().count()).unwrap();
            assert!(links <= 2 * (48_usize.ilog2() as usize + 2), "{links} links");
        }
        kill(ranks, victim);
    }
}

#[test]
fn strangers_neither_fail_a_job_nor_read_it_nor_hide_a_death() {
    let (ranks, address) = start(3);
    let connect = |bytes: &[u8]| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // The monitor may close the connection before all of it is sent.
        drop(stream.write_all(bytes));
        stream
    };
    let assert_closed_unanswered = |mut stream: &mut dyn Read| {
        let mut answer = Vec::new();
        let outcome = (&mut stream).read_to_end(&mut answer).map_err(|cause| cause.kind());
        assert!(matches!(outcome, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{outcome:?}");
        assert_eq!(answer, b"");
    };
    let (identity, made) = (ranks[1].member.identity().clone(), Default::default());
    let hello = Greeting::Hello { from: identity.process, nonce: Secret(1) }.encode();
    let death = Departure {
        rank: 2,
        identity,
        cause: Cause::Dead,
        reason: None,
        made,
        is_gone: true,
        vote: Vote::Cast,
    };
    let message = Box::new(Message::Departed { departures: vec![death] });
    let news = Packet::Message { group: ranks[0].member.group(), message }.to_line() + "\n";

    let later_version = hello.replace("monitor 1", "monitor 2");
    for text in [
        "GET / HTTP/1.1\r\n\r\n",
        &news,
        &Greeting::Status {}.encode(),
        &later_version,
        &"x".repeat(1 << 20),
    ] {
        assert_closed_unanswered(&mut connect(text.as_bytes()));
    }
    for echoes_the_proof in [false, true] {
        let mut stream = BufReader::new(connect(hello.as_bytes()));
        let line = (&mut stream).lines().next().unwrap().unwrap();
        let Some(Greeting::Challenge { proof, .. }) = Greeting::decode(&line) else {
            panic!("{line}")
        };
        let proof = Greeting::Proof { proof: if echoes_the_proof { proof } else { Secret(0) } };
        stream.get_mut().write_all((proof.encode() + &news).as_bytes()).unwrap();
        assert_closed_unanswered(&mut stream);
    }
    let _slow: Vec<_> =
        (0..300).map(|count| connect(&hello.as_bytes()[..count % hello.len()])).collect();
    kill(ranks, 1);
}

#[test]
fn an_idle_monitor_never_wakes() {
    let (ranks, _) = start(3);
    let wake = |rank: &Rank| rank.monitor.ask(|engine| engine.advance()).unwrap();
    assert!(poll_until(Deadline::after(PATIENCE), || ranks
        .iter()
        .all(|rank| wake(rank).is_none())));
}
