//! The flags of release 0.1.0, and the JSON that it wrote.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::{FAULT, Run, rccl};

/// Cargo runs the tests in the repository's root.
const STORED: &str = "tests/first_release/format_1";

/// The path and type of every value, such as `.rows[].size: integer`.
fn fields(path: &str, value: &Value) -> BTreeSet<String> {
    let kind = match value {
        Value::Object(object) => {
            return object
                .iter()
                .flat_map(|(key, it)| fields(&format!("{path}.{key}"), it))
                .collect();
        }
        Value::Array(items) => {
            return items.iter().flat_map(|it| fields(&format!("{path}[]"), it)).collect();
        }
        // Scripts look a finding up by its name.
        Value::String(name) if path.ends_with(".check") => name,
        Value::String(_) => "string",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::Bool(_) => "bool",
        Value::Null => "null",
    };
    [format!("{path}: {kind}")].into()
}

#[test]
fn reports_still_have_every_field() {
    // An empty root keeps this machine out of the findings.
    let empty = tempfile::tempdir().unwrap();
    for (file, arguments, variable, status) in [
        ("doctor", "doctor --root .", Some(("NCCL_DEBUG", "WARN")), 0),
        ("doctor-without-gpu", "doctor --root .", Some(("HIP_RS_EMULATOR_DEVICES", "0")), 1),
        ("perf", "perf reduce -g 2 -e 8 -n 1 -w 0", None, 0),
        (
            "perf-hang",
            "perf all_reduce -g 2 -e 8 -T 2",
            Some((FAULT, "hanging-collective:rank=1")),
            1,
        ),
    ] {
        let stored = fs::read(format!("{STORED}/{file}.json")).unwrap();
        let old = fields("", &serde_json::from_slice(&stored).unwrap());
        let mut command = rccl(arguments);
        command.arg("--json").envs(variable).current_dir(&empty);
        let new = fields("", &Run::of(&mut command, status).json());
        assert!(old.is_subset(&new), "{file} has lost {:?}", old.difference(&new));
    }
}

#[test]
fn its_flight_records_are_read_whole() {
    let text = fs::read_to_string(format!("{STORED}/flight-records.jsonl")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("records.jsonl"), &text).unwrap();
    let report = Run::of(rccl("trace --json").arg(folder.path()), 0).json();
    let comm = &report["communicators"][0];
    assert_eq!(comm["verdict"]["cause"], "absent");
    assert_eq!(comm["verdict"]["suspects"][0]["rank"], 1);

    for (rank, line) in text.lines().enumerate() {
        let (old, new) = (serde_json::from_str::<Value>(line).unwrap(), &comm["ranks"][rank]);
        for key in ["rank", "size", "device"] {
            assert_eq!(old[key], new[key]);
        }
        for (index, entry) in old["entries"].as_array().unwrap().iter().enumerate() {
            for (key, value) in entry.as_object().unwrap() {
                assert_eq!(new["entries"][index].get(key), Some(value), "{key} of {entry}");
            }
        }
    }
}

#[test]
fn its_spellings_of_flags_are_accepted() {
    for (value, names) in [
        ("8", "-b --minbytes --min-bytes --min_bytes -e --maxbytes --max-bytes --max_bytes"),
        (
            "8",
            "-i --stepbytes --step-bytes --step_bytes -f --stepfactor --step-factor --step_factor",
        ),
        ("1", "-g --ngpus -t --nthreads -n --iters -c --check -G --cudagraph --hipgraph --graph"),
        ("1", "-w --warmup_iters --warmup-iters -m --agg_iters --agg-iters"),
        ("1", "-N -s --run_cycles --run-cycles --stress_cycles --stress-cycles"),
        ("on", "-z --blocking -C --report_cputime --report-cputime -p --parallel_init"),
        ("true", "-O --out_of_place --out-of-place -R --local_register --local-register"),
        ("0", "-y --stream_null -F --cache_flush -E --rotating_tensor -q --delay -T --timeout"),
        ("coarse", "-Y --memory_type"),
        ("sum,premulsum", "-o --op"),
        ("f32,half", "-d --datatype --dtype"),
        ("all", "-r --root"),
        ("mean", "-a --average"),
    ] {
        Run::of(rccl("perf reduce -e 8 -n 1").args(names.split(' ').flat_map(|it| [it, value])), 0);
    }
}
