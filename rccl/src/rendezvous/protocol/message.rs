//! The messages, and how they are written and read. The parent module describes the format.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use crate::UniqueId;

const MAGIC: &str = "hip-rs-rendezvous";
const VERSION: u32 = 1;

/// The most ranks that a job may have. It bounds what rank 0 allocates.
pub(crate) const MAX_SIZE: usize = 1 << 20;

/// The most bytes in a message, with its line feed.
pub(crate) const MAX_MESSAGE: usize = 4096;

/// The parts of a token that holds a [`Declaration`].
const CHECK_BITS: u64 = 0xf_ffff_c000;
const AGREEMENT_BIT: u64 = 0x2000;
const MONITOR_BIT: u64 = 0x1000;
const MACHINE_BITS: u64 = 0xfff;

/// What a rank that is creating a communicator says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    /// Set if it offers a job monitor. A token keeps only the low bits.
    pub(crate) machine: Option<u32>,
    pub(crate) checks_agreement: bool,
}

/// 64 bits that name a job, or one rank's one call of `exchange_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Token(pub(crate) u64);

impl Token {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn random() -> Self {
        // A forked child inherits the hasher's keys, but not the process id.
        Self(RandomState::new().hash_one((std::process::id(), SystemTime::now())))
    }

    /// FNV-1a, because ranks built by different compilers must agree and std's hashers need not.
    pub(crate) fn of(text: &str) -> Self {
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        Self(text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
    }

    /// A fresh token that holds `declaration`.
    pub(crate) fn declaring(rank: usize, declaration: Declaration) -> Self {
        let Declaration { machine, checks_agreement } = declaration;
        let random = Self::random().0 & !(AGREEMENT_BIT | MONITOR_BIT | MACHINE_BITS);
        let monitor = machine.map_or(0, |machine| MONITOR_BIT | u64::from(machine) & MACHINE_BITS);
        Self(random | monitor | if checks_agreement { AGREEMENT_BIT } else { 0 }).with_check(rank)
    }

    /// What the token holds, if [`declaring`](Self::declaring) made it for this rank.
    pub(crate) fn declaration(self, rank: usize) -> Option<Declaration> {
        (self.with_check(rank) == self).then_some(Declaration {
            machine: (self.0 & MONITOR_BIT != 0).then_some((self.0 & MACHINE_BITS) as u32),
            checks_agreement: self.0 & AGREEMENT_BIT != 0,
        })
    }

    fn with_check(self, rank: usize) -> Self {
        let plain = Self(self.0 & !CHECK_BITS);
        Self(plain.0 | Self::of(&format!("{plain} {rank}")).0 & CHECK_BITS)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_hex = text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        u64::from_str_radix(text, 16).ok().filter(|_| is_hex).map(Self)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A rank that has called `exchange_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arrival {
    pub(crate) token: Token,
    pub(crate) job: Token,
    pub(crate) rank: usize,
    pub(crate) size: usize,
}

impl Arrival {
    pub(crate) fn declaration(&self) -> Option<Declaration> {
        self.token.declaration(self.rank)
    }
}

/// The server's report of which ranks it is still waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    /// The server's token.
    pub(crate) server: Token,
    pub(crate) absent: String,
}

/// The result of an exchange, which the server sends to each client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Id(UniqueId),
    /// The id, with an invitation to the job monitor.
    Invite(UniqueId, String),
    Timeout {
        after: Duration,
        absent: String,
    },
    Mismatch {
        rank: usize,
        problem: String,
    },
    Failed {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Message {
    Arrive(Arrival),
    Leave(Token),
    Status(Status),
    Answer(Answer),
}

/// Why bytes are not a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecodeError {
    Foreign,
    Version(u32),
    Malformed,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => f.write_str("another program's data"),
            Self::Version(found) => {
                write!(f, "a message of format {found}, where this build has format {VERSION}")
            }
            Self::Malformed => f.write_str("a damaged message"),
        }
    }
}

impl Message {
    /// The line to send. Text that would exceed [`MAX_MESSAGE`] is cut.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let body = match self {
            Self::Arrive(Arrival { token, job, rank, size }) => {
                format!("arrive {token} {job} {rank} {size}")
            }
            Self::Leave(token) => format!("leave {token}"),
            Self::Status(Status { server, absent }) => format!("waiting {server} {absent}"),
            Self::Answer(Answer::Id(id)) => format!("id {id}"),
            Self::Answer(Answer::Invite(id, invitation)) => format!("invite {id} {invitation}"),
            Self::Answer(Answer::Timeout { after, absent }) => {
                format!("timeout {} {absent}", after.as_millis())
            }
            Self::Answer(Answer::Mismatch { rank, problem }) => {
                format!("mismatch {rank} {problem}")
            }
            Self::Answer(Answer::Failed { reason }) => format!("failed {reason}"),
        };
        let mut line = format!("{MAGIC} {VERSION} {}", body.replace(char::is_control, " "));
        while line.len() >= MAX_MESSAGE {
            line.pop();
        }
        line.push('\n');
        line.into_bytes()
    }

    /// Reads one whole line, with its line feed.
    pub(crate) fn decode(line: &[u8]) -> Result<Self, DecodeError> {
        let rest = line.strip_prefix(MAGIC.as_bytes()).ok_or(DecodeError::Foreign)?;
        let (version, body) = Some(rest)
            .filter(|_| line.len() <= MAX_MESSAGE)
            .and_then(|rest| str::from_utf8(rest).ok()?.strip_prefix(' ')?.strip_suffix('\n'))
            .filter(|text| !text.contains(char::is_control))
            .and_then(|text| text.split_once(' '))
            .ok_or(DecodeError::Malformed)?;
        match version.parse() {
            Ok(VERSION) => Self::decode_body(body).ok_or(DecodeError::Malformed),
            Ok(other) => Err(DecodeError::Version(other)),
            Err(_) => Err(DecodeError::Malformed),
        }
    }

    fn decode_body(body: &str) -> Option<Self> {
        let (verb, rest) = body.split_once(' ')?;
        let field_and_text = || rest.split_once(' ').map(|(field, text)| (field, text.to_owned()));
        Some(match verb {
            "arrive" => {
                let [token, job, rank, size] = rest.split(' ').collect::<Vec<_>>()[..] else {
                    return None;
                };
                let size = size.parse().ok().filter(|&size| size <= MAX_SIZE)?;
                let rank = rank.parse().ok().filter(|&rank| rank < size)?;
                let (token, job) = (Token::parse(token)?, Token::parse(job)?);
                Self::Arrive(Arrival { token, job, rank, size })
            }
            "leave" => Self::Leave(Token::parse(rest)?),
            "waiting" => {
                let (server, absent) = field_and_text()?;
                Self::Status(Status { server: Token::parse(server)?, absent })
            }
            "id" => Self::Answer(Answer::Id(rest.parse().ok()?)),
            "invite" => {
                let (id, invitation) = field_and_text()?;
                Self::Answer(Answer::Invite(id.parse().ok()?, invitation))
            }
            "timeout" => {
                let (millis, absent) = field_and_text()?;
                let after = Duration::from_millis(millis.parse().ok()?);
                Self::Answer(Answer::Timeout { after, absent })
            }
            "mismatch" => {
                let (rank, problem) = field_and_text()?;
                Self::Answer(Answer::Mismatch { rank: rank.parse().ok()?, problem })
            }
            "failed" => Self::Answer(Answer::Failed { reason: rest.to_owned() }),
            _ => return None,
        })
    }
}
