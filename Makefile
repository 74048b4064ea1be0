PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: run test calibrate bench-peers gpu-check

run: .venv/run-ready
	$(BIN)/latticebench suite quick

test: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

calibrate: .venv/dev-ready
	$(BIN)/pytest --numprocesses auto --dist worksteal -rP tests/calibration/calibrate_*.py

bench-peers: .venv/bench-ready
	$(BIN)/python benchmarks/peers/ising.py
	$(BIN)/python benchmarks/peers/analysis.py
	$(BIN)/python benchmarks/peers/rbm.py
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then $(BIN)/python benchmarks/peers/phi4.py; fi

# Installs nothing, so it works offline. It takes .venv if that has CuPy and PYTHON is not given.
GPU_PYTHON := $(if $(and $(filter file,$(origin PYTHON)),$(wildcard .venv/lib/*/site-packages/cupy)),$(BIN)/python,$(PYTHON))
gpu-check:
	$(GPU_PYTHON) benchmarks/from_checkout.py benchmarks/gpu_check.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run-ready: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/%-ready: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
