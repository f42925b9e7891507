file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(cudawatch_core STATIC ${sources})
build_by_folder(cudawatch_core ${sources})
target_include_directories(cudawatch_core SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(cudawatch_core PUBLIC cudawatch_product fmt::fmt-header-only nlohmann_json::nlohmann_json
                                            Threads::Threads)

# The shared libstdc++ hides the entry point that demangle.cpp needs, so take the demangler from the static one.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE archive
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_AR} xo ${archive} cp-demangle.o WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                COMMAND_ERROR_IS_FATAL ANY)
target_sources(cudawatch_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cp-demangle.o)
