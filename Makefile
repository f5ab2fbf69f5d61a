PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test check lint benchmarks zipapp test-windows

demo: $(VENV)/.run
	$(BIN)/maldiwatch demo

test: $(VENV)/.dev
	$(BIN)/python -m compileall -q core agent worker hub trainer cli
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check: lint
	$(BIN)/pytest --quick --quiet --numprocesses 2 --dist loadfile tests

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks

zipapp: $(VENV)/.run
	$(BIN)/python agent/build_zipapp.py dist/maldiwatch-agent.pyz
	cp deploy/windows/install.py dist/

test-windows: $(VENV)/.dev
	$(BIN)/pytest -m wine tests/agent

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[cnn,dev]'
	touch $@ $(VENV)/.run
