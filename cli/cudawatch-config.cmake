# find_package(cudawatch) gives the command as cudawatch::cudawatch, <cudawatch.h> as cudawatch::header, and:
#
#   cudawatch_add_test(NAME name COMMAND program [arguments...] [OPTIONS flags...] [WORKING_DIRECTORY folder])
#
# It adds a CTest test that runs the command under `cudawatch run`. As with add_test, the program may be a target.
# Its journals and reports go to <current binary folder>/cudawatch-report/<name>.

if(NOT TARGET cudawatch::cudawatch)
  get_filename_component(_cudawatch_command "${CMAKE_CURRENT_LIST_DIR}/../../../bin/cudawatch" ABSOLUTE)
  add_executable(cudawatch::cudawatch IMPORTED)
  set_target_properties(cudawatch::cudawatch PROPERTIES IMPORTED_LOCATION "${_cudawatch_command}")
  unset(_cudawatch_command)
  get_filename_component(_cudawatch_include "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
  add_library(cudawatch::header INTERFACE IMPORTED)
  set_target_properties(cudawatch::header PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_cudawatch_include}"
                                                     INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
  unset(_cudawatch_include)
endif()

function(cudawatch_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: cudawatch_add_test(NAME name COMMAND program [arguments...] [OPTIONS flags...] "
                        "[WORKING_DIRECTORY folder])")
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  # Expanding a list would drop its empty items and split those with a semicolon, so the call names each argument.
  set(section "")
  set(words_OPTIONS "")
  set(words_COMMAND "")
  math(EXPR last "${ARGC} - 1")
  foreach(i RANGE ${last})
    if("${ARGV${i}}" MATCHES "^(NAME|WORKING_DIRECTORY|COMMAND|OPTIONS)$")
      set(section "${ARGV${i}}")
    elseif(section MATCHES "^COMMAND$" AND NOT words_COMMAND AND TARGET "${ARGV${i}}")
      set(words_COMMAND " \"$<TARGET_FILE:\${ARGV${i}}>\"")
    else()
      string(APPEND words_${section} " \"\${ARGV${i}}\"")
    endif()
  endforeach()

  string(REGEX REPLACE "[^A-Za-z0-9_.-]" "_" folder "${arg_NAME}")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/cudawatch-report/${folder}")
  cmake_language(EVAL CODE "
    add_test(NAME \"\${arg_NAME}\"
             COMMAND cudawatch::cudawatch run --output \"\${output}\" --scope \"\${arg_NAME}\" ${words_OPTIONS} -- ${words_COMMAND}
             WORKING_DIRECTORY \"\${arg_WORKING_DIRECTORY}\")")
endfunction()
