find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
# Its CMake target's name differs between versions.
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp)
if(NOT UTFCPP_INCLUDE_DIR)
  message(FATAL_ERROR "utfcpp was not found. Run scripts/setup, or install libutfcpp-dev.")
endif()

# For `cudawatch top`. Static archives come first, so that the command needs only glibc; see cli/CMakeLists.txt.
find_path(NCURSES_INCLUDE_DIR curses.h PATH_SUFFIXES ncursesw)
find_library(NCURSES_LIBRARY NAMES libncursesw.a ncursesw NAMES_PER_DIR)
if(NOT NCURSES_INCLUDE_DIR OR NOT NCURSES_LIBRARY)
  message(FATAL_ERROR "ncursesw was not found. Run scripts/setup, or install libncurses-dev.")
endif()
# Most builds keep the terminfo functions in a second library, under one of two names.
cmake_path(GET NCURSES_LIBRARY PARENT_PATH ncurses_folder)
cmake_path(GET NCURSES_LIBRARY EXTENSION ncurses_extension)
find_library(TINFO_LIBRARY NAMES libtinfow${ncurses_extension} libtinfo${ncurses_extension} PATHS ${ncurses_folder}
             NO_DEFAULT_PATH)
if(NOT TINFO_LIBRARY)
  set(TINFO_LIBRARY "")
endif()

# Headers only: no shipped file links a CUDA library.
set(cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${PROJECT_SOURCE_DIR}/.deps/cuda /usr/local/cuda)
set(cuda_suffixes include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include
                  extras/CUPTI/include)
# CUDA_HOME may well name an older toolkit, for the program that is to be watched.
foreach(root ${cuda_roots} /usr)
  foreach(suffix ${cuda_suffixes})
    if(NOT CUDA_INCLUDE_DIR AND EXISTS ${root}/${suffix}/cuda.h)
      file(STRINGS ${root}/${suffix}/cuda.h is_13 REGEX "^#define CUDA_VERSION 13[0-9][0-9][0-9]")
      if(is_13)
        set(CUDA_INCLUDE_DIR ${root}/${suffix} CACHE PATH "The folder of CUDA 13's cuda.h")
        set(cuda_root ${root} CACHE INTERNAL "")
      endif()
    endif()
  endforeach()
endforeach()
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${cuda_root} ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})
if(NOT CUDA_INCLUDE_DIR OR NOT CUPTI_INCLUDE_DIR)
  message(FATAL_ERROR "The CUDA 13 Toolkit's cuda.h and cupti.h were not found. Run scripts/setup, or set CUDA_HOME.")
endif()
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIR} ${CUPTI_INCLUDE_DIR})
