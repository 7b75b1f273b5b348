//! Damaged messages and reports must be refused or acted on, with no panic and no endless loop.
//!
//! `MONITOR_FUZZ_RUNS` sets the number of runs.

use fastrand::Rng;

use super::simulator::Simulation;
use super::*;
use crate::json::{self, Json, Value};
use crate::monitor::Verdict;
use crate::monitor::engine::Packet;
use crate::monitor::net::handshake::Greeting;
use crate::monitor::protocol::Message;

/// Changes one part of a value, mostly to something that is still of the right type.
fn damage(value: &mut Value, rng: &mut Rng) {
    match value {
        _ if rng.u8(..40) == 0 => *value = Value::Null,
        Value::Object(fields) if !fields.is_empty() => {
            damage(&mut rng.choice(fields).unwrap().1, rng)
        }
        Value::Array(items) if !items.is_empty() => match rng.u8(..6) {
            0 => items.push(items[0].clone()),
            1 => items.truncate(rng.usize(..items.len())),
            2 => items.reverse(),
            _ => damage(rng.choice(items).unwrap(), rng),
        },
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) | Value::Null => {
            *value =
                [0, 1, 2, 5, 1 << 20, u64::from(u32::MAX), u64::MAX][rng.usize(..7)].to_value();
        }
        _ => {
            let words = ["", "0", "1", "dead", "left", "stop", "send", "Ping", "é\n"];
            *value = Value::String(words[rng.usize(..9)].into());
        }
    }
}

#[test]
fn damaged_messages_between_live_nodes_cause_no_panic() {
    let mut accepted = 0;
    for seed in 0..setting("MONITOR_FUZZ_RUNS", 100) {
        let mut rng = Rng::with_seed(seed);
        Simulation::new(seed).run(&mut |message| {
            let mut value = message.to_value();
            assert_eq!(Message::from_line(&value.dump()).as_ref(), Ok(&*message));
            if rng.u8(..4) == 0 {
                damage(&mut value, &mut rng);
                if let Ok(damaged) = Message::from_value(&value) {
                    accepted += usize::from(damaged != *message);
                    *message = damaged;
                }
            }
        });
    }
    assert!(accepted > 1000, "only {accepted} damaged messages reached a node");
}

#[test]
fn damaged_bytes_and_reports_cause_no_panic() {
    let sending = |rank| {
        with_call(idle(1, rank, 3), OperationKind::Send, Some(1), OperationState::Unfinished)
    };
    let reports = [waiting(sending(0)), waiting(idle(1, 1, 3)), sending(2)];
    let packet = Packet::Message { group: GroupId(1), message: Box::new(Message::Ping {}) };
    let lines = [reports[0].to_json(), packet.to_line(), Greeting::Status {}.encode()];
    let (mut rng, mut verdicts) = (Rng::with_seed(1), 0);
    for _ in 0..20 * setting("MONITOR_FUZZ_RUNS", 100) {
        let mut bytes = lines[rng.usize(..lines.len())].clone().into_bytes();
        let (start, end) = (rng.usize(..bytes.len()), rng.usize(..4));
        let noise =
            std::iter::repeat_with(|| b"\"\\{}[],:-+.e019u\xff"[rng.usize(..17)]).take(end + 1);
        bytes.splice(start..bytes.len().min(start + end), noise);
        let text = String::from_utf8_lossy(&bytes);
        drop((Report::from_json(&text), Packet::from_line(&text), Greeting::decode(&text)));

        let damaged = |report: &Report| {
            let mut value = json::parse(&report.to_json()).unwrap();
            damage(&mut value, &mut rng);
            Report::from_json(&value.dump()).ok().filter(|report| report.size < 100)
        };
        let reports: Vec<_> = reports.iter().filter_map(damaged).collect();
        let verdict = reports.first().and_then(|first| Verdict::compare(first, &reports));
        verdicts += verdict.map_or(0, |verdict| verdict.to_string().lines().take(1).count());
    }
    assert!(verdicts > 500, "only {verdicts} damaged jobs got a verdict");
    assert!(Packet::from_line(&"[".repeat(1 << 20)).is_err());
}
