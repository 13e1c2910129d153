PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Many tests start a new Python, which is slow without its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --dist worksteal

.PHONY: demo test test-slow lint docs benchmarks

demo: $(VENV)/.installed
	$(BIN)/gpenv control evaporator --setpoint solids=28,22,36,25 --setpoint pressure=47,54,50,50 --plot demo.png

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow" --numprocesses auto --maxprocesses 4

# Many of these wait for a bench or a browser, so two cores carry three workers.
test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow --numprocesses 3

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

# ONLY names some of the benchmarks. DATA is a folder of public data sets: see docs/measured/method.md.
benchmarks: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(if $(PLANTS),--plants "$(PLANTS)") $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
