#include "core/rules/tensor_findings.h"

#include <set>

#include "core/model/growth_trend.h"
#include "core/rules/tensor_pile.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

using Sites = std::vector<SiteRecord>;

const ContextRecord& context_of(const SiteRecord& site, const Snapshot& snapshot) {
  return snapshot.contexts[index_of(site.context)].record;
}

Finding finding_at(Rule rule, const SiteRecord& site) {
  Finding finding = make_finding(rule, {});
  finding.stack = site.stack;
  finding.stack_label = "allocated";
  finding.context = site.context;
  finding.time_ns = site.last_rise_ns;
  finding.is_merged = site.stack == StackId::none;
  // A framework's has the topic of the driver's memory, so that a baseline still knows a line that it blamed rightly.
  finding.topic = is_framework(site.owner) ? "device memory" : "suballocations";
  return finding;
}

std::string growth_text(const TensorPile& pile, size_t lines) {
  const std::string_view item = item_of(pile.largest.owner);
  const uint64_t each = pile.bytes / std::max<uint64_t>(pile.count, 1);
  if (lines == 1 && each == pile.bytes_a_step) {
    return text("one line keeps {} each step: {} so far, {}",
                buffer_text({.bytes = each, .kind = Kind::tensor, .owner = pile.largest.owner}), pile.count,
                size_text(pile.bytes));
  }
  return text("{} {} more of {}s each step: {} so far, {}",
              lines == 1 ? "one line keeps" : text("{} lines keep", lines), size_text(pile.bytes_a_step), item,
              pile.count, size_text(pile.bytes));
}

std::optional<Finding> growth_of(const Sites& sites, const Snapshot& snapshot, const OriginOf& origin) {
  const ContextRecord& context = context_of(sites.front(), snapshot);
  const TensorPile pile(sites, TensorPile::Count::kept, context.launches);
  if (pile.bytes < least_growth_bytes || pile.steps < least_growth_count) return std::nullopt;

  std::set<uint64_t> lines;
  const Keeper* keeper = nullptr;
  for (const SiteRecord& site : sites) {
    lines.insert(origin(site.stack).call_site);
    if (keeper == nullptr || !keeper->through_graph) keeper = keeper_of(site.stack, snapshot);
  }
  Finding finding = finding_at(Rule::growth, pile.largest);
  finding.message = growth_text(pile, lines.size());
  if (sites.size() > 1) finding.stack_label = "the largest part was allocated";
  finding.hint = pile.hint(keeper);
  // The blocks of the program's own pool count as leaked by themselves.
  finding.bytes = is_framework(pile.largest.owner) ? pile.bytes : 0;
  finding.details = {{"library", name_of(pile.largest.owner)},
                     {"kind", finding.topic},
                     {"repeats", pile.steps},
                     {"bytes", pile.bytes},
                     {"allocations", pile.count},
                     {"bytes_per_repeat", pile.bytes_a_step}};
  if (keeper != nullptr) {
    add_keeper(finding, *keeper);
  } else if (snapshot.ending == Ending::exited && is_framework(pile.largest.owner)) {
    finding.notes.emplace_back("what kept them was not found at exit, as when it is a function's local variable");
  }
  // The program's own pool may be full long before the device is.
  if (context.capacity_bytes != 0 && is_framework(pile.largest.owner)) {
    const uint64_t left =
        (context.capacity_bytes - std::min(context.capacity_bytes, context.peak_tensor_bytes)) / pile.bytes_a_step;
    finding.notes.push_back(
        left == 0 ? "the device is too full for another step"
                  : text("at this rate the device is full after at most {}", count_text(left, "more step")));
    finding.details["repeats_left"] = left;
  }
  return finding;
}

Finding leak_of(const Sites& sites) {
  const TensorPile pile(sites);
  Finding finding = finding_at(Rule::leak, pile.largest);
  finding.message =
      text("{} in {} was never given back to its pool", size_text(pile.bytes), count_text(pile.count, "suballocation"));
  finding.hint = pile.hint(nullptr);
  finding.details = {{"bytes", pile.bytes}, {"allocations", pile.count}, {"library", name_of(pile.largest.owner)}};
  return finding;
}

void note_unfollowed_pools(const Snapshot& snapshot, std::vector<Finding>& findings) {
  for (const Library pool : {Library::pytorch, Library::cupy}) {
    const auto count_in = [&](const Sites& sites) {
      uint64_t count = 0;
      for (const SiteRecord& site : sites)
        count += site.owner == pool && (is_on_device(site.kind) || site.kind == Kind::tensor) ? site.total_count : 0;
      return count;
    };
    const auto is_followed = [&](const ContextSnapshot& context) { return context.record.follows(pool); };
    // A short program may have made all its arrays before the hook was in place, each with a block of its own.
    const uint64_t blocks = count_in(snapshot.sites);
    const bool are_all_known = blocks < least_growth_count && blocks <= count_in(snapshot.tensor_sites);
    if (are_all_known || std::ranges::any_of(snapshot.contexts, is_followed)) continue;
    Finding& note = findings.emplace_back(
        make_finding(Rule::coverage,
                     text("{}'s hooks did not fire, so its pool is seen only from outside, and its growth is blamed on "
                          "whichever line made it grow",
                          name_of(pool)),
                     "they need LD_PRELOAD or `cudawatch run`, and the framework's own allocator"));
    note.topic = text("pool of {}", name_of(pool));
  }
}

}  // namespace

bool is_block_of_followed_pool(const SiteRecord& site, const Snapshot& snapshot) {
  return is_framework(site.owner) && is_on_device(site.kind) && context_of(site, snapshot).follows(site.owner);
}

std::vector<Finding> tensor_findings(const Snapshot& snapshot, const OriginOf& origin, bool has_exited) {
  // One leak is all that piles up in one pool, unless different things are known to keep it. The program's own pools
  // have no keepers, and go by line.
  std::map<std::tuple<ContextId, Library, std::string, uint64_t>, Sites> piles;
  std::map<uint64_t, Sites> unfreed;
  for (const SiteRecord& site : snapshot.tensor_sites) {
    const ContextRecord& context = context_of(site, snapshot);
    if (!context.follows(site.owner)) continue;
    const bool is_own = !is_framework(site.owner);
    if (is_rising(site, {context.launches, 0, activity_of(context, snapshot.duration_ns).time_ns})) {
      const Keeper* keeper = keeper_of(site.stack, snapshot);
      piles[{site.context, site.owner, keeper != nullptr ? keeper->phrase : "",
             is_own ? origin(site.stack).call_site : 0}]
          .push_back(site);
    }
    if (is_own && has_exited && site.live_count > 0 && context.state != ContextState::faulted) {
      unfreed[origin(site.stack).call_site].push_back(site);
    }
  }
  std::vector<Finding> findings;
  for (const auto& [key, sites] : piles) {
    std::optional<Finding> growing = growth_of(sites, snapshot, origin);
    if (!growing) continue;
    findings.push_back(std::move(*growing));
    unfreed.erase(std::get<uint64_t>(key));
  }
  for (const auto& [line, sites] : unfreed) findings.push_back(leak_of(sites));
  if (snapshot.follows_pools) note_unfollowed_pools(snapshot, findings);
  return findings;
}

}  // namespace cudawatch::rules
