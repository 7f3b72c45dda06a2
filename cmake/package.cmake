# The .deb that `cpack` makes.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tallyho maintainers <maintainers@tallyho.invalid>" CACHE STRING
    "Whoever distributes the package")
set(CPACK_PACKAGE_DESCRIPTION
    "A command and a C library that count and sample the events of Linux programs.
They work with no PMU and no root, count instructions exactly by binary
translation, and record whole stacks of stripped programs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_TALLYHO_STRIP ${CMAKE_STRIP})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian/prepare.cmake)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# These are loaded at run time, so dpkg-shlibdeps can't see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libpfm4)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libzydis4.0)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
include(CPack)
