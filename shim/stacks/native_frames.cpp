#include "shim/stacks/native_frames.h"

#include <unwind.h>

#include "shim/platform/modules.h"

namespace cudawatch {

std::vector<NativeFrame> native_frames() {
  constexpr size_t most_frames = 160;
  const NoFork no_fork;
  std::vector<NativeFrame> frames;
  frames.reserve(most_frames);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<std::vector<NativeFrame>*>(data);
        if (_Unwind_GetIP(context) != 0) found.push_back({_Unwind_GetIP(context), _Unwind_GetCFA(context)});
        return found.size() < most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  return frames;
}

}  // namespace cudawatch
