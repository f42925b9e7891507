#pragma once
#include <span>
#include <vector>

#include "reports/report.h"

namespace cudawatch {

// The findings as people read them: notes of one rule, topic and kernel become the first of them, which lists the
// others' places. Formats that programs read keep them apart, since each has its own fingerprint.
std::vector<ReportFinding> with_notes_folded(std::span<const ReportFinding> findings);

}  // namespace cudawatch
