# A thin front for CMake. docs/testing.md describes the targets.
#   BUILD        the build folder
#   CMAKE_FLAGS  added to a new build folder's configuration
#   PREFIX       where `make install` installs; DESTDIR is honoured too
#   ONLY         the tests (a regular expression), guests, checks, fuzzers or benchmarks to run
#   FUZZ_SECONDS how long `make fuzz` gives each target
export BUILD = build
export JOBS ?= $(shell nproc)
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)
export PATH := $(abspath $(BUILD))/extras/bin:$(PATH)
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
MAKEFLAGS += --no-print-directory

.PHONY: all configure demo test test-plain test-sanitized test-threads test-guests test-release \
        test-foreign test-foreign-short stress soak fuzz bench lint install package clean
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure: $(BUILD)/cmake_install.cmake

# CMake writes this file only once a configuration has succeeded. A newly installed package may be
# one that the last configuration looked for.
%/cmake_install.cmake: Makefile $(wildcard /var/lib/dpkg/status)
	@cmake -S . -B $* $(CMAKE_FLAGS) $(VARIANT_FLAGS) || { \
	    echo "On Debian, 'scripts/install-packages build library' installs what a build needs."; \
	    exit 1; }
	@touch $@

packages-%:
	@scripts/install-packages build library $*

demo: packages-demo all
	@scripts/demo

CTEST = ctest -j $(JOBS) --output-on-failure $(if $(ONLY),-R '$(ONLY)') --test-dir

test: test-plain test-sanitized test-threads

# ctest does not show why a test skipped, so this ends with the cause if this user has no perf events.
test-plain: packages-test all
	@scripts/install-extras $(BUILD) actionlint geckodriver $(addprefix python3.,10 11 12 13 14) \
	    @codspeed/core@6.1.1
	$(CTEST) $(BUILD)
	@$(BUILD)/tallyho doctor | grep -A1 'software events *[du]' || true

# These builds use clang, so that `make test` tries both compilers.
SANITIZE = -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g' -DTALLYHO_SANITIZE
$(BUILD)/sanitized/cmake_install.cmake: VARIANT_FLAGS = $(SANITIZE)=address,undefined,fuzzer-no-link
$(BUILD)/threads/cmake_install.cmake: VARIANT_FLAGS = $(SANITIZE)=thread

test-sanitized: packages-test $(BUILD)/sanitized/cmake_install.cmake
	cmake --build $(BUILD)/sanitized -j $(JOBS) --target unit_tests scripted_tests fuzz_tests \
	    test_programs tallyho
	$(CTEST) $(BUILD)/sanitized -L 'unit|scripted|fuzz'

test-threads: packages-test $(BUILD)/threads/cmake_install.cmake
	cmake --build $(BUILD)/threads -j $(JOBS) --target threads_tests
	$(CTEST) $(BUILD)/threads -L threads

test-guests: packages-guests
	@scripts/test-guests $(ONLY)

test-foreign test-foreign-short: packages-foreign all
	TALLYHO_BUILD=$(BUILD) python3 -B tests/foreign/run.py $(if $(filter %-short,$@),--short) '$(ONLY)'

fuzz: packages-test $(BUILD)/sanitized/cmake_install.cmake
	cmake --build $(BUILD)/sanitized -j $(JOBS) --target fuzz_tests
	python3 -B tests/fuzz/run.py --seconds $(FUZZ_SECONDS) $(BUILD)/sanitized/tests/fuzz $(ONLY)

PYTEST = TALLYHO_BUILD=$(abspath $(BUILD)) pytest-3 -p no:cacheprovider $(if $(ONLY),-k '$(ONLY)')

stress: packages-test all
	TALLYHO_STRESS=1 $(PYTEST) tests/cli/test_stress*.py tests/cli/test_counter_clients.py

soak: packages-test all
	TALLYHO_SOAK_SECONDS=600 $(PYTEST) -s tests/cli/test_soak.py

bench: packages-bench packages-guests all
	@scripts/install-extras $(BUILD) py-spy samply
	cmake --build $(BUILD) -j $(JOBS) --target bench_programs
	TALLYHO_BUILD=$(BUILD) python3 bench/harness.py $(ONLY)

lint: packages-lint configure
	@scripts/lint $(ONLY)

test-release: packages-release package
	scripts/check-abi $(BUILD)
	lintian --fail-on error,warning $(BUILD)/tallyho_*.deb

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

package: packages-package all
	cd $(BUILD) && rm -f tallyho_*.deb && cpack

clean:
	rm -rf $(BUILD)
