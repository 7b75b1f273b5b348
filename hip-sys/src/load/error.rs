//! Why a library could not be loaded.

use std::fmt;
use std::path::PathBuf;

/// Why a library could not be loaded. The message lists each place tried and why it failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// No candidate could be loaded.
    #[non_exhaustive]
    NotFound {
        /// The library that was wanted, such as `HIP`.
        library: &'static str,
        /// Each place tried, in order.
        attempts: Vec<Attempt>,
        /// What the user can do about it.
        advice: String,
    },
    /// The process holds, or would come to hold, several copies of a library that must be alone.
    #[non_exhaustive]
    Conflict {
        /// The library of which there are several copies.
        library: &'static str,
        /// The files.
        copies: Vec<PathBuf>,
        /// How it came about.
        cause: String,
    },
}

/// One place where a library was looked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// A file, a folder, or a bare name that was given to the system's loader.
    pub place: PathBuf,
    /// Why it failed.
    pub reason: String,
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound { library, attempts, advice } => {
                writeln!(formatter, "cannot load {library}; tried:")?;
                for Attempt { place, reason } in attempts {
                    writeln!(formatter, "  {}: {reason}", place.display())?;
                }
                formatter.write_str(advice)
            }
            Self::Conflict { library, copies, cause } => {
                writeln!(formatter, "a process can use only one copy of {library}, but {cause}:")?;
                for copy in copies {
                    writeln!(formatter, "  {}", copy.display())?;
                }
                formatter.write_str("Make every part of the program use the same installation.")
            }
        }
    }
}

impl std::error::Error for LoadError {}
