# A thin front for CMake. BUILD names the build folder, and CMAKE_FLAGS adds to its configuration.
BUILD ?= build
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all test bench
all: $(BUILD)/CMakeCache.txt
	cmake --build $(BUILD) -j $(JOBS)

$(BUILD)/CMakeCache.txt:
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)

test: all
	ctest --test-dir $(BUILD) --output-on-failure

bench: all
	cmake --build $(BUILD) -j $(JOBS) --target bench_programs
	TALLYHO_BUILD=$(BUILD) python3 bench/harness.py $(ONLY)
