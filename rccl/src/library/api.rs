//! Calling the library's C functions, and turning their status codes into errors.

use std::ptr;

use hip::{Error, Result};
use rccl_sys::{Functions, compat, ncclResult_t};

use super::last_message::{self, LastMessage};
use super::loaded::Library;

/// A function table, and the device that errors from it name. It is the first argument of `ffi!`.
pub(crate) struct Api<'a, Table = Functions> {
    library: &'a Library,
    table: &'a Table,
    device: Option<usize>,
}

impl<'a, Table> Api<'a, Table> {
    #[inline]
    pub(crate) fn functions(&self) -> &'a Table {
        self.table
    }

    #[inline(always)]
    pub(crate) fn check(&self, function: &'static str, status: ncclResult_t) -> Result<()> {
        self.library.check(function, status, self.device)
    }

    #[inline]
    pub(crate) fn missing(&self, symbol: &'static str) -> Error {
        self.library.missing(symbol)
    }

    /// The table of the functions that older headers do not declare.
    pub(crate) fn compat(&self) -> Api<'a, compat::Functions> {
        Api { library: self.library, table: &self.library.compat, device: self.device }
    }
}

impl Library {
    /// The main function table, for calls that concern the device with this ordinal.
    #[inline]
    pub(crate) fn api(&self, device: Option<usize>) -> Api<'_> {
        Api { library: self, table: &self.functions, device }
    }

    /// Turns the status of a raw call into an error that has the versions in use, likely remedies,
    /// and the library's own last message, unless that is left over from an earlier call. `device` is
    /// the ordinal that the call was for.
    #[inline(always)]
    pub fn check(
        &self,
        function: &'static str,
        status: ncclResult_t,
        device: Option<usize>,
    ) -> Result<()> {
        if status == ncclResult_t::ncclSuccess {
            if LastMessage::is_setup(function) {
                self.last_message.is_about(&self.read_last_message(), None);
            }
            Ok(())
        } else {
            Err(self.error(function, status, device))
        }
    }

    #[cold]
    fn error(&self, function: &'static str, status: ncclResult_t, device: Option<usize>) -> Error {
        let describe = self.functions.ncclGetErrorString;
        // SAFETY: it returns null or a static C string.
        let description = describe.map(|describe| unsafe { last_message::read(describe(status)) });
        let last = Some(self.read_last_message())
            .filter(|text| self.last_message.is_about(text, Some((function, status))))
            .map(|text| format!("the library's last message: {text}"));
        let versions = format!("with {self} on {}", self.runtime);
        let visibility = hip::Device::count()
            .is_ok_and(|count| count == 0)
            .then(|| format!("no GPU is visible ({})", hip::ext::describe_visibility()));
        let general = "NCCL_DEBUG=INFO shows more, and `rccl doctor` checks the machine";
        let notes = last
            .into_iter()
            .chain(visibility)
            .chain([versions])
            .chain(remedy(status).into_iter().chain([general]).map(str::to_owned));
        notes.fold(
            Error::library(
                function,
                status.0.cast_signed(),
                description.unwrap_or_default(),
                device,
            ),
            Error::with_note,
        )
    }

    fn read_last_message(&self) -> String {
        // SAFETY: it returns null or a static buffer that ends in a NUL, and looks at no communicator.
        let read = |last: unsafe extern "C" fn(_) -> _| unsafe {
            last_message::read(last(ptr::null_mut()))
        };
        self.functions.ncclGetLastError.map(read).unwrap_or_default()
    }

    #[cold]
    pub(super) fn missing(&self, symbol: &'static str) -> Error {
        Error::unsupported(symbol, "a library that exports it", self.to_string())
    }
}

fn remedy(status: ncclResult_t) -> Option<&'static str> {
    Some(match status {
        ncclResult_t::ncclUnhandledCudaError => {
            "a GPU runtime call failed inside the library; common causes are no access to /dev/kfd, too little free \
             device memory, the wrong IPC mode (try HSA_ENABLE_IPC_MODE_LEGACY=0, and also =1), and broken \
             peer-to-peer (try iommu=pt, or NCCL_P2P_DISABLE=1)"
        }
        ncclResult_t::ncclSystemError => {
            "a system call failed inside the library; check the size of /dev/shm, `ulimit -l`, and that \
             NCCL_SOCKET_IFNAME names an interface that all ranks can reach"
        }
        ncclResult_t::ncclInvalidUsage => {
            "check that no two ranks share a GPU, and that all ranks agree on the size and the id"
        }
        compat::ncclRemoteError => {
            "another rank has exited, or the network to it is down; look at that rank's output first"
        }
        _ => return None,
    })
}
