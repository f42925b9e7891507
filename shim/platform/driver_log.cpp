#include "shim/platform/driver_log.h"

#include "core/text.h"
#include "shim/platform/driver.h"
#include "shim/platform/thread.h"

namespace cudawatch {
namespace {

// The driver may hold its locks, so this takes none, and allocates nothing.
void on_log_line(void*, CUlogLevel level, char* message, size_t length) {
  Thread* thread = Thread::existing();
  if (thread == nullptr || level != CU_LOG_LEVEL_ERROR || message == nullptr || ReentryGuard::is_in_our_code()) return;
  thread->driver_sentence.hear({message, strnlen(message, length)});
}

}  // namespace

void DriverSentence::hear(std::string_view line) {
  // As in the log's file, it may start with "[time][thread][CUDA][E]".
  while (line.starts_with('[') && contains(line, "]")) line.remove_prefix(line.find(']') + 1);
  line = trim(line.substr(0, line.find('\n')));
  const bool is_return = line.starts_with("Returning ");
  if (!is_return) {
    size_ = static_cast<uint16_t>(line.copy(characters_.data(), characters_.size()));
  } else if (has_returned_) {
    clear();  // it was about an earlier call
  }
  has_returned_ = is_return;
}

void listen_to_driver_log() {
  CUlogsCallbackHandle handle = nullptr;
  driver.cuLogsRegisterCallback(on_log_line, nullptr, &handle);
}

}  // namespace cudawatch
