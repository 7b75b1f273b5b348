//! The values that flags take, and their parsers.

use amdhip_settings::unquote;
use rccl::hip::DType;

use crate::workload::Operator;

/// The types of `-d all`, as rccl-tests names them.
pub(super) const TYPES: [(DType, &str); 12] = [
    (DType::I8, "int8"),
    (DType::U8, "uint8"),
    (DType::I32, "int32"),
    (DType::U32, "uint32"),
    (DType::I64, "int64"),
    (DType::U64, "uint64"),
    (DType::F16, "half"),
    (DType::F32, "float"),
    (DType::F64, "double"),
    (DType::BF16, "bfloat16"),
    (DType::F8E4M3, "fp8_e4m3"),
    (DType::F8E5M2, "fp8_e5m2"),
];

/// Either `all`, or a list with commas.
#[derive(Clone, Debug)]
pub(super) enum Choice<T> {
    All,
    Listed(Vec<T>),
}

/// How the times of all threads become one.
#[derive(Clone, Copy, Debug)]
pub(super) enum Average {
    Rank0,
    Mean,
    Min,
    Max,
}

/// What the host does after each timed iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Blocking {
    Off,
    /// It waits for the GPUs.
    Wait,
    /// It waits for the GPUs, and then for all other ranks. That second wait is not timed.
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Register {
    Off,
    Local,
    /// As symmetric windows.
    Symmetric,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Csv,
    Json,
}

pub(super) fn word(text: &str) -> String {
    unquote(text).to_ascii_lowercase()
}

pub(super) fn whole(text: &str) -> Result<usize, String> {
    let text = word(text);
    let number = text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16));
    number.map(|n| n as usize).map_err(|_| format!("expected a whole number, up to {}", u32::MAX))
}

pub(super) fn positive(text: &str) -> Result<usize, String> {
    Some(whole(text)?).filter(|&n| n > 0).ok_or_else(|| "it must be at least 1".to_owned())
}

pub(super) fn switch(text: &str) -> Result<bool, &'static str> {
    amdhip_settings::switch(text).ok_or("expected 0 or 1")
}

pub(super) fn average(text: &str) -> Result<Average, &'static str> {
    match word(text).as_str() {
        "0" | "rank0" => Ok(Average::Rank0),
        "1" | "avg" | "mean" => Ok(Average::Mean),
        "2" | "min" => Ok(Average::Min),
        "3" | "max" => Ok(Average::Max),
        _ => Err("expected 0 (rank0), 1 (avg), 2 (min) or 3 (max)"),
    }
}

fn choice<T>(
    text: &str,
    parse: impl Fn(&str) -> Option<T>,
    expected: &str,
) -> Result<Choice<T>, String> {
    match word(text).as_str() {
        "all" => Some(Choice::All),
        list => list
            .split(',')
            .map(|item| parse(item.trim()))
            .collect::<Option<_>>()
            .map(Choice::Listed),
    }
    .ok_or_else(|| format!("expected {expected} or all"))
}

pub(super) fn operators(text: &str) -> Result<Choice<Operator>, String> {
    let parse = |name: &str| match name {
        "mulsum" | "premulsum" => Some(Operator::MulSum),
        _ => name.parse().ok().map(Operator::Plain),
    };
    choice(text, parse, &Operator::ALL.map(|operator| operator.to_string()).join(", "))
}

pub(super) fn types(text: &str) -> Result<Choice<DType>, String> {
    choice(text, |name| name.parse().ok(), &TYPES.map(|(_, name)| name).join(", "))
}

pub(super) fn roots(text: &str) -> Result<Choice<usize>, String> {
    // rccl-tests reads `all` as -1.
    let text = if word(text) == "-1" { "all" } else { text };
    choice(text, |rank| whole(rank).ok(), "a rank")
}

pub(super) fn blocking(text: &str) -> Result<Blocking, &'static str> {
    match (word(text).as_str(), switch(text)) {
        (_, Ok(false)) => Ok(Blocking::Off),
        (_, Ok(true)) | ("2", _) => Ok(Blocking::Wait),
        ("3", _) => Ok(Blocking::Barrier),
        _ => Err("expected 0, 1, 2 or 3"),
    }
}

pub(super) fn register(text: &str) -> Result<Register, &'static str> {
    match (word(text).as_str(), switch(text)) {
        (_, Ok(false)) => Ok(Register::Off),
        (_, Ok(true)) => Ok(Register::Local),
        ("2", _) => Ok(Register::Symmetric),
        _ => Err("expected 0, 1 (local) or 2 (symmetric)"),
    }
}

pub(super) fn format(text: &str) -> Result<Format, &'static str> {
    match word(text).as_str() {
        "csv" => Ok(Format::Csv),
        "json" => Ok(Format::Json),
        _ => Err("expected csv or json"),
    }
}
