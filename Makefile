PYTHON ?= python3
BIN := .venv/bin

# The recipe reads these from its environment, so that any folder's name stays text.
override SOURCE := $(value SOURCE)
override CLASSES := $(value CLASSES)
export SOURCE CLASSES

.PHONY: run setup test test-postgres check

run: setup
	@exec $(BIN)/python manage.py run $(if $(SOURCE),"$$SOURCE",--demo) --classes="$$CLASSES" $(if $(PORT),--port=$(PORT)) $(ARGS)

setup: .venv/installed-demo

test: setup .venv/installed-dev
	$(BIN)/pytest $(ARGS)

test-postgres: setup .venv/installed-dev
	TEST_DATABASE=postgres $(BIN)/pytest tests/platform tests/exchange $(ARGS)

check: setup .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/platform/test_project.py::test_no_migration_is_missing

.venv/installed-%: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Pickwise needs Python 3.11 or later. Name one with PYTHON=python3.11.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[$*]'
	touch $@
