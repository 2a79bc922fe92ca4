PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
POOL_TESTS = $(BIN)/pytest -m pool tests/e2e/htcondor -o cache_dir=.pytest_cache/$@
# Real daemons race with each other, so what fails is run once more, and must then pass.
POOL_TESTS_TWICE = $(POOL_TESTS) || $(POOL_TESTS) --last-failed

.PHONY: demo test lint test-wheel test-tools test-more-tools test-pool test-pool-23 test-pool-25 bench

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

# Tools that were written for Slurm, on our versions of its commands.
test-tools test-more-tools: test-%: .venv/dev-installed
	$(PIP) -e '.[$*]'
	$(BIN)/pytest -m $(subst -,_,$*) tests/e2e/slurm_tools

# These need root, and install HTCondor into a folder the first time.
# The two versions run side by side, since the tests mostly wait.
test-pool: .venv/dev-installed
	$(MAKE) --jobs=2 --keep-going --output-sync test-pool-23 test-pool-25

test-pool-23: .venv/dev-installed
	export HTCONDOR_HOME=; $(POOL_TESTS_TWICE)

test-pool-25: .venv/dev-installed
	@if home=$$(tools/get-htcondor-25); then \
		export HTCONDOR_HOME=$$home; "$$home/bin/condor_version" && { $(POOL_TESTS_TWICE); }; \
	else \
		echo "SKIPPED: the tests on HTCondor 25, which this machine cannot install."; \
	fi

# `make bench POOLS=all` adds the slow pools.
bench: .venv/installed
	$(BIN)/python -m benchmarks.cycle $(POOLS)
	$(BIN)/python -m benchmarks.steady

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) -e .
	$(BIN)/python -m compileall -q negotiator
	touch $@

.venv/dev-installed: .venv/installed
	$(PIP) -e '.[dev]'
	touch $@
