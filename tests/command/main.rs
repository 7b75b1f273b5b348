//! The `rccl` command from end to end, on the emulator.

mod doctor;
mod first_release;
mod groups;
mod jobs;
mod launch;
mod perf;
mod rccl_tests;
mod result_files;

use std::ffi::OsStr;
use std::io;
use std::process::{Command, Output, Stdio};

use serde_json::Value;

const FAULT: &str = "HIP_RS_EMULATOR_FAULT";

fn rccl(arguments: &str) -> Command {
    on_emulator(env!("CARGO_BIN_EXE_rccl"), arguments)
}

/// Nothing is inherited, so that a launcher or ROCm around the tests changes nothing.
fn on_emulator(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).env_clear().env("HIP_RS_BACKEND", "emulator");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[derive(Debug)]
struct Run {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    fn of(command: &mut Command, status: i32) -> Self {
        Self::from(command.output().unwrap()).with_status(status)
    }

    #[track_caller]
    fn with_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        let report: Value = serde_json::from_str(&self.stdout).unwrap();
        assert_eq!(report["format"], 1);
        report
    }

    /// The cells of each row of a table.
    fn rows(&self) -> Vec<Vec<&str>> {
        let rows = self.stdout.lines().filter(|line| !line.starts_with('#'));
        rows.map(|line| line.split_whitespace().collect()).collect()
    }
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

/// Runs the commands as the processes of one job, with a launcher's variables set by hand.
fn run_job<const N: usize>(mut commands: [Command; N]) -> [Run; N] {
    let folder = tempfile::tempdir().unwrap();
    for (rank, command) in commands.iter_mut().enumerate() {
        command.envs(
            [("RANK", rank), ("LOCAL_RANK", rank), ("WORLD_SIZE", N)]
                .map(|(name, n)| (name, n.to_string())),
        );
        command.env("HIP_RS_RENDEZVOUS_FILE", folder.path()).env("HIP_RS_TIMEOUT", "60");
    }
    let children = commands.map(|mut command| command.spawn().unwrap());
    children.map(|child| Run::from(child.wait_with_output().unwrap()))
}

/// Like [`run_job`], where every process must end with `status`.
fn launch<const N: usize>(commands: [Command; N], status: i32) -> [Run; N] {
    run_job(commands).map(|run| run.with_status(status))
}

fn closed_pipe() -> Stdio {
    io::pipe().unwrap().1.into()
}

#[test]
fn bad_flags_get_one_line() {
    for (arguments, reason) in [
        ("docter", "'doctor'"),
        ("doctor --timeout 0", "above 0"),
        ("doctor --root /no/such/folder", "--root"),
        ("status -T 0", "above 0"),
        ("trace", "DIR"),
        ("trace /no/such/folder", "cannot read the folder \"/no/such/folder\""),
        ("perf", "COLLECTIVE"),
        ("perf allreduse", "all_reduce, all_gather"),
        ("perf reduce --iter 3", "'--iters'"),
        ("perf reduce -b 8x", "128M"),
        ("perf reduce -b 0xffffffffffffffff", "too large"),
        ("perf reduce -b 2M -e 1M", "more than -e"),
        ("perf reduce -b 8 -e 16 -i 0", "-f 2"),
        ("perf reduce -n 0", "at least 1"),
        ("perf reduce -w -1", "whole number"),
        ("perf reduce -d f128", "bfloat16"),
        ("perf reduce -d int16", "cannot reduce"),
        ("perf reduce -o xor", "mulsum"),
        ("perf reduce -g 2 -r 2", "last rank is 1"),
        ("perf reduce -g 3 -t 2", "needs 6 GPUs"),
        ("perf reduce -Y managed", "only coarse"),
        ("perf hypercube", "hypercube is not supported: "),
        ("perf all_reduce_bias_perf", "all_reduce_bias is not supported: "),
        ("perf reduce -R 3", "2 (symmetric)"),
        ("perf reduce -z 3 -G 1", "-z 3 cannot be used with -G"),
        ("perf reduce -I 1 -G 1", "-I 1 cannot be used with -G"),
        ("perf reduce -I 1 -n 65537", "at most 65536"),
        ("perf reduce -K 1", "-K needs -I 1"),
        ("perf reduce -I 1 -K 20", "less than -n"),
        ("perf reduce -O 0 --in_place 0", "nothing to measure"),
        ("perf reduce -N 0 --json", "-N 0 never ends"),
        ("perf reduce -Z csv", "-Z needs a file"),
        ("perf reduce -Z xml -X /no/a", "csv or json"),
        ("perf reduce -x -1", "-x -1 is not supported"),
        ("perf reduce -x 99999999999", "-x 99999999999 is not supported"),
        ("perf reduce -x /no/a -X /no/b", "give one"),
        ("perf reduce -J /no/a.csv", "must end in .json"),
        ("perf reduce -X /no/a", "cannot create the result file \"/no/a\""),
        ("perf reduce -J /no/a.json", "cannot create the result file \"/no/a.json\""),
    ] {
        let run = Run::of(&mut rccl(arguments), 2);
        assert_has(&run.stderr, reason);
        assert_eq!((run.stdout.as_str(), run.stderr.lines().count()), ("", 1), "{run:?}");
    }
}

#[test]
fn a_missing_device_names_the_variables_that_hide_devices() {
    for (arguments, variable, status) in [
        ("doctor", ("HIP_RS_EMULATOR_DEVICES", "0"), 1),
        ("perf reduce", ("HIP_RS_EMULATOR_DEVICES", "0"), 1),
        ("perf reduce -g 5", ("HIP_RS_EMULATOR_DEVICES", "4"), 2),
        ("perf reduce", ("NCCL_TESTS_DEVICE", "4"), 2),
    ] {
        let variables = [variable, ("ROCR_VISIBLE_DEVICES", "4,5")];
        let run = Run::of(rccl(arguments).envs(variables), status);
        assert_has(&(run.stdout + &run.stderr), "ROCR_VISIBLE_DEVICES=4,5; not set: HIP_VISIBLE");
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let endless = "perf reduce -b 8 -e 8 -N 0";
    for arguments in
        ["--help", "doctor", "doctor --json", "status", endless, "perf reduce -e 8 --json"]
    {
        assert_eq!(Run::of(rccl(arguments).stdout(closed_pipe()), 141).stderr, "");
    }
    Run::of(rccl("perf nothing").stderr(closed_pipe()), 2);
}

#[test]
fn the_emulator_is_used_only_by_name_and_then_says_so() {
    for arguments in ["doctor", "perf reduce -e 8"] {
        let run = Run::of(&mut rccl(arguments), 0);
        assert_has(&run.stdout, "EMULATOR");
        assert!(!run.stdout.contains('\x1b'), "colour in a pipe");

        let mut unnamed = rccl(arguments);
        unnamed.env_remove("HIP_RS_BACKEND");
        unnamed.envs(
            ["HIP_RS_HIP_LIBRARY", "HIP_RS_CUDA_LIBRARY"].map(|name| (name, "/no/such/file")),
        );
        assert!(!Run::of(&mut unnamed, 1).stdout.contains("EMULATOR"));
    }
}
