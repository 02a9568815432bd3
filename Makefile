# Each target sets up its own environment in .venv. onnxruntime has no build for Python 3.15 yet,
# so all but demo need the version in .python-version.
PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test doc doc-real benchmark

demo: $(VENV)/installed-base
	$(BIN)/mne-route demo

test: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

doc: $(VENV)/installed-doc
	$(BIN)/sphinx-build -W --keep-going $(SPHINXOPTS) doc doc/_build

# Also runs the examples that download PhysioNet recordings.
doc-real: SPHINXOPTS = -D sphinx_gallery_conf.filename_pattern=.py
doc-real: doc

# DATA is a folder of recordings; doc/benchmarks.md describes it.
benchmark: $(VENV)/installed-benchmark
	$(BIN)/python benchmarks/decode.py "$(DATA)"
	$(BIN)/python benchmarks/linear_ablations.py "$(DATA)"
	$(BIN)/python benchmarks/transfer.py "$(DATA)"
	$(BIN)/python benchmarks/sizes.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".$(if $(filter base,$*),,[$*])"
	touch $@
