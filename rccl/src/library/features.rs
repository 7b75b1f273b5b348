//! What a library may lack, and asking beforehand.

use std::ffi::CStr;
use std::fmt;

use hip::{Error, Result, Version};

use super::Library;

/// Something that older libraries lack. Using it there returns
/// [`Unsupported`](hip::ErrorKind::Unsupported), and harms nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Capturing the collectives of more than one rank.
    Capture,
    /// [`ReduceOp::PreMulSum`](crate::ReduceOp::PreMulSum).
    PreMulSum,
    /// [`CommunicatorOptions::channels`](crate::CommunicatorOptions::channels).
    Channels,
    /// [`Communicator::split`](crate::Communicator::split).
    Split,
    /// [`Communicator::register`](crate::Communicator::register).
    Register,
    /// [`Communicator::alloc`](crate::Communicator::alloc).
    Allocator,
    /// [`Communicator::shrink`](crate::Communicator::shrink).
    Shrink,
    /// [`Communicator::register_window`](crate::Communicator::register_window).
    Window,
}

impl Feature {
    /// Every feature.
    pub const ALL: &'static [Self] = &[
        Self::Capture,
        Self::PreMulSum,
        Self::Channels,
        Self::Split,
        Self::Register,
        Self::Allocator,
        Self::Shrink,
        Self::Window,
    ];

    /// The symbols that it needs, and the version that first has them.
    fn symbols(self) -> (&'static [&'static CStr], &'static str) {
        match self {
            Self::Capture => (&[], "2.18.6 (ROCm 6.1)"),
            Self::PreMulSum => (&[c"ncclRedOpCreatePreMulSum", c"ncclRedOpDestroy"], "2.11"),
            Self::Channels => (&[c"ncclCommInitRankConfig"], "2.17 (ROCm 5.7)"),
            Self::Split => (&[c"ncclCommSplit"], "2.18 (ROCm 6.0)"),
            Self::Register => (&[c"ncclCommRegister", c"ncclCommDeregister"], "2.19 (ROCm 6.2)"),
            Self::Allocator => (&[c"ncclMemAlloc", c"ncclMemFree"], "2.19 (ROCm 6.2)"),
            Self::Shrink => (&[c"ncclCommShrink"], "2.27 (ROCm 7.1)"),
            Self::Window => {
                (&[c"ncclCommWindowRegister", c"ncclCommWindowDeregister"], "2.27 (ROCm 7.1)")
            }
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Capture => "graph capture",
            Self::PreMulSum => "pre-multiplied sum",
            Self::Channels => "channel limits",
            Self::Split => "split",
            Self::Register => "buffer registration",
            Self::Allocator => "library allocator",
            Self::Shrink => "shrink",
            Self::Window => "window registration",
        })
    }
}

impl Library {
    /// Whether this library has a feature.
    pub fn supports(&self, feature: Feature) -> bool {
        self.require(feature).is_ok()
    }

    /// Like [`supports`](Self::supports), but says what is missing and which version has it.
    pub fn require(&self, feature: Feature) -> Result<()> {
        let (symbols, since) = feature.symbols();
        let lacking = match feature {
            Feature::Capture if self.version < self.captures_since => {
                Some("capturing a collective")
            }
            // Earlier versions take the settings, and drop them without a word.
            Feature::Channels if self.version < Version::new(2, 17, 0) => Some("limiting channels"),
            _ => symbols
                .iter()
                .find(|symbol| !self.has_symbol(symbol))
                .and_then(|symbol| symbol.to_str().ok()),
        };
        lacking.map_or(Ok(()), |what| {
            Err(Error::unsupported(what, format!("version {since} or later"), self.to_string()))
        })
    }
}
