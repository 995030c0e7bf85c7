PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test lint pytest

install: $(INSTALLED)

# With pip, and not uv: it keeps the build of torch that its configuration offers.
# pip would compile on one core. A few of the libraries' files are for other Pythons and do not compile, which pip ignores too.
$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rpa-lab needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib rpa_core rpa_assets rpa_lab || true
	@touch $@

demo: install
	@$(BIN)/rpa run demo

test: lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Three processes on two cores, as many tests wait for a server or a child. tests/conftest.py groups and orders them.
pytest: install
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder
