PYTHON ?= python3
VENV := .venv
PINS := constraints.txt
BIN := $(VENV)/bin
SAMPLES := ../shared/data

# Or each process would compile what it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint bench docs pins

# The real samples where they lie beside the checkout, and otherwise the made-up ones.
demo: $(VENV)/installed
ifneq ($(wildcard $(SAMPLES)),)
	$(BIN)/turnscope audit wildchat=$(SAMPLES)/chats/wildchat/wildchat_sample.jsonl.gz \
		replika=$(SAMPLES)/harms/replika-personas \
		arena=$(SAMPLES)/battles/arena-33k/sampled_dataset.csv.gz -o out
else
	$(BIN)/turnscope demo -o out
endif

test: $(VENV)/ready
	$(BIN)/pytest -q -n auto

quick: $(VENV)/ready
	$(BIN)/pytest -q -n auto -m "not slow"

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/ready
	$(BIN)/python -m benchmarks

# The pages that are written from the code.
docs: $(VENV)/ready
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m scripts.feature_list

# Move every pin to the newest version that pyproject.toml allows.
pins: $(VENV)/ready
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header \
		--no-annotate --all-extras --group dev pyproject.toml -o $(PINS)

# What the demo runs, and no more. Only the real samples need the starter's encoder.
# Compiling every module would take most of the time, so each is compiled when first imported.
$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile -c $(PINS) \
		-e ".$(if $(wildcard $(SAMPLES)),[local])"
	touch $@

$(VENV)/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet -c $(PINS) -e ".[all]" --group dev
	touch $@ $(VENV)/installed
