# The short way in. CMakeLists.txt holds the build itself.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTHON := build/venv/bin/python
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,OPTIONS). Ninja is used for a new folder if it is installed.
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)
build = cmake -S . -B $(1) --log-level=WARNING $(2) >/dev/null && cmake --build $(1) -j $(JOBS)
CHECKED := -DRS_TESTS=ON -DRS_WERROR=ON
SANITIZED := $(CHECKED) -DCMAKE_BUILD_TYPE=Debug

.PHONY: all demo test fuzz lint format bench install clean checked asan tsan build-packages test-packages
.PHONY: plugin aarch64 wheel deb test-release gpu-check coverage scorecard soak reference torch-packages

all: build-packages
	@$(call build,build)

demo: all
	@build/bin/rankscope demo

# Some tests wait for jobs in real time, so there is one more worker than there are cores.
test: lint checked asan tsan aarch64 torch-packages
	ctest --test-dir build/asan -j $(JOBS) --output-on-failure
	TEST_PLUGIN=aarch64 $(PYTHON) -m pytest -n $(JOBS) tests/plugin/test_callbacks.py
	$(PYTHON) -m pytest -n $$(($(JOBS) + 1))

# What is too slow for every change: all of the plugin's tests on Arm, and the builds of the wheel.
# The Arm build has no LTTng module.
test-release: checked asan tsan aarch64 torch-packages
	TEST_PLUGIN=aarch64 $(PYTHON) -m pytest tests/plugin -k 'not lttng'
	TEST_RELEASE=1 $(PYTHON) -m pytest tests/install

lint: checked
	@scripts/lint

format: test-packages
	@scripts/lint --fix

# Run it after changing a command, an option or a setting.
reference: all
	build/bin/rankscope man --markdown >docs/reference/commands.md

fuzz:
	@scripts/fuzz $(or $(SECONDS_EACH),60) $(ONLY)

bench: checked
	@scripts/setup bench
	$(PYTHON) bench/run.py $(if $(PEER),--peer $(PEER)) $(ONLY)

# Real PyTorch jobs with planted faults. ARGS=--help lists the options.
scorecard: all torch-packages
	@cmake --install build --prefix "$(CURDIR)/build/scorecard/installed" >/dev/null
	@PYTHONPATH=bench $(or $(TORCH_PYTHON),$(PYTHON)) -m real_jobs $(ARGS)

# A real job under watch, metrics and ship for 20 minutes. ARGS='--minutes N' changes that.
soak: all torch-packages
	$(PYTHON) bench/soak.py $(ARGS)

coverage:
	@JOBS=$(JOBS) scripts/coverage

# Real NCCL jobs, for a machine with GPUs.
gpu-check:
	@scripts/gpu-check

install: all
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)"

plugin:
	@$(call build,build/plugin,-DRS_PLUGIN_ONLY=ON)

aarch64: build-packages
	@scripts/setup test-aarch64
	@$(call build,build/aarch64,$(CHECKED) -DRS_PLUGIN_ONLY=ON -DCMAKE_TOOLCHAIN_FILE=$(CURDIR)/cmake/aarch64.cmake)

wheel: build-packages
	@scripts/setup test-wheel
	@scripts/setup test-providers
	@$(PYTHON) packaging/wheel_backend.py build/wheel dist

deb: all
	@scripts/setup test-deb
	@python3 packaging/deb.py build dist

clean:
	rm -rf build dist

checked: test-packages
	@$(call build,build,$(CHECKED) -DRS_BENCH=ON)

asan: test-packages
	@$(call build,build/asan,$(SANITIZED) '-DRS_SANITIZE=address$(comma)undefined')

tsan: test-packages
	@$(call build,build/tsan,$(SANITIZED) -DRS_SANITIZE=thread)

# Without apt or root the libraries may be there all the same, and CMake names any that is not.
build-packages:
	@scripts/setup build || echo "make: could not install packages; building with what is here" >&2

test-packages: build-packages
	@scripts/setup test

# TORCH_PYTHON can name a Python that has PyTorch already. The import compiles the small part of it that jobs use.
torch-packages: test-packages
ifeq ($(TORCH_PYTHON),)
	@scripts/setup torch --no-deps --no-compile
	@PYTHONDONTWRITEBYTECODE= $(PYTHON) -c 'import torch._dynamo, torch.distributed.pipelining, torch.distributed.run'
endif

comma := ,
