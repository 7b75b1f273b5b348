//! A loaded module: the names in its source, and its copies of the variables.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use hip_sys::hipError_t as E;

use super::globals;
use crate::base::sync::lock;
use crate::compiler;
use crate::memory::{self, Kind};

#[derive(Debug)]
pub(crate) struct Module {
    pub(crate) device: usize,
    /// `None` for a real code object, which is taken to hold whatever is registered.
    pub(crate) code: Option<String>,
    /// Address and size by name; made on first use.
    pub(crate) globals: Mutex<BTreeMap<String, (usize, usize)>>,
    pub(crate) unloaded: AtomicBool,
}

impl Module {
    pub(crate) fn holds(&self, name: &str) -> bool {
        self.code.as_ref().is_none_or(|code| compiler::mentions(code, name))
    }

    pub(crate) fn global(&self, name: &str) -> Result<(usize, usize), E> {
        let mut globals = lock(&self.globals);
        if let Some(&global) = globals.get(name) {
            return Ok(global);
        }
        let value = self.look_up(name, globals::initial_value, "register_global")?;
        let address = memory::allocate(Kind::Global, self.device, value.len(), &value);
        let global = (address.ok_or(E::hipErrorOutOfMemory)?, value.len());
        globals.insert(name.to_owned(), global);
        Ok(global)
    }

    pub(crate) fn look_up<T>(
        &self,
        name: &str,
        registered: fn(&str) -> Option<T>,
        how: &str,
    ) -> Result<T, E> {
        if !self.holds(name) {
            log::warn!("{name:?} is not in the module's source");
            return Err(E::hipErrorNotFound);
        }
        registered(name).ok_or(E::hipErrorNotFound).inspect_err(|_| {
            log::warn!("the emulator runs no device code: supply {name:?} with emulator::{how}");
        })
    }
}
