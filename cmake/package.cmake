# `cpack` makes a relocatable tarball and a .deb. scripts/package makes ones that run on other distributions.
set(CUDAWATCH_BUNDLE_FROM "" CACHE PATH "The conda environment being built against, whose licences are then shipped")

set(doc_dir share/doc/cudawatch)
install(FILES LICENSE THIRD-PARTY.md README.md DESTINATION ${doc_dir})
install(DIRECTORY docs DESTINATION ${doc_dir})
install(DIRECTORY reports/html/vendor/ DESTINATION ${doc_dir}/licenses/html FILES_MATCHING PATTERN *LICENSE)

# Sets `unpacked`, the folder of a conda package's own files, and `version`.
macro(find_conda_package package)
  file(GLOB record ${CUDAWATCH_BUNDLE_FROM}/conda-meta/${package}-[0-9]*.json)
  file(READ ${record} json)
  string(JSON unpacked GET "${json}" extracted_package_dir)
  string(JSON version GET "${json}" version)
endmacro()

# conda keeps a package's licence beside its unpacked files, not in the environment.
function(bundle_licence package)
  find_conda_package(${package})
  if(ARGN)
    install(FILES ${unpacked}/info/licenses/${ARGN} DESTINATION ${doc_dir}/licenses)
  else()
    install(DIRECTORY ${unpacked}/info/licenses/ DESTINATION ${doc_dir}/licenses/${package}-${version})
  endif()
endfunction()

if(CUDAWATCH_BUNDLE_FROM)
  foreach(package elfutils libzlib zstd liblzma bzip2 fmt spdlog nlohmann_json cli11 ncurses)
    bundle_licence(${package})
  endforeach()
  # This package has its licence only at the top of each header.
  find_conda_package(utfcpp)
  install(FILES ${unpacked}/include/utf8.h DESTINATION ${doc_dir}/licenses/utfcpp-${version})
  # conda writes the environment's path into its copy of this library, so the package's own replaces that.
  find_conda_package(ncurses)
  file(REAL_PATH ${unpacked}/lib/libtinfow.so tinfo)
  install(FILES ${tinfo} DESTINATION lib/cudawatch RENAME libtinfow.so.6)
  # It looks for "xterm" in a folder named 78, where systems have x, so it needs descriptions of its own.
  foreach(terminal linux screen screen-256color tmux tmux-256color vt100 xterm xterm-256color)
    string(SUBSTRING ${terminal} 0 1 initial)
    string(HEX ${initial} folder)
    file(REAL_PATH ${unpacked}/share/terminfo/${folder}/${terminal} description)
    install(FILES ${description} DESTINATION share/cudawatch/terminfo/${folder} RENAME ${terminal})
  endforeach()
  # The LGPL adds to the GPL, whose text elfutils' package leaves out.
  bundle_licence(binutils_impl_linux-* COPYING3)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME cudawatch-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The cudawatch authors")
set(CPACK_PACKAGE_DESCRIPTION "A preloaded library that watches a CUDA program, and a command that reports on it.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
