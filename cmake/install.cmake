# What is installed. Nothing installed names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)

# Installs a library, which CMake projects then link as tallyho::NAME.
function(install_library target name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  add_library(tallyho::${name} ALIAS ${target})
  install(TARGETS ${target} EXPORT tallyho)
endfunction()

function(install_pkg_config name)
  file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/templates/${name}.pc.in pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# docs/man/NAME.SECTION.scd becomes man/NAME.SECTION.
function(install_manual)
  find_program(TALLYHO_SCDOC scdoc)
  if(NOT TALLYHO_SCDOC)
    message(WARNING "scdoc is missing, so the manual pages are left out")
    return()
  endif()
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
  file(GLOB sources CONFIGURE_DEPENDS docs/man/*.scd)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WLE)
    string(REGEX MATCH "[0-9]$" section ${name})
    set(page ${PROJECT_BINARY_DIR}/man/${name})
    add_custom_command(OUTPUT ${page} DEPENDS ${source}
                       COMMAND ${TALLYHO_SCDOC} < ${source} > ${page}.new
                       COMMAND ${CMAKE_COMMAND} -E rename ${page}.new ${page})
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
    list(APPEND pages ${page})
  endforeach()
  add_custom_target(tallyho_manual ALL DEPENDS ${pages})
endfunction()

install_library(tallyho_shared tallyho)
install_library(tallyho_static static)
install_pkg_config(tallyho)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES bindings/fortran/tallyho.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tallyho)
install_pkg_config(tallyho-fortran)
install(FILES LICENSE TYPE DOC RENAME copyright)

if(TALLYHO_TOOLS)
  target_link_libraries(tallyho_tools_shared INTERFACE tallyho_shared)
  install_library(tallyho_tools_shared tools)
  install_pkg_config(tallyho-tools)
  install(TARGETS tallyho)
  install_manual()
  install(FILES README.md CHANGELOG.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC PATTERN man EXCLUDE)
  set(share ${CMAKE_INSTALL_DATADIR})
  install(FILES completion/tallyho.bash DESTINATION ${share}/bash-completion/completions
          RENAME tallyho)
  install(FILES completion/tallyho.fish DESTINATION ${share}/fish/vendor_completions.d)
  # Debian's zsh looks in the first under /usr, and every zsh in the second under /usr/local.
  foreach(folder vendor-completions site-functions)
    install(FILES completion/tallyho.zsh DESTINATION ${share}/zsh/${folder} RENAME _tallyho)
  endforeach()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tallyho)
install(EXPORT tallyho NAMESPACE tallyho:: FILE tallyho-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/templates/tallyho-config.cmake cmake/fortran.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tallyho-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tallyho-config-version.cmake DESTINATION ${package_folder})
