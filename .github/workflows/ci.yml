name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Install Rust, with nightly for AddressSanitizer
        run: |
          rustup toolchain install stable --profile minimal --component clippy,rustfmt
          rustup toolchain install nightly --profile minimal
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
