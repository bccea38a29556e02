# Builds the source distribution and the wheels, and tests each wheel on its own kind of machine. It publishes nothing.
name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
      - run: make test-install
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          path: dist

  macos:
    needs: linux
    runs-on: macos-15
    timeout-minutes: 30
    env:
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v5
        with:
          name: linux
          path: linux
      - run: python -m pip wheel --no-deps --wheel-dir dist linux/frit-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist

  test:
    # A failure on macOS does not keep the wheels for Linux from being tested.
    needs: [linux, macos]
    if: ${{ !cancelled() && needs.linux.result == 'success' }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
        # The oldest Python gets the oldest jax that Frit supports.
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Install the wheel that suits this machine
        run: |
          python -m pip download --no-index --no-deps --only-binary :all: --find-links dist --dest chosen frit
          python -m pip install chosen/*.whl flatbuffers pytest tqdm
          python -m pip install --no-deps mlxtend==0.25.0
      - run: frit doctor
      - run: python examples/demo.py
      - run: python -m pytest tests/install/wheel_test.py tests/python/{attention,linalg,programs,right_values}_test.py
        env:
          PYTHONPATH: tests/python
