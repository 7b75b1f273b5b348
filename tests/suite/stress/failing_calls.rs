//! Fails each C call of a program in turn.
//!
//! The program must end in an error that names the call, or with the right results. It must never
//! panic, hang, break a rule of the emulator or leave a capture open, and it must work the next time.

use std::time::Duration;

use rccl::Result;
use rccl::hip::emulator::{self, Fault, Resources};
use rccl::hip::{Device, ErrorKind};

use super::everything;
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{Kernels, settle};

type Program = fn() -> Result<()>;

/// A code that every library has, and that no call takes for an ordinary answer.
const CODE: u32 = 3;

/// Parts of the names of calls that a release makes. If one fails, the object is rightly leaked.
const RELEASES: [&str; 8] =
    ["Free", "Destroy", "Unload", "Deregister", "Abort", "GetDevice", "SetDevice", "CaptureMode"];

pub fn groups() -> Vec<Group> {
    let group = |name, case: Case| {
        Group::new(format!("stress::{name}"))
            .needs(Need::Emulator)
            .deadline(Duration::from_secs(300))
            .case(case.leaking())
    };
    let name = "each_c_call_fails_in_turn";
    vec![
        group("transfers", Case::named(name, || sweep_tidily(everything::transfers))),
        group("graphs", Case::named(name, || sweep_tidily(everything::graphs))),
        group("one_rank", Case::named(name, || sweep_tidily(everything::one_rank))),
        // A rank whose peer fails stays inside the library for good, with all that it holds.
        group("two_ranks", Case::named(name, || sweep(|| Ok(everything::two_ranks()), |_| ()))),
    ]
}

/// Empties every cache after each run, so that the runs are alike and leaks show.
fn sweep_tidily(program: Program) -> Outcome {
    let run = || {
        let outcome = program();
        settle()?;
        let trimmed = (0..2).try_for_each(|ordinal| Device::new(ordinal)?.trim_pool().map(drop));
        Ok(outcome.and(trimmed))
    };
    let mut leaked = Resources::default();
    sweep(run, |function| {
        if RELEASES.iter().any(|release| function.contains(release)) {
            leaked = emulator::resources();
        }
        assert_eq!(emulator::resources(), leaked, "the failure leaked");
    })
}

fn sweep(run: impl Fn() -> Outcome<Result<()>>, mut check_after: impl FnMut(&str)) -> Outcome {
    // This also registers the twin of the kernel.
    Kernels::code(&Device::new(0)?)?;
    run()??;
    let before = emulator::call_counts();
    run()??;
    let calls = emulator::call_counts().since(&before);

    let mut errors = 0;
    for (function, count) in calls.iter() {
        // How often the device is polled varies, so the last few may not come.
        for earlier in 0..count {
            eprintln!("call {} of {function} fails", earlier + 1);
            let fault = Fault::error(function, CODE).after(earlier).times(1).inject()?;
            let outcome = run()?;
            drop(fault);
            if let Err(error) = outcome {
                // This crate's own additions to the table go by the names of CUDA's functions.
                let name = function.strip_prefix("hipRs").unwrap_or(function);
                let is_typed =
                    matches!(error.kind(), ErrorKind::Library { .. } | ErrorKind::Compile { .. });
                assert!(is_typed && error.kind().to_string().contains(name), "{error:#?}");
                errors += 1;
            }
            assert_eq!(emulator::resources().captures, 0, "a capture is still open");
            run()??;
            emulator::assert_clean();
            check_after(function);
        }
    }
    eprintln!("{errors} of {} failed calls ended the program", calls.total());
    assert!(errors > 0, "no fault struck");
    Ok(())
}
