#pragma once
#include <limits>
#include <string>
#include <string_view>

#include "reports/report.h"

namespace cudawatch {

// Gathers lines and findings as plain or coloured text, for the text report and the summary.
class Printer {
 public:
  enum class Style { note, warning, error, plain, bold, dim };  // the severities first

  Printer(const Report& report, bool colour);

  void line(std::string_view value, Style style = Style::plain);

  // "... and 3 more kernels", if there are more.
  void more(std::string_view lead, uint64_t total, size_t shown, std::string_view one, std::string_view many);

  // A blank line, and then the finding, ending in its hint. One that is longer than `most_lines` is cut.
  void write_finding(const ReportFinding& item, size_t most_lines = std::numeric_limits<size_t>::max());

  std::string finish() &&;

 protected:
  const Report& report_;

 private:
  std::string styled(std::string_view value, Style style) const;

  bool colour_;
  bool marks_violations_;
  std::string out_;
};

}  // namespace cudawatch
