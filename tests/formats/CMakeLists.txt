add_executable(make_journals make_journals.cpp ../unit/reports/test_process.cpp)
target_link_libraries(make_journals PRIVATE cudawatch_core)

# Each opens a format with someone else's validator or reader. Without Node.js and `npm ci` here, they are skipped.
file(GLOB format_tests CONFIGURE_DEPENDS *.test.js)
foreach(script ${format_tests})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME formats.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${script})
  set_tests_properties(formats.${name} PROPERTIES LABELS formats SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

add_pytest_modules(cli ${PROJECT_SOURCE_DIR}/tests/unit/cli 300)
