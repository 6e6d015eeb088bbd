PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo lint test test-all test-docker test-lowest test-wheels bench docs pins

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

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: TIER := -m 'not slow'

# The tests start many processes, and without bytecode each would compile the library again.
test test-all: lint
	$(BIN)/semlink models pull --all
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadfile $(TIER)

test-docker: setup
	$(BIN)/pytest tests/deploy/engine

# Tests that reach each dependency: the services, the commands, pictures, recordings, sweeps, plots and Dask.
LOWEST_TESTS := $(addprefix tests/, \
	services/test_transmit.py services/test_recordings.py services/test_connections.py \
	services/test_cli.py::test_send_record_and_receive \
	services/test_cli.py::test_the_help_is_printed_in_a_narrow_encoding[ascii] \
	services/test_peers.py::test_a_slow_plug_in_takes_no_worker_of_others_and_leaves_room_in_the_queue \
	services/test_peers.py::test_a_plug_in_that_returns_late_is_served_again_without_a_restart \
	test_picture_codecs.py test_image_formats.py trials/test_exports.py \
	trials/test_sweep.py::test_the_examples_in_the_docstring_and_the_manual_run \
	trials/test_cluster.py::test_a_users_own_classes_and_plugin_files_reach_the_workers \
	capture/test_external.py::test_a_radio_that_streams_without_pause_and_with_a_delay)

.venv-lowest/installed: pyproject.toml tests/deploy/floors.py | setup
	$(BIN)/python -m venv --clear --without-pip $(@D)
	$(BIN)/python tests/deploy/floors.py > $(@D)/floors.txt
	$(BIN)/pip --python $(@D)/bin/python install --quiet --no-compile --only-binary :all: -c $(@D)/floors.txt \
		-e '.[dask,hevc]' hypothesis psutil pytest pytest-xdist
	touch $@

# The kernels and the bytecode get folders of their own. The kernels are compiled first, or each service would do that.
LOWEST_PYTHON := NUMBA_CACHE_DIR="$(CURDIR)/.venv-lowest/kernels" PYTHONDONTWRITEBYTECODE= \
	PYTHONPYCACHEPREFIX="$(CURDIR)/.venv-lowest/bytecode" .venv-lowest/bin/python

test-lowest: .venv-lowest/installed
	$(LOWEST_PYTHON) -c 'from semlink.session.warmup import warm_schemes; warm_schemes(receiving=True)'
	$(LOWEST_PYTHON) -m pytest -n 2 --dist loadfile --disable-warnings $(LOWEST_TESTS:%='%')

test-wheels: setup
	$(BIN)/python tests/deploy/wheels.py

# Sionna goes in a folder of its own, and uses the torch, numpy and scipy that are already installed.
.venv-sionna/installed: | setup
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv-sionna sionna-no-rt==2.2.0 importlib-resources
	touch $@

BASELINE := .venv-0.2.1

$(BASELINE)/pyproject.toml:
	mkdir -p $(@D)
	git archive 43b67cb | tar -x -m -C $(@D)

# Each runs whether or not another has missed its target.
BENCHMARKS := 'codes --peer .venv-sionna' 'coded_link --peer .venv-sionna' digital_link services \
	'mimo_ber --peer .venv-sionna' 'mimo_link --peer .venv-sionna' mimo_memory generative \
	'simulator --baseline $(BASELINE)' $(if $(IMAGES),'sweep "$(IMAGES)"') \
	$(if $(KODAK),'kodak "$(KODAK)" --baseline $(BASELINE) --pictures 4') \
	$(if $(and $(SENTENCES),$(CLIPS)),'text_and_speech "$(SENTENCES)" "$(CLIPS)"')

bench: setup .venv-sionna/installed $(BASELINE)/pyproject.toml
	status=0; for each in $(BENCHMARKS); do eval "$(BIN)/python -m semlink_lab.benchmarks.$$each" || status=1; done; exit $$status

docs: setup
	$(BIN)/python -X utf8 -m semlink_lab.field_reference > docs/fields.md

pins:
	head -n 2 constraints.txt > constraints.new
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' >> constraints.new
	mv constraints.new constraints.txt
