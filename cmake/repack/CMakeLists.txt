# Installs a build folder that already exists, so that scripts/wheel compiles nothing again.
cmake_minimum_required(VERSION 3.22)
project(cudawatch_repack NONE)

set(CUDAWATCH_BUILT "" CACHE PATH "The build folder")
install(SCRIPT ${CUDAWATCH_BUILT}/cmake_install.cmake)
