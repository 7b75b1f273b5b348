//! Ranges, as a profiler's library sees them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::{self, Display};
use std::process::Command;
use std::sync::{Mutex, mpsc};
use std::{env, fs, mem, thread};

use rccl::ReduceOp::Sum;
use rccl::hip::profile;

use super::side_by_side::pair;
use super::world::{assert_works, capture, fresh, job};
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::support::assert_fails;

const ROCTX: &CStr = c"libroctx64.so.4";

pub fn groups() -> Vec<Group> {
    let through = |api: &'static str| {
        job(&format!("profile::{api}"), 1)
            .case(Case::named("collectives_appear_inside_the_programs_ranges", move || nest(api)))
    };
    let absent = Group::new("rccl::profile::absent").env("HIP_RS_PROFILER_LIBRARY", "/no/such.so");
    vec![
        through("roctx"),
        through("nvtx"),
        job("profile", 2).case(each_threads_ranges_close_across_an_abort),
        job("profile::real", 1)
            .needs(Need::That("ROCTx", |_| !open_roctx().is_null()))
            .env("HSA_TOOLS_LIB", ROCTX.to_string_lossy())
            .case(roctx_is_found_and_passes_ranges_to_its_tracer),
        absent.case(a_range_does_nothing_without_a_profiler),
    ]
}

/// Builds a profiler that writes each thread's ranges to a file, and names it to the crate.
fn install(api: &str) -> Outcome {
    let folder = place().scratch.join(format!("profiler.{}", place().rank));
    let source = format!(
        "#define _GNU_SOURCE\n#include <stdio.h>\n#include <unistd.h>\n\
         static int put(const char *a, const char *b) {{\n\
           char path[4096]; snprintf(path, sizeof path, \"%s.%d\", {:?}, gettid());\n\
           FILE *file = fopen(path, \"a\"); fprintf(file, \"%s%s\", a, b); return fclose(file); }}\n\
         int {api}RangePushA(const char *name) {{ return put(name, \"(\"); }}\n\
         int {api}RangePop(void) {{ return put(\"\", \")\"); }}\n",
        place().scratch.join("ranges")
    );
    fs::create_dir(&folder)?;
    fs::write(folder.join("profiler.c"), source)?;
    let arguments = ["-shared", "-fPIC", "profiler.c", "-o", "profiler.so"];
    assert!(Command::new("cc").args(arguments).current_dir(&folder).status()?.success());
    // SAFETY: this is the process's only case, so it has no other thread yet.
    unsafe { env::set_var("HIP_RS_PROFILER_LIBRARY", folder.join("profiler.so")) };
    Ok(())
}

/// This thread's ranges since the last call.
fn take_ranges() -> Outcome<String> {
    // SAFETY: it has no preconditions.
    let file = place().scratch.join(format!("ranges.{}", unsafe { libc::gettid() }));
    let ranges = fs::read_to_string(&file)?;
    fs::remove_file(file)?;
    Ok(ranges)
}

fn nest(api: &str) -> Outcome {
    install(api)?;
    let (comm, stream) = fresh()?;
    let x = stream.upload(&[1_u32])?;
    let step = profile::range(format_args!("step\0{}%s", 7));
    comm.all_reduce_in_place(&stream, &x, Sum)?;
    let _graph = capture(&stream, || comm.broadcast_in_place(&stream, &x, 0))?;
    let mut group = rccl::Group::new();
    group.all_reduce_in_place(&comm, &stream, &x, Sum)?;
    group.launch()?;
    drop(step);
    assert!(profile::is_active());
    let expected = r"step\07%s(all_reduce()broadcast()Group::launch())";
    assert_eq!(take_ranges()?, expected);
    Ok(())
}

fn each_threads_ranges_close_across_an_abort() -> Outcome {
    install("roctx")?;
    let [(kept, main), (lost, side)] = pair()?;
    assert_eq!(take_ranges()?, "all_reduce()all_reduce()");
    let (x, y) = (main.upload(&[1_u32])?, side.upload(&[1_u32])?);
    let step = profile::range("kept");
    thread::scope(|scope| {
        let (enqueued, is_enqueued) = mpsc::channel();
        // Rank 1 never joins this sum.
        let stuck = || -> Outcome<String> {
            let step = profile::range("lost");
            lost.all_reduce_in_place(&side, &y, Sum)?;
            drop(enqueued);
            assert_fails!(side.synchronize(), Aborted);
            assert_fails!(lost.broadcast_in_place(&side, &y, 0), Aborted);
            drop(step);
            take_ranges()
        };
        let stuck = (lost.rank() == 0).then(|| scope.spawn(stuck));
        is_enqueued.recv().unwrap_or(());
        kept.all_reduce_in_place(&main, &x, Sum)?;
        assert_eq!(main.download(&x)?, [2]);
        if let Some(stuck) = stuck {
            lost.abort();
            assert_eq!(stuck.join().unwrap()?, "lost(all_reduce()broadcast())");
        }
        place().barrier()
    })?;
    lost.abort();
    assert_works(&kept, &main)?;
    drop(step);
    assert_eq!(take_ranges()?, "kept(all_reduce()all_reduce())");
    Ok(())
}

fn open_roctx() -> *mut c_void {
    // SAFETY: the installed libraries are trusted.
    unsafe { libc::dlopen(ROCTX.as_ptr(), libc::RTLD_NOW) }
}

/// It listens as `rocprof` does.
fn roctx_is_found_and_passes_ranges_to_its_tracer() -> Outcome {
    type Tracer = unsafe extern "C" fn(u32, u32, *const *const c_char) -> c_int;
    static SEEN: Mutex<String> = Mutex::new(String::new());
    unsafe extern "C" fn trace(_domain: u32, call: u32, name: *const *const c_char) -> c_int {
        const PUSH: u32 = 1;
        const POP: u32 = 2;
        *SEEN.lock().unwrap() += &match call {
            // SAFETY: the record of a push starts with its name.
            PUSH => format!("{}(", unsafe { CStr::from_ptr(*name) }.to_string_lossy()),
            POP => ")".to_owned(),
            _ => String::new(),
        };
        0
    }
    assert!(profile::is_active());
    let (comm, stream) = fresh()?;
    // SAFETY: this is that function's signature.
    unsafe {
        let register = libc::dlsym(open_roctx(), c"roctxRegisterTracerCallback".as_ptr());
        let register =
            mem::transmute::<*mut c_void, Option<unsafe extern "C" fn(Tracer)>>(register);
        register.ok_or("this ROCTx takes no tracer")?(trace);
    }
    let step = profile::range("step");
    assert_works(&comm, &stream)?;
    drop(step);
    assert_eq!(*SEEN.lock()?, "step(all_reduce())");
    Ok(())
}

fn a_range_does_nothing_without_a_profiler() -> Outcome {
    struct Costly;
    impl Display for Costly {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            panic!("the name was formatted")
        }
    }
    drop(profile::range(Costly));
    assert!(!profile::is_active());
    assert!(place().log()?.contains("/no/such.so"));
    Ok(())
}
