# Each verb on real Windows, macOS and Arm machines. `.ci/run` has the whole suite, which needs Linux.
name: Platforms

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  end-to-end:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-latest, windows-11-arm, macos-latest, ubuntu-24.04-arm, ubuntu-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --constraint constraints.txt ".[onnxruntime]" hypothesis onnx pytest
      - run: truetick doctor
      - run: python -m pytest tests/end_to_end.py
