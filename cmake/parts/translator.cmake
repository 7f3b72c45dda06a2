# The exact engine's translator. It shares an address space with the program that it runs, which
# the sanitizers' runtimes can't.
if(NOT TALLYHO_TOOLS)
  return()
endif()
file(RELATIVE_PATH translator_from_command ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBEXECDIR}/tallyho)
file(RELATIVE_PATH translator_from_library ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_LIBEXECDIR}/tallyho)
set_property(SOURCE src/exact/engine.c APPEND PROPERTY COMPILE_DEFINITIONS
             TRANSLATOR_FROM_COMMAND="${translator_from_command}"
             TRANSLATOR_FROM_LIBRARY="${translator_from_library}")
# Any change to what the runner and the translator share makes a new version.
set(arena_layout "")
file(GLOB exact_headers CONFIGURE_DEPENDS src/exact/*.h)
foreach(header ${exact_headers} src/base/engine_call.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(SHA256 arena_layout "${arena_layout}${text}")
endforeach()
string(SUBSTRING ${arena_layout} 0 8 arena_version)
set_property(SOURCE src/exact/engine.c src/translator/runtime/arena.c APPEND PROPERTY
             COMPILE_DEFINITIONS ARENA_VERSION=0x${arena_version}U)
if(TARGET program_atomic_turns AND NOT TALLYHO_SANITIZE)
  # Stepping through the dynamic linker takes long under emulation.
  include(CheckLinkerFlag)
  check_linker_flag(C -static TALLYHO_HAS_STATIC_LIBC)
  target_link_options(program_atomic_turns PRIVATE $<$<BOOL:${TALLYHO_HAS_STATIC_LIBC}>:-static>)
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" OR TALLYHO_SANITIZE)
  return()
endif()

find_library(TALLYHO_LIBRARY_Zydis Zydis REQUIRED)
sources_in(translator_sources translator)
add_executable(tallyho-translator ${translator_sources} src/translator/x86_64/switch.S src/base/array.c
               src/base/engine_event.c src/base/map.c)
# The program's vector registers and thread pointer stay in place while the translator runs.
target_compile_options(tallyho-translator PRIVATE -mgeneral-regs-only -fno-stack-protector
                       -fcf-protection=none -U_FORTIFY_SOURCE)
set_property(SOURCE src/translator/runtime/freestanding.c src/translator/x86_64/libc.c APPEND
             PROPERTY COMPILE_OPTIONS -fno-builtin)
target_link_options(tallyho-translator PRIVATE -pie LINKER:-z,now
                    LINKER:--wrap=calloc,--wrap=reallocarray,--wrap=free
                    LINKER:--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=memcmp,--wrap=bcmp
                    LINKER:--wrap=strlen)
target_link_libraries(tallyho-translator PRIVATE ${TALLYHO_LIBRARY_Zydis})
add_dependencies(tallyho tallyho-translator)
add_dependencies(tallyho_tools_shared tallyho-translator)
install(TARGETS tallyho-translator DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/tallyho)
