#pragma once
// What the frames below the user's line say about a PyTorch model.
#include "reports/call_stack.h"

namespace cudawatch {

// "aten::addmm" or "SqrtBackward0"; empty if the stack shows none.
std::string op_of(const CallStack& stack);

// The innermost frame of a model library, such as a transformers layer. May be null.
const Place* layer_of(const CallStack& stack);

}  // namespace cudawatch
