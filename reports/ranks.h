#pragma once
#include "reports/report.h"

namespace cudawatch {

// Adds to each hang in a collective what the job's other ranks were doing at the time.
void explain_hangs_across_ranks(Report& report);

}  // namespace cudawatch
