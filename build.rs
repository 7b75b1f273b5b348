//! Compiles the C side of the benchmarks. The `rccl` command links none of it.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=benches/c");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut build = cc::Build::new();
    build.opt_level(3).debug(false).cargo_metadata(false);

    let mut shared = build.get_compiler().to_command();
    shared.args(["-shared", "benches/c/do_nothing.c", "-o"]).arg(out.join("libdo_nothing.so"));
    let status = shared.status().expect("cannot start the C compiler");
    assert!(status.success(), "cannot compile benches/c/do_nothing.c: {status}");

    build.file("benches/c/baseline.c").compile("baseline");
    println!("cargo::rustc-link-search=native={}", out.display());
}
