// The input is a suppressions file.
#include <cstdlib>

#include "reports/files.h"
#include "reports/gate/suppression_index.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cudawatch;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    const std::vector<Suppression> suppressions = parse_suppressions(bytes, "file");
    for (const Suppression& suppression : suppressions) {
      // Reports print each as it is.
      if (suppression.pattern.empty() || printable(suppression.text) != suppression.text) std::abort();
    }
    ReportFinding item{.finding = make_finding(Rule::leak, "")};
    item.finding.kernel = "ops::vector_add<float>";
    const Suppression* found = SuppressionIndex(suppressions).find(item);
    if (found != nullptr && found->rule.value_or(Rule::leak) != Rule::leak) std::abort();
  } catch (const FileError& error) {
    const std::string_view message = error.what();
    if (!message.starts_with("file:") || printable(message) != message) std::abort();
  }
  return 0;
}
