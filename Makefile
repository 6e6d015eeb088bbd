PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-docker test-wheels bench docs pins

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

# The demo needs none of the development extras, whose torch may be several GB.
.venv/serving: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

demo: $(or $(wildcard .venv/installed),.venv/serving)
	$(BIN)/semlink demo --folder results/demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/semlink models pull --lpips
	$(BIN)/pytest -n 2 --dist loadfile

test-docker: setup
	$(BIN)/pytest tests/deploy/engine

test-wheels: setup
	$(BIN)/python tests/deploy/wheels.py

# Sionna goes in a folder of its own, and uses the torch, numpy and scipy that are already installed.
.venv-sionna/installed: | setup
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv-sionna sionna-no-rt==2.2.0 importlib-resources
	touch $@

bench: setup .venv-sionna/installed
	$(BIN)/python -m semlink_lab.benchmarks.codes --peer .venv-sionna
	$(BIN)/python -m semlink_lab.benchmarks.coded_link --peer .venv-sionna
	$(BIN)/python -m semlink_lab.benchmarks.digital_link
	$(BIN)/python -m semlink_lab.benchmarks.services
	$(if $(IMAGES),$(BIN)/python -m semlink_lab.benchmarks.sweep "$(IMAGES)")

docs: setup
	$(BIN)/python -X utf8 -m semlink_lab.field_reference > docs/fields.md

pins:
	head -n 2 constraints.txt > constraints.new
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' >> constraints.new
	mv constraints.new constraints.txt
