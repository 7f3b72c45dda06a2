# pip builds the Python package, with its own backend. This target is for the compiler's warnings
# and for clang-tidy, which checks the files that the build knows.
if(TALLYHO_TESTS AND NOT CMAKE_CROSSCOMPILING)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(TALLYHO_PYTHON QUIET python3>=3.10)
  endif()
endif()
if(TALLYHO_PYTHON_FOUND)
  add_library(python_native OBJECT bindings/python/native.c)
  target_include_directories(python_native SYSTEM PRIVATE ${TALLYHO_PYTHON_INCLUDE_DIRS})
endif()
