# Each fuzz_NAME.c is a libFuzzer target. Only the sanitized build links and runs them, but every
# build has their objects, for the linter.
file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  list(FILTER sources EXCLUDE REGEX fuzz_attributes)
endif()
add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL fuzz.c metrics.c)
if(NOT TALLYHO_SANITIZE MATCHES fuzzer)
  add_library(fuzz_objects OBJECT EXCLUDE_FROM_ALL ${sources})
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(fuzz_tests)
foreach(source IN LISTS sources)
  string(REGEX REPLACE ".*/fuzz_(.+)\\.c" "\\1" name ${source})
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support tallyho_kernel tallyho_tools)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer
                      LINKER:--wrap=kernel_open,--wrap=kernel_perf_open,--wrap=libpfm_load)
  add_dependencies(fuzz_tests fuzz_${name})
  add_test(NAME fuzz_${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --runs 1500
                                     ${CMAKE_CURRENT_BINARY_DIR} ${name})
  set_tests_properties(fuzz_${name} PROPERTIES LABELS fuzz TIMEOUT 600)
endforeach()

# The translator as a whole can't be built with sanitizers.
if(TARGET fuzz_attributes)
  set(translator ${PROJECT_SOURCE_DIR}/src/translator)
  target_sources(fuzz_attributes PRIVATE ${translator}/instruments/pmu/attribute.c
                 ${translator}/core/event_code.c ${translator}/x86_64/raw_events.c)
endif()
