//! Runs a kernel's Rust twin where device code cannot run: on the emulator, and on the stand-in
//! devices under AMD's runtime.

use std::ffi::{CString, c_void};
use std::path::Path;
use std::process::Command;
use std::{env, fs, ptr};

use rccl::hip::Pod;
use rccl::hip::emulator::{self, Ptr};

use super::kernels::KERNELS;
use crate::harness::Outcome;

/// The variable that names the library which the stand-in devices call for each kernel.
pub const FORWARDERS: &str = "NULLGPU_KERNELS";
pub const FORWARDERS_FILE: &str = "forwarders.so";

pub struct Kernel {
    pub name: &'static str,
    pub source: &'static str,
    pub register: fn(),
    /// Takes the launch's block of arguments.
    pub run_on_host: unsafe fn(&Gpu<'_>, *const c_void),
}

/// What a twin sees of its launch.
pub struct Gpu<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// `None` on stand-in devices, whose memory is the host's.
    pub emulated: Option<&'a emulator::Memory>,
}

impl Gpu<'_> {
    pub fn read<T: Pod>(&self, from: Ptr<T>, len: usize) -> Vec<T> {
        let Some(memory) = self.emulated else {
            let from = ptr::with_exposed_provenance::<T>(from.address());
            // SAFETY: whoever launched the kernel vouched that it stays within its buffers.
            return (0..len).map(|index| unsafe { from.add(index).read_volatile() }).collect();
        };
        memory.read(from, len)
    }

    pub fn write<T: Pod>(&self, to: Ptr<T>, values: &[T]) {
        let Some(memory) = self.emulated else {
            let to = ptr::with_exposed_provenance_mut::<T>(to.address());
            // SAFETY: as in `read`.
            return unsafe { to.copy_from(values.as_ptr(), values.len()) };
        };
        memory.write(to, values);
    }
}

/// Defines `KERNELS`. Each entry is device source, then a Rust function of the same name and
/// parameters that does the work of the whole grid.
macro_rules! kernels {
    ($($source:literal fn $name:ident($gpu:ident $(, $parameter:ident: $type:ty)*) $body:block)+) => {
        pub(super) const KERNELS: &[Kernel] = &[$({
            #[allow(clippy::too_many_arguments, reason = "they are the kernel's")]
            fn twin($gpu: &Gpu<'_> $(, $parameter: $type)*) $body

            #[repr(C)]
            struct Arguments { $($parameter: $type,)* }

            Kernel {
                name: stringify!($name),
                source: $source,
                register: || {
                    emulator::register_kernel(stringify!($name), |launch, ($($parameter,)*): ($($type,)*)| {
                        let gpu = Gpu { grid: launch.grid(), block: launch.block(), emulated: Some(launch) };
                        twin(&gpu $(, $parameter)*);
                    });
                },
                run_on_host: |gpu, block| {
                    // SAFETY: the runtime lays the arguments out as C does a struct.
                    let Arguments { $($parameter,)* } = unsafe { block.cast::<Arguments>().read_unaligned() };
                    twin(gpu $(, $parameter)*);
                },
            }
        }),+];
    };
}
pub(super) use kernels;

/// Builds a library with a function for each kernel that calls back into this program.
pub fn build_forwarders(folder: &Path) -> Outcome {
    let parameters = "const void *arguments, const void *grid, const void *block";
    let mut source = format!("void (*run_twin)(unsigned index, {parameters});\n");
    for (index, Kernel { name, .. }) in KERNELS.iter().enumerate() {
        let body = format!("run_twin({index}, arguments, grid, block);");
        source += &format!("void nullgpu_{name}({parameters}) {{ {body} }}\n");
    }
    fs::write(folder.join("forwarders.c"), source)?;
    let arguments = ["-shared", "-fPIC", "forwarders.c", "-o", FORWARDERS_FILE];
    let status = Command::new("cc").args(arguments).current_dir(folder).status()?;
    if status.success() { Ok(()) } else { Err(format!("cc ended with {status}").into()) }
}

pub(super) fn install() {
    type RunTwin = unsafe extern "C" fn(u32, *const c_void, &[u32; 3], &[u32; 3]);

    unsafe extern "C" fn run(
        index: u32,
        arguments: *const c_void,
        grid: &[u32; 3],
        block: &[u32; 3],
    ) {
        let gpu = Gpu { grid: *grid, block: *block, emulated: None };
        // SAFETY: the device passes the arguments of a launch of that kernel.
        unsafe { (KERNELS[index as usize].run_on_host)(&gpu, arguments) };
    }

    KERNELS.iter().for_each(|kernel| (kernel.register)());
    let Ok(path) = env::var(FORWARDERS) else { return };
    let path = CString::new(path).unwrap();
    // SAFETY: `build_forwarders` made the library, in which `run_twin` is a `RunTwin`.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "cannot load {path:?}");
        libc::dlsym(library, c"run_twin".as_ptr()).cast::<RunTwin>().write(run);
    }
}
