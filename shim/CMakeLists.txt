# The layers that know nothing of being preloaded, so that tests can link them and feed them events.
file(GLOB_RECURSE part_sources CONFIGURE_DEPENDS platform/*.cpp stacks/*.cpp track/*.cpp blame/*.cpp checks/*.cpp
                                                 decode/*.cpp)
add_library(cudawatch_parts STATIC ${part_sources})
build_by_folder(cudawatch_parts ${part_sources})
target_link_libraries(cudawatch_parts PUBLIC cudawatch_cupti cudawatch_core cuda_headers ${CMAKE_DL_LIBS})

# The scripts that run inside a Python program.
foreach(script python_exit/keepers python_exit/uncaught nan/layer_names)
  cmake_path(GET script FILENAME name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS checks/${script}.py)
  file(READ checks/${script}.py ${name})
endforeach()
file(CONFIGURE OUTPUT generated/python_scripts.h @ONLY CONTENT [[
#pragma once
namespace cudawatch::scripts {
constexpr const char* keepers = R"python(@keepers@)python";
constexpr const char* uncaught = R"python(@uncaught@)python";
constexpr const char* layer_names = R"python(@layer_names@)python";
}
]])
target_include_directories(cudawatch_parts SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# spdlog's headers alone, so that its copy stays hidden inside the library.
target_include_directories(cudawatch_parts SYSTEM
                           PRIVATE $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(cudawatch_parts PRIVATE SPDLOG_FMT_EXTERNAL SPDLOG_NO_TLS)

file(GLOB sources CONFIGURE_DEPENDS process/*.cpp intercept/*.cpp)
add_library(cudawatch SHARED ${sources})
set_target_properties(cudawatch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CUDAWATCH_LIB_DIR}
                                           LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
build_by_folder(cudawatch ${sources})
target_link_libraries(cudawatch PRIVATE cudawatch_parts)

# The driver keeps pointers into the library, so it can never be unloaded. Binding a symbol at its first call
# would take kilobytes of the calling thread's stack.
target_link_options(cudawatch PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--gc-sections LINKER:--as-needed LINKER:-z,nodelete LINKER:-z,now)
if(NOT CUDAWATCH_SANITIZE)
  target_link_options(cudawatch PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
endif()
install(TARGETS cudawatch LIBRARY DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/cudawatch.h DESTINATION include)
