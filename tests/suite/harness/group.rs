//! What a test is, and what it asks of the harness.

use std::fmt::Display;
use std::panic::Location;
use std::time::Duration;

use super::Need;

pub type Outcome<T = ()> = Result<T, Failure>;

/// Any error, with the line of the `?` that passed it on.
#[derive(Debug)]
pub struct Failure(pub(super) String);

impl<E: Display> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self(format!("{}: {error}", Location::caller()))
    }
}

/// How a process ends when its case does not return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Status(i32),
    /// By `SIGKILL`, as `place().die()` sends it.
    Killed,
}

/// One test.
pub struct Case {
    pub(super) name: String,
    pub(super) body: Box<dyn Fn() -> Outcome + Send + Sync>,
    pub(super) needs: Vec<Need>,
    pub(super) ends: Vec<(usize, End)>,
    pub(super) may_leak: bool,
}

impl Case {
    /// A case that is named after its function.
    pub fn new<F: Fn() -> Outcome + Send + Sync + 'static>(body: F) -> Self {
        Self::named(std::any::type_name::<F>().rsplit("::").next().unwrap_or_default(), body)
    }

    pub fn named(name: impl Display, body: impl Fn() -> Outcome + Send + Sync + 'static) -> Self {
        let name = name.to_string();
        Self { name, body: Box::new(body), needs: Vec::new(), ends: Vec::new(), may_leak: false }
    }

    pub fn needs(mut self, need: Need) -> Self {
        self.needs.push(need);
        self
    }

    /// The case passes on `rank` only if it ends that process in this way.
    pub fn ending(mut self, rank: usize, end: End) -> Self {
        self.ends.push((rank, end));
        self
    }

    /// For a case whose right result is a leak. Violations still fail it.
    pub fn leaking(mut self) -> Self {
        self.may_leak = true;
        self
    }

    /// Whether later cases need fresh processes.
    pub(super) fn spends_its_process(&self) -> bool {
        self.may_leak || !self.ends.is_empty()
    }
}

impl<F: Fn() -> Outcome + Send + Sync + 'static> From<F> for Case {
    fn from(body: F) -> Self {
        Self::new(body)
    }
}

/// Cases that run one after another in the same processes.
pub struct Group {
    pub(super) name: String,
    pub(super) cases: Vec<Case>,
    pub(super) needs: Vec<Need>,
    pub(super) environment: Vec<(String, String)>,
    pub(super) ranks: usize,
    pub(super) deadline: Duration,
}

impl Group {
    pub fn new(name: impl Display) -> Self {
        Self {
            name: name.to_string(),
            cases: Vec::new(),
            needs: Vec::new(),
            environment: Vec::new(),
            ranks: 1,
            deadline: Duration::from_secs(60),
        }
    }

    pub fn case(self, case: impl Into<Case>) -> Self {
        self.cases([case.into()])
    }

    pub fn cases(mut self, cases: impl IntoIterator<Item = Case>) -> Self {
        for case in cases {
            let is_new = self.cases.iter().all(|known| known.name != case.name);
            assert!(is_new, "{} has two cases named {}", self.name, case.name);
            self.cases.push(case);
        }
        self
    }

    pub fn needs(mut self, need: Need) -> Self {
        self.needs.push(need);
        self
    }

    pub fn env(mut self, variable: &str, value: impl Display) -> Self {
        self.environment.push((variable.to_owned(), value.to_string()));
        self
    }

    /// Runs every case in this many processes at once, with a launcher's variables set.
    pub fn ranks(self, ranks: usize) -> Self {
        Self { ranks, ..self }
    }

    /// How long each case may take before its processes are killed. The default is a minute.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }
}
