//! The steps of an exchange on the server and on a client, over any transport.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hip::ext::sync::Deadline;
use hip::{Error, ErrorKind, Result};

use super::attendance::Attendance;
use super::message::{Answer, Arrival, Status, Token};
use crate::UniqueId;
use crate::rendezvous::wait;

/// How long a server that found a mismatch stays to tell the ranks that are still starting.
pub(crate) const LINGER: Duration = Duration::from_secs(2);

/// After a status update, the server lets this much time pass for each waiting client before the
/// next. Telling every client of every arrival would take time quadratic in the number of ranks.
pub(crate) const STATUS_INTERVAL: Duration = Duration::from_micros(250);

/// What an exchange gives each rank: the id, and perhaps an invitation to the job monitor.
pub(crate) type Meeting = (UniqueId, Option<String>);

/// Makes the id. If every rank offers a monitor, it is told whether they are on several machines.
pub(crate) trait Generate: FnOnce(Option<bool>) -> Result<Meeting> {}

impl<F: FnOnce(Option<bool>) -> Result<Meeting>> Generate for F {}

pub(crate) enum Change {
    Arrived(Arrival),
    Left(Token),
}

/// Rank 0's end of a transport.
pub(crate) trait Server {
    /// What has happened since the last call, after waiting for at most `wait`. If a rank left and
    /// arrived again, its departure comes first.
    fn changes(&mut self, wait: Duration) -> Result<Vec<Change>>;

    fn announce(&mut self, status: &Status) -> Result<()>;

    /// Accepts no more clients, so that one that returns for the next exchange waits for that one.
    /// `complete` says that every rank is here, and so done with all earlier exchanges.
    fn close(&mut self, complete: bool);

    fn answer(&mut self, client: Token, answer: &Answer) -> Result<()>;

    /// A hint at why clients could not connect, for the timeout error.
    fn advice(&self) -> Option<String> {
        None
    }
}

/// Another rank's end of a transport. Dropping it leaves the exchange.
pub(crate) trait Client {
    /// Arrives if it has not yet, and checks for messages from the server.
    fn poll(&mut self) -> Result<Progress>;

    /// Blocks until it is worth polling again, but not past the deadline.
    fn wait(&mut self, deadline: Deadline) {
        wait::pause(deadline);
    }
}

pub(crate) enum Progress {
    /// Says which ranks are missing, as far as this rank knows.
    Waiting(String),
    Answered(Answer),
}

pub(crate) fn run_client(
    client: &mut dyn Client,
    me: Arrival,
    title: &str,
    deadline: Deadline,
) -> Result<Meeting> {
    let answer = loop {
        match client.poll()? {
            Progress::Answered(answer) => break answer,
            Progress::Waiting(absent) if deadline.has_passed() => {
                break Answer::Timeout { after: deadline.timeout(), absent };
            }
            Progress::Waiting(_) => client.wait(deadline),
        }
    };
    outcome(answer, me, title)
}

pub(crate) fn run_server(
    server: &mut dyn Server,
    me: Arrival,
    title: &str,
    deadline: Deadline,
    generate: impl Generate,
) -> Result<Meeting> {
    let mut exchange =
        Exchange { server, me, waiting: BTreeMap::new(), attendance: Ok(Attendance::new(me.size)) };
    let answer = exchange.gather(deadline, generate).inspect_err(|error| {
        // The error is what the caller needs, even if the clients cannot be told of it.
        let _ = exchange.end(&match error.kind() {
            ErrorKind::Mismatch { message, .. } => {
                Answer::Mismatch { rank: 0, problem: message.clone() }
            }
            _ => Answer::Failed { reason: error.to_string() },
        });
    })?;
    if matches!(answer, Answer::Mismatch { .. }) {
        let _ = exchange.answer_late_clients(&answer, deadline.within(LINGER));
    }
    let delivered = exchange.end(&answer);
    let meeting = outcome(answer, me, title).map_err(|error| match exchange.server.advice() {
        Some(advice) if matches!(error.kind(), ErrorKind::Timeout { .. }) => {
            error.with_note(advice)
        }
        _ => error,
    })?;
    delivered.map(|()| meeting)
}

fn outcome(answer: Answer, me: Arrival, title: &str) -> Result<Meeting> {
    match answer {
        Answer::Id(id) => Ok((id, None)),
        Answer::Invite(id, invitation) => Ok((id, Some(invitation))),
        Answer::Timeout { after, absent } => {
            Err(Error::timeout(title, after).with_rank(me.rank).with_note(absent))
        }
        Answer::Mismatch { rank, problem } => {
            Err(Error::mismatch(vec![rank], problem).with_note(format!("found in {title}")))
        }
        Answer::Failed { reason } => Err(Error::aborted(format!("rank 0 ended {title}: {reason}"))),
    }
}

