set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD OFF) # files share the names of their static functions
if(is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  add_compile_options(-w) # the parent's warnings are for its own code
endif()

include_directories(include src)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections
                    # Square roots are then instructions, so libtallyho needs no libm.
                    -fno-math-errno
                    "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes;-Wstrict-prototypes>"
                    # Messages are cut to their buffers on purpose.
                    "$<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>")
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,noexecstack)
if(TALLYHO_WERROR)
  add_compile_options(-Werror)
endif()
if(TALLYHO_SANITIZE)
  add_compile_options(-fsanitize=${TALLYHO_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TALLYHO_SANITIZE})
endif()

# Sets `variable` to the C files under the named folders of src/.
function(sources_in variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

function(use_public_headers target)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()

# Only the functions that the version script `map` lists leave a shared library.
function(export_public_symbols target map)
  set(script ${PROJECT_SOURCE_DIR}/cmake/${map})
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${script})
  use_public_headers(${target})
endfunction()
