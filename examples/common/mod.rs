//! What the examples share: choosing a back end, and running code as every rank.
#![allow(dead_code, reason = "each example uses a part")]

use std::thread;

use rccl::hip::{Backend, Device, Function, Module, Runtime};
use rccl::{Communicator, Job, Result};

/// Starts on the GPUs of this machine or, if it has none, on the emulator, and says which.
pub(crate) fn start() -> Result<&'static Runtime> {
    let runtime = Runtime::builder().fall_back_to_emulator().init()?;
    println!("back end: {runtime}");
    if runtime.backend() == Backend::Emulator {
        println!("no GPU is in use: this is the emulator, with {} devices", Device::count()?);
    }
    Ok(runtime)
}

/// Runs `work` as this process's rank under a launcher, or else as one thread for each device.
pub(crate) fn on_every_rank(work: impl Fn(Communicator) -> Result<()> + Sync) -> Result<()> {
    if Job::detect()?.is_some() {
        return work(Communicator::from_env()?);
    }
    let comms = Communicator::init_all(&Device::all()?)?;
    thread::scope(|scope| {
        let ranks: Vec<_> = comms.into_iter().map(|comm| scope.spawn(|| work(comm))).collect();
        ranks.into_iter().try_for_each(|rank| rank.join().expect("a rank panicked"))
    })
}

/// Compiles `source` for `device`, and returns the kernels with these names.
pub(crate) fn kernels<const N: usize>(
    device: &Device,
    source: &str,
    names: [&str; N],
) -> Result<[Function; N]> {
    let code = device.compile(source)?;
    // SAFETY: this is the compiler's output.
    let module = unsafe { Module::load(device, &code) }?;
    let functions: Vec<_> =
        names.iter().map(|name| module.function(name)).collect::<Result<_>>()?;
    Ok(functions.try_into().expect("there is one for each name"))
}
