#include "core/rules/tensor_pile.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace cudawatch::rules {
namespace {

// An op makes a tensor or three. Many more sites than that, rising together, are what autograd saves.
constexpr size_t least_sites_of_a_graph = 8;

double per_own_step(const SiteRecord& site, uint64_t first, uint64_t last) {
  const uint64_t steps = std::max<uint64_t>(site.last_rise_step - site.first_rise_step, 1);
  return static_cast<double>(last - std::min(first, last)) / static_cast<double>(steps);
}

double bytes_per_step(const SiteRecord& site) {
  return per_own_step(site, site.first_rise_bytes, site.last_rise_bytes);
}

double launches_per_step(const SiteRecord& site) {
  return std::max(per_own_step(site, site.first_rise_launches, site.last_rise_launches), 1.0);
}

}  // namespace

TensorPile::TensorPile(std::span<const SiteRecord> all, Count what, uint64_t launches)
    : largest(*std::ranges::max_element(all, {},
                                        [&](const SiteRecord& site) { return site.bytes_at_last_launch(launches); })),
      sites(all.size()) {
  double rate = 0;
  for (const SiteRecord& site : all) {
    // The site may also have tensors that last only for the step that is under way.
    const uint64_t all_bytes = site.bytes_at_last_launch(launches), all_count = site.count_at_last_launch(launches);
    const double kept = static_cast<double>(site.last_rise_bytes) + bytes_per_step(site);
    const double share =
        what == Count::kept ? std::min(kept / static_cast<double>(std::max<uint64_t>(all_bytes, 1)), 1.0) : 1.0;
    bytes += std::llround(static_cast<double>(all_bytes) * share);
    count += std::llround(static_cast<double>(all_count) * share);
    steps = std::max(steps, site.rises);
    // A site may be in an inner loop, or run only now and then.
    const double often = launches_per_step(largest) / launches_per_step(site);
    rate += bytes_per_step(site) * (often > 0.75 ? std::round(often) : often);
  }
  bytes_a_step = std::max<uint64_t>(std::llround(std::min(rate, 0x1p62)), 1);
}

std::string TensorPile::hint(const Keeper* keeper) const {
  if (!is_framework(largest.owner)) return "give each back to its pool when it is done with";
  if (largest.owner == Library::pytorch &&
      (keeper != nullptr ? keeper->through_graph : sites >= least_sites_of_a_graph)) {
    return "keep the result's .detach() or .item(), since the result itself holds its whole autograd graph";
  }
  const std::string_view copy = largest.owner == Library::pytorch ? ".cpu() or .item()" : "a copy on the host";
  const std::string advice = text("keep {} instead of the {}", copy, item_of(largest.owner));
  // Outside PyTorch's layers, a loop over a model's parts cannot be told from a loop over steps.
  const bool may_be_one_step = largest.is_in_layer == 0 && keeper == nullptr;
  return may_be_one_step ? advice + ", or use a smaller batch if one step needs them all" : advice;
}

const Keeper* keeper_of(StackId stack, const Snapshot& snapshot) {
  const auto found = snapshot.keepers.find(stack);
  return stack != StackId::none && found != snapshot.keepers.end() ? &found->second : nullptr;
}

void add_keeper(Finding& finding, const Keeper& keeper) {
  finding.notes.insert(
      finding.notes.begin(),
      text("{} {}", keeper.through_graph ? "probably kept by the autograd graph in" : "kept by", keeper.phrase));
  finding.details["kept_by"] = keeper.phrase;
}

}  // namespace cudawatch::rules
