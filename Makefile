# Each target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LINTERS := 'ruff==0.17.*' 'mypy==2.5.*'
TORCH := torch==2.13.0

is_recent = $(shell $(1) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo yes)
TOO_OLD = $(PYTHON) is not Python 3.11 or later; name one that is, as in: make $(or $(MAKECMDGOALS),demo) PYTHON=python3.12
CHECKED_PYTHON = $(if $(call is_recent,$(PYTHON)),$(PYTHON),$(error $(TOO_OLD)))
# An environment that an older Python began is made afresh, and any other is kept.
NEW_VENV = $(CHECKED_PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)
READY_VENV = $(if $(call is_recent,$(BIN)/python),$(BIN)/python -m ensurepip >/dev/null,$(NEW_VENV))

.PHONY: demo explore report reproduce test sanitize lint peers tools benchmark gpu-check

demo: $(VENV)/.base
	$(BIN)/python -m experiments.demo

explore: $(VENV)/.base
	$(BIN)/python -m experiments.explore --out runs/explore.html

# For your own runs: make report RESULTS=runs/mine. For figures to print: make report FORMAT=pdf
FORMAT ?= png
RESULTS ?= experiments/results/study
report: $(VENV)/.base
	$(BIN)/python -m experiments.report --results '$(RESULTS)' --format '$(FORMAT)' --out runs/report

reproduce: $(VENV)/.base
	$(BIN)/python -m experiments.reproduce --out runs/study
	$(BIN)/python -m experiments.report --results runs/study --out runs/report

# One BLAS thread each, since the tests already run on every core.
test: $(VENV)/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The compiled step's tests under gcc's address and undefined-behaviour sanitizers.
sanitize: $(VENV)/.test
	CC='gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all' ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so)" $(BIN)/python -m pytest --capture=sys tests/minigpt/test_compiled.py -k 'not clang'

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# PyTorch and JAX, for the twin tests and the benchmark.
peers: $(VENV)/.peers

# All that CI needs.
tools: $(VENV)/.all

benchmark: $(VENV)/.peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m tests.benchmark

# For CUDA 13: make gpu-check CUDA=cuda13
CUDA ?= cuda12
gpu-check: $(VENV)/.base
	$(PIP) -e '.[$(CUDA)]'
	$(BIN)/python -m tests.gpu.check

$(VENV)/.base: setup.cfg pyproject.toml
	$(READY_VENV)
	$(PIP) -e .
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(PIP) -e '.[test,dask]'
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(PIP) $(LINTERS)
	touch $@

$(VENV)/.peers: $(VENV)/.base
	$(PIP) --no-compile -e '.[peers]' $(TORCH)
	touch $@

# The four above and TransformerLens in one install, which is quicker.
$(VENV)/.all: setup.cfg pyproject.toml
	$(READY_VENV)
	$(PIP) --no-compile -e '.[test,dask,peers,lens]' $(LINTERS) $(TORCH)
	touch $(VENV)/.base $(VENV)/.test $(VENV)/.lint $(VENV)/.peers $@
