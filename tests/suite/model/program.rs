//! One random program: its handles, its model, and the choice of its next step.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use fastrand::Rng;
use rccl::hip::{
    Buffer, CaptureRule, Device, Graph, GraphExec, GraphPool, ManagedBuffer, PinnedBuffer,
    VirtualBuffer,
};
use rccl::{Communicator, ErrorKind, Result};

use super::collectives::Team;
use super::graphs::{OpenCapture, Plan};
use super::host::{Block, Span};
use super::order::Order;
use super::streams::{ModelStream, Point};
use crate::support::{Kernels, eventually, on_another_thread};

/// The steps so far, in words.
pub type Trace = Arc<Mutex<Vec<String>>>;

/// What is too slow to make for each program.
pub struct Bench {
    pub devices: Vec<Device>,
    pub kernels: Vec<Kernels>,
    /// A one-rank communicator of the first device, if there is a library. It is never aborted.
    pub standing: Option<Communicator>,
    /// Whether collectives between the devices can run.
    pub has_peers: bool,
    /// Whether no other program runs meanwhile, which calls that concern the whole process need.
    pub is_alone: bool,
}

#[derive(Clone)]
pub struct View<B = Buffer<u32>> {
    pub buffer: B,
    pub span: Span,
}

pub struct Program<'a> {
    pub bench: &'a Bench,
    pub random: Rng,
    pub trace: Trace,
    pub devices: usize,
    pub kernels: Vec<Kernels>,

    pub streams: Vec<ModelStream>,
    pub points: Vec<Point>,
    pub views: Vec<View>,
    pub pinned: Vec<View<PinnedBuffer<u32>>>,
    pub managed: Vec<View<ManagedBuffer<u32>>>,
    /// Each with the part of it whose contents the model knows.
    pub virtuals: Vec<View<VirtualBuffer<u32>>>,
    /// Each with its number in the model, and its device.
    pub pools: Vec<(GraphPool, usize, usize)>,
    /// Each with the number of its plan.
    pub graphs: Vec<(Graph, usize)>,
    pub execs: Vec<(GraphExec, usize)>,
    pub teams: Vec<Team>,
    /// Forgetting a value is keeping it past the end. Dropping it then shows that nothing else leaked.
    pub forgotten: Vec<Box<dyn Send>>,
    /// Dropping these ends the stalls.
    pub stalls: Vec<mpsc::Sender<()>>,

    pub blocks: Vec<Block>,
    pub order: Order,
    pub plans: Vec<Plan>,
    pub open_capture: Option<OpenCapture>,
    pub ticks: Arc<AtomicUsize>,
    pub expected_ticks: usize,
    /// Set once work may have failed. Any call may then say so, but none may return garbage.
    pub may_fail: bool,
    /// A launch that fails may leave invalid all that it would have written.
    pub has_failed_launch: bool,
}

type Step<'a> = fn(&mut Program<'a>) -> Result<()>;

/// Adds a line to the trace.
macro_rules! say {
    ($program:expr, $($text:tt)+) => {{
        let indent = if $program.open_capture.is_some() { "> " } else { "" };
        let step = format!("{indent}{}", format_args!($($text)+));
        if super::programs() == 1 {
            eprintln!("{step}");
        }
        $program.trace.lock().unwrap().push(step)
    }};
}
pub(super) use say;

/// The value, or the end of a step that has nothing to work on.
macro_rules! or_skip {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(()),
        }
    };
}
pub(super) use or_skip;

/// The index of a random item that fits.
pub fn pick<T>(random: &mut Rng, items: &[T], fits: impl Fn(&T) -> bool) -> Option<usize> {
    random.choice((0..items.len()).filter(|&index| fits(&items[index])).collect::<Vec<_>>())
}

