find_package(CLI11 2.1 REQUIRED)

# A library of its own, for the unit tests.
file(GLOB top_sources CONFIGURE_DEPENDS top/*.cpp)
add_library(cudawatch_top STATIC ${top_sources})
build_by_folder(cudawatch_top ${top_sources})
target_include_directories(cudawatch_top SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR} ${NCURSES_INCLUDE_DIR})
target_link_libraries(cudawatch_top PUBLIC cudawatch_reports PRIVATE ${NCURSES_LIBRARY} ${TINFO_LIBRARY})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cudawatch_cli ${sources})
build_by_folder(cudawatch_cli ${sources})
set_target_properties(cudawatch_cli PROPERTIES OUTPUT_NAME cudawatch RUNTIME_OUTPUT_DIRECTORY ${CUDAWATCH_BIN_DIR})
target_link_libraries(cudawatch_cli PRIVATE cudawatch_top cudawatch_reports CLI11::CLI11)
target_link_options(cudawatch_cli PRIVATE LINKER:--gc-sections LINKER:--as-needed)
if(NOT CUDAWATCH_SANITIZE)
  target_link_options(cudawatch_cli PRIVATE -static-libstdc++ -static-libgcc)
endif()
install(TARGETS cudawatch_cli RUNTIME DESTINATION bin)

# Where libdw or ncurses has no static archive, it and what it needs travel in lib/cudawatch.
if(NOT LIBDW_LIBRARY MATCHES "\\.a$" OR NOT NCURSES_LIBRARY MATCHES "\\.a$")
  set_target_properties(cudawatch_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/cudawatch")
  # Unlike RUNPATH, RPATH also serves the libraries that libdw loads.
  target_link_options(cudawatch_cli PRIVATE LINKER:--disable-new-dtags)
  install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:cudawatch_cli>" RESOLVED_DEPENDENCIES_VAR libraries
         PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread)\\.so")
    # Each under the name that is asked for, since a wheel cannot hold a link.
    foreach(library ${libraries})
      cmake_path(GET library FILENAME name)
      file(REAL_PATH "${library}" file)
      file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/cudawatch" RENAME "${name}")
    endforeach()
  ]])
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(cudawatch-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cudawatch-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/cudawatch-config-version.cmake
        DESTINATION lib/cmake/cudawatch)
install(FILES ${PROJECT_SOURCE_DIR}/docs/report.schema.json DESTINATION share/cudawatch)
