# CPack runs this on the installed tree, to make it what Debian's policy asks for.
set(root ${CPACK_TEMPORARY_INSTALL_DIRECTORY}/usr)

file(RENAME ${root}/share/doc/tallyho/CHANGELOG.md ${root}/share/doc/tallyho/changelog)
file(GLOB_RECURSE pages ${root}/share/man/*)
execute_process(COMMAND gzip -9n ${pages} ${root}/share/doc/tallyho/changelog
                COMMAND_ERROR_IS_FATAL ANY)

file(GLOB_RECURSE archive ${root}/libtallyho.a)
execute_process(COMMAND ${CPACK_TALLYHO_STRIP} --strip-debug ${archive} COMMAND_ERROR_IS_FATAL ANY)

file(REMOVE_RECURSE ${root}/share/zsh/site-functions)
configure_file(${CMAKE_CURRENT_LIST_DIR}/lintian-overrides ${root}/share/lintian/overrides/tallyho
               COPYONLY NO_SOURCE_PERMISSIONS)
