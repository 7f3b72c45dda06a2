find_library(TALLYHO_LIBRARY_cmocka cmocka REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
include_directories(.)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC tallyho_cli ${TALLYHO_LIBRARY_cmocka})

# Each FOLDER/test_NAME.c is a program, FOLDER_NAME, that runs on the given kernel.
function(add_c_tests folder kernel)
  add_custom_target(${folder}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/test_*.c)
  foreach(source IN LISTS sources)
    string(REGEX REPLACE ".*/test_(.+)\\.c" "${folder}_\\1" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${kernel} test_support)
    add_dependencies(${folder}_tests ${name})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS ${folder} TIMEOUT 300
                         ENVIRONMENT "TALLYHO_TEST_DATA=${TALLYHO_TEST_DATA}")
  endforeach()
endfunction()

add_c_tests(unit tallyho_kernel)
add_c_tests(hardware tallyho_kernel)
add_c_tests(threads tallyho_kernel)
file(GLOB scripted_sources CONFIGURE_DEPENDS scripted/kernel/*.c)
if(scripted_sources)
  add_library(scripted_kernel OBJECT ${scripted_sources})
  add_c_tests(scripted scripted_kernel)
endif()

# Programs for the tests to measure. Those that need flags of their own are built by their test.
add_custom_target(test_programs)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
file(GLOB program_sources CONFIGURE_DEPENDS programs/*.c)
foreach(source IN LISTS program_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(program_${name} ${source})
  target_link_libraries(program_${name} PRIVATE tallyho_kernel tallyho_core)
  add_dependencies(test_programs program_${name})
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY programs)
endforeach()

add_executable(known_length hardware/known_length.S)
target_link_options(known_length PRIVATE -static -nostdlib -fno-sanitize=all)
set_target_properties(known_length PROPERTIES RUNTIME_OUTPUT_DIRECTORY programs)
add_dependencies(test_programs known_length)

find_program(TALLYHO_PYTEST NAMES pytest-3 pytest)
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/test_(.+)\\.py" "cli_\\1" name ${script})
  add_test(NAME ${name} COMMAND ${TALLYHO_PYTEST} -q -rs -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES LABELS cli TIMEOUT 900 ENVIRONMENT
                       "TALLYHO_BUILD=${PROJECT_BINARY_DIR};TALLYHO_TEST_DATA=${TALLYHO_TEST_DATA}")
endforeach()
