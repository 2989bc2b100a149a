PYTHON ?= python3
DATA ?= ../shared/data
FILTER ?=

BIN := .venv/bin
CPP := $(shell find cpp -name '*.cpp' -o -name '*.hpp')
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(CPP)

.PHONY: demo test lint format bench bench-calls bench-cores bench-table bench-grid bench-memory
.PHONY: bench-gpu quality asan ubsan tsan emulate check-install check-lowest check-large check-gpu

demo: .venv/installed
	$(BIN)/covey demo

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CPP)

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP)

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.race --data '$(DATA)' --filter '$(FILTER)'

bench-calls: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.calls --data '$(DATA)' --filter '$(FILTER)'

bench-cores: .venv/installed
	$(BIN)/python -m benchmarks.cores --data '$(DATA)' --filter '$(FILTER)'

bench-table: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.table

bench-grid: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.grid --filter '$(FILTER)'

bench-memory: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.memory --data '$(DATA)'

bench-gpu: .venv-gpu/installed
	COVEY_GPU_KERNELS=1 .venv-gpu/bin/python -m benchmarks.gpu --data '$(DATA)' --filter '$(FILTER)'

quality: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.quality --data '$(DATA)' --filter '$(FILTER)'

# One build carries both of these sanitizers.
asan ubsan: .venv-checks/installed
	checks/sanitize address,undefined

tsan: .venv-checks/installed
	checks/sanitize thread

emulate: .venv-checks/installed
	checks/emulate

check-install: .venv-checks/installed
	checks/install

check-lowest: .venv-checks/installed
	checks/lowest

check-large: .venv/installed
	$(BIN)/pytest checks/test_large.py

# On a GPU if there is one, and otherwise under Triton's interpreter.
check-gpu: .venv-gpu/installed
	.venv-gpu/bin/pytest --numprocesses auto --maxprocesses 8 tests/gpu

# The dependencies without covey itself, which each check builds in its own way.
.venv-checks/installed: pyproject.toml
	$(PYTHON) -m venv .venv-checks
	.venv-checks/bin/pip install --quiet uv
	.venv-checks/bin/uv pip install --quiet --python .venv-checks --requirement pyproject.toml \
	  --extra dev cmake nanobind ninja
	touch $@

# Editable installs: Python changes apply at once, and C++ changes rebuild here.
.venv/installed: $(BUILD_INPUTS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-bench/installed: $(BUILD_INPUTS) benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --editable . --requirement benchmarks/requirements.txt
	touch $@

.venv-gpu/installed: $(BUILD_INPUTS)
	$(PYTHON) -m venv .venv-gpu
	.venv-gpu/bin/pip install --quiet --editable '.[gpu]' flash-kmeans hypothesis pytest pytest-xdist
	touch $@
