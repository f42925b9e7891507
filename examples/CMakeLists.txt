# scripts/demo runs one of these two: the same object, linked with the simulated runtime or the real one.
compile_cuda(demo_object demo.cu)

add_executable(demo_simulated ${demo_object})
target_link_libraries(demo_simulated PRIVATE sim_cudart_static)
add_dependencies(demo_simulated simulator)

add_custom_target(demo_gpu COMMAND ${NVCC} ${demo_object} -o demo_gpu DEPENDS ${demo_object})

add_test(NAME examples.demo COMMAND ${CUDAWATCH_BIN_DIR}/cudawatch run -- $<TARGET_FILE:demo_simulated>)
set_tests_properties(examples.demo PROPERTIES
  ENVIRONMENT LD_LIBRARY_PATH=${CUDAWATCH_SIM_DIR}
  PASS_REGULAR_EXPRESSION "launch-grid.*invalid-free.*kernel-fault.*demo\\.cu:[0-9]+ in main"
  LABELS programs)

# Some toolkits lack NVTX's headers. tests/programs/test_own_pool.py checks what cudawatch says of this one.
if(EXISTS ${CUDA_INCLUDE_DIR}/nvtx3/nvToolsExtMem.h)
  compile_cuda(own_pool_object own_pool.cu)

  add_executable(own_pool_simulated ${own_pool_object})
  target_link_libraries(own_pool_simulated PRIVATE sim_cudart_static ${CMAKE_DL_LIBS})
  add_dependencies(own_pool_simulated simulator)

  add_custom_target(own_pool_gpu COMMAND ${NVCC} ${own_pool_object} -o own_pool_gpu DEPENDS ${own_pool_object})
endif()
