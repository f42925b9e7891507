#pragma once
#include "cli/child.h"
#include "core/options.h"
#include "reports/report.h"

namespace cudawatch {

// The deep check to try when a program that ran kernels has failed and the report has no reason; otherwise empty.
std::string deep_check_to_try(const ChildResult& child, const Report& report, const Options& options);

}  // namespace cudawatch
