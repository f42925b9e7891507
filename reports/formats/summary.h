#pragma once
#include <string>
#include <string_view>

#include "reports/report.h"

namespace cudawatch {

// What is printed when a program ends: the findings that need attention, each cut to a screen, and a closing line.
// A healthy run has only that line. `file` holds the rest; if it is empty, the whole text report is returned instead.
std::string render_summary(const Report& report, std::string_view file, bool colour);

}  // namespace cudawatch
