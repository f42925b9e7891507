#include "shim/platform/callback_switches.h"

#include <cupti_runtime_cbid.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "shim/platform/thread.h"

namespace cudawatch {
namespace {

constexpr int first_runtime_that_passes_launches_on = 13000;
constexpr uint32_t launches_before_turning_off = 2048;

struct LookupBatch {
  bool has_launch;
  int newest;
};
thread_local LookupBatch batch;

std::mutex switching;
std::atomic<bool> saw_new_runtime = false;
std::atomic<bool> must_stay_on = false;
std::atomic<bool> turned_off = false;

}  // namespace

void note_lookup(const char* symbol, int version) {
  batch.has_launch = batch.has_launch || (symbol != nullptr && std::string_view(symbol) == "cuLaunchKernel");
  batch.newest = std::max(batch.newest, version);
}

void note_lookups_ended() {
  const LookupBatch ended = std::exchange(batch, {});
  if (!ended.has_launch) return;
  if (ended.newest < first_runtime_that_passes_launches_on) return keep_launch_callbacks();
  saw_new_runtime = true;
}

bool is_plain_launch(cupti::Api api, uint32_t id, std::string_view) {
  return api == cupti::Api::runtime && (id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000 ||
                                        id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000);
}

void count_runtime_launch(Thread& thread) {
  if (++thread.runtime_launches != launches_before_turning_off || !saw_new_runtime || !cupti::is_active()) return;
  const std::lock_guard lock(switching);
  if (!must_stay_on && !turned_off.exchange(true)) cupti::disable(is_plain_launch);
}

void keep_launch_callbacks() {
  if (must_stay_on.exchange(true) || !cupti::is_active()) return;
  const std::lock_guard lock(switching);
  if (turned_off.exchange(false)) cupti::enable(is_plain_launch);
}

bool are_launch_callbacks_off() { return turned_off.load(std::memory_order_relaxed); }

bool is_error_read(cupti::Api api, uint32_t id, std::string_view) {
  return api == cupti::Api::runtime && (id == CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020 ||
                                        id == CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020);
}

void watch_error_reads() {
  static std::atomic<bool> watching = false;
  if (!watching.exchange(true)) cupti::enable(is_error_read);
}

}  // namespace cudawatch
