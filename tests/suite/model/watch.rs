//! Runs programs one after another, and reports the first that fails or hangs.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{process, thread};

use crate::support::{PATIENCE, setting};

/// Runs `program` for each seed on a thread, so that this one can tell if it hangs. `steps` gives
/// a program in words, and `test` is the name that runs it again.
pub fn watch(
    test: &str,
    seeds: impl Iterator<Item = u64> + Send,
    program: impl Fn(u64) + Send,
    steps: impl Fn(u64) -> Vec<String> + Sync,
) {
    let patience = Duration::from_secs(setting("SUITE_HANG_SECONDS", 2 * PATIENCE.as_secs()));
    let fail = &|seed: u64, problem: &str| {
        // The first failure ends the process, which makes the other programs fail too. Their panics
        // would push this one out of the log.
        panic::set_hook(Box::new(|_| ()));
        let _first = std::io::stderr().lock();
        // Only the end of a log is shown, so several steps share a line.
        let lines: Vec<_> = steps(seed).chunks(4).map(|steps| steps.join("; ")).collect();
        let rerun = format!("SUITE_SEED={seed} SUITE_PROGRAMS=1 cargo test --test suite {test}");
        eprintln!("{}\nthat program failed: {problem}\nto run it again: {rerun}", lines.join("\n"));
        process::exit(1)
    };
    let (begun, beginnings) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            for seed in seeds {
                // All that a crash leaves to go by.
                eprintln!("seed {seed}");
                begun.send(seed).unwrap();
                if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| program(seed))) {
                    fail(seed, payload.downcast_ref().map_or("it panicked", String::as_str));
                }
            }
        });
        let mut running = 0;
        loop {
            match beginnings.recv_timeout(patience) {
                Ok(next) => running = next,
                Err(RecvTimeoutError::Timeout) => fail(running, "it hangs"),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
}
