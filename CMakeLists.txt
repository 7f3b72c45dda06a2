cmake_minimum_required(VERSION 3.20)
project(tallyho VERSION 0.3.0 LANGUAGES C ASM
        DESCRIPTION "Linux performance counters whose numbers can be trusted")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(TALLYHO_TOOLS "Build the command and libtallyho-tools, which need more than libc"
       ${is_top_level})
option(TALLYHO_WERROR "Treat warnings as errors" OFF)
option(TALLYHO_TESTS "Build the tests, the examples and the benchmarks' programs" ${is_top_level})
set(TALLYHO_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(TALLYHO_TEST_DATA "${PROJECT_SOURCE_DIR}/../shared/data" CACHE PATH
    "Recordings, catalogs and sysfs trees from real hardware; tests that need them skip without")
if(is_top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
# For a parent project. It comes before the options below, which are for C.
set(tallyho_FORTRAN_SOURCE ${PROJECT_SOURCE_DIR}/bindings/fortran/tallyho.f90)
include(cmake/fortran.cmake)
include(cmake/compiler.cmake)
include(cmake/library.cmake)
if(TALLYHO_TOOLS)
  include(cmake/dependencies.cmake)
  include(cmake/tools.cmake)
endif()
if(TALLYHO_TESTS AND TALLYHO_TOOLS)
  enable_testing()
  add_subdirectory(tests)
endif()

# Each part adds to the tools, or brings targets of its own.
if(TALLYHO_TOOLS)
  file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
  foreach(part IN LISTS parts)
    include(${part})
  endforeach()
endif()

include(cmake/install.cmake)
if(is_top_level)
  include(cmake/package.cmake)
endif()
