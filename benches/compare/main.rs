//! This crate beside C and cudarc, on the same libraries in one process. See `docs/performance.md`.

// The modules of a benchmark export nothing, so `pub` is short for `pub(crate)` here.
#![allow(unreachable_pub)]

mod c;
mod cases;
mod measure;
mod report;
mod safe;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "bench-cudarc")]
mod with_cudarc;

use std::env;
use std::process::{self, Child, Command, ExitCode};
use std::time::Duration;

use cases::{CASES, Case, THREADS, Work};
use measure::Runners;
use rccl::hip::{Device, Runtime};
use rccl::{Communicator, CommunicatorOptions, Job, UniqueId};
use report::Samples;
use safe::{Fixture, Safe};
use support::{Outcome, Rig};

const USAGE: &str =
    "usage: cargo bench --bench compare -- [--do-nothing] [--after-failure] [--rounds N] [CASE...]";
/// Gives a child process its rank and the file where the ranks meet, with a space between them.
const RANK_VARIABLE: &str = "COMPARE_BENCH_RANK";

struct Options {
    has_device: bool,
    follows_failure: bool,
    rounds: Option<usize>,
    cases: Vec<&'static Case>,
}

fn main() -> ExitCode {
    match parse(env::args().skip(1)).and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Outcome<Options> {
    let mut options =
        Options { has_device: true, follows_failure: false, rounds: None, cases: Vec::new() };
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--bench" => {}
            "--do-nothing" => options.has_device = false,
            "--after-failure" => options.follows_failure = true,
            "--rounds" => {
                let rounds = arguments.next().and_then(|text| text.parse().ok());
                let rounds = rounds.filter(|&rounds| rounds > 0);
                options.rounds = Some(rounds.ok_or("--rounds needs a number above zero")?);
            }
            prefix => {
                let before = options.cases.len();
                options.cases.extend(CASES.iter().filter(|case| case.name.starts_with(prefix)));
                if options.cases.len() == before {
                    let names = CASES.map(|case| case.name).join(", ");
                    return Err(format!("no case starts with {prefix:?}: {names}\n{USAGE}").into());
                }
            }
        }
    }
    if options.cases.is_empty() {
        options.cases.extend(&CASES);
    }
    Ok(options)
}

fn run(mut options: Options) -> Outcome {
    if options.has_device
        && let Err(error) = Runtime::get()
    {
        println!("No GPU, so this measures the do-nothing table. The reason: {error}\n");
        options.has_device = false;
    }
    let runtime = if options.has_device { Runtime::get()? } else { support::start_do_nothing()? };
    let device = Device::new(0)?;
    let _failed =
        options.follows_failure.then(|| support::fail_a_communicator(&device)).transpose()?;
    if let Ok(rank_and_file) = env::var(RANK_VARIABLE) {
        return run_rank(&options, &rank_and_file);
    }
    println!("{}, {runtime}\n\n{}", device.properties()?.name, report::HEADER);
    let mut failures = 0;
    for case in options.cases.iter().filter(|case| options.has_device || !case.work.needs_device())
    {
        let outcome = match case.work {
            Work::AllReduce { ranks, .. } if ranks > 1 && options.has_device => {
                start_ranks(&options, case, ranks)
            }
            Work::AllReduce { ranks, .. } => UniqueId::generate()
                .and_then(|id| Communicator::new(&device, id, 0, ranks))
                .map_err(Into::into)
                .and_then(|comm| run_case(&options, case, &device, Some(comm))),
            _ => run_case(&options, case, &device, None),
        };
        if let Err(error) = outcome {
            eprintln!("{} failed: {error}", case.name);
            failures += 1;
        }
        // Releasing one case's resources must not slow the next.
        runtime.settle(Duration::from_secs(30))?;
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} of the cases failed").into()) }
}

