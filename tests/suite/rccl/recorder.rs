//! The flight recorder.

use std::sync::{Barrier, mpsc};

use rccl::ReduceOp::{Max, Sum};
use rccl::{FlightRecord, OperationKind, OperationState};
use serde_json::{Value, json};

use super::world::{DEADLINE, assert_works, capture, fresh, job, on_threads, threads};
use crate::harness::{Group, Outcome};
use crate::support::{PATIENCE, assert_fails, hold};

pub fn groups() -> Vec<Group> {
    vec![
        job("recorder", 1)
            .case(the_record_reads_as_text_and_as_json)
            .case(old_entries_are_forgotten_but_unfinished_ones_never),
        threads("recorder", 2).case(a_timeout_blames_the_first_call_that_a_peer_skipped),
    ]
}

fn states(record: &FlightRecord) -> Vec<OperationState> {
    record.entries.iter().map(|entry| entry.state).collect()
}

fn the_record_reads_as_text_and_as_json() -> Outcome {
    let (comm, stream) = fresh()?;
    assert!(comm.flight_record().to_string().ends_with("no operations"));
    assert_eq!(
        serde_json::from_str::<Value>(&comm.flight_record().to_json())?["entries"],
        json!([])
    );
    let (x, y) = (stream.alloc_zeroed::<f32>(4)?, stream.alloc::<f32>(4)?);
    let halves = x.cast_dyn(rccl::hip::DType::BF16)?;
    let line = line!();
    comm.all_reduce(&stream, &x, &y, Max)?;
    let exec = capture(&stream, || comm.broadcast_in_place(&stream, &halves, 0))?;
    stream.launch_graph(&exec)?;
    stream.synchronize()?;
    let held = hold(&stream)?;
    comm.all_reduce(&stream, &x, &y, Max)?;
    let record = comm.flight_record();
    drop(held);

    let entry =
        |sequence, kind, count, element, op: Option<&str>, peer: Option<u32>, below, state| {
            json!({
                "sequence": sequence, "kind": kind, "count": count, "type": element, "op": op,
                "peer": peer, "file": file!(), "line": line + below, "state": state,
            })
        };
    let entries = [
        entry(1, "all_reduce", 4, "f32", Some("max"), None, 1, "done"),
        entry(2, "broadcast", 8, "bf16", None, Some(0), 2, "captured"),
        entry(3, "graph_launch", 0, "", None, None, 3, "done"),
        entry(4, "all_reduce", 4, "f32", Some("max"), None, 6, "unfinished"),
    ];
    let expected = json!({"format": 1, "rank": 0, "size": 1, "device": 0, "entries": entries});
    assert_eq!(serde_json::from_str::<Value>(&record.to_json())?, expected);

    let text = record.to_string();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!((lines.len(), lines[0]), (5, "flight record of rank 0 of 1 on device 0:"));
    let second =
        format!("  #2 captured   broadcast of 8 bf16 with root 0 at {}:{}:", file!(), line + 2);
    assert!(lines[2].starts_with(&second), "{text}");
    Ok(())
}

fn old_entries_are_forgotten_but_unfinished_ones_never() -> Outcome {
    let (comm, stream) = fresh()?;
    let x = stream.upload(&[1_u32])?;
    let enqueue = |calls| (0..calls).try_for_each(|_| comm.all_reduce_in_place(&stream, &x, Sum));
    for _ in 0..30 {
        enqueue(10)?;
        stream.synchronize()?;
    }
    let record = comm.flight_record();
    assert_eq!(states(&record), [OperationState::Done; 64]);
    assert!(record.entries.iter().map(|entry| entry.sequence).eq(237..=300));

    let _held = hold(&stream)?;
    enqueue(100)?;
    assert!(states(&comm.flight_record()).ends_with(&[OperationState::Unfinished; 100]));
    Ok(())
}

fn a_timeout_blames_the_first_call_that_a_peer_skipped() -> Outcome {
    let peer_is_done = Barrier::new(2);
    on_threads(2, |comm, stream| {
        assert_works(&comm, &stream)?;
        let (early, late) = (stream.upload(&[1_u32])?, stream.upload(&[1_u32])?);
        comm.all_reduce_in_place(&stream, &early, Sum)?;
        if comm.rank() == 1 {
            stream.synchronize()?;
            peer_is_done.wait();
            return Ok(());
        }
        // A wait for the stream would update the record, which the timeout must do by itself.
        let (tell, has_finished) = mpsc::channel();
        stream.run_once_on_host(move || _ = tell.send(()))?;
        has_finished.recv_timeout(PATIENCE)?;
        // Both are enqueued before the peer leaves, which fails the communicator.
        comm.all_reduce_in_place(&stream, &late, Sum)?;
        comm.all_reduce_in_place(&stream, &late, Sum)?;
        peer_is_done.wait();
        comm.set_timeout(DEADLINE)?;
        let error = assert_fails!(
            stream.synchronize(),
            Timeout,
            "operation #3,",
            "#2 done",
            "#4 unfinished"
        );

        use OperationState::{Done, Failed, Unfinished};
        let record = error.attachment::<FlightRecord>().ok_or("no flight record")?;
        assert_eq!(record.entries[2].operation.kind, OperationKind::AllReduce);
        assert_eq!(states(record), [Done, Done, Unfinished, Unfinished]);
        assert_eq!(states(&comm.flight_record()), [Done, Done, Failed, Failed]);
        assert_eq!(comm.device().stream()?.download(&early)?, [2], "finished work stays valid");
        Ok(())
    })
}
