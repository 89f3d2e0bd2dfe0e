name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # These runners have no GPU, so the GPU's tests show as ignored.
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    env:
      RUSTUP_TOOLCHAIN: "1.100"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rust-src,rustfmt,clippy
      - name: Offer conda, from which ptxas comes
        run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - run: .ci/run
