name: Full

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  full:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/gpuwhy-dev/tidy
          key: full-${{ github.sha }}
          restore-keys: full-
      - run: ./dev full
