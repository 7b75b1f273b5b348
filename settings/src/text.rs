//! Quoted values, durations and sizes.

use std::env;
use std::time::Duration;

/// A century. [`duration`] returns no more, so that adding its result to an `Instant` cannot overflow.
pub const LONGEST_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Removes what `.env` files and job scripts leave around a value: white space, which includes the
/// carriage return of a Windows line end, a byte order mark, and quotes.
///
/// A file's name may begin or end with a quote. A value with a slash therefore loses only one
/// matching pair of quotes, and any other value loses every quote at its ends.
pub fn unquote(text: &str) -> &str {
    let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
    if !text.contains('/') {
        return text.trim_matches(|c| is_space(c) || c == '"' || c == '\'');
    }
    let text = text.trim_matches(is_space);
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

/// The [unquoted](unquote) value of an environment variable, or `None` if it is unset or empty.
/// Bytes that are not UTF-8 become U+FFFD.
pub fn variable(name: &str) -> Option<String> {
    let value = unquote(&env::var_os(name)?.to_string_lossy()).to_owned();
    (!value.is_empty()).then_some(value)
}

/// Reads seconds, or a time with a unit, such as `2.5`, `500ms`, `10 min` or `2hours`.
///
/// Zero is a duration, and a time above [`LONGEST_DURATION`] gives that. A negative time is `None`.
pub fn duration(text: &str) -> Option<Duration> {
    let (number, unit) = number_and_unit(text)?;
    let unit_in_seconds = match unit.as_str() {
        "ms" => 1e-3,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hour" | "hours" => 3600.0,
        _ => return None,
    };
    Some(Duration::from_secs_f64((number * unit_in_seconds).min(LONGEST_DURATION.as_secs_f64())))
}

/// Reads bytes, or a size with a unit, such as `4_096`, `0x1000`, `4k`, `128MB` or `1.5 GiB`.
///
/// Every unit is a power of 1,024, as in rccl-tests, and a fraction of a byte is dropped. A size
/// that does not fit gives `u64::MAX`, which is above every caller's limit. A negative size is `None`.
pub fn size(text: &str) -> Option<u64> {
    if let Some(digits) = unquote(text).to_ascii_lowercase().strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok();
    }
    let (number, unit) = number_and_unit(text)?;
    let power = match unit.as_str() {
        "" | "b" | "ib" => 0,
        "k" | "kb" | "ki" | "kib" => 1,
        "m" | "mb" | "mi" | "mib" => 2,
        "g" | "gb" | "gi" | "gib" => 3,
        "t" | "tb" | "ti" | "tib" => 4,
        _ => return None,
    };
    Some((number * 1024_f64.powi(power)) as u64)
}

/// Reads `1`, `true`, `on`, `yes` or `y`, or the opposite of one, in either case.
pub fn switch(text: &str) -> Option<bool> {
    match unquote(text).to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" | "y" => Some(true),
        "0" | "false" | "off" | "no" | "n" => Some(false),
        _ => None,
    }
}

/// A number that is neither negative nor NaN, and the letters after it in lower case.
fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let text = unquote(text);
    // "inf" and "NaN" are all letters, so they leave no number.
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let number: f64 = digits.trim_end().replace('_', "").parse().ok()?;
    (number >= 0.0).then(|| (number.abs(), text[digits.len()..].to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    /// Neither a duration nor a size.
    const MALFORMED: &[&str] = &[
        "", " ", "\"\"", "m", "-1", "-1m", "-1e999", "NaN", "nan m", "inf", "-inf m", "soon", "5x",
        "1,5", "1 2", "1m2", "1e", "_", ".", "１", "1µs", "1/2",
    ];

    #[test]
    fn spaces_and_quotes_are_removed() {
        for (text, value) in [
            ("amd", "amd"),
            (" amd\r\n", "amd"),
            ("\u{feff}\"amd\"\r", "amd"),
            ("' two words '", "two words"),
            ("\"'amd'\"", "amd"),
            ("\"amd", "amd"),
            ("it's", "it's"),
            ("\" \"", ""),
            ("'", ""),
            ("\u{feff}' /opt/rocm '\r", "/opt/rocm"),
            ("/home/students'", "/home/students'"),
            ("\"/home/students'\"", "/home/students'"),
        ] {
            assert_eq!(unquote(text), value, "{text:?}");
        }
    }

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (texts, milliseconds) in [
            (&["0", "-0", "0h", "1e-30"][..], 0),
            (&["500ms", "0.5", ".5S", "500 MS"], 500),
            (&["30", "+30", "3e1", "30s", "30sec", "30secs", "30 second", "30seconds"], 30_000),
            (&["2m", "2min", "2mins", "2minute", "2minutes", " '2 Min'\r", "120_000ms"], 120_000),
            (&["2h", "2hr", "2hour", "2hours", "\"2 HOURS\""], 7_200_000),
        ] {
            for text in texts {
                assert_eq!(duration(text), Some(Duration::from_millis(milliseconds)), "{text:?}");
            }
        }
        for text in MALFORMED.iter().chain(&["1k", "0x10"]) {
            assert_eq!(duration(text), None, "{text:?}");
        }
    }

    #[test]
    fn a_huge_duration_fits_an_instant() {
        for text in ["18446744073709551616", "1e308h", "1e999", "inf s"] {
            assert_eq!(duration(text), Some(LONGEST_DURATION), "{text:?}");
        }
        assert!(Instant::now().checked_add(LONGEST_DURATION).is_some());
    }

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (texts, bytes) in [
            (&["0", "-0", "0G", "0.9"][..], 0),
            (&["1000", "1e3", "1000B", "1000ib", "1_000", "0x3e8", "'0X3E8'"], 1000),
            (&["0x1b"], 27),
            (&["8k", "8K", "8kb", "8Ki", "8 KiB"], 8 << 10),
            (&["128M", "128mb", "128Mi", "128MiB"], 128 << 20),
            (&["1.5G", "1.5gb", "1.5Gi", " '1.5 GiB'\r"], 3 << 29),
            (&["2t", "2TB", "2Ti", "2TiB"], 2 << 40),
            (&["18446744073709551616", "99999999T", "1e400", "inf k"], u64::MAX),
        ] {
            for text in texts {
                assert_eq!(size(text), Some(bytes), "{text:?}");
            }
        }
        for text in
            MALFORMED.iter().chain(&["1s", "8i", "8bb", "0x", "0x1k", "0x10000000000000000"])
        {
            assert_eq!(size(text), None, "{text:?}");
        }
    }

    #[test]
    fn switches_are_read_in_either_case() {
        for (on, off) in
            [("1", "0"), ("True", "FALSE"), ("on", "'off'"), ("yes\r", " no"), ("Y", "n")]
        {
            assert_eq!((switch(on), switch(off)), (Some(true), Some(false)), "{on:?} {off:?}");
        }
        assert_eq!(["", "2", "perhaps"].map(switch), [None; 3]);
    }
}
