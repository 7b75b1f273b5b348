//! Chooses the tests, has their groups run side by side, and reports each case.

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use libtest_mimic::{Arguments, Completion, Trial};

use super::ranks::Ranks;
use super::{Case, Group, Machine, Outcome};
use crate::support::kernels;

/// More processes than this on one GPU only take turns.
const MOST_GROUPS_AT_ONCE: usize = 4;

/// The reason for a skip, if there was one, or else what failed.
type Verdict = Arc<OnceLock<Result<Option<String>, String>>>;

/// The cases of a group that the command line selects.
struct Selection {
    group: &'static Group,
    cases: Vec<(&'static Case, Verdict)>,
}

pub fn main(groups: &'static [Group]) -> ExitCode {
    run(groups).unwrap_or_else(|failure| {
        eprintln!("the suite cannot start: {}", failure.0);
        ExitCode::FAILURE
    })
}

fn run(groups: &'static [Group]) -> Outcome<ExitCode> {
    let mut arguments = Arguments::from_args();
    let mut trials = Vec::new();
    let selections: Vec<_> =
        groups.iter().map(|group| Selection::new(group, &arguments, &mut trials)).collect();
    if arguments.list {
        return Ok(libtest_mimic::run(&arguments, trials).exit_code());
    }

    let machine = Machine::find()?;
    println!("\nback end: {machine}");
    let folder = tempfile::Builder::new().prefix("rccl-suite-").tempdir()?;
    if machine.has_stand_in_devices() {
        kernels::build_forwarders(folder.path())?;
    }
    // The trials only wait for verdicts, so one thread prints them in order.
    let workers = arguments.test_threads.replace(1).unwrap_or_else(|| {
        thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_GROUPS_AT_ONCE))
    });
    let queue = Mutex::new(selections.iter());
    let next = || queue.lock().unwrap().next();
    Ok(thread::scope(|scope| {
        for _ in 0..workers.max(1) {
            scope.spawn(|| {
                std::iter::from_fn(next).for_each(|work| work.run(&machine, folder.path()));
            });
        }
        libtest_mimic::run(&arguments, trials).exit_code()
    }))
}

impl Selection {
    fn new(group: &'static Group, arguments: &Arguments, trials: &mut Vec<Trial>) -> Self {
        let mut cases = Vec::new();
        for case in &group.cases {
            let verdict = Verdict::default();
            let awaited = Arc::clone(&verdict);
            let name = format!("{}::{}", group.name, case.name);
            let trial = Trial::ignorable_test(name, move || {
                let skip = awaited.wait().clone()?;
                Ok(skip.map_or(Completion::Completed, Completion::ignored_with))
            });
            if !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial) {
                cases.push((case, verdict));
            }
            trials.push(trial);
        }
        Self { group, cases }
    }

    fn run(&self, machine: &Machine, folder: &Path) {
        let group = self.group;
        for (case, verdict) in &self.cases {
            let mut needs = group.needs.iter().chain(&case.needs);
            if let Some(reason) = needs.find_map(|&need| machine.lacks(need, group.ranks)) {
                verdict.get_or_init(|| Ok(Some(format!("skipped: {reason}"))));
            }
        }
        loop {
            let open: Vec<_> =
                self.cases.iter().filter(|(_, verdict)| verdict.get().is_none()).collect();
            let Some(batch) = open.split_inclusive(|(case, _)| case.spends_its_process()).next()
            else {
                return;
            };
            let cases: Vec<_> = batch.iter().map(|&&(case, _)| case).collect();
            let verdicts = Ranks::start(machine, folder, group, &cases)
                .and_then(Ranks::finish)
                .unwrap_or_else(|failure| vec![Err(failure.0)]);
            for ((_, slot), verdict) in batch.iter().zip(verdicts) {
                slot.get_or_init(|| verdict.map(|()| None));
            }
        }
    }
}
