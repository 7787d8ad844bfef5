PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: axe bench demo kernels lint test test-compose test-installs test-kubernetes test-quick test-slurm

demo: .venv/product
	$(BIN)/equiprog demo --out demo-results

# The tests' processes fill the cores, so libraries get one thread each.
test: .venv/tools
	$(MAKE) --jobs=2 lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4

test-quick: .venv/tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 -m 'not slow'

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# The accessibility test skips without it.
axe: $(BIN)/python
	npm install --silent --no-save --prefix .venv axe-core@4.14.1

kernels: .venv/tools
	$(BIN)/python -m tests.compile_kernels

bench: .venv/tools
	$(BIN)/python -m benchmarks.bench $(ROWS)

test-compose: .venv/tools
	$(BIN)/pytest tests/services/compose_check.py

test-kubernetes: .venv/tools
	$(BIN)/pytest tests/services/kubernetes_check.py

test-slurm: .venv/tools
	$(BIN)/pytest tests/services/slurm_check.py

test-installs: .venv/tools
	PYTHON=$(PYTHON) $(BIN)/pytest tests/install_check.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/tools: .venv/product
	$(INSTALL) --editable '.[dev]'
	touch $@
