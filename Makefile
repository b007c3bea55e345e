# Every target does its own set-up. Start with `make demo` or `make test`.

PYTHON ?= python3
# As in the dev preset, so that both builds share their objects through ccache.
WERROR ?= ON
VENV := $(CURDIR)/.venv
PEERS := $(CURDIR)/build/peers
EMBEDDER := $(CURDIR)/build/embedder
# Prefixes with packages from conda-forge, for `make release` and its tests.
TOOLS := $(CURDIR)/build/manylinux-tools
RUNTIME := $(CURDIR)/build/manylinux-runtime
NEW_PYTHON := $(CURDIR)/build/new-python
OLD_CURL := $(CURDIR)/build/old-curl
PIP := -m pip --disable-pip-version-check --quiet
VENV_INSTALL := flock $(VENV) $(VENV)/bin/python $(PIP) install

export PATH := $(VENV)/bin:$(PATH)
export CXX
# Images often set this, and every run would then compile PySpark, the tests and pytest's plug-ins.
unexport PYTHONDONTWRITEBYTECODE
export LAKEVEC_FIXTURES ?= $(abspath ../shared/fixtures)

BUILD_PACKAGES := g++ cmake ninja-build ccache python3-dev python3-venv libcli11-dev libfmt-dev \
  libcurl4-openssl-dev libhwy-dev libmd-dev libpugixml-dev libroaring-dev libsimdjson-dev \
  libsodium-dev libstemmer-dev libutf8proc-dev nlohmann-json3-dev zlib1g-dev
TEST_PACKAGES := libgtest-dev libgmock-dev libbenchmark-dev libsimde-dev binutils qemu-user \
  default-jdk-headless eatmydata maven tzdata
ARM_PACKAGES := g++-aarch64-linux-gnu googletest qemu-user
CLANG_PACKAGES := clang-19 libclang-rt-19-dev
DEMO_PACKAGES := dataset-fashion-mnist
EXAMPLE_PACKAGES := $(DEMO_PACKAGES) wordnet-base
DATA_PACKAGES := $(EXAMPLE_PACKAGES) plasma-workspace-wallpapers mate-backgrounds dict-gcide

VERSION := $(shell awk '/^project/ { print $$3 }' CMakeLists.txt)
# One at a time, since Maven does not guard its downloads. Its runs are too short to repay the
# optimising compiler.
MAVEN := MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC $$MAVEN_OPTS" flock jvm mvn --batch-mode --quiet
SPARK_LINES := 3.5 4.0 4.1
SPARK_TESTS := $(SPARK_LINES:%=test-spark-%)
SPARK ?= 4.1
JVM_SOURCES = $(shell find jvm -type f) cmake/Licenses.cmake
JARS := jni $(SPARK_LINES:%=spark-%)
# Builds one of JARS.
package_jar = $(MAVEN) --file jvm/pom.xml -Drevision=$(VERSION) $(if $(filter spark-%,$(1)),-Pspark -P$(1)) package
# Runs a command with one line's PySpark, which is a whole Spark.
with_spark = SPARK_LINE=$(1) SPARK_HOME=$(CURDIR)/build/spark/$(1)/pyspark \
  SPARK_SCALA_VERSION=$(if $(filter 3.5,$(1)),2.12,2.13) SPARK_LOCAL_IP=127.0.0.1 \
  SPARK_LOCAL_HOSTNAME=localhost PYTHONPATH=$(CURDIR)/build/spark/$(1):$(CURDIR)/examples

CXX_FILES = $(shell find cli examples fuzz include jvm python/src python/tests src -regex '.*\.\(c\|cc\|h\|hpp\)')

# These keep every core busy to their end, so they come last.
CTESTS := test-cpp test-asan test-arm
TESTS := test-python $(SPARK_TESTS) test-peers test-java test-wheel test-new-curl test-tsan \
  test-package test-replay $(CTESTS)
# What the suites share. Make would put off a suite that waits for one of these until all the others
# had started.
PRODUCTS := packages build install install-peers wheel jars interop \
  $(SPARK_LINES:%=build/spark/%/classes.jsa)
