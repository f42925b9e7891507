#pragma once
#include "core/rules/device_use.h"

namespace cudawatch::rules {

Finding capacity(const DeviceUse& use, uint64_t request, StackId stack, const StackTable& stacks);

}  // namespace cudawatch::rules
