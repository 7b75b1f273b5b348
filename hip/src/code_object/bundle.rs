//! Clang offload bundles, which hold a code object for each of several targets.

use super::reader::{Reader, range};
use super::target::Target;
use super::{
    Format, MAX_IMAGE_BYTES, Metadata, check_elf, check_limit, damaged, elf, not_linked,
    require_amd, wrong_architecture,
};
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED_MAGIC: &[u8] = b"CCOB";

const MAX_ENTRIES: u64 = 1024;
const MAX_ID_BYTES: u64 = 256;

/// Device code in a bundle.
struct Entry<'a> {
    id: &'a str,
    code: &'a [u8],
}

impl Entry<'_> {
    fn target(&self) -> Target<'_> {
        Target::parse(self.id)
    }

    /// The runtime compiles SPIR-V for the device at hand, and here it knows the length.
    fn is_portable(&self) -> bool {
        self.id.ends_with("amdgcnspirv")
    }

    fn check(&self, architecture: &str) -> Result<Metadata> {
        match Format::of(self.code) {
            Some(Format::Intermediate(name)) => Err(not_linked(&format!("a bundle of {name}"))),
            _ => check_elf(self.code, architecture),
        }
    }

    fn blame(&self, error: Error) -> Error {
        error.with_note(format!("in the bundle entry {:?}", self.id))
    }
}

pub(super) fn check(image: &[u8], architecture: &str) -> Result<Metadata> {
    let entries = device_entries(image)?;
    if entries.is_empty() {
        return Err(Error::invalid_code("the offload bundle holds no device code"));
    }
    let targets: Vec<_> = entries.iter().map(|entry| entry.target().to_string()).collect();
    let targets = targets.join(", ");
    require_amd(&format!("an offload bundle for {targets}"), architecture)?;

    let device = Target::parse(architecture);
    let mut matches = Vec::new();
    for entry in &entries {
        let blame = |error| entry.blame(error);
        if entry.target().runs_on(device) {
            matches.push((entry.target().is_generic(), entry.check(architecture).map_err(blame)?));
        } else if entry.code.starts_with(&object::elf::ELFMAG) {
            // The runtime also opens the entries of the machine's other devices.
            elf::File::parse(entry.code).map_err(blame)?;
        }
    }
    // Like the runtime, take the first specific match, and a generic one only if there is none.
    match matches.into_iter().min_by_key(|&(is_generic, _)| is_generic) {
        Some((_, metadata)) => Ok(metadata),
        None if entries.iter().any(Entry::is_portable) => Ok(Metadata::default()),
        None => Err(wrong_architecture(&targets, architecture)),
    }
}

fn device_entries(image: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut table = Reader::new(image, MAGIC.len() as u64, "the offload bundle's table");
    let count = table.integer(8)?;
    check_limit("the number of entries in the offload bundle", count, MAX_ENTRIES)?;
    let mut entries = Vec::new();
    let mut unclaimed = image.len();
    for _ in 0..count {
        let (offset, size, id_length) = (table.integer(8)?, table.integer(8)?, table.integer(8)?);
        check_limit("the length of a bundle entry's name", id_length, MAX_ID_BYTES)?;
        let id = str::from_utf8(table.bytes(id_length)?)
            .map_err(|_| damaged("a bundle entry's name is not text"))?;
        // The runtime reads an ELF header at each offset, even that of the empty host entry.
        let what = format!("the bundle entry {id:?}");
        let code = &range(image, offset, size.max(elf::HEADER_BYTES), what)?[..size as usize];
        unclaimed = unclaimed.checked_sub(code.len()).ok_or_else(|| damaged("entries overlap"))?;
        if !id.starts_with("host-") {
            entries.push(Entry { id, code });
        }
    }
    Ok(entries)
}

/// Checks the sizes in the header. The contents are left to the runtime, which unpacks them into
/// a buffer whose length it knows.
pub(super) fn check_compressed(image: &[u8]) -> Result<()> {
    const WHAT: &str = "the compressed offload bundle";
    let mut header = Reader::new(image, COMPRESSED_MAGIC.len() as u64, WHAT);
    let (version, _method) = (header.integer(2)?, header.integer(2)?);
    let width = match version {
        2 => 4,
        3 => 8,
        // Version 1 does not record its length.
        _ => {
            return Err(Error::invalid_code(format!(
                "{WHAT} has format version {version}; only versions 2 and 3 can be checked"
            ))
            .with_note("compile it without `--offload-compress`"));
        }
    };
    let (total, unpacked) = (header.integer(width)?, header.integer(width)?);
    let _hash = header.integer(8)?;
    if total <= header.position() {
        return Err(damaged(format_args!("{WHAT} has no contents")));
    }
    range(image, 0, total, WHAT)?;
    check_limit("the offload bundle's unpacked size in bytes", unpacked, MAX_IMAGE_BYTES)
}