SIDE_BY_SIDE := --jobs=$(shell nproc) --output-sync=target --keep-going --no-print-directory

# eatmydata skips the wait for the disk in each of the suites' many commits. The C++ tests still sync,
# and simulate the power cuts that would show a missing sync. OpenBLAS's threads spin when idle.
QUICKLY := OPENBLAS_NUM_THREADS=1 $$(command -v eatmydata)
PYTEST := $(QUICKLY) pytest
PARALLEL_PYTEST := $(PYTEST) --numprocesses auto --dist worksteal

.PHONY: demo examples check test $(TESTS) test-spark test-flink test-git-install test-release test-old-curl \
  release release-wheel release-jni stress fuzz lint format \
  bench recall filter-bench keyword-bench soak memory-bench s3-bench side-bench text-bench spark-bench spark-demo \
  wheel install install-peers install-native embedder interop jars build packages clean

demo: install
	@scripts/ensure-packages $(DEMO_PACKAGES)
	python examples/demo.py build/demo

examples: install $(VENV)/.examples install-peers
	@scripts/ensure-packages $(EXAMPLE_PACKAGES)
	python examples/semantic_search.py
	python examples/hybrid_search.py
	python examples/near_duplicates.py
	$(PEERS)/bin/python examples/shared_with_pypaimon.py

# What CI runs is `check`. The first round completes .venv, which must not change under a test, and
# leaves in ccache the objects that the wheel would otherwise compile a second time.
check: CHECKS := lint
check test:
	$(MAKE) $(SIDE_BY_SIDE) build $(VENV)/.examples $(VENV)/.lint $(PEERS)/.ready \
	  $(SPARK_LINES:%=build/spark/%/.ready)
	$(MAKE) $(SIDE_BY_SIDE) $(PRODUCTS)
	$(MAKE) $(SIDE_BY_SIDE) $(PRODUCTS:%=--assume-old=%) $(CHECKS) $(TESTS)

test-cpp: build
	ctest --preset dev --parallel $(shell nproc)

test-package: build install jars
	@scripts/ensure-packages pkgconf
	scripts/test-package build/dev
	$(PYTEST) python/tests/front_ends python/tests/test_version.py \
	  scripts/test_configure.py scripts/test_layers.py scripts/test_licenses.py

# The fuzzers run under Clang, so their inputs are also fed to what users get: GCC's optimised code.
test-replay: build install jars
	pytest fuzz/test_replay.py scripts/test_unwind_tables.py

test-wheel: wheel $(VENV)/.lint
	pytest scripts/test_wheel.py -m 'not git'

# Apart from `make test`, since pip compiles the last commit afresh, in folders that ccache misses.
test-git-install: install $(VENV)/.lint
	@scripts/ensure-packages git
	pytest scripts/test_wheel.py -m git

# Apart from `make test` too, since another compiler builds the release.
test-release: release test-old-curl $(NEW_PYTHON)/.ready
	pytest scripts/test_release.py

# The large index tests run for one metric, and each operation meets one kind of fault.
# SANITIZER_SKIPS=none runs them all.
SANITIZER_SKIPS ?= _l2|_inner_product|KeepsAModelUntil|FaultTest.*/(Create|Upsert|UpsertUnderLookup|Restore)_(Error|PowerCut)|FaultTest.*/(Delete|Compact|Expire)_(LostReply|PowerCut)|DeferredFault.*<0[01]-
test-asan test-tsan: test-%: build/%/build.ninja
	cmake --build --preset $*
	ctest --preset $* --parallel $(shell nproc) --exclude-regex '$(SANITIZER_SKIPS)'

# Emulation is slow, so the large index tests run for one metric. ARM_SKIPS=none runs them all.
ARM_SKIPS ?= _l2|_inner_product
test-arm: packages
	@scripts/ensure-packages $(TEST_PACKAGES) $(ARM_PACKAGES)
	@test -f build/arm/build.ninja || cmake --preset arm >/dev/null
	cmake --build --preset arm
	ctest --preset arm --parallel $(shell nproc) --exclude-regex '$(ARM_SKIPS)'

