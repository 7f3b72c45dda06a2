# tallyho::fortran, for a project that has enabled Fortran. A compiled module suits only the compiler
# that made it, so each project compiles the source, `tallyho_FORTRAN_SOURCE`, with its own.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET tallyho_fortran)
  add_library(tallyho_fortran STATIC EXCLUDE_FROM_ALL ${tallyho_FORTRAN_SOURCE})
  add_library(tallyho::fortran ALIAS tallyho_fortran)
  set_target_properties(tallyho_fortran PROPERTIES POSITION_INDEPENDENT_CODE ON
                        Fortran_FORMAT FREE
                        Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tallyho_fortran)
  target_include_directories(tallyho_fortran INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/tallyho_fortran)
  target_link_libraries(tallyho_fortran PUBLIC tallyho::tallyho)
  # Lazy binding would be counted in the first region.
  target_link_options(tallyho_fortran INTERFACE LINKER:-z,now)
endif()
