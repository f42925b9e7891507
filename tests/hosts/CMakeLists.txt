# Real interpreters and JVMs on the simulator. Each host is tested if it is installed.
if(CUDAWATCH_SANITIZE)
  add_skipped_test(hosts hosts "an interpreter cannot load a library with sanitizers, so build without them")
  return()
endif()

find_package(Java 17 QUIET COMPONENTS Development)
find_program(OCTAVE octave-cli)
find_program(MKOCTFILE mkoctfile)
set(CUDAWATCH_TEST_PYTHONS "" CACHE STRING "Interpreters to test, besides those on PATH and pyenv's")
set(CUDAWATCH_TEST_PREFIX ${PROJECT_BINARY_DIR} CACHE PATH "The tree that the hosts run under, such as an unpacked package")

set(hosts_built ${CMAKE_CURRENT_BINARY_DIR})
set(host_pytest ${pytest} --prefix=${CUDAWATCH_TEST_PREFIX} --nvcc=${NVCC})
add_custom_target(host_tests)
add_dependencies(host_tests simulator host_probe)

function(add_host_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;WITH")
  add_test(NAME hosts.${name} COMMAND ${test_COMMAND} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(variables HOST_PROBE=$<TARGET_FILE:host_probe> PYTHONDONTWRITEBYTECODE=1 LC_ALL=C.UTF-8 ${test_WITH})
  set_tests_properties(hosts.${name} PROPERTIES ENVIRONMENT "${variables}" LABELS hosts TIMEOUT 300)
endfunction()

add_library(host_probe MODULE stacks/probe.cpp)
target_link_libraries(host_probe PRIVATE cudawatch_parts)

include(pythons.cmake)
include(jvms.cmake)

add_host_test(pytest_plugin COMMAND ${host_pytest} test_pytest_plugin.py)

add_subdirectory(matlab)
add_host_test(matlab COMMAND ${host_pytest} test_matlab.py)

if(OCTAVE AND MKOCTFILE)
  add_host_test(octave COMMAND ${host_pytest} test_octave.py WITH HOSTS_OCTAVE=${OCTAVE} HOSTS_MKOCTFILE=${MKOCTFILE})
else()
  add_skipped_test(hosts.octave hosts "needs Octave with mkoctfile, which this adds: scripts/setup extras")
endif()
