# Each examples/NAME.c becomes examples/NAME in the build folder, linked as a user would link it.
install(DIRECTORY examples TYPE DOC)
if(NOT TALLYHO_TESTS)
  return()
endif()

add_custom_target(examples)
file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
foreach(source IN LISTS example_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE tallyho_shared tallyho_tools_shared -pthread)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY examples)
  add_dependencies(examples example_${name})
endforeach()
