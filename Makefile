PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: bench demo test test-compose

demo: .venv/product
	$(BIN)/equiprog demo --out demo-results

test: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest

bench: .venv/tools
	$(BIN)/python benchmarks/bench.py $(ROWS)

test-compose: .venv/tools
	$(BIN)/pytest tests/services/compose_check.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/tools: .venv/product
	$(INSTALL) --editable '.[dev]'
	touch $@
