# Joins the page's files into the one that html/page.cpp embeds.
function(read_joined variable)
  set(joined "")
  foreach(name ${ARGN})
    set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} content)
    string(APPEND joined "${content}\n")
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

read_joined(page_styles vendor/uPlot.min.css report.css)
read_joined(page_libraries vendor/notice.js vendor/uPlot.iife.min.js vendor/d3-selection.min.js
                           vendor/d3-flamegraph.min.js)
read_joined(page_scripts elements.js findings.js timeline.js memory.js tensors.js report.js)

set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
configure_file(${CMAKE_CURRENT_LIST_DIR}/page.html ${page} @ONLY)
# The digest makes the compiler and its cache see a changed page.
file(SHA1 ${page} page_digest)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/page.cpp PROPERTIES
  COMPILE_DEFINITIONS "CUDAWATCH_PAGE_FILE=\"${page}\";CUDAWATCH_PAGE_DIGEST=${page_digest}")