impl<'a> Program<'a> {
    /// Each step, with its weight outside a capture and inside one.
    const STEPS: [(u32, u32, Step<'a>); 32] = [
        (3, 1, Self::create_stream),
        (6, 1, Self::stall),
        (3, 3, Self::record_event),
        (3, 4, Self::wait_for_event),
        (2, 1, Self::wait_on_host),
        (10, 14, Self::allocate),
        (3, 1, Self::allocate_pinned),
        (3, 1, Self::allocate_other_kind),
        (3, 1, Self::resize),
        (2, 1, Self::use_managed),
        (3, 3, Self::add_on_host),
        (1, 1, Self::record_ipc),
        (3, 2, Self::slice),
        (8, 8, Self::set),
        (12, 14, Self::copy),
        (6, 6, Self::copy_pinned),
        (8, 8, Self::launch_kernel),
        (2, 2, Self::run_on_host),
        (4, 1, Self::download),
        (3, 1, Self::open_guard),
        (9, 0, Self::capture),
        (0, 8, Self::fork),
        (2, 0, Self::instantiate),
        (16, 2, Self::launch_graph),
        (3, 0, Self::update),
        (2, 0, Self::create_team),
        (8, 8, Self::collective),
        (1, 1, Self::end_team),
        (10, 12, Self::release_view),
        (6, 3, Self::release_other),
        (1, 1, Self::tidy),
        (2, 4, Self::break_a_rule),
    ];

    /// Panics if the crates and the model disagree.
    pub fn run(bench: &'a Bench, seed: u64, steps: usize, trace: Trace) {
        let mut random = Rng::with_seed(seed);
        let mut program = Self {
            bench,
            devices: if random.u8(..3) == 0 { bench.devices.len() } else { 1 },
            random,
            trace,
            kernels: bench.kernels.clone(),
            streams: Vec::new(),
            points: Vec::new(),
            views: Vec::new(),
            pinned: Vec::new(),
            managed: Vec::new(),
            virtuals: Vec::new(),
            pools: Vec::new(),
            graphs: Vec::new(),
            execs: Vec::new(),
            teams: Vec::new(),
            forgotten: Vec::new(),
            stalls: Vec::new(),
            blocks: Vec::new(),
            order: Order::default(),
            plans: Vec::new(),
            open_capture: None,
            ticks: Arc::default(),
            expected_ticks: 0,
            may_fail: false,
            has_failed_launch: false,
        };
        let opening: [Step<'a>; 3] = [Self::create_stream, Self::create_stream, Self::allocate];
        opening.into_iter().for_each(|step| program.attempt(step));
        if program.random.bool() {
            program.attempt(Self::create_team);
        }
        for _ in 0..steps {
            if program.one_in(16) { on_another_thread(|| program.step()) } else { program.step() }
        }
        program.finish();
    }

    pub fn step(&mut self) {
        let is_capturing = self.open_capture.is_some();
        let weighted = Self::STEPS
            .map(|(outside, inside, step)| (if is_capturing { inside } else { outside }, step));
        let mut draw = self.random.u32(..weighted.iter().map(|(weight, _)| weight).sum::<u32>());
        let is_drawn =
            |&(weight, _): &(u32, _)| draw.checked_sub(weight).map(|rest| draw = rest).is_none();
        self.attempt(weighted.into_iter().find(is_drawn).unwrap().1);
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        match step(self) {
            Ok(()) => {}
            Err(error) if self.may_fail && matches!(error.kind(), ErrorKind::Aborted { .. }) => {
                say!(self, "  which reports the failure");
            }
            Err(error) if self.has_failed_launch && is_of_an_invalid_buffer(&error) => {
                say!(self, "  which the failed launch has made invalid");
            }
            Err(error) => panic!("the last step failed: {error}"),
        }
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    /// Half of the programs check all their memory. The rest drop it while it is still in use.
    fn finish(mut self) {
        if self.random.bool() {
            for view in self.views.clone() {
                self.attempt(|program| program.check_view(&view));
            }
            for view in self.pinned.clone() {
                self.attempt(|program| program.check_pinned(&view));
            }
        }
        say!(self, "drop everything");
        fn boxed<T: Send + 'static>(items: Vec<T>) -> Vec<Box<dyn Send>> {
            items.into_iter().map(|item| Box::new(item) as _).collect()
        }
        let kinds = [
            boxed(self.streams),
            boxed(self.points),
            boxed(self.views),
            boxed(self.pinned),
            boxed(self.managed),
            boxed(self.virtuals),
            boxed(self.pools),
            boxed(self.graphs),
            boxed(self.execs),
            boxed(self.teams),
            boxed(self.kernels),
            boxed(self.stalls),
        ];
        let mut handles: Vec<_> = kinds.into_iter().flatten().collect();
        self.random.shuffle(&mut handles);
        drop(handles);
        drop(self.forgotten);
        eventually("every host closure was dropped", || Arc::strong_count(&self.ticks) == 1);
        assert_eq!(self.ticks.load(Ordering::SeqCst), self.expected_ticks, "host closures run");
    }
}

fn is_of_an_invalid_buffer(error: &rccl::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::CaptureViolation { rule: CaptureRule::GraphBufferNotValid, .. }
    )
}
