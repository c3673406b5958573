# The jobs on macOS, Windows and Arm have never been run: see docs/compatibility.md#platforms.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make lint

  test:
    strategy:
      fail-fast: false
      matrix:
        # Other folders use fork, LD_PRELOAD or LeakSanitizer, which need Linux.
        include:
          - os: ubuntu-latest
            tests: tests
          - os: macos-latest
            tests: tests/bench tests/cli tests/engine tests/models tests/server
          - os: windows-latest
            tests: tests/bench tests/server/test_openai_client.py tests/server/test_privacy.py
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - name: Keep line endings as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the gates and the skew tests read earlier releases from history
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Compile llama.cpp for any runner's processor, since it is cached
        run: echo "CMAKE_ARGS=-DGGML_NATIVE=OFF" >> "$GITHUB_ENV"
      - id: pip
        run: echo "cache=$(python -m pip cache dir)" >> "$GITHUB_OUTPUT"
      - uses: actions/cache@v4
        with:
          path: ${{ steps.pip.outputs.cache }}
          key: pip-${{ matrix.os }}-${{ hashFiles('pyproject.toml') }}
          restore-keys: pip-${{ matrix.os }}-
      - name: Install
        run: |
          python -m pip install --upgrade "pip>=25.1"
          python -m pip install --group build --group dev
          python -m pip install ".[bench,server]"
      - name: Test
        run: python -m pytest ${{ matrix.tests }}
      - name: Validate exports
        if: ${{ !cancelled() }}
        run: |
          library=$(python -c "import speculative_llama as s; print(s.runtime_info().path, end='')")
          speculative validate-exports "$library"
      - name: Release gate
        if: ${{ !cancelled() }}
        run: python -m tools.abi check

  bundle:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make bundle # which also validates its exports
      - uses: actions/upload-artifact@v4
        with:
          name: runtime-bundle
          path: dist/*.tar.gz

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python -m pip install cibuildwheel && python -m cibuildwheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheelhouse/*.whl

  newest-host:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make try-host

  slow:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: sudo apt-get update && sudo apt-get install --yes wine qemu-user libc6-arm64-cross
      - run: make test-slow
