//! The one error type of `hip` and `rccl`.

mod kind;

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use kind::{CaptureRule, CaptureStart, ErrorKind};

/// The result of a call in `hip` or `rccl`.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a matchable [`kind`](Self::kind) and notes that say what to try.
///
/// `Debug` prints the same text as `Display`, so that `unwrap` and `fn main() -> Result<()>` are
/// readable. Use `{:#?}` for the structure.
#[derive(Clone)]
#[doc(alias(
    "hipError_t",
    "cudaError_t",
    "CUresult",
    "ncclResult_t",
    "hipGetLastError",
    "cudaGetLastError",
    "hipGetErrorString",
    "cudaGetErrorString",
    "ncclGetErrorString",
    "ncclGetLastError",
    "DriverError"
))]
pub struct Error(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    kind: ErrorKind,
    notes: Vec<String>,
    attachments: Vec<Arc<dyn Any + Send + Sync>>,
    /// What failed work reports from now on, in place of this.
    restated: OnceLock<Error>,
}

// An error is immutable, and its attachment is reachable only by shared reference.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl Error {
    /// The cause, with its details.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Context and remedies, as displayed below the cause.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.0.notes.iter().map(String::as_str)
    }

    /// The attached `T`, if there is one. `rccl` attaches its flight record and verdict to a timeout.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.0.attachments.iter().rev().find_map(|value| value.downcast_ref())
    }

    /// Adds a line of context or advice.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.parts_mut().notes.push(note.into());
        self
    }

    /// Attaches a value for [`attachment`](Self::attachment), in place of any earlier one.
    #[must_use]
    pub fn with_attachment(mut self, value: impl Any + Send + Sync) -> Self {
        self.parts_mut().attachments = vec![Arc::new(value)];
        self
    }

    /// Like [`with_attachment`](Self::with_attachment), but keeps the earlier ones of other types.
    #[must_use]
    #[doc(hidden)]
    pub fn and_attachment(mut self, value: impl Any + Send + Sync) -> Self {
        self.parts_mut().attachments.push(Arc::new(value));
        self
    }

    /// Fills in the rank, for the kinds that have one.
    #[must_use]
    pub fn with_rank(mut self, own_rank: usize) -> Self {
        if let ErrorKind::Timeout { rank, .. }
        | ErrorKind::Aborted { rank, .. }
        | ErrorKind::Library { rank, .. } = &mut self.parts_mut().kind
        {
            *rank = Some(own_rank);
        }
        self
    }

    /// A changed copy is another error, so the original's restatement does not apply to it.
    fn parts_mut(&mut self) -> &mut Parts {
        let parts = Arc::make_mut(&mut self.0);
        parts.restated.take();
        parts
    }
}

/// Constructors, for libraries built on [`ext`](crate::ext).
impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind) -> Self {
        Self(Arc::new(Parts {
            kind,
            notes: Vec::new(),
            attachments: Vec::new(),
            restated: OnceLock::new(),
        }))
    }

    /// An [`ErrorKind::Timeout`].
    pub fn timeout(operation: impl Into<String>, after: Duration) -> Self {
        let operation = operation.into();
        Self::new(ErrorKind::Timeout { operation, after, rank: None, is_early: false })
    }

    /// An [`ErrorKind::Timeout`] for a wait that was given `after`, but could never finish.
    #[doc(hidden)]
    pub fn early_timeout(operation: impl Into<String>, after: Duration) -> Self {
        let operation = operation.into();
        Self::new(ErrorKind::Timeout { operation, after, rank: None, is_early: true })
    }

    /// An [`ErrorKind::Aborted`].
    pub fn aborted(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::Aborted { reason: reason.into(), rank: None })
    }

    /// An [`ErrorKind::Unsupported`].
    pub fn unsupported(
        symbol: &'static str,
        needs: impl Into<String>,
        found: impl Into<String>,
    ) -> Self {
        Self::new(ErrorKind::Unsupported { symbol, needs: needs.into(), found: found.into() })
    }

    /// An [`ErrorKind::OutOfMemory`].
    pub fn out_of_memory(requested: usize, device: Option<usize>) -> Self {
        Self::new(ErrorKind::OutOfMemory { requested, device })
    }

    /// An [`ErrorKind::InvalidArgument`].
    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument { message: message.into() })
    }

    /// An [`ErrorKind::InvalidState`].
    pub fn invalid_state(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidState { message: message.into() })
    }

    /// An [`ErrorKind::InvalidSetting`].
    pub fn invalid_setting(variable: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidSetting { variable: variable.into(), problem: problem.into() })
    }

    /// An [`ErrorKind::Library`].
    pub fn library(
        function: &'static str,
        code: i32,
        message: impl Into<String>,
        device: Option<usize>,
    ) -> Self {
        Self::new(ErrorKind::Library {
            function,
            code,
            message: message.into(),
            device,
            rank: None,
        })
    }

    /// An [`ErrorKind::Load`].
    pub fn load(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Load { message: message.into() })
    }

    /// An [`ErrorKind::Mismatch`].
    pub fn mismatch(ranks: Vec<usize>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Mismatch { ranks, message: message.into() })
    }

    /// An [`ErrorKind::Io`]. `attempt` reads like "cannot open /path".
    pub fn io(attempt: impl fmt::Display, cause: &std::io::Error) -> Self {
        Self::new(ErrorKind::Io { kind: cause.kind(), message: format!("{attempt}: {cause}") })
    }

    /// Gives the failure another kind, for all work that has failed with this very error. Clones that
    /// have been returned already do not change.
    pub(crate) fn restate(&self, kind: &ErrorKind) {
        let mut restated = Parts { kind: kind.clone(), ..Parts::clone(&self.0) };
        restated.notes.insert(0, format!("it had failed before that: {}", self.kind()));
        self.0.restated.get_or_init(|| Self(Arc::new(restated)));
    }

    pub(crate) fn as_restated(&self) -> &Self {
        self.0.restated.get().unwrap_or(self)
    }

    /// Whether a HIP function returned this status.
    pub(crate) fn has_code(&self, status: hip_sys::hipError_t) -> bool {
        matches!(self.kind(), ErrorKind::Library { function, code, .. } if function.starts_with("hip") && code.cast_unsigned() == status.0)
    }

    pub(crate) fn invalid_code(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidCode { message: message.into() })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind())?;
        self.notes().flat_map(str::lines).try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            return fmt::Display::fmt(self, f);
        }
        f.debug_struct("Error")
            .field("kind", &self.0.kind)
            .field("notes", &self.0.notes)
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Error {}

impl From<hip_sys::LoadError> for Error {
    fn from(error: hip_sys::LoadError) -> Self {
        Self::load(error.to_string())
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_changed_copy_of_a_restated_error_stands_for_itself() {
        let original = Error::early_timeout("a call", Duration::ZERO);
        original.restate(Error::aborted("on purpose").kind());
        let copy = original.clone().with_rank(1).with_note("of another communicator");
        assert_eq!(copy.as_restated().to_string(), copy.to_string());
        assert!(matches!(original.as_restated().kind(), ErrorKind::Aborted { .. }));
    }
}
