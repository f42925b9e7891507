# One test program for each folder, linked against the part of the product it tests.
function(add_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  build_by_folder(${folder}_tests ${sources})
  # Optimising test bodies costs more build time than it saves.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_compile_definitions(${folder}_tests PRIVATE FIXTURES_DIR="${PROJECT_SOURCE_DIR}/tests/fixtures")
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
endfunction()

add_unit_tests(core cudawatch_core)
add_unit_tests(reports cudawatch_reports)
include(reports/subject/subject.cmake)
include(reports/dump_cubins.cmake)

add_unit_tests(top cudawatch_top)
target_sources(top_tests PRIVATE reports/test_process.cpp)

add_unit_tests(shim cudawatch_parts sim_cuda)
# The tests say whether CUPTI is active. An RPATH, unlike a RUNPATH, keeps a real driver on LD_LIBRARY_PATH out.
target_link_options(shim_tests PRIVATE LINKER:--wrap=_ZN9cudawatch5cupti9is_activeEv LINKER:--disable-new-dtags)
