#pragma once
#include <string>

namespace cudawatch {

// What each --help prints after its options.
std::string general_help();
std::string run_help();
std::string report_help();
std::string check_help();
std::string top_help();

}  // namespace cudawatch
