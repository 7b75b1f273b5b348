//! Named ranges for profilers, through ROCTx or NVTX.
//!
//! Collectives, and all else that goes through [`ext::submit`](crate::ext::submit), get a range with
//! their name. Without a profiler nothing is loaded, and a range does not even format its name.
//!
//! ```
//! for layer in 0..4 {
//!     let _range = hip::profile::range(format_args!("layer {layer}"));
//!     // ...
//! }
//! ```
//!
//! A profiler is recognised by the variable that it sets for the program:
//!
//! | variable | set by | library |
//! | --- | --- | --- |
//! | `HIP_RS_PROFILER_LIBRARY` | you | that file, which has the functions of ROCTx or NVTX |
//! | `ROCP_TOOL_LIBRARIES` | `rocprofv3` | `librocprofiler-sdk-roctx` |
//! | `HSA_TOOLS_LIB` | `rocprof` | `libroctx64` |
//! | `NVTX_INJECTION64_PATH` | Nsight Systems and Compute | `libnvtx3interop` or `libnvToolsExt` |

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::sync::LazyLock;

use amdhip_settings::variable;

use crate::base::process;

const LIBRARY_VARIABLE: &str = "HIP_RS_PROFILER_LIBRARY";

const PROFILERS: [(&str, &[&str]); 3] = [
    ("ROCP_TOOL_LIBRARIES", &["librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0"]),
    ("HSA_TOOLS_LIB", &["libroctx64.so.4"]),
    ("NVTX_INJECTION64_PATH", &["libnvtx3interop.so.1", "libnvToolsExt.so.1"]),
];

const SYMBOLS: [[&CStr; 2]; 2] =
    [[c"roctxRangePushA", c"roctxRangePop"], [c"nvtxRangePushA", c"nvtxRangePop"]];

static PROFILER: LazyLock<Option<Profiler>> = LazyLock::new(Profiler::find);

type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;

struct Profiler {
    push: Push,
    pop: Pop,
}

impl Profiler {
    fn find() -> Option<Self> {
        let files: Vec<_> = match variable(LIBRARY_VARIABLE) {
            Some(file) => vec![file],
            None => (PROFILERS.iter().filter(|(name, _)| variable(name).is_some()))
                .flat_map(|(_, files)| files.iter().map(|&file| file.to_owned()))
                .collect(),
        };
        let found = files.iter().find_map(|file| Self::load(file));
        if found.is_none() && !files.is_empty() {
            log::warn!(
                "ranges are not shown, since none of {files:?} loads as ROCTx or NVTX; \
                 {LIBRARY_VARIABLE} names another file"
            );
        }
        found
    }

    fn load(file: &str) -> Option<Self> {
        let file = CString::new(file).ok()?;
        // SAFETY: the user has chosen this profiler, whose library is never unloaded. The symbols of
        // both interfaces have these signatures.
        unsafe {
            let library =
                Some(libc::dlopen(file.as_ptr(), libc::RTLD_NOW)).filter(|it| !it.is_null())?;
            let symbols =
                SYMBOLS.map(|names| names.map(|name| libc::dlsym(library, name.as_ptr())));
            let [push, pop] = symbols.into_iter().find(|all| all.iter().all(|it| !it.is_null()))?;
            let push = std::mem::transmute::<*mut c_void, Push>(push);
            Some(Self { push, pop: std::mem::transmute::<*mut c_void, Pop>(pop) })
        }
    }

    #[cold]
    fn begin(&self, name: &dyn Display) -> Option<Pop> {
        let name = CString::new(name.to_string().replace('\0', "\\0")).ok()?;
        // SAFETY: the name is a C string, which the library copies.
        process::is_running().then(|| unsafe { (self.push)(name.as_ptr()) }).map(|_depth| self.pop)
    }
}

/// Begins a range on this thread, which ends when the result is dropped. Ranges nest, so drop them in
/// the reverse order. A range covers the calls that enqueue work, not the time that the work takes.
#[inline]
#[doc(alias("roctxRangePush", "roctxRangePop", "nvtxRangePush", "nvtxRangePop"))]
pub fn range(name: impl Display) -> Range {
    let pop = PROFILER.as_ref().and_then(|profiler| profiler.begin(&name));
    Range { pop, thread: PhantomData }
}

/// Whether ranges reach a profiler.
#[doc(hidden)]
pub fn is_active() -> bool {
    PROFILER.is_some()
}

/// An open [`range`].
#[must_use = "the range ends when this is dropped"]
pub struct Range {
    pop: Option<Pop>,
    thread: PhantomData<*const ()>,
}

impl Drop for Range {
    #[inline]
    fn drop(&mut self) {
        if let Some(pop) = self.pop.filter(|_| process::is_running()) {
            // SAFETY: it has no preconditions.
            unsafe { pop() };
        }
    }
}

impl fmt::Debug for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Range").finish_non_exhaustive()
    }
}
