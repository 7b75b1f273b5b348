//! Where ROCm may be installed. The loader and both build scripts share this file.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// The variables that name a ROCm installation, in the order in which they are consulted.
pub(crate) const VARIABLES: [&str; 2] = ["ROCM_PATH", "HIP_PATH"];

/// Strips the spaces and quotes that `.env` files and job scripts leave around a value.
pub(crate) fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

/// The paths in an environment variable: none if it is unset or empty, several if it is a list.
pub(crate) fn paths_in(variable: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    let value = value.to_str().map_or_else(|| value.clone(), |text| whole_list(text).into());
    if Path::new(&value).exists() {
        // It may hold a colon or a quote, but it is a name and not a list.
        return vec![Path::new(&value).components().collect()];
    }
    env::split_paths(&value).filter_map(|path| tidy(path.into_os_string())).collect()
}

/// Unquotes `"a:b"`, but not `"a":"b"`, whose outer quotes are no pair.
fn whole_list(text: &str) -> &str {
    let inside = unquoted(text);
    if inside.contains(['"', '\'']) { text } else { inside }
}

fn tidy(entry: OsString) -> Option<PathBuf> {
    let path = entry.to_str().map_or(Path::new(&entry), |text| Path::new(unquoted(text)));
    let path = match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    };
    (!path.as_os_str().is_empty()).then(|| path.components().collect())
}

/// `path`, then each folder above it for as long as it names a part of an installation, such as
/// `lib`, `hip/bin` or `lib/x86_64-linux-gnu`.
pub(crate) fn enclosing_roots(path: &Path) -> Vec<PathBuf> {
    let is_part = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        matches!(&*name, "lib" | "lib64" | "bin" | "include" | "hip" | "rccl")
            || name.ends_with("-linux-gnu")
            || path.is_file()
    };
    std::iter::successors(Some(path), |path| path.parent().filter(|_| is_part(path)))
        .map(|root| if root.as_os_str().is_empty() { Path::new(".") } else { root }.to_owned())
        .collect()
}

/// The installations that [`VARIABLES`] name.
pub(crate) fn configured() -> Vec<PathBuf> {
    VARIABLES.into_iter().flat_map(paths_in).flat_map(|path| enclosing_roots(&path)).collect()
}

/// The installations of `product` in `parent`, such as `rocm`, then `rocm-*` from newest to oldest.
pub(crate) fn installed_in(parent: &Path, product: &str) -> Vec<PathBuf> {
    let version = |name: &str| -> Vec<u64> {
        name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
    };
    let mut names: Vec<String> = (fs::read_dir(parent).into_iter().flatten().flatten())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.starts_with(product) && name != product)
        .collect();
    names.sort_by_key(|name| std::cmp::Reverse((version(name), name.clone())));
    names.insert(0, product.to_owned());
    names.iter().map(|name| parent.join(name)).collect()
}
