#pragma once
// What the library prints while the program runs. It goes to standard error, a line at a time.
#include <string_view>

#include "core/finding.h"
#include "core/options.h"

namespace cudawatch::log {

void set_level(LogLevel level);

// A job's ranks share one log, so each line then says whose it is.
void set_rank(std::optional<int64_t> rank);

void debug(std::string_view message);
void warning(std::string_view message);

// Errors always; warnings and notes at the level `info`.
void announce(const Finding& finding);

// Whether descriptor 2 is still the file that the program started with. Any other may hold the program's data, so
// nothing is printed to it.
bool has_standard_error();

// Writes text as it is. Like the rest, it cannot raise SIGPIPE.
void print(std::string_view text);

}  // namespace cudawatch::log
