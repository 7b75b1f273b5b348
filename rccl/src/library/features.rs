//! What a library may lack, and asking beforehand.

use std::ffi::CStr;
use std::fmt;

use hip::{Backend, DType, Device, Error, Result, Version};
use rccl_sys::{compat, ncclDataType_t};

use super::Library;
use crate::reduce_op::ReduceOp;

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

    /// Whether this library can reduce `dtype` on `device`. Every type can be moved.
    pub fn can_reduce(&self, dtype: DType, device: &Device) -> bool {
        self.reducible(dtype, device).is_ok()
    }

    #[inline]
    pub(crate) fn reducible(&self, dtype: DType, device: &Device) -> Result<ncclDataType_t> {
        Ok(match dtype {
            DType::I8 => ncclDataType_t::ncclInt8,
            DType::U8 => ncclDataType_t::ncclUint8,
            DType::I32 => ncclDataType_t::ncclInt32,
            DType::U32 => ncclDataType_t::ncclUint32,
            DType::I64 => ncclDataType_t::ncclInt64,
            DType::U64 => ncclDataType_t::ncclUint64,
            DType::F16 => ncclDataType_t::ncclFloat16,
            DType::BF16 => ncclDataType_t::ncclBfloat16,
            DType::F32 => ncclDataType_t::ncclFloat32,
            DType::F64 => ncclDataType_t::ncclFloat64,
            DType::F8E4M3 | DType::F8E4M3Fnuz => {
                self.check_fp8(dtype, device).map(|()| compat::ncclFloat8e4m3)?
            }
            DType::F8E5M2 | DType::F8E5M2Fnuz => {
                self.check_fp8(dtype, device).map(|()| compat::ncclFloat8e5m2)?
            }
            _ => {
                return Err(Error::unsupported(
                    "reducing this type",
                    "a float, or an integer of 8, 32 or 64 bits",
                    dtype.to_string(),
                ));
            }
        })
    }

    /// What to ask for in place of `op` when there are no peers.
    ///
    /// NCCL is built without its kernel that scales the 8-bit floats of one rank.
    #[inline]
    pub(crate) fn for_one_rank(&self, op: ReduceOp, dtype: DType) -> Result<ReduceOp> {
        match op {
            ReduceOp::Avg | ReduceOp::PreMulSum(1.0) => Ok(ReduceOp::Sum),
            ReduceOp::PreMulSum(_)
                if matches!(dtype, DType::F8E4M3 | DType::F8E5M2)
                    && self.runtime.backend() == Backend::Nvidia =>
            {
                let found = format!("one rank, with {self}");
                Err(Error::unsupported("scaling 8-bit floats", "two ranks or more", found))
            }
            _ => Ok(op),
        }
    }

    /// The library has one code for both families, and reads it as the device does.
    fn check_fp8(&self, dtype: DType, device: &Device) -> Result<()> {
        let architecture = device.architecture()?;
        let wanted =
            if matches!(dtype, DType::F8E4M3 | DType::F8E5M2) { Fp8::Ocp } else { Fp8::Fnuz };
        if reduced_fp8(architecture, self.version) == Some(wanted) {
            return Ok(());
        }
        let needs = match wanted {
            Fp8::Ocp => "gfx950 or gfx12 with RCCL 2.26, or sm_90 with NCCL 2.24, or later",
            Fp8::Fnuz => "an AMD GPU before gfx950 and gfx12, with RCCL 2.20.5 or later",
        };
        Err(Error::unsupported(
            "reducing this 8-bit float",
            needs,
            format!("{dtype} on {architecture} with {self}"),
        ))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fp8 {
    Ocp,
    Fnuz,
}

/// The family that both the device and the library use, if they agree on one.
fn reduced_fp8(architecture: &str, library: Version) -> Option<Fp8> {
    let (family, since) = match architecture.strip_prefix("sm_") {
        Some(capability)
            if capability.trim_end_matches(char::is_alphabetic).parse::<u32>().ok()? >= 90 =>
        {
            (Fp8::Ocp, Version::new(2, 24, 0))
        }
        Some(_) => return None,
        None if architecture == "gfx950" || architecture.starts_with("gfx12") => {
            (Fp8::Ocp, Version::new(2, 26, 0))
        }
        None if ["gfx90", "gfx94", "gfx10", "gfx11"]
            .iter()
            .any(|old| architecture.starts_with(old)) =>
        {
            (Fp8::Fnuz, Version::new(2, 20, 5))
        }
        None => return None,
    };
    (library >= since).then_some(family)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fp8_is_reduced_only_where_device_and_library_agree() {
        let (old, new) = (Version::new(2, 21, 5), Version::new(2, 27, 7));
        assert_eq!(reduced_fp8("gfx942", old), Some(Fp8::Fnuz));
        assert_eq!(reduced_fp8("gfx942", Version::new(2, 18, 6)), None);
        assert_eq!(reduced_fp8("gfx950", new), Some(Fp8::Ocp));
        assert_eq!(reduced_fp8("gfx1201", old), None);
        assert_eq!(reduced_fp8("sm_100", new), Some(Fp8::Ocp));
        assert_eq!(reduced_fp8("sm_80", new), None);
        assert_eq!(reduced_fp8("gfx1300", new), None);
    }
}
