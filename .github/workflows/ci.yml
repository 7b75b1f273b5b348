name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      # Debian 12, with the Rust whose rustdoc JSON .ci/semver can read.
      image: rust:1.95-bookworm
      # .ci/two-hosts makes network namespaces, and RCCL needs more than Docker's 64 MiB in /dev/shm.
      options: --init --privileged --shm-size 4g
    steps:
      - uses: actions/checkout@v4
        with:
          # .ci/semver and .ci/released-examples read the first release from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy rustfmt
      - run: .ci/run