/// A rank with no agreement check would take the check's messages for data.
fn compare_settings(first: Arrival, client: Arrival) -> Result<(), String> {
    let checks = |arrival: Arrival| arrival.declaration().map(|it| it.checks_agreement);
    let (with, without) = match (checks(first), checks(client)) {
        (Some(true), Some(false)) => (first.rank, client.rank),
        (Some(false), Some(true)) => (client.rank, first.rank),
        _ => return Ok(()),
    };
    Err(format!(
        "rank {with} has the agreement check on, and rank {without} has it off; give \
         HIP_RS_CHECK_AGREEMENT or check_agreement the same value on every rank"
    ))
}

struct Exchange<'a> {
    server: &'a mut dyn Server,
    me: Arrival,
    /// The clients of this job that are owed an answer.
    waiting: BTreeMap<Token, Arrival>,
    /// Becomes the answer for every client once a mismatch is found.
    attendance: Result<Attendance, Answer>,
}

impl Exchange<'_> {
    fn gather(&mut self, deadline: Deadline, generate: impl Generate) -> Result<Answer> {
        let mut status = Status { server: self.me.token, absent: String::new() };
        let (mut is_stale, mut next_status) = (true, Deadline::after(Duration::ZERO));
        let (mut generate, mut meeting, mut wait) = (Some(generate), None, Duration::ZERO);
        loop {
            is_stale |= self.refresh(wait)?;
            let attendance = match &self.attendance {
                Ok(attendance) => attendance,
                Err(mismatch) => return Ok(mismatch.clone()),
            };
            let is_complete = attendance.is_complete();
            match meeting.take_if(|_| is_complete) {
                Some((id, Some(invitation))) if self.spans_machines().is_some() => {
                    return Ok(Answer::Invite(id, invitation));
                }
                Some((id, _)) => return Ok(Answer::Id(id)),
                None => {}
            }
            if is_stale && (is_complete || next_status.has_passed()) {
                status.absent = attendance.absent();
                self.server.announce(&status)?;
                is_stale = false;
                next_status = Deadline::after(STATUS_INTERVAL * self.waiting.len() as u32);
            }
            if let Some(generate) = generate.take_if(|_| is_complete) {
                // This can take seconds, so attendance is checked again before anyone gets the id.
                (meeting, wait) = (Some(generate(self.spans_machines())?), Duration::ZERO);
            } else if deadline.has_passed() {
                let absent = attendance.absent();
                return Ok(Answer::Timeout { after: deadline.timeout(), absent });
            } else {
                wait = wait::poll_interval(deadline);
            }
        }
    }

    /// Whether the ranks are on several machines, if each of them offers a monitor.
    fn spans_machines(&self) -> Option<bool> {
        let own = self.me.declaration()?.machine?;
        let mut machines = self.waiting.values().map(|client| client.declaration()?.machine);
        machines.try_fold(false, |spans, machine| Some(spans | (machine? != own)))
    }

    /// Applies the transport's changes, and says whether any concerned this job.
    fn refresh(&mut self, wait: Duration) -> Result<bool> {
        let mut has_changed = false;
        for change in self.server.changes(wait)? {
            match change {
                Change::Arrived(client) if client.job != self.me.job => self.refuse(client),
                Change::Arrived(client) => {
                    has_changed = true;
                    self.waiting.insert(client.token, client);
                    if let Ok(attendance) = &mut self.attendance
                        && let Err(problem) =
                            attendance.arrive(client).and(compare_settings(self.me, client))
                    {
                        self.attendance = Err(Answer::Mismatch { rank: client.rank, problem });
                    }
                }
                Change::Left(token) => {
                    let client = self.waiting.remove(&token);
                    if let (Some(client), Ok(attendance)) = (client, &mut self.attendance) {
                        has_changed = true;
                        attendance.leave(client.rank);
                    }
                }
            }
        }
        Ok(has_changed)
    }

    /// A rank of another job gets an error, and this job goes on.
    fn refuse(&mut self, Arrival { token, rank, .. }: Arrival) {
        let problem = "the rank 0 at this endpoint belongs to another job; give each job its own \
                       MASTER_PORT or HIP_RS_RENDEZVOUS_FILE";
        let _ = self.server.answer(token, &Answer::Mismatch { rank, problem: problem.to_owned() });
    }

    fn answer_late_clients(&mut self, answer: &Answer, until: Deadline) -> Result<()> {
        let (mut told, mut size) = (BTreeSet::from([0]), self.me.size);
        loop {
            for client in self.waiting.values() {
                told.insert(client.rank);
                size = size.max(client.size);
            }
            if told.len() == size || until.has_passed() {
                return Ok(());
            }
            self.answer_all(answer)?;
            self.refresh(wait::poll_interval(until))?;
        }
    }

    fn end(&mut self, answer: &Answer) -> Result<()> {
        self.server.close(matches!(answer, Answer::Id(_) | Answer::Invite(..)));
        self.answer_all(answer)
    }

    /// Tries every client, even after a failure.
    fn answer_all(&mut self, answer: &Answer) -> Result<()> {
        let mut result = Ok(());
        for client in std::mem::take(&mut self.waiting).into_keys() {
            result = result.and(self.server.answer(client, answer));
        }
        result
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if !self.waiting.is_empty() {
            let _ = self.end(&Answer::Failed { reason: "generating the id panicked".to_owned() });
        }
    }
}
