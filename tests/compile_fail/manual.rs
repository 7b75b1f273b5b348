//! The manual's Rust blocks compile, and the README's compile error is the compiler's.

use std::fs;
use std::path::{Path, PathBuf};

use crate::compiler;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The Markdown files of the root, and of each folder in it.
fn pages() -> Vec<PathBuf> {
    let folders = files_in(Path::new(ROOT)).filter(|path| path.is_dir() && !path.is_symlink());
    let files = folders.chain([ROOT.into()]).flat_map(|folder| Vec::from_iter(files_in(&folder)));
    files.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// The pages that a crate includes, so that rustdoc tests their blocks.
fn pages_with_doctests() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for folder in ["hip/src", "rccl/src"].map(|folder| Path::new(ROOT).join(folder)) {
        let source = fs::read_to_string(folder.join("lib.rs")).unwrap();
        let names = source.lines().filter_map(|line| line.strip_prefix("#[doc = include_str!(\""));
        pages.extend(names.map(|name| folder.join(name.trim_end_matches("\")]"))));
    }
    pages.iter().map(|page| page.canonicalize().unwrap()).collect()
}

/// The tag and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A page without doctests has only fragments, which use `hip` and a `stream`.
#[test]
fn every_rust_block_compiles() {
    let (tested, mut fragments) = (pages_with_doctests(), 0);
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        for (tag, code) in blocks(&page).filter(|(tag, _)| tag.starts_with("rust")) {
            assert!(!tag.contains("ignore"), "{} has a block that is ignored", path.display());
            if !tested.contains(&path.canonicalize().unwrap()) {
                compiler::check(&format!("mod rccl {{ pub(crate) use ::hip; }}\n{code}"))
                    .unwrap_or_else(|errors| panic!("in {}:\n{errors}", path.display()));
                fragments += 1;
            }
        }
    }
    assert!(fragments > 0, "no page was found");
}

#[test]
fn the_readme_quotes_the_compiler() {
    let mut blocks = blocks(include_str!("../../README.md"));
    let (_, quoted) = blocks.find(|(_, text)| text.starts_with("error[")).unwrap();
    let block = "let sums = buffer; stream.capture(|cap| {\ncap.download(&sums)?;\nOk(()) })?;";
    let errors = compiler::explain(block).expect_err("it compiled");
    for line in quoted.lines() {
        let words = line.trim_start_matches([' ', '|', '^', '=']);
        assert!(errors.contains(words), "expected {words:?} in:\n{errors}");
    }
}
