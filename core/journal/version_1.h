#pragma once
// Turns the records of a version 1 journal into those of version 2.
#include <string>

#include "core/journal/format.h"

namespace cudawatch::version_1 {

// Adds the layout of arrays, which version 1 did not record.
RecordHeader upgrade_header(RecordHeader header);

// Fills a finding's typed fields from the labels and details that stood for them.
std::string upgrade_tail(RecordType type, std::string_view tail);

}  // namespace cudawatch::version_1
