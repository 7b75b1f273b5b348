//! Type-checks a block against the `hip` that Cargo has just built, which takes no second build.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// What every block can use.
const SURROUNDINGS: &str = "
use std::{any::Any, thread, time::Duration};
use hip::{emulator as _, *};
pub fn check(
    mut stream: Stream, mut other: Stream, buffer: Buffer<u32>, pinned: PinnedBuffer<u32>,
    exec: GraphExec, function: Function,
) -> Result<()> {
    BLOCK
    Ok(())
}";

/// Builds with other features or other compilers lie beside it. All that are at least as new as
/// the one that this program links come from the same source.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let is_hip = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libhip-") && name.ends_with(".rlib")
    };
    let folder = fs::read_dir(env::current_exe().unwrap().parent().unwrap()).unwrap();
    let mut builds: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(is_hip).collect();
    builds.sort_by_key(|path| Reverse(path.metadata().unwrap().modified().unwrap()));
    let mut errors = String::new();
    let is_usable =
        |build: &PathBuf| check_against(build, "", "short").map_err(|e| errors += &e).is_ok();
    builds.into_iter().find(is_usable).unwrap_or_else(|| panic!("no usable build of hip\n{errors}"))
});

/// Gives the compiler's errors.
pub(crate) fn check(block: &str) -> Result<(), String> {
    // The short form quotes no source, in which the expected words could appear by chance.
    check_against(&LIBRARY, block, "short")
}

/// Gives the errors in full, as a user sees them.
pub(crate) fn explain(block: &str) -> Result<(), String> {
    check_against(&LIBRARY, block, "human")
}

fn check_against(library: &Path, block: &str, format: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("case.rs");
    fs::write(&source, SURROUNDINGS.replace("BLOCK", block)).unwrap();
    let output = Command::new(rustc())
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--cap-lints=allow"])
        .arg(format!("--error-format={format}"))
        .arg(format!("--extern=hip={}", library.display()))
        .arg(format!("-Ldependency={}", library.parent().unwrap().display()))
        .arg("--out-dir")
        .args([folder.path(), &source])
        .output()
        .expect("cannot run rustc");
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

fn rustc() -> OsString {
    let beside_cargo = Path::new(env!("CARGO")).with_file_name("rustc");
    env::var_os("RUSTC")
        .or_else(|| beside_cargo.exists().then(|| beside_cargo.into()))
        .unwrap_or_else(|| "rustc".into())
}
