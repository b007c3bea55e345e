# Every target does its own set-up. Start with `make demo` or `make test`.

PYTHON ?= python3
# As in the dev preset, so that both builds share their objects through ccache.
WERROR ?= ON
VENV := $(CURDIR)/.venv
PEERS := $(CURDIR)/build/peers
PIP := -m pip --disable-pip-version-check --quiet

export PATH := $(VENV)/bin:$(PATH)
export CXX
export LAKEVEC_FIXTURES ?= $(abspath ../shared/fixtures)

BUILD_PACKAGES := g++ cmake ninja-build ccache lld python3-dev python3-venv libcli11-dev libfmt-dev \
  libhwy-dev libroaring-dev nlohmann-json3-dev zlib1g-dev
TEST_PACKAGES := libgtest-dev libgmock-dev libbenchmark-dev libsimde-dev binutils qemu-user \
  default-jdk-headless maven
ARM_PACKAGES := g++-aarch64-linux-gnu googletest qemu-user
DEMO_PACKAGES := dataset-fashion-mnist
DATA_PACKAGES := $(DEMO_PACKAGES) wordnet-base plasma-workspace-wallpapers mate-backgrounds

CXX_FILES = $(shell find cli python/src src -name '*.cc' -o -name '*.h')

.PHONY: demo test test-cpp test-arm test-python test-peers test-java sanitize bench recall soak lint format \
  install build packages clean

demo: install
	@scripts/ensure-packages $(DEMO_PACKAGES)
	python examples/demo.py build/demo

test: test-cpp test-arm test-python test-peers test-java

test-cpp: build
	ctest --preset dev --parallel $(shell nproc)

# Emulation is slow, so the large index tests run for one metric. ARM_SKIPS=none runs them all.
ARM_SKIPS ?= _l2|_inner_product
test-arm: packages
	@scripts/ensure-packages $(TEST_PACKAGES) $(ARM_PACKAGES)
	@test -f build/arm/build.ninja || cmake --preset arm >/dev/null
	cmake --build --preset arm
	ctest --preset arm --parallel $(shell nproc) --exclude-regex '$(ARM_SKIPS)'

test-python: install
	@scripts/ensure-packages $(TEST_PACKAGES)
	pytest python/tests --ignore python/tests/peers --ignore python/tests/java

test-peers: install $(PEERS)/.ready
	$(PEERS)/bin/python $(PIP) install --force-reinstall --no-deps build/dist/*.whl
	$(PEERS)/bin/pytest python/tests/peers python/tests/test_private_arrow.py

test-java: install
	@scripts/ensure-packages $(TEST_PACKAGES)
	mvn --batch-mode --quiet --file interop/pom.xml compile dependency:build-classpath
	pytest python/tests/java

sanitize: $(VENV)/.dev
	@scripts/ensure-packages $(TEST_PACKAGES)
	cmake --preset asan >/dev/null
	cmake --build --preset asan
	ctest --preset asan --parallel $(shell nproc)

# Such as: make bench ARGS="--rows 1 6 --data glosses"
bench: install build $(VENV)/.bench $(PEERS)/.ready
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples python bench/run.py $(ARGS)

recall: install $(VENV)/.bench
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples python bench/recall.py $(ARGS)

soak: install
	python bench/soak.py

lint: build $(VENV)/.lint
	clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	mvn --batch-mode --quiet --file interop/pom.xml spotless:check
	python scripts/tidy.py build/dev

format: $(VENV)/.lint
	clang-format -i $(CXX_FILES)
	ruff check --fix-only --quiet
	ruff format --quiet
	mvn --batch-mode --quiet --file interop/pom.xml spotless:apply

# Builds the wheel and installs it, so that the demo and the tests use what users get.
install: $(VENV)/.dev
	rm -rf build/dist
	python $(PIP) wheel . --no-build-isolation --no-deps --wheel-dir build/dist \
	  --config-settings build-dir=build/wheel --config-settings cmake.define.LAKEVEC_WERROR=$(WERROR)
	python $(PIP) install --force-reinstall --no-deps build/dist/*.whl

build: $(VENV)/.dev
	@scripts/ensure-packages $(TEST_PACKAGES)
	@test -f build/dev/build.ninja || cmake --preset dev >/dev/null
	cmake --build --preset dev

packages:
	@scripts/ensure-packages $(BUILD_PACKAGES)

$(VENV)/pyvenv.cfg $(PEERS)/pyvenv.cfg: | packages
	$(PYTHON) -m venv $(@D)

$(VENV)/.%: requirements/%.txt requirements/build.txt $(VENV)/pyvenv.cfg
	$(VENV)/bin/python $(PIP) install --requirement $<
	@touch $@

$(PEERS)/.ready: requirements/peers.txt $(PEERS)/pyvenv.cfg
	$(PEERS)/bin/python $(PIP) install --requirement $<
	@touch $@

clean:
	rm -rf build .venv
