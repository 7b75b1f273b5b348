//! The rendezvous protocol, independent of the transport.
//!
//! Clients arrive and wait. The server keeps them informed of which ranks are missing, so that
//! whichever rank runs out of time can name those ranks. In the end it sends each client one answer.
//!
//! # Invariants
//!
//! - No client gets the id until every rank is waiting at the same time.
//! - Exchanges are not numbered. Each call has a fresh token and accepts only answers to that token,
//!   so repeated calls, retries after a timeout and restarted jobs need no shared counter.
//! - The server does constant work for each arrival. It limits status updates to 4,000 messages a
//!   second in all, so in a large job a client's list of missing ranks can be out of date.
//! - Format 1 is released and must not change: ranks of different builds have to meet.
//!
//! # Format 1
//!
//! Each message is one line of UTF-8: `hip-rs-rendezvous 1 `, then one of the bodies below, then a
//! line feed. `1` is the format version, and any other is refused. A message has at most 4096 bytes.
//! A longer one is refused, so the writer cuts `TEXT` to fit.
//!
//! | Body | From | Meaning |
//! | --- | --- | --- |
//! | `arrive TOKEN JOB RANK SIZE` | a client | this rank is waiting |
//! | `leave TOKEN` | a client | it is no longer waiting (in torchrun's store only) |
//! | `waiting TOKEN TEXT` | the server | which ranks are missing |
//! | `id HEX` | the server | every rank has arrived, and this is the id |
//! | `invite HEX TEXT` | the server | the same, with an invitation to the job monitor |
//! | `timeout MILLISECONDS TEXT` | the server | its deadline has passed |
//! | `mismatch RANK TEXT` | the server | the ranks do not form one job |
//! | `failed TEXT` | the server | any other failure |
//!
//! `TOKEN` is the sender's: 16 hexadecimal digits, fresh for each call on each rank. `JOB` is the
//! FNV-1a hash of the launcher's job id, or zeros. A client with another `JOB` is answered with
//! `mismatch`, and the exchange goes on without it.
//!
//! The first release has no job monitor, does not know `invite`, and refuses an `arrive` with more
//! fields. So a rank that is creating a communicator declares its settings within its token. From the
//! top, that has 28 random bits, 22 check bits, a bit for the agreement check, a bit that offers a monitor,
//! and 12 bits that stand for the monitor's machine. The check bits are those of the FNV-1a hash of
//! `TOKEN RANK`, taken with zeros in their place. The server sends `invite` only if every rank offers a
//! monitor, and `mismatch` if a rank's bit for the agreement check differs from its own.
//!
//! `transport::files` and `transport::torch_store` list the file or key of each message.

pub(crate) mod message;

pub(crate) mod attendance;

pub(crate) mod exchange;
