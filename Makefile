# The short way in. CMakeLists.txt holds the build itself.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTHON := build/venv/bin/python

# $(call build,FOLDER,OPTIONS)
build = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2) >/dev/null && cmake --build $(1) -j $(JOBS)
CHECKED := -DRS_TESTS=ON -DRS_WERROR=ON
SANITIZED := $(CHECKED) -DCMAKE_BUILD_TYPE=Debug

.PHONY: all demo test lint format bench install clean checked asan tsan build-packages test-packages

all: build-packages
	@$(call build,build)

demo: all
	@build/bin/rankscope demo

test: lint checked asan tsan
	ctest --test-dir build/asan -j $(JOBS) --output-on-failure
	$(PYTHON) -m pytest -n $(JOBS)

lint: checked
	@scripts/lint

format: test-packages
	@scripts/lint --fix

bench: checked
	@scripts/setup bench
	$(PYTHON) bench/run.py $(if $(PEER),--peer $(PEER)) $(ONLY)

install: all
	DESTDIR=$(DESTDIR) cmake --install build --prefix $(PREFIX)

clean:
	rm -rf build dist

checked: test-packages
	@$(call build,build,$(CHECKED) -DRS_BENCH=ON)

asan: test-packages
	@$(call build,build/asan,$(SANITIZED) '-DRS_SANITIZE=address$(comma)undefined')

tsan: test-packages
	@$(call build,build/tsan,$(SANITIZED) -DRS_SANITIZE=thread)

build-packages:
	@scripts/setup build

test-packages: build-packages
	@scripts/setup test

comma := ,
