// Whatever a dump holds, one kernel-fault remains, without its candidates.
#include <cstdlib>

#include "reports/dump/refine.h"
#include "tests/unit/reports/dump_builder.h"

namespace cudawatch::test {
namespace {

Snapshot snapshot_with_suspects() {
  Finding suspects = make_finding(Rule::kernel_fault, "a kernel faulted");
  suspects.guard_align = 16;
  const Finding guilty = suspects;
  suspects.awaits_dump = true;
  for (const char* symbol : {scale_symbol, scatter_symbol, scatter_symbol}) {
    suspects.candidates.push_back({symbol, {8, 1, 1}, {64, 1, 1}, guilty});
  }
  return {.kernels = {{.symbol = scatter_symbol}},
          .configurations = {{.kernel = KernelId{1}, .launches = 2}},
          .findings = {suspects}};
}

}  // namespace
}  // namespace cudawatch::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const cudawatch::Snapshot before = cudawatch::test::snapshot_with_suspects();
  cudawatch::Snapshot snapshot = before;
  cudawatch::refine_with_dump(snapshot, {reinterpret_cast<const char*>(data), size});
  if (snapshot.findings.size() != 1 || !snapshot.findings[0].candidates.empty()) std::abort();
  return 0;
}
