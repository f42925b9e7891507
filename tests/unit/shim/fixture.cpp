#include "tests/unit/shim/fixture.h"

#include "core/journal/reader.h"
#include "core/rules/handled_failures.h"
#include "core/rules/rerun.h"

// The linker puts this in cupti::is_active()'s place, since a process can subscribe only once.
extern "C" bool __wrap__ZN9cudawatch5cupti9is_activeEv() { return cudawatch::test::has_cupti; }

namespace cudawatch::test {

Tracked::Tracked(Contexts::Listeners listeners) : tracker(model, options, std::move(listeners)) {
  EXPECT_EQ(cuInit(0), CUDA_SUCCESS);
  find_driver_functions();
  has_cupti = false;
}

Tracked::~Tracked() { cuCtxDestroy_v2(context); }

void Tracked::leave_free(uint64_t bytes) {
  static uint64_t free_bytes = 0;
  free_bytes = bytes;
  replace(driver.cuMemGetInfo_v2, [](size_t* free, size_t* total) {
    *free = free_bytes;
    *total = 100 * GiB;
    return CUDA_SUCCESS;
  });
}

std::vector<Finding> Tracked::findings() const {
  Snapshot snapshot = parse_journal(model.journal.bytes());
  for (Finding& finding : snapshot.findings) {
    rules::excuse_if_handled(finding, snapshot, [this](StackId stack) { return model.stacks.origin(stack); });
  }
  return snapshot.findings;
}

std::vector<std::string> Tracked::labels() const {
  std::vector<std::string> all;
  for (const Finding& finding : findings()) {
    std::string& label = all.emplace_back(text("{} {}", name_of(finding.severity), name_of(finding.rule)));
    if (finding.count > 1) label += text(" x{}", finding.count);
    if (finding.later_errors > 0) label += text(" +{}", finding.later_errors);
  }
  return all;
}

void Tracked::load_kernel() {
  constexpr const char* ptx = R"(
.version 8.0
.target sm_90
.address_size 64
.visible .entry _Z5scalePf(.param .u64 data) { ret; }
)";
  CUmodule module = nullptr;
  ASSERT_EQ(cuModuleLoadData(&module, ptx), CUDA_SUCCESS);
  ASSERT_EQ(cuModuleGetFunction(&kernel, module, "_Z5scalePf"), CUDA_SUCCESS);
}

void Tracked::turn_on_guards() {
  if (options.guard == Guard::off) options.guard = Guard::after;
  guards = std::make_unique<Guards>(probing.emplace(tracker, rules::Rerun{options}));
}

}  // namespace cudawatch::test
