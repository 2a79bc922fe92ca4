PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint test-wheel test-pool bench

demo: .venv/installed
	$(BIN)/negotiator cycle examples/full-pool
	$(BIN)/negotiator cycle examples/pool-with-room
	$(BIN)/negotiator demo

test: lint
	$(BIN)/pytest -n auto

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-wheel: .venv/dev-installed
	$(BIN)/pytest -m wheel tests/e2e/test_wheel.py

# These two need root, and install HTCondor into a folder the first time.
test-pool: .venv/dev-installed
	$(BIN)/pytest -m pool tests/e2e/htcondor

# `make bench POOLS=all` adds the slow pools.
bench: .venv/installed
	$(BIN)/python -m benchmarks.cycle $(POOLS)

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) -e .
	$(BIN)/python -m compileall -q negotiator
	touch $@

.venv/dev-installed: .venv/installed
	$(PIP) -e '.[dev]'
	touch $@
