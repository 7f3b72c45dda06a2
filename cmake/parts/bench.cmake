# Each bench/programs/NAME.c becomes bench/NAME in the build folder, for the target bench_programs.
# A name that begins with papi_ links PAPI, the peer, and is left out where that is missing.
if(NOT TALLYHO_TESTS)
  return()
endif()

find_library(TALLYHO_LIBRARY_papi papi)
add_custom_target(bench_programs)
file(GLOB bench_sources CONFIGURE_DEPENDS bench/programs/*.c)
foreach(source IN LISTS bench_sources)
  get_filename_component(name ${source} NAME_WE)
  set(libraries tallyho_kernel tallyho_tools)
  if(name MATCHES "^papi_")
    if(NOT TALLYHO_LIBRARY_papi)
      continue()
    endif()
    list(APPEND libraries ${TALLYHO_LIBRARY_papi})
  endif()
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE ${libraries})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY bench)
  target_compile_options(bench_${name} PRIVATE -fno-omit-frame-pointer) # for call graphs
  add_dependencies(bench_programs bench_${name})
endforeach()