test-python: install $(VENV)/.examples
	@scripts/ensure-packages $(TEST_PACKAGES) $(EXAMPLE_PACKAGES) fish zsh
	$(PARALLEL_PYTEST) python/tests \
	  $(addprefix --ignore=python/tests/,flink front_ends java peers spark test_version.py)

# S3 on a current libcurl, which comes from conda-forge. The whole prefix is on the library path,
# since that libcurl needs the OpenSSL beside it.
NEW_CURL := $(CURDIR)/build/new-curl
ifneq ($(shell command -v micromamba),)
test-new-curl: install $(NEW_CURL)/.ready
	LD_LIBRARY_PATH=$(NEW_CURL)/lib LAKEVEC_NEW_CURL=$(NEW_CURL)/lib/libcurl.so.4 \
	  $(PARALLEL_PYTEST) python/tests/test_s3.py
else
test-new-curl:
	@echo "$@: $(if $(CI),FAILED,SKIPPED), since micromamba is not on the PATH" >&2
	@test -z "$(CI)"
endif

# S3 on RHEL 8's version of libcurl.
test-old-curl: install $(OLD_CURL)/.ready
	LD_LIBRARY_PATH=$(OLD_CURL)/lib $(PARALLEL_PYTEST) python/tests/test_s3.py

# Makes the prefix of the target from the list that is its first prerequisite.
define create_prefix
@command -v micromamba >/dev/null || { echo "$(@D) needs micromamba on the PATH" >&2; exit 1; }
rm -rf $(@D)
micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge --file $<
endef

$(addsuffix /.ready,$(NEW_CURL) $(OLD_CURL) $(NEW_PYTHON) $(RUNTIME)): $(CURDIR)/build/%/.ready: requirements/%.txt
	$(create_prefix)
	@touch $@

# The compiler's specs would put this prefix on the library path of everything that it links.
$(TOOLS)/.ready: requirements/manylinux-tools.txt requirements/build.txt
	$(create_prefix)
	rm $(@D)/lib/gcc/*/*/specs
	$(TOOLS)/bin/python $(PIP) install --root-user-action ignore --requirement requirements/build.txt auditwheel
	@touch $@

test-peers: install-peers
	$(QUICKLY) $(PEERS)/bin/pytest python/tests/peers python/tests/test_private_arrow.py

# Java Paimon, behind a driver that tests and benchmarks talk to.
interop:
	@scripts/ensure-packages $(TEST_PACKAGES)
	$(MAVEN) --file interop/pom.xml compile dependency:build-classpath

test-java: install interop $(PEERS)/.ready
	$(PARALLEL_PYTEST) python/tests/java

# Apart from `make test`, since it downloads Flink and takes minutes.
test-flink: install
	@scripts/ensure-packages $(TEST_PACKAGES)
	$(MAVEN) --file interop/flink/pom.xml compile dependency:build-classpath
	pytest python/tests/flink

test-spark: $(SPARK_TESTS)

# The 4.0 line lies between the others, so it runs only the tests beside Paimon's real extension,
# and a few more. SPARK_4.0_TESTS= runs them all.
SPARK_4.0_TESTS ?= test_paimon.py or test_spark_page.py or rows_without_hits or composes
# Spark never deletes the executors' folders, each of which has a copy of the jars.
$(SPARK_TESTS): test-spark-%: install jars interop build/spark/%/classes.jsa
	rm -rf build/spark/$*/pyspark/work
	$(call with_spark,$*) $(PYTEST) python/tests/spark -k '$(SPARK_$*_TESTS)'

# Such as: make spark-demo SPARK=3.5
spark-demo: install build/jvm/lakevec-spark-$(SPARK).jar build/spark/$(SPARK)/.ready
	@scripts/ensure-packages $(DEMO_PACKAGES)
	$(call with_spark,$(SPARK)) python examples/spark_demo.py build/jvm/lakevec-spark-$(SPARK).jar build/spark-demo

