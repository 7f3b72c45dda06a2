# libtallyho-tools and the command.
sources_in(tools_sources object unwind python catalog metric exact model trigger perfdata profile record measure
           compare doctor render)
add_library(tallyho_tools_objects OBJECT ${tools_sources})
# Writes a text file as the items of a C array, with a 0 after them.
function(embed_text path name)
  file(READ ${path} text HEX)
  string(REGEX REPLACE "(..)" "0x\\1," text ${text})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc CONTENT "${text}0\n")
endfunction()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/model/generic.model)
embed_text(${PROJECT_SOURCE_DIR}/src/model/generic.model generic_model)
add_library(tallyho_tools STATIC $<TARGET_OBJECTS:tallyho_tools_objects>)
target_link_libraries(tallyho_tools PUBLIC tallyho_core tallyho_command_dependencies)

add_library(tallyho_tools_shared SHARED $<TARGET_OBJECTS:tallyho_tools_objects>
            $<TARGET_OBJECTS:tallyho_kernel>)
target_link_libraries(tallyho_tools_shared PRIVATE tallyho_core tallyho_shared_dependencies)
# Its copy of the core is private: the public functions come from libtallyho alone.
target_link_options(tallyho_tools_shared PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tallyho_tools_shared PROPERTIES OUTPUT_NAME tallyho-tools)
export_public_symbols(tallyho_tools_shared exports-tools.map)

# src/cli/commands/NAME.c defines NAME_command.
file(GLOB command_names CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/cli/commands
     src/cli/commands/*.c)
list(TRANSFORM command_names REPLACE "(.+)\\.c" "COMMAND(\\1)")
list(JOIN command_names "\n" command_list)
file(CONFIGURE OUTPUT generated/commands.inc CONTENT "${command_list}\n")

sources_in(cli_sources cli)
list(FILTER cli_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(tallyho_cli STATIC ${cli_sources})
target_include_directories(tallyho_cli PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(tallyho_cli PUBLIC tallyho_tools)

add_executable(tallyho src/cli/main.c)
target_link_libraries(tallyho PRIVATE tallyho_kernel tallyho_cli)
# Binding lazily would cost page faults on both sides of each fork.
target_link_options(tallyho PRIVATE LINKER:-z,now)
