//! What a run found. The JSON report is these structures.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Serialize)]
pub(super) struct Report {
    pub(super) format: u32,
    pub(super) collective: String,
    pub(super) ok: bool,
    /// `None` if the run failed before its ranks had met.
    pub(super) setup: Option<Setup>,
    pub(super) rows: Vec<Row>,
    pub(super) wrong: u64,
    pub(super) average_busbw_gbps: Option<f64>,
    pub(super) error: Option<String>,
    pub(super) flight_records: Vec<Value>,
}

#[derive(Debug, Serialize)]
pub(super) struct Setup {
    pub(super) backend: String,
    pub(super) emulated: bool,
    pub(super) runtime: String,
    pub(super) library: String,
    pub(super) iterations: usize,
    pub(super) warmup_iterations: usize,
    pub(super) operations_per_iteration: usize,
    pub(super) graph_launches: usize,
    pub(super) ranks: Vec<Rank>,
    pub(super) notes: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Rank {
    pub(super) rank: usize,
    pub(super) pid: u32,
    pub(super) host: String,
    pub(super) device: usize,
    pub(super) bus_id: String,
    pub(super) name: String,
    pub(super) free_bytes: usize,
}

#[derive(Debug, Serialize)]
pub(super) struct Row {
    pub(super) size: usize,
    pub(super) count: usize,
    #[serde(rename = "type")]
    pub(super) type_name: String,
    pub(super) redop: Option<String>,
    pub(super) root: Option<usize>,
    pub(super) out_of_place: Option<Measurement>,
    pub(super) in_place: Option<Measurement>,
}

#[derive(Debug, Serialize)]
pub(super) struct Measurement {
    pub(super) time_us: f64,
    pub(super) cpu_time_us: f64,
    pub(super) algbw_gbps: f64,
    pub(super) busbw_gbps: f64,
    /// `None` if validation is off.
    pub(super) wrong: Option<u64>,
}

impl Row {
    pub(super) fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        self.out_of_place.iter().chain(&self.in_place)
    }
}

impl Report {
    pub(super) fn new(collective: String) -> Self {
        Self {
            format: crate::output::FORMAT,
            collective,
            ok: false,
            setup: None,
            rows: Vec::new(),
            wrong: 0,
            average_busbw_gbps: None,
            error: None,
            flight_records: Vec::new(),
        }
    }

    pub(super) fn add_up(&mut self) {
        let all = || self.rows.iter().flat_map(Row::measurements);
        self.wrong = all().filter_map(|measurement| measurement.wrong).sum();
        let total: f64 = all().map(|measurement| measurement.busbw_gbps).sum();
        self.average_busbw_gbps = (!self.rows.is_empty()).then(|| total / all().count() as f64);
    }
}
