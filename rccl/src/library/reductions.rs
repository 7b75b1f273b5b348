//! Which types a library can reduce, and its codes for them.

use hip::{Backend, DType, Device, Error, Result, Version};
use rccl_sys::{compat, ncclDataType_t};

use super::{Feature, Library};
use crate::reduce_op::ReduceOp;

impl Library {
    /// Whether this library can reduce `dtype` on `device`. Every type can be moved.
    pub fn can_reduce(&self, dtype: DType, device: &Device) -> bool {
        self.reducible(dtype, device).is_ok()
    }

    /// Whether it can also apply [`ReduceOp::PreMulSum`] to that type, with this many ranks.
    pub fn can_scale(&self, dtype: DType, device: &Device, ranks: usize) -> bool {
        self.supports(Feature::PreMulSum)
            && self.can_reduce(dtype, device)
            && (ranks > 1 || self.scales_alone(dtype))
    }

    /// NCCL is built without its kernel that scales the 8-bit floats of one rank.
    fn scales_alone(&self, dtype: DType) -> bool {
        !matches!(dtype, DType::F8E4M3 | DType::F8E5M2) || self.runtime.backend() != Backend::Nvidia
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
    #[inline]
    pub(crate) fn for_one_rank(&self, op: ReduceOp, dtype: DType) -> Result<ReduceOp> {
        match op {
            ReduceOp::Avg | ReduceOp::PreMulSum(1.0) => Ok(ReduceOp::Sum),
            ReduceOp::PreMulSum(_) if !self.scales_alone(dtype) => {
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