fn run_case(
    options: &Options,
    case: &Case,
    device: &Device,
    comm: Option<Communicator>,
) -> Outcome {
    let kernel = Rig::new(device)?.kernel;
    let threads = if case.work == Work::Threads { THREADS } else { 1 };
    let fixtures = (0..threads).map(|_| Fixture::new(case.work, &kernel, comm.clone()));
    let fixtures = fixtures.collect::<Outcome<Vec<_>>>()?;

    let (mut in_c, mut ours): (Runners<'_>, Runners<'_>) = (Vec::new(), Vec::new());
    for fixture in &fixtures {
        let (mut c, mut safe) = (c::C::new(fixture)?, Safe::new(fixture)?);
        if options.has_device && env::var_os("NULLGPU").is_none() {
            fixture.verify(&mut safe)?;
            fixture.verify(&mut c)?;
        }
        in_c.push(Box::new(c));
        ours.push(Box::new(safe));
    }
    #[cfg(feature = "bench-cudarc")]
    let cudarc = [with_cudarc::runners(&fixtures, true)?, with_cudarc::runners(&fixtures, false)?];
    #[cfg(not(feature = "bench-cudarc"))]
    let cudarc: [Option<Runners<'_>>; 2] = [None, None];

    let takes_part = cudarc.each_ref().map(Option::is_some);
    let mut all = vec![in_c, ours];
    all.extend(cudarc.into_iter().flatten().map(|runners| runners as Runners<'_>));
    let rounds = options.rounds.unwrap_or(case.rounds);
    let mut times = measure::interleave(case, rounds, &mut all)?.into_iter();
    let mut next = || times.next().unwrap_or_default();
    let samples =
        Samples { c: next(), ours: next(), cudarc: takes_part.map(|ran| ran.then(&mut next)) };
    if comm.is_none_or(|comm| comm.rank() == 0) {
        println!("{}", report::row(case, &samples));
    }
    Ok(())
}

/// Runs a case in a process for each rank.
fn start_ranks(options: &Options, case: &Case, ranks: usize) -> Outcome {
    let file = env::temp_dir().join(format!("rccl-compare-{}-{}", process::id(), case.name));
    let shares_gpu = Device::count()? < ranks;
    let start = |rank| {
        // With stand-in devices, a program must start through their loader.
        let mut command = Command::new(env::var_os("NULLGPU_EXEC").unwrap_or("env".into()));
        command.args(env::args_os().take(1));
        command.args([case.name, "--rounds", &options.rounds.unwrap_or(case.rounds).to_string()]);
        command.args(options.follows_failure.then_some("--after-failure"));
        command.env(RANK_VARIABLE, format!("{rank} {}", file.display()));
        if shares_gpu {
            // The library lets ranks share a GPU only if it takes them for different machines.
            command.env("NCCL_HOSTID", format!("rank-{rank}"));
        }
        command.spawn()
    };
    let children = (0..ranks).map(start).collect::<Result<Vec<Child>, _>>()?;
    let statuses =
        children.into_iter().map(|mut child| child.wait()).collect::<Result<Vec<_>, _>>()?;
    match statuses.iter().find(|status| !status.success()) {
        Some(status) => Err(format!("a rank ended with {status}").into()),
        None => Ok(()),
    }
}

fn run_rank(options: &Options, rank_and_file: &str) -> Outcome {
    let case = options.cases[0];
    let (Work::AllReduce { ranks, .. }, Some((rank, file))) =
        (case.work, rank_and_file.split_once(' '))
    else {
        return Err(format!("{RANK_VARIABLE} is this program's to set").into());
    };
    let rank: usize = rank.parse()?;
    let device = Device::new(rank % Device::count()?.max(1))?;
    let patience = CommunicatorOptions::new().timeout(Duration::from_secs(60));
    // A job's communicator has the monitor.
    let comm = Communicator::from_job(&Job::file(file, rank, ranks)?, &device, &patience)?;
    run_case(options, case, &device, Some(comm))
}
