//! Reading a device's attributes and properties from the driver.

use std::ffi::c_int;

use hip_sys::{compat, hipDeviceAttribute_t, hipError_t};

use super::{Attribute, Context, Properties, ffi, padded_text};
use crate::base::{Error, Result};

impl Context {
    pub(crate) fn attribute(&self, attribute: Attribute) -> Result<usize> {
        self.raw_attribute(attribute.raw())
    }

    /// Fails with `Unsupported` unless the device has the feature that `attribute` stands for.
    pub(crate) fn require(&self, attribute: Attribute, feature: &'static str) -> Result<()> {
        if self.attribute(attribute)? != 0 {
            return Ok(());
        }
        let needs = format!("a device with Attribute::{attribute:?}");
        let found = format!("device {} of {} without it", self.ordinal, self.driver.describe());
        Err(Error::unsupported(feature, needs, found))
    }

    /// Turns the driver's own "not supported" into `Unsupported`, and leaves other errors alone.
    pub(crate) fn explain_refusal(&self, feature: &'static str, error: Error) -> Error {
        if !error.has_code(hipError_t::hipErrorNotSupported) {
            return error;
        }
        Error::unsupported(feature, "a runtime and a device that have it", self.driver.describe())
            .with_note(error.to_string())
    }

    fn raw_attribute(&self, attribute: hipDeviceAttribute_t) -> Result<usize> {
        let mut value: c_int = 0;
        // SAFETY: the output is a live local.
        unsafe { ffi!(self, hipDeviceGetAttribute(&raw mut value, attribute, self.raw())) }?;
        // HIP stores some unsigned limits in this signed output.
        Ok(value.cast_unsigned() as usize)
    }

    #[inline]
    pub(crate) fn properties(&self) -> Result<&Properties> {
        self.properties.get_or_try_init(|| self.read_properties())
    }

    fn read_properties(&self) -> Result<Properties> {
        use Attribute as A;
        let (name, target, total_memory) = self.read_identity()?;
        let axes = |[x, y, z]: [A; 3]| {
            Ok::<_, Error>([self.attribute(x)?, self.attribute(y)?, self.attribute(z)?])
        };
        // Older HIP does not know this attribute, and has no larger limit to opt in to.
        let opt_in = if self.driver.compat.hipRsFuncSetMaxDynamicSharedBytes.is_some() {
            self.raw_attribute(hipDeviceAttribute_t::hipDeviceAttributeSharedMemPerBlockOptin)?
        } else {
            0
        };
        Ok(Properties {
            name,
            target,
            total_memory,
            multiprocessor_count: self.attribute(A::MultiprocessorCount)?,
            warp_size: self.attribute(A::WarpSize)?,
            max_threads_per_block: self.attribute(A::MaxThreadsPerBlock)?,
            max_block: axes([A::MaxBlockDimX, A::MaxBlockDimY, A::MaxBlockDimZ])?,
            max_grid: axes([A::MaxGridDimX, A::MaxGridDimY, A::MaxGridDimZ])?,
            max_shared_memory_per_block: self.attribute(A::MaxSharedMemoryPerBlock)?.max(opt_in),
            integrated: self.attribute(A::Integrated)? != 0,
        })
    }

    /// Returns the name, target and memory size. Each symbol fills its own layout. We use the
    /// unversioned symbol only on HIP 5, since on a later runtime its layout is unknown.
    fn read_identity(&self) -> Result<(String, String, usize)> {
        macro_rules! read {
            ($function:expr, $name:literal, $layout:ty) => {{
                let mut raw = <$layout>::default();
                // SAFETY: the output is a live local with the layout that this symbol fills.
                self.check($name, unsafe { $function(&raw mut raw, self.raw()) })?;
                Ok((padded_text(&raw.name), padded_text(&raw.gcnArchName), raw.totalGlobalMem))
            }};
        }
        let table = &self.driver.compat;
        match (table.hipGetDevicePropertiesR0600, table.hipGetDevicePropertiesR0000) {
            (Some(current), _) => {
                read!(current, "hipGetDevicePropertiesR0600", compat::DevicePropertiesR0600)
            }
            (None, Some(old)) if self.workarounds.has_old_properties => {
                read!(old, "hipGetDeviceProperties", compat::DevicePropertiesR0000)
            }
            _ => Err(Error::unsupported(
                "hipGetDevicePropertiesR0600",
                "a runtime with the device properties of HIP 5, 6 or 7",
                self.driver.describe(),
            )),
        }
    }
}
