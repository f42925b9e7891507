#pragma once
#include "reports/call_stack.h"

namespace cudawatch {

// "Suite.Name", if the stack runs through the body of a GoogleTest test; otherwise empty.
std::string google_test_in(const CallStack& stack);

}  // namespace cudawatch
