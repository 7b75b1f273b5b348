//! Ranges, as a profiler's library sees them.

use std::fmt::{self, Display};
use std::process::Command;
use std::{env, fs};

use rccl::ReduceOp::Sum;
use rccl::hip::profile;

use super::world::{capture, fresh, job};
use crate::harness::{Case, Group, Outcome, place};

pub fn groups() -> Vec<Group> {
    let through = |api: &'static str| {
        job(&format!("profile::{api}"), 1)
            .case(Case::named("collectives_appear_inside_the_programs_ranges", move || nest(api)))
    };
    let absent = Group::new("rccl::profile::absent").env("HIP_RS_PROFILER_LIBRARY", "/no/such.so");
    vec![through("roctx"), through("nvtx"), absent.case(a_range_does_nothing_without_a_profiler)]
}

fn nest(api: &str) -> Outcome {
    let folder = &place().scratch;
    let source = format!(
        "#include <stdio.h>\n\
         static int put(const char *a, const char *b) {{\n\
           FILE *file = fopen({:?}, \"a\"); fprintf(file, \"%s%s\", a, b); return fclose(file); }}\n\
         int {api}RangePushA(const char *name) {{ return put(name, \"(\"); }}\n\
         int {api}RangePop(void) {{ return put(\"\", \")\"); }}\n",
        folder.join("ranges")
    );
    fs::write(folder.join("profiler.c"), source)?;
    let arguments = ["-shared", "-fPIC", "profiler.c", "-o", "profiler.so"];
    assert!(Command::new("cc").args(arguments).current_dir(folder).status()?.success());
    // SAFETY: this is the process's only case, so it has no other thread yet.
    unsafe { env::set_var("HIP_RS_PROFILER_LIBRARY", folder.join("profiler.so")) };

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
    assert_eq!(fs::read_to_string(folder.join("ranges"))?, expected);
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