spark-bench: install build/jvm/lakevec-spark-$(SPARK).jar build/spark/$(SPARK)/.ready $(VENV)/.bench
	@scripts/ensure-packages $(DATA_PACKAGES)
	$(call with_spark,$(SPARK)) python bench/spark_join.py build/jvm/lakevec-spark-$(SPARK).jar $(ARGS)

jars: $(JARS:%=build/jvm/lakevec-%.jar)

# Ninja knows when the library is stale, and Maven runs only if it or the sources have changed.
build/dev/jvm/.linked: build
	@find $(@D)/resources -name liblakevec_jni.so -exec touch --reference {} $@ \;

build/jvm/lakevec-%.jar: build/dev/jvm/.linked $(JVM_SOURCES)
	rm -rf build/jvm/$*
	$(call package_jar,$*)
	cp build/jvm/$*/$(@F) $@

.PRECIOUS: build/spark/%/.ready
build/spark/%/.ready: requirements/spark-%.txt | $(VENV)/pyvenv.cfg
	rm -rf $(@D)
	$(VENV)/bin/python $(PIP) install --no-compile --target $(@D) --requirement $<
	@touch $@

# Java's archive of parsed classes, with which each of the tests' JVMs starts sooner.
build/spark/%/classes.jsa: build/spark/%/.ready python/tests/spark/warm_up.py
	@scripts/ensure-packages $(TEST_PACKAGES)
	$(call with_spark,$*) $(@D)/pyspark/bin/spark-submit --master local --driver-java-options \
	  "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ArchiveClassesAtExit=$@" \
	  python/tests/spark/warm_up.py >$(@D)/warm-up.log 2>&1 || { cat $(@D)/warm-up.log; exit 1; }

build/asan/build.ninja build/tsan/build.ninja: build/%/build.ninja: CMakePresets.json | $(VENV)/.dev
	@scripts/ensure-packages $(TEST_PACKAGES) $(CLANG_PACKAGES)
	cmake --preset $* >/dev/null

# About 25 minutes. Or such as: make stress ARGS="--seconds 60 disk"
stress: install
	python python/tests/stress.py $(ARGS)

# Ten minutes for each target. Or such as: make fuzz ARGS="--seconds 60 avro"
fuzz: install
	@scripts/ensure-packages $(CLANG_PACKAGES)
	cmake --preset fuzz >/dev/null
	cmake --build --preset fuzz
	python fuzz/campaign.py build/fuzz $(ARGS)
	$(MAKE) test-replay

memory-bench: install $(VENV)/.bench
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples python bench/memory.py $(ARGS)

side-bench: install interop $(VENV)/.bench
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples python bench/side_index.py $(ARGS)

text-bench: install
	python bench/text_load.py $(ARGS)

s3-bench: install $(VENV)/.bench
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples:python/tests python bench/remote.py $(ARGS)

# Such as: make bench ARGS="--rows 1 6 --data glosses"
bench: install build $(VENV)/.bench $(PEERS)/.ready
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples python bench/run.py $(ARGS)

recall: install $(VENV)/.bench
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples python bench/recall.py $(ARGS)

filter-bench: install $(VENV)/.bench
	@scripts/ensure-packages $(DATA_PACKAGES)
	PYTHONPATH=examples python bench/filters.py $(ARGS)

keyword-bench: install $(VENV)/.bench
	@scripts/ensure-packages $(EXAMPLE_PACKAGES) linux-doc-6.1
	PYTHONPATH=examples LANCE_LOG=error python bench/keywords.py $(ARGS)

soak: install
	python bench/soak.py

lint: build $(VENV)/.lint $(VENV)/.examples
	clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	$(MAVEN) --file interop/pom.xml spotless:check
	$(MAVEN) --file interop/flink/pom.xml spotless:check
	$(MAVEN) --file jvm/pom.xml spotless:check
	python scripts/tidy.py build/dev

format: $(VENV)/.lint
	clang-format -i $(CXX_FILES)
	ruff check --fix-only --quiet
	ruff format --quiet
	$(MAVEN) --file interop/pom.xml spotless:apply
	$(MAVEN) --file interop/flink/pom.xml spotless:apply
	$(MAVEN) --file jvm/pom.xml spotless:apply

