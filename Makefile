PYTHON ?= python3
BIN := .venv/bin
# Only what is imported gets compiled, and then kept, since many tests start a process of their own.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-lowest lint benchmark

demo: .venv/installed
	$(BIN)/python examples/lalonde.py
	$(BIN)/python examples/star_schools.py
	$(BIN)/python examples/uplift.py
	$(BIN)/python examples/compare_pipelines.py

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

test-all: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

# Every lower limit in pyproject.toml, taken as an exact version. It needs Python 3.11.
test-lowest:
	$(PYTHON) -m venv build/lowest
	grep -oE '"[a-z0-9-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > build/lowest/pins.txt
	build/lowest/bin/pip install --quiet --constraint build/lowest/pins.txt --editable ".[test]"
	build/lowest/bin/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[test,lint]"
	touch $@
