file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(cudawatch_core STATIC ${sources})
build_by_folder(cudawatch_core ${sources})
target_include_directories(cudawatch_core SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(cudawatch_core PUBLIC cudawatch_product fmt::fmt-header-only nlohmann_json::nlohmann_json
                                            Threads::Threads)
