//! The table of results, in Markdown.

use crate::cases::{Case, LARGE, Work};
use crate::measure::summarize;

pub const HEADER: &str = "\
| case | C | this crate | ratio | cudarc | cudarc, tracking off |
| --- | --- | --- | --- | --- | --- |";

/// The seconds that an operation took in each round.
pub struct Samples {
    pub c: Vec<f64>,
    pub ours: Vec<f64>,
    pub cudarc: [Option<Vec<f64>>; 2],
}

pub fn row(case: &Case, samples: &Samples) -> String {
    let Samples { c, ours, cudarc } = samples;
    // Each ratio is of two batches of one round, which cancels slow drift.
    let ratio = |times: &[f64]| {
        let ratio = |(time, c): (&f64, &f64)| if case.work.is_rate() { c / time } else { time / c };
        summarize(times.iter().zip(c).map(ratio))
    };
    let show = |(median, spread): (f64, f64)| format!("{median:.3} ± {spread:.3}");
    let own = ratio(ours);
    let [tracked, untracked] =
        cudarc.each_ref().map(|times| times.as_deref().map(ratio).map_or("-".to_owned(), show));
    let [c, ours] = [c, ours].map(|times| figure(case.work, times));
    format!("| {} | {c} | {ours} | {} | {tracked} | {untracked} |", case.name, show(own))
}

fn figure(work: Work, times: &[f64]) -> String {
    let (time, spread) = summarize(times.iter().copied());
    let value = match work {
        _ if work.moves_data() => format!("{:.1} GB/s", LARGE as f64 / time / 1e9),
        Work::Threads => format!("{:.3} M/s", 1e-6 / time),
        _ if time < 1e-6 => format!("{:.1} ns", time * 1e9),
        _ => format!("{:.2} µs", time * 1e6),
    };
    format!("{value} ± {:.0}%", 100.0 * spread / time)
}
