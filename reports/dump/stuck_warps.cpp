#include "reports/dump/stuck_warps.h"

#include <algorithm>

#include "core/kernel_name.h"
#include "core/text.h"

namespace cudawatch {
namespace {

constexpr size_t most_lines = 4;

std::string line_of(const DeviceFault& place) {
  const std::string function = short_name(signature_of(place.function).name);
  const DeviceFrame* site = place.site();
  return site != nullptr ? text("{}:{} in {}", base_name(site->file), site->line, function)
                         : text("{}+{:#x}", function, place.offset);
}

}  // namespace

void add_stuck_warps(Finding& hang, std::span<const WarpsAt> places) {
  std::vector<std::pair<std::string, uint64_t>> lines;
  bool has_source = false;
  for (const auto& [place, warps] : places) {
    const auto is_stuck_kernel = [&](const std::string& symbol) { return signature_of(symbol).name == hang.kernel; };
    if (!hang.kernel.empty() && hang.certain && std::ranges::none_of(place.kernels, is_stuck_kernel)) continue;
    has_source = has_source || place.site() != nullptr;
    const std::string line = line_of(place);
    auto known = std::ranges::find(lines, line, &std::pair<std::string, uint64_t>::first);
    if (known == lines.end()) known = lines.emplace(known, line, 0);
    known->second += warps;
  }
  if (lines.empty()) {
    hang.notes.emplace_back("the GPU core dump shows none of its warps on the device");
    return;
  }
  std::ranges::stable_sort(lines, std::greater(), &std::pair<std::string, uint64_t>::second);
  lines.resize(std::min(lines.size(), most_lines));
  std::vector<std::string> notes;
  for (const auto& [line, warps] : lines) {
    notes.push_back(text("on the device, {} at {}", count_text(warps, "warp stands", "warps stand"), line));
    hang.details["device_lines"].push_back({{"line", line}, {"warps", warps}});
  }
  if (!has_source) notes.emplace_back("for the source line, compile with -lineinfo");
  hang.notes.insert(hang.notes.begin(), notes.begin(), notes.end());
}

}  // namespace cudawatch
