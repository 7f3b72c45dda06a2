# The .deb that `cpack` makes.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tallyho maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "A command and a C library that count and sample the events of Linux programs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# These are loaded at run time, so dpkg-shlibdeps can't see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libpfm4)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libzydis4.0)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
include(CPack)
