# A tag such as v1.2.3 builds a wheel and an archive for each platform and attaches them to a GitHub release.
# A run started by hand on a branch builds and tests the same files, and releases nothing.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: "1.95"
  MATURIN: maturin==1.17.3
  ZIG: ziglang==0.17.1

jobs:
  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the toolchain
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal
          rustup default "$RUST_VERSION"
          python -m pip install "$MATURIN"
      - name: Check that the tag names the version in Cargo.toml
        if: github.ref_type == 'tag'
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "stormlog-peak").version')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has version $version"
            exit 1
          fi
      - name: Check that the third-party notice is current
        run: python scripts/third_party.py --check
      - name: Build the source distribution
        run: maturin sdist --out dist
      - uses: actions/upload-artifact@v6
        with:
          name: source
          path: dist/*
          if-no-files-found: error

  build:
    name: ${{ matrix.target }}
    needs: source
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      # Each target is built on its own architecture, so every one can be run. scripts/third_party.py lists them too.
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, policy: manylinux2014 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, policy: manylinux2014 }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04, policy: musllinux_1_2 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm, policy: musllinux_1_2 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    env:
      TARGET: ${{ matrix.target }}
      POLICY: ${{ matrix.policy }}
      # So that the binary needs no Visual C++ redistributable.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      # The report's script and styles are compiled in, and must be the same bytes on Windows.
      - name: Keep line endings as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the toolchain
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --target "$TARGET" --no-self-update
          rustup default "$RUST_VERSION"
          python -m pip install "$MATURIN" ${POLICY:+"$ZIG"}
      # Zig links against the policy's C library (glibc 2.17 or musl), not the runner's. maturin checks the result.
      - name: Build the wheel
        run: maturin build --release --target "$TARGET" --out dist ${POLICY:+--zig --compatibility "$POLICY"}
      - name: Archive the wheel's binary
        run: |
          name=stormlog-peak-$TARGET
          python -m zipfile --extract dist/*.whl wheel
          mkdir "$name"
          cp wheel/*.data/scripts/stormlog-peak* README.md LICENSE THIRD-PARTY.md "$name"
          chmod +x "$name"/stormlog-peak*
          if [[ $TARGET == *windows* ]]; then
            python -m zipfile --create "dist/$name.zip" "$name"
          else
            python -m tarfile --create "dist/$name.tar.gz" "$name"
          fi
      - name: Run the archive and the wheel, outside the checkout
        run: |
          checkout=$PWD
          cd "$RUNNER_TEMP"
          smoke() {
            rm -f peak.svg peak.html
            "$1" "$checkout/fixtures/example.pickle.gz" -o peak.svg -o peak.html
            grep -q '</svg>' peak.svg
            grep -q '</html>' peak.html
          }
          python -c 'import shutil, sys; shutil.unpack_archive(sys.argv[1])' "$checkout/dist/stormlog-peak-$TARGET".*
          smoke "./stormlog-peak-$TARGET/stormlog-peak"
          # The runner's pip refuses a musl wheel. Its binary is static, and has just run.
          if [[ $TARGET != *musl ]]; then
            python -m pip install --no-index "$checkout"/dist/*.whl
            smoke stormlog-peak
            rm peak.svg
            python -c 'import sys, stormlog_peak, _stormlog_peak_recorder.block; stormlog_peak.report(sys.argv[1]).save("peak.svg")' \
              "$checkout/fixtures/example.pickle.gz"
            grep -q '</svg>' peak.svg
          fi
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Attach the files to a release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum stormlog* > SHA256SUMS
          # Publishing a release on the website is also a way to make the tag.
          if gh release view "$GITHUB_REF_NAME" > /dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" ./* --clobber
          else
            flags=(--verify-tag --generate-notes)
            if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
            gh release create "$GITHUB_REF_NAME" ./* "${flags[@]}"
          fi
