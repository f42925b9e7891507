find_package(GTest REQUIRED)
include(GoogleTest)

# The program, since the first Python on PATH need not be the one that has pytest.
find_program(PYTEST NAMES pytest pytest-3 REQUIRED)
set(pytest ${PYTEST} -p no:cacheprovider --build=${PROJECT_BINARY_DIR} --sanitize=${CUDAWATCH_SANITIZE})

# One ctest test, LABEL.NAME, for each test_NAME.py in the folder. Further arguments go to pytest.
function(add_pytest_modules label folder timeout)
  file(GLOB modules CONFIGURE_DEPENDS ${folder}/test_*.py)
  foreach(module ${modules})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "${label}.\\1" name ${module})
    add_test(NAME ${name} COMMAND ${pytest} ${module} --prefix=${PROJECT_BINARY_DIR} ${ARGN})
    set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT ${timeout})
  endforeach()
endfunction()

# Stands for tests that cannot be built here, so that scripts/test can name them.
function(add_skipped_test name label reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED [1] ${name}: ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_REGULAR_EXPRESSION SKIPPED)
endfunction()

add_pytest_modules(wheel ${CMAKE_CURRENT_SOURCE_DIR}/wheel 300)
add_subdirectory(unit)
add_subdirectory(sim)
add_subdirectory(programs)
add_subdirectory(formats)
add_subdirectory(hosts)
add_subdirectory(bench)
