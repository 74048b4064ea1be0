PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: run test test-slow calibrate bench bench-site bench-check bench-compare bench-peers gpu-check

run: .venv/run-ready
	$(BIN)/latticebench suite quick

test: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-slow: .venv/dev-ready
	$(BIN)/pytest --numprocesses auto --dist worksteal -m slow

calibrate: .venv/dev-ready
	$(BIN)/pytest --numprocesses auto --dist worksteal -rP tests/calibration/calibrate_*.py

bench: .venv/track-ready
	$(BIN)/latticebench track record

bench-site: .venv/track-ready
	$(BIN)/latticebench track site

bench-check: .venv/track-ready
	$(BIN)/latticebench track check

bench-compare: .venv/track-ready
	$(BIN)/latticebench track compare "$(or $(BASE),main)"

# lfox needs Python 3.12, and so an environment of its own.
NEWER_PYTHONS := $(PYTHON) python3.14 python3.13 python3.12 $(wildcard $(HOME)/.pyenv/versions/3.1[2-9]*/bin/python)
LFOX_PYTHON ?= $(firstword $(foreach p,$(NEWER_PYTHONS),$(shell $p -c 'from itertools import batched' 2>/dev/null && echo $p)))
bench-peers: .venv/bench-ready
	$(if $(LFOX_PYTHON),$(MAKE) .venv/lfox/ready)
	$(BIN)/python benchmarks/peers/table.py

.venv/lfox/ready: pyproject.toml
	$(LFOX_PYTHON) -m venv .venv/lfox
	.venv/lfox/bin/python -m pip install --quiet --disable-pip-version-check --editable . lfox
	touch $@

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
