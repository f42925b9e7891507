#include "shim/intercept/sources.h"

#include <unistd.h>

#include <set>
#include "core/topics.h"
#include "shim/intercept/callbacks.h"
#include "shim/intercept/nvtx_hooks.h"
#include "shim/platform/callback_switches.h"
#include "shim/platform/environment.h"
#include "shim/platform/log.h"
#include "shim/platform/modules.h"
#include "shim/platform/thread.h"
#include "shim/process/identity.h"
#include "shim/process/lifetime.h"

namespace cudawatch {
namespace {

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

std::atomic<bool> bypassed = false;

// The loader gives a later `import torch` whichever copy came first, so the program's own copy comes before any other.
std::vector<std::string> cupti_libraries() {
  std::vector<std::string> libraries = modules_named("libcupti");
  std::set<std::string> folders;
  for (const std::string& module : modules_named("")) {
    if (const size_t at = module.rfind("-packages/"); at != module.npos) {
      const std::string packages = module.substr(0, module.find('/', at));
      folders.insert({packages + "/nvidia/cu13/lib/", packages + "/nvidia/cuda_cupti/lib/"});
    } else if (base_name(module).starts_with("libcudart")) {
      folders.insert(module.substr(0, module.rfind('/') + 1));
    }
  }
  std::vector<std::string> search(folders.begin(), folders.end());
  search.emplace_back();  // the loader's own path
  const char* home = secure_getenv("CUDA_HOME");
  for (const char* toolkit : {home, "/usr/local/cuda"}) {
    if (toolkit == nullptr) continue;
    search.insert(search.end(), {text("{}/lib64/", toolkit), text("{}/extras/CUPTI/lib64/", toolkit)});
  }
  // A CUPTI newer than the driver does not work.
  int driver_version = 0;
  driver.cuDriverGetVersion(&driver_version);
  for (const std::string& folder : search) {
    for (int major = std::max(driver_version / 1000, 12); major >= 12; --major) {
      libraries.push_back(text("{}libcupti.so.{}", folder, major));
    }
  }
  return libraries;
}

void note_no_cupti(Watch& watch, std::string_view what) {
  watch.model.findings.note_coverage(
      topics::cupti, text("{}, so errors that never reach the driver and calls that bypass the wrappers "
                          "are not seen, and findings may name the driver's call instead of the runtime's",
                          what));
}

void cover_bypasses() {
  keep_launch_callbacks();
  cupti::enable(is_wrapped);
}

}  // namespace

void start_sources(Watch& watch, bool wrapped) {
  if (watch.options.pools) offer_to_nvtx();
  if (watch.options.blame == Blame::dump) {
    watch.dumps.start(watch.options.output, watch.process.dump_file, watch.options.on_hang == OnHang::kill);
    return note_no_cupti(watch, "CUPTI is off, as --blame dump needs");
  }
  if (!watch.options.cupti) return note_no_cupti(watch, "CUPTI is turned off");
  const std::string trouble = cupti::subscribe(cupti_libraries(), on_callback, is_wanted_beside_wrappers);
  if (!trouble.empty()) return note_no_cupti(watch, text("CUPTI is not in use ({})", trouble));
  watch.model.journal.set(saw_cupti);
  if (!wrapped) bypassed = true;
  if (bypassed) cover_bypasses();
}

bool hand_over_cupti() noexcept {
  static std::atomic<bool> granted = false;
  if (is_forked_after_cuda()) return true;
  bool refused = false;
  as_our_own([&] {
    Watch* watch = current_watch();
    refused = !granted && watch != nullptr && watch->dumps.forbid_cupti();
    if (refused) return;
    granted = true;
    if (cupti::hand_over() && watch != nullptr) note_no_cupti(*watch, "CUPTI was handed to the program's profiler");
  });
  return !refused;
}

void expect_bypass() noexcept {
  if (is_forked_after_cuda() || ReentryGuard::is_held() || bypassed.exchange(true)) return;
  as_our_own([] {
    cover_bypasses();
    // If that library is the first to use CUDA, only the driver can tell us.
    if (current_watch() == nullptr && !is_privileged()) add_to_environment(injection_variable, own_path());
  });
}

void note_bypass(std::string_view api) noexcept {
  if (is_forked_after_cuda() || bypassed.load(std::memory_order_relaxed) || bypassed.exchange(true)) return;
  as_our_own([&] {
    log::debug(text("{} bypassed its wrapper; asking CUPTI for every tracked call", api));
    cover_bypasses();
  });
}

}  // namespace cudawatch

// The driver calls this from cuInit when CUDA_INJECTION64_PATH names the library.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  using namespace cudawatch;
  if (ReentryGuard::is_held()) return 1;  // the wrapper of cuInit is about to do the same
  as_our_own([] {
    // Without CUPTI nothing would be seen, and a run that was not watched must not look clean.
    std::vector<std::string> problems;
    const Options options = options_from(environ, problems);
    if (!options.cupti || options.blame == Blame::dump) return;
    Watch* watch = start_watch();
    if (watch != nullptr && note_cuda_started("cuInit")) start_sources(*watch, false);
  });
  return 1;
}
