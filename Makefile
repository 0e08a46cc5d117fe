PYTHON ?= python3
BIN := .venv/bin
MODELS := pipeline/analyses/rrna/models
PACKAGES := kernels storage pipeline

.PHONY: demo test campaign lint bench models

demo: .venv/installed
	$(BIN)/regnum demo

test: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

campaign: .venv/installed
	REGNUM_CAMPAIGN=full $(MAKE) test ARGS="tests/pipeline/engine/test_campaign.py $(ARGS)"

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

# The default rRNA models, from a folder of Stockholm files that are named as the models are. docs/rrna.md lists them.
models: .venv/installed
	for file in $(ALIGNMENTS)/*.sto*; do \
		name=$$(basename $$file); name=$${name%%.*}; \
		$(BIN)/regnum rrna --alignment $$file --name fit --replace --model fit --methods nj --bootstrap 0 \
			--no-report --quiet -o build/models && cp build/models/models/fit.paml $(MODELS)/$$name.paml || exit; \
	done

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
	$(BIN)/python -m compileall -q $(PACKAGES)
	touch $@
