#include "reports/formats/tensor_holders.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "core/text.h"
#include "reports/formats/wording.h"
#include "reports/model_frames.h"

namespace cudawatch {
namespace {

std::string line_of(const CallStack& stack) {
  if (stack.site() == nullptr) return "an unknown place";
  return backward_step(*stack.site()).empty() ? place_text(*stack.site()) : "PyTorch's backward pass";
}

}  // namespace

TensorHolder holder_of(const SiteReport& site) {
  const std::string op = op_of(*site.stack);
  const Place* layer = layer_of(*site.stack);
  return {.line = line_of(*site.stack),
          .op = op.empty() ? site.stack->via() : op,
          .layer = layer != nullptr ? place_text(*layer) : "",
          .stack = site.stack,
          .bytes_at_peak = site.bytes_at_peak,
          .live_bytes = site.record.live_bytes,
          .count = site.record.total_count};
}

std::vector<TensorHolder> tensor_holders(const ContextReport& context) {
  std::vector<TensorHolder> holders;
  std::map<std::tuple<std::string, std::string, std::string>, size_t> positions;
  for (const SiteReport& site : context.tensor_sites.items) {
    TensorHolder part = holder_of(site);
    const auto [position, is_new] = positions.try_emplace({part.line, part.op, part.layer}, holders.size());
    if (is_new) {
      holders.push_back(std::move(part));
      continue;
    }
    TensorHolder& holder = holders[position->second];
    holder.bytes_at_peak += part.bytes_at_peak;
    holder.live_bytes += part.live_bytes;
    holder.count += part.count;
  }
  std::erase_if(holders, [](const TensorHolder& each) { return each.bytes_at_peak == 0 && each.live_bytes == 0; });
  std::ranges::stable_sort(holders, std::greater(), &TensorHolder::bytes_at_peak);
  return holders;
}

uint64_t live_bytes_of(const Sample& sample) {
  return std::accumulate(sample.live_by_owner.begin(), sample.live_by_owner.end(), uint64_t{0});
}

std::string pool_items(const ContextReport& context) {
  const SiteReport& largest = *std::ranges::max_element(context.tensor_sites.items, {}, &SiteReport::bytes_at_peak);
  return text("{}s", item_of(largest.record.owner));
}

}  // namespace cudawatch
