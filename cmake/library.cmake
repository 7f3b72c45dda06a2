# libtallyho. The system calls are compiled apart, so that tests can link a scripted kernel instead.
sources_in(core_sources base os event target sample count)
set(kernel_source ${PROJECT_SOURCE_DIR}/src/os/perf/kernel.c)
list(REMOVE_ITEM core_sources ${kernel_source})
add_library(tallyho_core_objects OBJECT ${core_sources})
add_library(tallyho_kernel OBJECT ${kernel_source})
set(library_objects $<TARGET_OBJECTS:tallyho_core_objects> $<TARGET_OBJECTS:tallyho_kernel>)

# With its internal symbols, for the command and the tests.
add_library(tallyho_core STATIC $<TARGET_OBJECTS:tallyho_core_objects>)

add_library(tallyho_shared SHARED ${library_objects})
set_target_properties(tallyho_shared PROPERTIES OUTPUT_NAME tallyho)
export_public_symbols(tallyho_shared exports.map)
# Signal handlers and thread destructors may still point into the library after dlclose.
target_link_options(tallyho_shared PRIVATE LINKER:-z,nodelete)

# An archive hides nothing, so its objects are first joined into one whose inner names are local.
# That takes machine code, whatever flags a distribution or a parent project has set.
target_compile_options(tallyho_core_objects PRIVATE -fno-lto)
target_compile_options(tallyho_kernel PRIVATE -fno-lto)
set(joined_object ${PROJECT_BINARY_DIR}/CMakeFiles/tallyho.o)
add_custom_command(OUTPUT ${joined_object} COMMAND_EXPAND_LISTS VERBATIM
                   DEPENDS tallyho_core_objects tallyho_kernel ${library_objects}
                   COMMAND ${CMAKE_LINKER} -r -o ${joined_object} ${library_objects}
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${joined_object})
add_library(tallyho_static STATIC ${joined_object})
set_target_properties(tallyho_static PROPERTIES OUTPUT_NAME tallyho LINKER_LANGUAGE C)
use_public_headers(tallyho_static)
# Both are part of libc since glibc 2.34.
target_link_libraries(tallyho_static INTERFACE ${CMAKE_DL_LIBS} -pthread)
