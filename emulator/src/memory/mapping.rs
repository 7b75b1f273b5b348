//! The host memory behind allocations: ranges of one sparse, anonymous file, so that pages cost
//! nothing until they are touched and other processes can map them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Mutex;

use crate::base::sync::lock;

/// A multiple of every page size in use.
pub(crate) const GRANULE: usize = 64 << 10;

/// The file, and how much of it has been handed out. Ranges are never reused.
static ARENA: Mutex<Option<(File, u64)>> = Mutex::new(None);

/// Where another process finds a mapping.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileLocation {
    pub(crate) process: u32,
    pub(crate) descriptor: i32,
    pub(crate) offset: u64,
}

#[derive(Debug)]
pub(crate) struct Mapping {
    pub(crate) address: usize,
    /// More than was asked for, so that a small overrun never lands in a neighbour.
    pub(crate) len: usize,
    pub(crate) location: FileLocation,
}

impl Mapping {
    pub(crate) fn new(size: usize) -> io::Result<Self> {
        let len = padded(size)?;
        let mut arena = lock(&ARENA);
        let (file, used) = match &mut *arena {
            Some(arena) => arena,
            empty => empty.insert((anonymous_file()?, 0)),
        };
        let location = FileLocation {
            process: std::process::id(),
            descriptor: file.as_raw_fd(),
            offset: *used,
        };
        let end = used.saturating_add(len as u64);
        file.set_len(end)?;
        let mapping = Self::map(file, location, len)?;
        *used = end;
        Ok(mapping)
    }

    /// Maps memory of another process.
    pub(crate) fn open(location: FileLocation, size: usize) -> io::Result<Self> {
        let path = format!("/proc/{}/fd/{}", location.process, location.descriptor);
        let len = padded(size)?;
        // The numbers come from outside, and must not make us write to some other file.
        if !std::fs::read_link(&path)?.to_string_lossy().contains("memfd:hip-emulator") {
            return Err(io::ErrorKind::NotFound.into());
        }
        let file = File::options().read(true).write(true).open(path)?;
        if location.offset.saturating_add(len as u64) > file.metadata()?.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Self::map(&file, location, len)
    }

    fn map(file: &File, location: FileLocation, len: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE;
        let offset = location.offset.try_into().map_err(io::Error::other)?;
        // SAFETY: the kernel picks the address, so no existing mapping is replaced.
        let address = unsafe {
            libc::mmap(std::ptr::null_mut(), len, access, flags, file.as_raw_fd(), offset)
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { address: address as usize, len, location })
    }

    /// Gives the pages back to the system. The addresses stay valid, and read as zero.
    pub(crate) fn discard(&self) {
        self.discard_part(0..self.len);
    }

    /// The same for some whole pages of it.
    pub(crate) fn discard_part(&self, bytes: Range<usize>) {
        if self.location.process == std::process::id() && bytes.end <= self.len {
            let start = (self.address + bytes.start) as *mut _;
            // SAFETY: the range lies in this mapping, and its contents have been freed.
            unsafe { libc::madvise(start, bytes.len(), libc::MADV_REMOVE) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, and every access holds its allocation alive.
        unsafe { libc::munmap(self.address as *mut _, self.len) };
    }
}

/// Whether the process has memory at all of these addresses.
pub(crate) fn is_mapped(address: usize, len: usize) -> bool {
    // SAFETY: `sysconf` has no preconditions.
    let skew = address % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (start, len) = ((address - skew) as *mut _, len.saturating_add(skew));
    // SAFETY: an asynchronous `msync` changes nothing, and fails on a range with holes.
    address != 0 && unsafe { libc::msync(start, len, libc::MS_ASYNC) } == 0
}

fn padded(size: usize) -> io::Result<usize> {
    let len = size.checked_next_multiple_of(GRANULE).and_then(|len| len.checked_add(GRANULE));
    len.ok_or_else(|| io::ErrorKind::OutOfMemory.into())
}

fn anonymous_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"hip-emulator".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}
