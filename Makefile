PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-all test-wine runtimes lint

demo: .venv/.demo
	$(BIN)/python examples/models.py lrn_cnn.onnx
	$(BIN)/truetick compare lrn_cnn.onnx --vary onnxruntime==1.20.1,1.21.0 --threads 1
	@echo
	@echo "To use the truetick command in this shell: . $(BIN)/activate"

# Compiled first, or under PYTHONDONTWRITEBYTECODE each of the tests' many processes would compile it again.
test: .venv/.dev
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest -n auto $(PYTEST_FLAGS)

# What the tests of the other runtimes need: about 3 GB. Without it they skip.
runtimes: .venv/.runtimes

# Also the tests that install packages, build, or take several seconds.
test-all: runtimes
	$(MAKE) test PYTEST_FLAGS='-m "not gpu" $(PYTEST_FLAGS)'

# Each verb on Windows's Python, under Wine. It installs about 2 GB, on Debian or Ubuntu with micromamba.
test-wine: .venv/.wine
	PYTHONPATH=tests $(BIN)/python -m support.wine -m pytest tests/end_to_end.py --fail-on-skip $(PYTEST_FLAGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --follow-imports silent --cache-dir .mypy_cache/windows src/truetick/worker/system/windows*.py
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[onnxruntime,examples]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@

# Without its dependencies ExecuTorch needs no torch, so it gets an environment of its own.
# Without micromamba, the tests of llama.cpp skip.
.venv/.runtimes: .venv/.dev
	$(PIP) --editable '.[dev-runtimes]' torch==2.13.0
	$(PYTHON) -m venv --without-pip .venv/executorch
	$(BIN)/python -m pip --python .venv/executorch/bin/python install --quiet --no-deps \
		executorch==1.6.0 'nvidia-cuda-runtime==13.*' numpy
	-micromamba create --quiet --yes --prefix $(CURDIR)/.venv/llama --override-channels -c conda-forge 'llama.cpp=8224=cpu*'
	@touch $@

.venv/.wine: .venv/.dev .ci/wine
	.ci/wine
	@touch $@
