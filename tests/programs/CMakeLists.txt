file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS *.cu *.cpp *.h)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_custom_command(
  OUTPUT programs.stamp
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/build.py ${PROJECT_BINARY_DIR}/programs --nvcc ${NVCC}
          --simulator ${CUDAWATCH_SIM_DIR} --sanitize=${CUDAWATCH_SANITIZE}
  COMMAND ${CMAKE_COMMAND} -E touch programs.stamp
  DEPENDS build.py ${program_sources} ${PROJECT_SOURCE_DIR}/tests/sim/simulator.h
          ${PROJECT_SOURCE_DIR}/examples/own_pool.cu ${PROJECT_SOURCE_DIR}/include/cudawatch.h sim_cudart_static
  COMMENT "Building the test programs with nvcc")
add_custom_target(test_programs ALL DEPENDS programs.stamp)
add_dependencies(test_programs simulator)

add_executable(google-tests google_tests.cpp)
target_include_directories(google-tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(google-tests PRIVATE cuda_headers sim_cuda GTest::gtest_main ${CMAKE_DL_LIBS})
add_dependencies(test_programs google-tests)

add_pytest_modules(programs ${CMAKE_CURRENT_SOURCE_DIR} 1500 --numprocesses=2)
