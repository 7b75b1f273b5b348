//! The table of results, in Markdown.

use crate::cases::{Case, LARGE, Target, Work};
use crate::measure::summarize;

pub const HEADER: &str = "\
| case | C | this crate | ratio | target | cudarc | cudarc, tracking off |
| --- | --- | --- | --- | --- | --- | --- |";

/// The seconds that an operation took in each round.
pub struct Samples {
    pub c: Vec<f64>,
    pub ours: Vec<f64>,
    pub cudarc: [Option<Vec<f64>>; 2],
}

/// Targets are judged only if `has_device`.
pub fn row(case: &Case, samples: &Samples, has_device: bool) -> String {
    let Samples { c, ours, cudarc } = samples;
    // Each ratio is of two batches of one round, which cancels slow drift.
    let ratio = |times: &[f64]| {
        summarize(times.iter().zip(c).map(|(time, c)| match case.target {
            Target::TimeAtMost(_) => time / c,
            Target::RateAtLeast(_) => c / time,
        }))
    };
    let show = |(median, spread): (f64, f64)| format!("{median:.3} ± {spread:.3}");
    let verdict = |is_met| if is_met { "met" } else { "**missed**" };
    let own = ratio(ours);
    let target = match case.target {
        _ if !has_device => "-".to_owned(),
        Target::TimeAtMost(most) => format!("≤ {most:.2}, {}", verdict(own.0 <= most)),
        Target::RateAtLeast(least) => format!("≥ {least:.2}, {}", verdict(own.0 >= least)),
    };
    let [tracked, untracked] =
        cudarc.each_ref().map(|times| times.as_deref().map(ratio).map_or("-".to_owned(), show));
    let [c, ours] = [c, ours].map(|times| figure(case.work, times));
    format!("| {} | {c} | {ours} | {} | {target} | {tracked} | {untracked} |", case.name, show(own))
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
