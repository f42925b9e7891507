// The error log, to which every call that fails adds a line.
#include <cstdio>
#include <cstdlib>

#include "tests/sim/driver/state.h"

namespace sim {
namespace {

std::atomic<CUlogsCallback> log_reader;
std::atomic<void*> log_reader_data;

}  // namespace

void log_failure(const char* call, CUresult code) {
  static const char* const path = std::getenv("CUDA_LOG_FILE");
  const CUlogsCallback reader = log_reader;
  if (code == CUDA_ERROR_NOT_READY || (path == nullptr && reader == nullptr)) return;
  std::string line = std::string("Returning ") + error_name(code) + " from " + call;
  if (reader != nullptr) reader(log_reader_data, CU_LOG_LEVEL_ERROR, line.data(), line.size());
  if (std::FILE* file = path != nullptr ? std::fopen(path, "ae") : nullptr) {
    std::fprintf(file, "%s\n", line.c_str());
    std::fclose(file);
  }
}

void serve_bare(const cuLogsRegisterCallback_params& p) {
  require(p.callbackFunc != nullptr);
  log_reader_data = p.userData;
  log_reader = p.callbackFunc;
}

}  // namespace sim
