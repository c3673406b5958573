# Each target does its own set-up in .venv. The first compiles llama-cpp-python, which takes minutes.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

UPSTREAM := bindings/speculative_llama/upstream.py
NATIVE := $(shell find native -name target -prune -o -type f -print)
CXX_SOURCES := $(shell find native tests -name '*.cpp' -o -name '*.c' -o -name '*.h')
TIDY_STAMPS := $(patsubst %,build/tidy/%.ok,$(filter native/%.cpp,$(CXX_SOURCES)))

.PHONY: demo test test-slow try-host bundle lint tidy format

demo: .venv/installed
	$(BIN)/python -m tools.demo

# Threads that spin while they wait would take the other workers' cores.
test: .venv/dev .venv/installed .venv/extras
	GOMP_SPINCOUNT=3000 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: .venv/dev .venv/installed .venv/extras
	GOMP_SPINCOUNT=3000 $(BIN)/pytest -m slow --numprocesses auto --maxprocesses 4 --dist loadfile

try-host: .venv/dev .venv/installed
	$(BIN)/python -m tools.hosts $(VERSION)

bundle: .venv/dev .venv/installed
	$(BIN)/python -m tools.abi bundle

lint: .venv/dev .venv/installed .venv/extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(MAKE) --no-print-directory -j$(shell getconf _NPROCESSORS_ONLN) tidy

tidy: $(TIDY_STAMPS)

build/tidy/%.ok: % .clang-tidy $(filter %.h,$(NATIVE))
	$(BIN)/clang-tidy --quiet -p build/native $<
	@mkdir -p $(@D) && touch $@

# It is compiled with llama.cpp's server, on first use.
ADAPTER_INCLUDES := . common include ggml/include tools/server tools/mtmd vendor
build/tidy/native/llama_server/%.ok: native/llama_server/% .clang-tidy $(filter %.h,$(NATIVE))
	source="$$($(BIN)/python -P $(UPSTREAM))" && \
	$(BIN)/clang-tidy --quiet $< -- -std=c++17 -Wall -Wextra -Wshadow -Werror \
		$(foreach folder,$(ADAPTER_INCLUDES),-isystem "$$source/$(folder)")
	@mkdir -p $(@D) && touch $@

format: .venv/dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_SOURCES)

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade "pip>=25.1"
	$(BIN)/pip install --group build --group demo
	@echo "Installing llama-cpp-python. Unless pip has it cached, this compiles llama.cpp."
	$(BIN)/pip install $(shell grep -o '"llama-cpp-python>[^"]*"' pyproject.toml)
	@touch $@

.venv/dev: .venv/base
	$(BIN)/pip install --group dev
	@touch $@

# For the installed host alone, which halves the time.
.venv/installed: .venv/base $(NATIVE) bindings/speculative_llama/hosts.json
	$(BIN)/pip install --no-build-isolation --editable ".[bench]" \
		-Cbuild-dir=build/native -Ccmake.define.SPECULATIVE_WERROR=$(if $(CI),ON,OFF) \
		-Ccmake.define.SPECULATIVE_HOSTS="$$($(BIN)/python -c 'import runpy; print(runpy.run_path("$(UPSTREAM)")["installed_host"]().version)')"
	@touch $@

.venv/extras: .venv/base | .venv/installed
	$(BIN)/pip install "speculative-llama[ray]"
	@touch $@
