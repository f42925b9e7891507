// The error log. Every call that fails adds a line, after a sentence about the cause if there is one.
#include <cstdio>
#include <cstdlib>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

struct LogReader {
  CUlogsCallback callback;
  void* data;
  const LogReader* next;
};
std::atomic<const LogReader*> log_readers;

void write_to_log(std::string line) {
  static const char* const path = std::getenv("CUDA_LOG_FILE");
  for (const LogReader* reader = log_readers; reader != nullptr; reader = reader->next) {
    reader->callback(reader->data, CU_LOG_LEVEL_ERROR, line.data(), line.size());
  }
  if (std::FILE* file = path != nullptr ? std::fopen(path, "ae") : nullptr) {
    std::fprintf(file, "%s\n", line.c_str());
    std::fclose(file);
  }
}

}  // namespace

void log_failure(const char* call, const Failure& failure) {
  if (failure.code == CUDA_ERROR_NOT_READY) return;
  if (failure.sentence != nullptr) write_to_log(failure.sentence);
  const char* name = error_name(failure.code);
  write_to_log("Returning " + std::to_string(failure.code) + " (" + (name != nullptr ? name : "?") + ") from " + call);
}

void serve_bare(const cuLogsRegisterCallback_params& p) {
  require(p.callbackFunc != nullptr);
  auto* reader = new LogReader{p.callbackFunc, p.userData, log_readers};
  while (!log_readers.compare_exchange_weak(reader->next, reader)) continue;
}

// No lines are kept.
void serve_bare(const cuLogsDumpToMemory_params& p) {
  require(p.buffer != nullptr, CUDA_ERROR_INVALID_VALUE, "buffer cannot be NULL");
  out(p.size) = 0;
}

}  // namespace sim
