name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/gpuwhy-dev/tidy
          key: ci-${{ github.sha }}
          restore-keys: ci-
      - run: PATH="$RUNNER_TEMP/bin:$PATH" .ci/run
