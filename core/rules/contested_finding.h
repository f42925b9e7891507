#pragma once
#include <span>

#include "core/finding.h"
#include "core/model/buffer.h"
#include "core/model/launch.h"
#include "core/rules/rerun.h"

namespace cudawatch::rules {

// "A or B <action>", when launches on several streams had the buffer while it changed.
Finding contested_finding(Rule rule, std::span<const Launch> launches, std::string_view action, const Buffer& buffer,
                          const Rerun& rerun, Check check);

}  // namespace cudawatch::rules
