#pragma once
// The parts of a journal that are JSON. Decoders skip a key that they do not know, leave the default for one that is
// missing, and throw std::exception on a value of the wrong type.
#include <string>
#include <string_view>

#include "core/snapshot.h"

namespace cudawatch {

Json encode_finding(const Finding& finding);
Finding decode_finding(const Json& json);
bool has_known_ids(const Finding& finding, const Snapshot& snapshot);

Json encode_process(const ProcessInfo& process);
ProcessInfo decode_process(const Json& json);

// Invalid UTF-8 becomes the replacement character.
std::string to_text(const Json& json);

// Refuses nesting deep enough to overflow the stack of whatever walks the result.
Json from_text(std::string_view json);

}  // namespace cudawatch
