#pragma once
#include "core/finding.h"

namespace cudawatch::hosts {

// Calls the script's answer(), which takes and gives JSON. Null if anything goes wrong in it. It needs the GIL.
Json ask_python(const char* script, const Json& question);

}  // namespace cudawatch::hosts
