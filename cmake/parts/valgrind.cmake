# The command that stands in for Callgrind and Cachegrind.
sources_in(valgrind_sources valgrind)
add_executable(tallyho-valgrind ${valgrind_sources})
target_link_libraries(tallyho-valgrind PRIVATE tallyho_kernel tallyho_cli)
add_dependencies(tallyho-valgrind tallyho)
install(TARGETS tallyho-valgrind)
