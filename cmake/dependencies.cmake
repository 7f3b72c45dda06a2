# Loading a dozen shared libraries takes longer than all of `stat -- true`, so the command takes
# their archives where the system has them. libtallyho-tools always uses the shared ones.
option(TALLYHO_STATIC_DEPENDENCIES "Link the command against its dependencies' archives" ON)

add_library(tallyho_shared_dependencies INTERFACE)
add_library(tallyho_command_dependencies INTERFACE)
foreach(name dw elf iberty json-c protobuf-c xxhash zstd z lzma bz2 ncursesw tinfo)
  find_library(TALLYHO_LIBRARY_${name} ${name} REQUIRED)
  find_library(TALLYHO_ARCHIVE_${name} lib${name}.a)
  target_link_libraries(tallyho_shared_dependencies INTERFACE ${TALLYHO_LIBRARY_${name}})
  if(TALLYHO_STATIC_DEPENDENCIES AND TALLYHO_ARCHIVE_${name})
    target_link_libraries(tallyho_command_dependencies INTERFACE ${TALLYHO_ARCHIVE_${name}})
  else()
    target_link_libraries(tallyho_command_dependencies INTERFACE ${TALLYHO_LIBRARY_${name}})
  endif()
endforeach()
target_link_libraries(tallyho_shared_dependencies INTERFACE m)
target_link_libraries(tallyho_command_dependencies INTERFACE m)
