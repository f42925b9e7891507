#pragma once
// Brings a rerun's answer into the first run's report. That is done after the gate, and changes only how a finding is
// told: its fingerprint, severity and counts stay, and nothing else of the rerun enters.
#include "reports/report.h"
#include "reports/reruns/rerun_record.h"

namespace cudawatch {

// The check that the gravest open finding of that run needs next, or none.
Check next_check(const Report& report, std::string_view run_id);

// "--blame sync".
std::string flags_of(Check check);

void settle(Report& report, std::string_view run_id, const RerunAttempt& attempt, const Report& rerun);

// Tells each finding that is still open why it was not rerun.
void decline(Report& report, std::string_view run_id, std::string_view reason);

// Does both from what --rerun left beside `journals`, which are the report's.
void settle_from_files(Report& report, const std::vector<std::string>& journals,
                       const std::vector<std::string>& rerun_journals, const std::vector<std::string>& symbol_folders);

}  // namespace cudawatch
