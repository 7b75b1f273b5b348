# shellcheck shell=bash disable=SC2034 # the variables are for those that source this
# Shared by the scripts in this folder: strict mode, the repository root and the download cache.
set -euo pipefail
# Or a download that fails inside $(cached ...) would be kept as complete.
shopt -s inherit_errexit

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rccl-rs

say() { echo "== $*" >&2; }

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# cached NAME COMMAND...: prints the folder NAME of the cache. The first time, COMMAND fills it,
# with the folder as its last argument. An interrupted attempt is started again from nothing.
cached() {
  local folder=$cache/$1
  shift
  mkdir -p "$cache"
  (
    flock 9
    [[ ! -e $folder/.complete ]] || exit 0
    say "preparing $folder"
    rm -rf "$folder"
    "$@" "$folder" >&2
    touch "$folder/.complete"
  ) 9>"$folder.lock"
  echo "$folder"
}

# known_commit NAME: prints the commit's whole hash.
known_commit() {
  git rev-parse --quiet --verify "$1^{commit}" ||
    die "there is no commit $1; in a shallow clone, run git fetch --unshallow"
}

# download_wheel REQUIREMENT FOLDER
download_wheel() {
  python3 -m pip download --quiet --disable-pip-version-check --no-cache-dir --no-deps \
    --only-binary :all: --python-version 3.11 --dest "$2" "$1"
}

conda_environment() {
  micromamba create --yes --quiet --channel conda-forge --prefix "${@: -1}" "${@:1:$#-1}"
}

# Prints the folder of a Python that has PyTorch for the CPU.
pytorch_environment() {
  cached pytorch-2.13.0 conda_environment 'pytorch=2.13.0=cpu_generic*'
}

# package_features MANIFEST: for each package that has features, prints its name alone, and then with
# each feature.
package_features() {
  cargo metadata --manifest-path "$1" --no-deps --format-version 1 | python3 -c '
import json, sys
for package in json.load(sys.stdin)["packages"]:
    if package["features"]:
        for feature in ["", *sorted(package["features"].keys() - {"default"})]:
            print(package["name"], feature)'
}

# expect TEXT COMMAND...: shows what the command prints, and fails unless it succeeds and prints
# every line of TEXT somewhere.
expect() {
  local wanted=$1 output status=0 line
  shift
  output=$("$@" 2>&1) || status=$?
  echo "$output"
  ((status == 0)) || die "$1 failed with status $status"
  while read -r line; do
    [[ $output == *"$line"* ]] || die "expected to see: $line"
  done <<<"$wanted"
}
