//! Sizes, times and settings, as people type and read them.

use std::env;
use std::time::Duration;

const PREFIXES: [&str; 5] = ["", "K", "M", "G", "T"];
/// Up to here, an `f64` holds every whole number.
const LARGEST_SIZE: f64 = (1_u64 << 53) as f64;
const LONGEST_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

/// Without the spaces and quotes around it.
pub(crate) fn bare(text: &str) -> &str {
    text.trim().trim_matches(['"', '\'']).trim()
}

/// An environment variable, unless it is unset or empty.
pub(crate) fn setting(name: &str) -> Option<String> {
    Some(bare(&env::var_os(name)?.to_string_lossy()).to_owned()).filter(|value| !value.is_empty())
}

fn number_and_unit(text: &str) -> (&str, String) {
    let text = bare(text);
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    (number.trim_end(), text[number.len()..].to_ascii_uppercase())
}

/// Bytes. Every unit is a power of 1,024, as in rccl-tests.
pub(crate) fn parse_size(text: &str) -> Result<usize, String> {
    match read_size(text) {
        None => Err("expected a size such as 8, 4k, 128M or 1GiB".to_owned()),
        Some(bytes) if bytes > LARGEST_SIZE => Err("that size is too large".to_owned()),
        Some(bytes) => Ok(bytes as usize),
    }
}

fn read_size(text: &str) -> Option<f64> {
    if let Some(digits) = bare(text).strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().map(|bytes| bytes as f64);
    }
    let (number, unit) = number_and_unit(text);
    let spells = |prefix: &&str| match unit.strip_prefix(prefix) {
        Some("" | "B") => true,
        Some("I" | "IB") => !prefix.is_empty(),
        _ => false,
    };
    let power = PREFIXES.iter().position(spells)?;
    let number: f64 = number.parse().ok().filter(|&n| n >= 0.0)?;
    Some(number * 1024_f64.powi(power as i32))
}

/// Seconds, or a time with a unit.
pub(crate) fn parse_time(text: &str) -> Result<Duration, String> {
    let unreadable = || "expected seconds, or a time such as 500ms, 30s or 2m".to_owned();
    let (number, unit) = number_and_unit(text);
    let scale = match unit.as_str() {
        "MS" => 1e-3,
        "" | "S" | "SEC" => 1.0,
        "M" | "MIN" => 60.0,
        "H" => 3600.0,
        _ => return Err(unreadable()),
    };
    let number: f64 = number.parse().ok().filter(|&n| n >= 0.0).ok_or_else(unreadable)?;
    Ok(Duration::try_from_secs_f64(number * scale).unwrap_or(LONGEST_TIME).min(LONGEST_TIME))
}

pub(crate) fn show_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(PREFIXES.len() as u32 - 1);
    let number = format!("{:.1}", bytes as f64 / 1024_f64.powi(power as i32));
    let unit = if power == 0 { "B" } else { "iB" };
    format!("{} {}{unit}", number.trim_end_matches(".0"), PREFIXES[power as usize])
}

/// `1 GPU`, `2 GPUs`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (text, bytes) in [
            ("8", 8),
            ("0", 0),
            ("8k", 8 << 10),
            ("128M", 128 << 20),
            ("128mb", 128 << 20),
            ("'1 GiB'", 1 << 30),
            ("1.5G", 3 << 29),
            ("1e3", 1000),
            ("0x1b", 27),
            ("64B", 64),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "M", "-1", "8x", "8iB", "nan", "inf", "1e400", "99999T", "１"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_have_units_and_a_ceiling() {
        assert_eq!(parse_time("2.5"), Ok(Duration::from_millis(2500)));
        assert_eq!(parse_time("2m"), Ok(Duration::from_secs(120)));
        assert_eq!(parse_time("1e99"), Ok(LONGEST_TIME));
        assert!(parse_time("-1").is_err() && parse_time("soon").is_err());
    }

    #[test]
    fn sizes_are_shown_in_the_largest_unit() {
        assert_eq!(
            [0, 100, 64 << 20, 3 << 29].map(show_size),
            ["0 B", "100 B", "64 MiB", "1.5 GiB"]
        );
    }
}
