PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# uv, because pip takes minutes to unpack torch's CUDA libraries.
INSTALL = $(BIN)/python -m uv pip install --quiet --constraint constraints.txt --editable
PYTEST = $(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

# uv compiles no bytecode, so without this every process would compile torch's source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test test-all lint benchmark gpu newest oldest

train: $(VENV)/.demo
	$(BIN)/python scripts/train.py $(ARGS)

test: $(VENV)/.test
	$(PYTEST) -m "not exhaustive and not gpu" $(ARGS)

test-all: $(VENV)/.test
	$(PYTEST) $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/.benchmark
	$(BIN)/python scripts/benchmark.py $(ARGS)

# Its output is a report, in Markdown.
gpu: $(VENV)/.test
	@$(BIN)/python scripts/benchmark.py gpu_tests cudnn step devices --device cuda $(ARGS)

# Each end of pyproject.toml's ranges, in an environment of its own.
newest oldest:
	$(PYTHON) scripts/check_install.py $@ $(ARGS)

# A stamp for each extra that has been installed.
$(VENV)/.demo $(VENV)/.test $(VENV)/.benchmark: $(VENV)/.%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(INSTALL) ".[$*]"
	touch $@
