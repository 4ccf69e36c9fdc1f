PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup demo test test-fast lint test-long test-aws bench lock

setup: .venv/.installed

# uv is here for its speed; everything it installs is pinned in requirements.lock.
.venv/.installed: requirements.lock pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Firn needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@

demo: setup
	$(BIN)/firn demo

# Two processes share one server, since each waits for Spark about half the time.
# conftest.py puts the longest groups first; xdist would start with those that have the most tests.
test: lint
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

test-fast: lint
	$(BIN)/pytest -n 2 integration_tests/unit

# sqlfluff's dbt templater needs a server, so it runs among the tests.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PART names one or more of the parts in integration_tests/long_parts.py. A part that fails does not stop the rest.
test-long: setup
	@failed=; for part in $(or $(PART),$$($(BIN)/python integration_tests/long_parts.py)); do \
		echo "== $$part"; \
		$(BIN)/pytest integration_tests -m 'long or own_server' --part $$part || failed="$$failed $$part"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

test-aws: setup
	$(BIN)/pytest -m own_server integration_tests/lake/aws

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --extra dev pyproject.toml --output-file requirements.lock
