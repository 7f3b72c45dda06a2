include(${CMAKE_CURRENT_LIST_DIR}/tallyho-targets.cmake)
get_target_property(tallyho_FORTRAN_SOURCE tallyho::tallyho INTERFACE_INCLUDE_DIRECTORIES)
string(APPEND tallyho_FORTRAN_SOURCE /tallyho/tallyho.f90)
include(${CMAKE_CURRENT_LIST_DIR}/fortran.cmake)
