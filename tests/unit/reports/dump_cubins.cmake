# Cubins for dump_compiled_test.cpp, which is left out where there is no nvcc.
find_program(NVCC nvcc HINTS ${cuda_roots} PATH_SUFFIXES bin)
if(NOT NVCC)
  message(STATUS "No nvcc: the dump reader is not tested against compiled cubins")
  return()
endif()

set(flags_plain "")
set(flags_lineinfo -lineinfo)
set(flags_debug -G)
foreach(build plain lineinfo debug)
  add_custom_command(OUTPUT ${build}.cubin
    COMMAND ${NVCC} -cubin -arch=sm_90 ${flags_${build}} ${CMAKE_CURRENT_LIST_DIR}/dump_kernels.cu -o ${build}.cubin
    DEPENDS ${CMAKE_CURRENT_LIST_DIR}/dump_kernels.cu)
  target_sources(reports_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${build}.cubin)
endforeach()
add_custom_command(OUTPUT limits.cubin
  COMMAND ${NVCC} -cubin -arch=sm_90 ${CMAKE_CURRENT_LIST_DIR}/dump_limits.cu -o limits.cubin
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/dump_limits.cu)
target_sources(reports_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/limits.cubin)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/dump_compiled_test.cpp PROPERTIES
  COMPILE_DEFINITIONS DUMP_CUBINS_DIR="${CMAKE_CURRENT_BINARY_DIR}")
