#pragma once
#include "core/model/block_layout.h"
#include "core/rules/state_rules.h"

namespace cudawatch::rules {

enum class When { peak, failure, exit };

bool is_wasteful(const Usage& usage);

Finding fragmentation(When when, const Usage& usage, const BlockLayout& layout, StackId fallback,
                      const OriginOf& origin);

}  // namespace cudawatch::rules
