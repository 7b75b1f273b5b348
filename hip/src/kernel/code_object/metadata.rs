//! What an AMD code object says about its kernels.

use std::collections::HashMap;

use super::msgpack::{Document, expected};
use super::{check_limit, damaged};
use crate::base::Result;

const MAX_NOTE_BYTES: u64 = 256 << 20;
const MAX_ARGUMENT_BYTES: u64 = 1 << 20;

/// The kernels of an image. It is empty for formats that carry no AMD metadata in the clear.
#[derive(Debug, Default)]
pub(crate) struct Metadata {
    kernels: HashMap<String, KernelInfo>,
    target: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct KernelInfo {
    /// The parameters in the source, without those that the runtime fills in.
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) max_threads_per_block: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Parameter {
    pub(crate) size: usize,
    /// False for a structure, even one that holds only a pointer.
    pub(crate) is_pointer: bool,
}

impl Metadata {
    /// Looks a kernel up by the name that `hipModuleGetFunction` takes.
    pub(crate) fn kernel(&self, name: &str) -> Option<&KernelInfo> {
        self.kernels.get(name)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.kernels.keys().map(String::as_str)
    }

    pub(crate) fn is_present(&self) -> bool {
        self.target.is_some()
    }

    pub(super) fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// A code object linked from several files has a note for each.
    pub(super) fn add_note(&mut self, note: &[u8]) -> Result<()> {
        check_limit("the kernel metadata's size in bytes", note.len() as u64, MAX_NOTE_BYTES)?;
        Document(note).map(|document, key| match key {
            "amdhsa.target" => document.string().map(|id| self.target = Some(id.to_owned())),
            "amdhsa.kernels" => document.array(|document| self.add_kernel(document)),
            _ => document.skip(),
        })
    }

    fn add_kernel(&mut self, document: &mut Document<'_>) -> Result<()> {
        let mut kernel = KernelInfo::default();
        let (mut name, mut segment_size, mut arguments_end) = (None, None, 0);
        document.map(|document, key| match key {
            ".name" => document.string().map(|text| name = Some(text)),
            ".kernarg_segment_size" => document.number().map(|size| segment_size = Some(size)),
            ".max_flat_workgroup_size" => {
                document.number().map(|n| kernel.max_threads_per_block = (n != 0).then_some(n))
            }
            ".args" => document.array(|document| {
                let (parameter, end) = read_argument(document)?;
                kernel.parameters.extend(parameter);
                arguments_end = end.max(arguments_end);
                Ok(())
            }),
            _ => document.skip(),
        })?;

        let name = name.ok_or_else(|| expected("a kernel's name"))?;
        // The runtime copies each argument to its offset in a buffer of this size.
        if let Some(size) = segment_size.filter(|&size| arguments_end > u64::from(size)) {
            return Err(damaged(format_args!(
                "the arguments of kernel {name:?} end at byte {arguments_end} of {size}"
            )));
        }
        match self.kernels.insert(name.to_owned(), kernel) {
            Some(earlier) if earlier != self.kernels[name] => {
                Err(damaged(format_args!("kernel {name:?} is described in two different ways")))
            }
            _ => Ok(()),
        }
    }
}

/// The parameter, unless it is hidden, and the offset at which the argument ends.
fn read_argument(document: &mut Document<'_>) -> Result<(Option<Parameter>, u64)> {
    let (mut size, mut offset, mut kind) = (None, 0, None);
    document.map(|document, key| match key {
        ".size" => document.number().map(|value| size = Some(value)),
        ".offset" => document.number().map(|value| offset = value),
        ".value_kind" => document.string().map(|value| kind = Some(value)),
        _ => document.skip(),
    })?;
    let (size, kind) = size.zip(kind).ok_or_else(|| expected("an argument's size or kind"))?;
    let end = u64::from(offset) + u64::from(size);
    check_limit("the size in bytes of a kernel's arguments", end, MAX_ARGUMENT_BYTES)?;
    let parameter = Parameter { size: size as usize, is_pointer: kind == "global_buffer" };
    Ok(((!kind.starts_with("hidden_")).then_some(parameter), end))
}
