//! The messages and files of format 1. Release 0.1.0 wrote those in `format_1`, so never edit them.

use super::*;
use crate::rendezvous::protocol::message::{Answer, Status};
use crate::rendezvous::setting_source::SettingSource;
use crate::rendezvous::transport::files::Files;
use crate::rendezvous::transport::shared_store::{Key, SharedStore};

const SERVER: Token = Token(0x0123_4567_89ab_cdef);
const CLIENT: Token = Token(0xfedc_ba98_7654_3210);
const ABSENT: &str = "rank 2 never arrived";

fn client() -> Arrival {
    let job = job_from(
        "SLURM_JOB_ID=9;SLURM_STEP_ID=0;SLURM_PROCID=1;SLURM_LOCALID=1;SLURM_STEP_NUM_TASKS=3;\
         SLURM_STEP_NUM_NODES=1",
    );
    Arrival { token: CLIENT, job: job.unwrap().identity, rank: 1, size: 3 }
}

fn status() -> Status {
    Status { server: SERVER, absent: ABSENT.into() }
}

fn answer() -> Message {
    Message::Answer(Answer::Id(UniqueId::from_bytes(std::array::from_fn(|index| index as u8))))
}

#[test]
fn its_messages_are_read_and_written_byte_for_byte() {
    let messages = [
        Message::Arrive(client()),
        Message::Leave(CLIENT),
        Message::Status(status()),
        answer(),
        Message::Answer(Answer::Timeout {
            after: Duration::from_millis(2500),
            absent: ABSENT.into(),
        }),
        Message::Answer(Answer::Mismatch { rank: 1, problem: "its size differs".into() }),
        Message::Answer(Answer::Failed { reason: "no GPU".into() }),
    ];
    let lines: Vec<_> = include_str!("format_1/messages.txt").split_inclusive('\n').collect();
    assert_eq!(lines.len(), messages.len());
    for (line, message) in lines.into_iter().zip(messages) {
        assert_eq!(message.encode(), line.as_bytes());
        assert_eq!(Message::decode(line.as_bytes()), Ok(message));
    }
}

#[test]
fn its_files_are_found_and_read() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/rendezvous/tests/format_1/job");
    let mut files = Files::at(path.as_ref(), SettingSource::Argument).unwrap();
    assert_eq!(files.status().unwrap(), Some(Ok(status())));
    assert_eq!(files.registered(SERVER).unwrap(), [client()]);
    assert_eq!(files.read(Key::Answer(CLIENT)).unwrap(), Some(answer().encode()));
}
