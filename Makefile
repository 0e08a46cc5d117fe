PYTHON ?= python3
BIN := .venv/bin
PACKAGES := kernels storage pipeline

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/regnum demo

test: .venv/installed
	$(BIN)/pytest $(ARGS)

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

# mypy finds packages by folder name, so the three are linked under their namespace.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	mkdir -p build/types/regnum
	for package in $(PACKAGES); do ln -sfn ../../../$$package build/types/regnum/$$package; done
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p regnum

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
