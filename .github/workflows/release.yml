# A tag such as v0.2.0 builds the wheels and the command, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUST: "1.95"
  MATURIN: v1.17.3

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # On Linux the command is linked with musl, so that it needs no particular glibc.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      COMMAND: twolayer${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          # The oldest Python that the one wheel serves.
          python-version: "3.10"
      - run: rustup toolchain install "$RUST" --profile minimal --target "$TARGET" && rustup default "$RUST"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools

      - name: Build the command, and try it
        run: |
          cargo build --release --locked --target "$TARGET"
          mkdir dist twolayer
          cp "target/$TARGET/release/$COMMAND" README.md CHANGELOG.md LICENSE-* twolayer
          twolayer/twolayer fit docs/tutorial/spectra.csv --targets fat:water --groups batch -o meat.model
          twolayer/twolayer predict meat.model docs/tutorial/new.csv --interval 0.9
          tar --create --gzip --file "dist/twolayer-$TARGET.tar.gz" twolayer
          rm -r twolayer

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          maturin-version: ${{ env.MATURIN }}
          rust-toolchain: ${{ env.RUST }}
          # glibc 2.17, for old clusters.
          manylinux: "2014"
          # The container's build scripts cannot share a folder with those of the host.
          args: --release --locked --target-dir target/wheel --out dist

      - name: Install the wheel, and try it on the command's model
        run: |
          python -m pip install dist/*.whl
          python -c "import twolayer; assert twolayer.load('meat.model').coef_.shape == (3, 40)"
          python -c "import twolayer; data = twolayer.simulate(samples=100, features=20, outputs=5); twolayer.Auto().fit(data.x, data.y)"

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
