name: Packages

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    strategy:
      matrix:
        processor: [x86_64, aarch64]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ./dev package ${{ matrix.processor }}
      - name: Check that the tag is the version
        run: test -e "build/packages/gpuwhy-${GITHUB_REF_NAME#v}-linux-${{ matrix.processor }}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.processor }}
          path: build/packages/

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum gpuwhy* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" gpuwhy* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

  # PyPI must know this workflow and environment as a trusted publisher of the project. It needs no token then.
  pypi:
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: mkdir dist && mv ./*.whl dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