# Builds the wheel and installs it, so that the demo and the tests use what users get.
install: $(VENV)/.dev
	rm -rf build/unaudited
	python $(PIP) wheel . --no-build-isolation --no-deps --wheel-dir build/unaudited \
	  --config-settings build-dir=build/wheel --config-settings cmake.define.LAKEVEC_WERROR=$(WERROR)
	$(VENV_INSTALL) --force-reinstall --no-deps build/unaudited/*.whl

install-peers: install $(PEERS)/.ready
	$(PEERS)/bin/python $(PIP) install --force-reinstall --no-deps build/unaudited/*.whl

# The wheel for other machines. CMake has put the libraries in, so auditwheel only checks and tags:
# if it had to add one, it would put the program behind a Python script, which starts slowly.
wheel: install
	rm -rf build/dist
	auditwheel repair --wheel-dir build/dist build/unaudited/*.whl

# The wheel and the jars for any x86-64 Linux with glibc 2.28, in build/release.
release: release-wheel $(JARS:%=release-jar-%)

release-wheel release-jni: export CMAKE_TOOLCHAIN_FILE := $(CURDIR)/cmake/manylinux.cmake
release-wheel release-jni: PATH := $(TOOLS)/bin:$(PATH)

release-wheel: packages $(TOOLS)/.ready $(RUNTIME)/.ready
	rm -f build/release/*.whl build/release-wheel/*.whl
	$(TOOLS)/bin/python $(PIP) wheel . --no-build-isolation --no-deps --wheel-dir build/release-wheel \
	  --config-settings build-dir=build/release-wheel
	$(TOOLS)/bin/auditwheel repair --plat manylinux_2_28_x86_64 --wheel-dir build/release build/release-wheel/*.whl

# After the wheel, whose objects it then finds in ccache.
release-jni: release-wheel
	@scripts/ensure-packages default-jdk-headless maven
	cmake -S . -B build/release-jni -G Ninja -DLAKEVEC_JNI=ON -DPython_EXECUTABLE=$(TOOLS)/bin/python >/dev/null
	cmake --build build/release-jni --target lakevec_jni

release-jar-%: release-jni
	rm -rf build/release-jni/$*
	$(call package_jar,$*) -Dnatives=$(CURDIR)/build/release-jni/jvm/resources -Doutput=$(CURDIR)/build/release-jni
	cp build/release-jni/$*/lakevec-$*.jar build/release

# The C library, its headers and the program.
PREFIX ?= /usr/local
install-native: $(VENV)/.dev
	cmake -S . -B build/native -G Ninja -DPython_EXECUTABLE=$(VENV)/bin/python -DLAKEVEC_WERROR=$(WERROR) >/dev/null
	cmake --build build/native
	cmake --install build/native --prefix $(PREFIX)

build: $(VENV)/.dev
	@scripts/ensure-packages $(TEST_PACKAGES)
	@test build/dev/CMakeCache.txt -nt CMakePresets.json || { cmake --preset dev >/dev/null && touch build/dev/CMakeCache.txt; }
	cmake --build --preset dev

packages:
	@scripts/ensure-packages $(BUILD_PACKAGES)

$(VENV)/pyvenv.cfg $(PEERS)/pyvenv.cfg $(EMBEDDER)/pyvenv.cfg: | packages
	$(PYTHON) -m venv $(@D)

$(VENV)/.%: requirements/%.txt requirements/build.txt $(VENV)/pyvenv.cfg
	$(VENV_INSTALL) --requirement $<
	@touch $@

$(PEERS)/.ready: requirements/peers.txt $(PEERS)/pyvenv.cfg
	$(PEERS)/bin/python $(PIP) install --requirement $<
	@touch $@

# The benchmarks ask for this when they first need their data of 768 dimensions.
embedder: requirements/embedder.txt $(EMBEDDER)/pyvenv.cfg
	$(EMBEDDER)/bin/python $(PIP) install --requirement $<

clean:
	rm -rf build .venv
