//! Environment variables, read as people type them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use amdhip_settings::{duration, switch, unquote};
use hip::{Error, Result};

/// Longer timeouts are cut to this, so that adding one to an `Instant` cannot overflow.
pub(crate) const LONGEST_TIMEOUT: Duration = amdhip_settings::LONGEST_DURATION;

const TIMEOUT_VARIABLE: &str = "HIP_RS_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The deadline of a communicator whose options give none.
pub(crate) fn default_timeout() -> Result<Duration> {
    Variables::PROCESS.timeout()
}

/// An on/off variable, or `None` if it is unset.
pub(crate) fn flag(name: &str) -> Result<Option<bool>> {
    Variables::PROCESS.flag(name)
}

/// A source of variables: the process's environment, or a test's own.
#[derive(Clone, Copy)]
pub(crate) struct Variables<'a>(pub(crate) &'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    pub(crate) const PROCESS: Variables<'static> = Variables(&|name| std::env::var_os(name));

    /// The value without surrounding space and quotes. An empty value counts as unset.
    pub(crate) fn text(self, name: &str) -> Result<Option<String>> {
        let Some(value) = (self.0)(name) else { return Ok(None) };
        let value = value.to_str().ok_or_else(|| Error::invalid_setting(name, "is not UTF-8"))?;
        Ok(Some(unquote(value)).filter(|value| !value.is_empty()).map(str::to_owned))
    }

    pub(crate) fn is_set(self, name: &str) -> bool {
        !matches!(self.text(name), Ok(None))
    }

    /// The value as `parse` reads it. `expected` completes "expected …" in the error.
    pub(crate) fn parsed<T>(
        self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        parse(&text).map(Some).ok_or_else(|| {
            Error::invalid_setting(name, format!("expected {expected}, got {}", excerpt(&text)))
        })
    }

    pub(crate) fn number(self, name: &str) -> Result<Option<usize>> {
        self.parsed(name, "a whole number, 0 or more", |text| text.parse().ok())
    }

    pub(crate) fn flag(self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "1, true, on or yes, or 0, false, off or no", switch)
    }

    /// A path, as a shell or a PyTorch user would mean it.
    pub(crate) fn path(self, name: &str) -> Result<Option<PathBuf>> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        let text = text.strip_prefix("file://").unwrap_or(&text);
        let Some(rest) = text.strip_prefix("~/") else { return Ok(Some(text.into())) };
        let no_home = || Error::invalid_setting(name, "has a ~, but HOME is not set");
        Ok(Some(Path::new(&self.text("HOME")?.ok_or_else(no_home)?).join(rest)))
    }

    pub(crate) fn time(self, name: &str) -> Result<Option<Duration>> {
        let expected = "a time above zero, such as 30 (seconds), 2.5, 500ms, 10m or 1h";
        self.parsed(name, expected, |text| duration(text).filter(|time| !time.is_zero()))
    }

    pub(crate) fn timeout(self) -> Result<Duration> {
        Ok(self.time(TIMEOUT_VARIABLE)?.unwrap_or(DEFAULT_TIMEOUT))
    }
}

/// Quotes the start of a bad value for an error message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;
    use std::time::Instant;

    use super::*;

    fn timeout(value: &str) -> Result<Duration> {
        Variables(&|name| (name == "HIP_RS_TIMEOUT").then(|| value.into())).timeout()
    }

    #[test]
    fn timeouts_are_read_as_typed() {
        for (value, millis) in [
            ("", 600_000),
            ("30", 30_000),
            ("2.5", 2_500),
            ("30s", 30_000),
            ("500ms", 500),
            ("10m", 600_000),
            ("1h", 3_600_000),
            (" '2 Min' ", 120_000),
            ("1e2", 100_000),
        ] {
            assert_eq!(timeout(value).unwrap(), Duration::from_millis(millis), "{value}");
        }
        assert_eq!(Variables(&|_| None).timeout().unwrap(), Duration::from_secs(600));
    }

    #[test]
    fn bad_timeouts_name_the_variable() {
        for value in ["0", "0ms", "-1", "NaN", "nan s", "inf", "soon", "5x", "1,5", "1e-30", "s"] {
            let error = timeout(value).unwrap_err().to_string();
            assert!(error.starts_with("HIP_RS_TIMEOUT: ") && error.contains(value), "{error}");
        }
    }

    #[test]
    fn huge_timeouts_fit_an_instant() {
        for value in ["18446744073709551616", "1e308h", "1e999"] {
            assert_eq!(timeout(value).unwrap(), LONGEST_TIMEOUT);
        }
        assert!(Instant::now().checked_add(LONGEST_TIMEOUT).is_some());
    }

    #[test]
    fn flags_are_read_as_typed() {
        let flag = |value: &str| Variables(&|_| Some(value.into())).flag("SWITCH");
        for value in ["1", "True", " ON ", "\"yes\""] {
            assert_eq!(flag(value).unwrap(), Some(true));
        }
        for value in ["0", "FALSE", "off", "no"] {
            assert_eq!(flag(value).unwrap(), Some(false));
        }
        assert_eq!(flag(" ").unwrap(), None);
        assert!(flag("2").unwrap_err().to_string().starts_with("SWITCH: expected 1, true"));
    }

    #[test]
    fn a_value_that_is_not_text_is_an_error() {
        let error = Variables(&|_| Some(OsString::from_vec(vec![0xff]))).text("NAME").unwrap_err();
        assert_eq!(error.to_string(), "NAME: is not UTF-8");
    }
}
