#include "shim/stacks/native_frames.h"

#include <unwind.h>

#include "shim/platform/modules.h"

namespace cudawatch {

std::vector<NativeFrame> native_frames(size_t most) {
  const NoFork no_fork;
  struct Walk {
    size_t most;
    std::vector<NativeFrame> frames;
  } walk{most};
  walk.frames.reserve(most);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& [limit, found] = *static_cast<Walk*>(data);
        if (_Unwind_GetIP(context) != 0) found.push_back({_Unwind_GetIP(context), _Unwind_GetCFA(context)});
        return found.size() < limit ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return std::move(walk.frames);
}

}  // namespace cudawatch
