//! What the other kinds of memory and launch do when a driver's call is missing or fails.

use rccl::hip::emulator::Fault;
use rccl::hip::{self, Advice, ErrorKind, ImportedEvent, IpcEvent, VirtualBuffer};

use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{Kernels, assert_fails, device, settle};

type Use = fn() -> hip::Result<()>;

const USES: [(&str, Use); 14] = [
    ("hipModuleLaunchCooperativeKernel", launch),
    ("hipHostRegister", register),
    ("hipHostGetDevicePointer", register),
    ("hipMallocManaged", manage),
    ("hipMemAdvise", manage),
    ("hipMemPrefetchAsync", manage),
    ("hipMemGetAllocationGranularity", grow),
    ("hipMemAddressReserve", grow),
    ("hipMemCreate", grow),
    ("hipMemMap", grow),
    ("hipMemSetAccess", grow),
    ("hipExtMallocWithFlags", || device()?.alloc_fine_grained::<u8>(1).map(drop)),
    ("hipIpcGetEventHandle", || IpcEvent::new(&device()?).map(drop)),
    ("hipIpcOpenEventHandle", open_event),
];

pub fn groups() -> Vec<Group> {
    let missing = USES.map(|(function, call)| {
        Group::new(format!("hip::lacking::{function}"))
            .needs(Need::Emulator)
            .env("HIP_RS_EMULATOR_FAULT", format!("missing={function}"))
            .case(Case::named("it_is_unsupported", move || {
                assert_fails!(call(), Unsupported, function);
                Ok(())
            }))
    });
    let group = |name: &str| Group::new(format!("hip::lacking::{name}")).needs(Need::Emulator);
    let others = [
        group("errors").case(a_failed_call_is_named_and_leaks_nothing),
        group("hip_5")
            .env("HIP_RS_EMULATOR_HIP_VERSION", "5.7.31921")
            .case(virtual_memory_is_unsupported),
    ];
    missing.into_iter().chain(others).collect()
}

fn launch() -> hip::Result<()> {
    let stream = device()?.stream()?;
    Kernels::load(&device()?).unwrap().add_cooperatively(&stream, &stream.alloc(1)?, 1)
}

fn register() -> hip::Result<()> {
    device()?.register_host(vec![0_u8; 9]).map(drop)
}

fn manage() -> hip::Result<()> {
    let x = device()?.alloc_managed::<u8>(9)?;
    x.advise(Advice::ReadMostly(true))?;
    device()?.stream()?.prefetch(&x, &device()?)
}

fn grow() -> hip::Result<()> {
    VirtualBuffer::<u8>::new(&device()?, 8 << 20)?.resize(5 << 20)
}

fn open_event() -> hip::Result<()> {
    let event = IpcEvent::new(&device()?)?;
    // SAFETY: the handle is of a live event.
    unsafe { ImportedEvent::open(&device()?, &event.handle()) }.map(drop)
}

fn a_failed_call_is_named_and_leaks_nothing() -> Outcome {
    for (function, call) in USES {
        // Growing calls each of these once for each page.
        let later = u64::from(["hipMemCreate", "hipMemMap", "hipMemSetAccess"].contains(&function));
        let _fault = Fault::error(function, 999).after(later).inject()?;
        let error = assert_fails!(call(), Library, function);
        assert!(matches!(error.kind(), ErrorKind::Library { code: 999, .. }), "{error}");
        settle()?;
    }
    assert_fails!(open_event(), Library, "the process that exported it");
    Ok(())
}

fn virtual_memory_is_unsupported() -> Outcome {
    assert_fails!(grow(), Unsupported, "virtual memory", "Attribute::VirtualMemory");
    Ok(())
}
