find_package(benchmark REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_executable(per_call per_call.cpp)
target_link_libraries(per_call PRIVATE benchmark::benchmark cuda_headers sim_cuda)
add_dependencies(per_call simulator)

set(on_simulator ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${CUDAWATCH_SIM_DIR})
set(watched ${CUDAWATCH_BIN_DIR}/cudawatch run --output ${CMAKE_CURRENT_BINARY_DIR}/report --fail-on warning,error --)
add_custom_target(per_call_cost
  COMMAND ${on_simulator} $<TARGET_FILE:per_call>
  COMMAND ${on_simulator} ${watched} $<TARGET_FILE:per_call>
  DEPENDS per_call ${CUDAWATCH_BIN_DIR}/cudawatch ${CUDAWATCH_LIB_DIR}/libcudawatch.so
  USES_TERMINAL)

# These judge no time: only that each workload runs, is watched, and draws no warning.
if(NOT CUDAWATCH_SANITIZE)
  add_test(NAME bench.per_call COMMAND ${on_simulator} ${watched} $<TARGET_FILE:per_call> --benchmark_min_time=0.001)
  add_test(NAME bench.rehearsal COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/bench.py ${PROJECT_BINARY_DIR}
                                        --simulator ${CUDAWATCH_SIM_DIR} --nvcc ${NVCC} --rounds 1 --sets 2
                                        --workloads empty,threads,malloc,malloc-beside,graph,start-up)
endif()
