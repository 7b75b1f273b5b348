# shellcheck shell=bash
# Shared by the scripts in this folder: strict mode, the repository root and the download cache.
set -euo pipefail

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
    say "fetching $folder"
    rm -rf "$folder"
    "$@" "$folder" >&2
    touch "$folder/.complete"
  ) 9>"$folder.lock"
  echo "$folder"
}

conda_environment() {
  micromamba create --yes --quiet --channel conda-forge --prefix "${@: -1}" "${@:1:$#-1}"
}
