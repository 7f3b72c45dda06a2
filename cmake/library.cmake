# libtallyho. The system calls are compiled apart, so that tests can link a scripted kernel instead.
sources_in(core_sources base os event target sample count)
set(kernel_source ${PROJECT_SOURCE_DIR}/src/os/kernel.c)
list(REMOVE_ITEM core_sources ${kernel_source})
add_library(tallyho_core_objects OBJECT ${core_sources})
add_library(tallyho_kernel OBJECT ${kernel_source})
set(library_objects $<TARGET_OBJECTS:tallyho_core_objects> $<TARGET_OBJECTS:tallyho_kernel>)

# With its internal symbols, for the command and the tests.
add_library(tallyho_core STATIC $<TARGET_OBJECTS:tallyho_core_objects>)

add_library(tallyho_shared SHARED ${library_objects})
set_target_properties(tallyho_shared PROPERTIES OUTPUT_NAME tallyho)
export_public_symbols(tallyho_shared)
# Signal handlers and thread destructors may still point into the library after dlclose.
target_link_options(tallyho_shared PRIVATE LINKER:-z,nodelete)
