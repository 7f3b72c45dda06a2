# What the views compile in. It is made while configuring, so that linters find it before a build.
set(views_source ${PROJECT_SOURCE_DIR}/src/render)
set(views_generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB views_inputs CONFIGURE_DEPENDS ${views_source}/page/* ${views_source}/export/*.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${views_inputs})
target_include_directories(tallyho_tools_objects SYSTEM PRIVATE ${views_generated})

# The HTML report's template, with its style and scripts inside it, as the items of a C array.
function(embed_page)
  file(READ ${views_source}/page/page.css page_style)
  foreach(name format dom recording breakdown ratios state view frames palette flame timeline
               table columns functions details controls main)
    file(READ ${views_source}/page/${name}.js text)
    string(APPEND page_script "${text}\n")
  endforeach()
  configure_file(${views_source}/page/page.html ${views_generated}/page.html @ONLY)
  embed_text(${views_generated}/page.html page)
endfunction()
embed_page()

find_program(TALLYHO_PROTOC protoc-c REQUIRED)
execute_process(COMMAND ${TALLYHO_PROTOC} --c_out=${views_generated} pprof.proto
                WORKING_DIRECTORY ${views_source}/export COMMAND_ERROR_IS_FATAL ANY)
target_sources(tallyho_tools_objects PRIVATE ${views_generated}/pprof.pb-c.c)
