#include "core/rules/pool_use.h"

#include <algorithm>
#include <map>

#include "core/rules/state_rules.h"
#include "core/rules/tensor_pile.h"

namespace cudawatch::rules {
namespace {

constexpr size_t shown_lines = 4;

// A step that nearly fills the card always leaves some gaps, and would fail just later without them.
bool is_much_idle(const PoolUse& pool, uint64_t shortfall) {
  return pool.idle_bytes() >= std::max({shortfall, pool.reserved_bytes / 10, 32 * MiB});
}

}  // namespace

std::optional<Cause> leak_in(const PoolUse& pool, uint64_t shortfall) {
  std::vector<SiteRecord> sites;
  for (const Tensors::Holder& holder : pool.holders) {
    if (holder.is_piling_up) sites.push_back(holder.site);
  }
  if (sites.empty()) return std::nullopt;
  const TensorPile pile(sites, TensorPile::Count::kept);
  if (pile.bytes < std::max(shortfall, least_growth_bytes)) return std::nullopt;
  const std::string_view item = item_of(pool.framework);
  return Cause{
      "leak", pile.bytes,
      text("each step keeps {} more of {}s, {} so far", size_text(pile.bytes_a_step), item, size_text(pile.bytes)),
      pile.hint(nullptr),
      RelatedStack{text("{}the {}s that pile up are made", sites.size() > 1 ? "the largest part of " : "", item),
                   pile.largest.stack}};
}

std::optional<Cause> fragmentation_in(const PoolUse& pool, uint64_t request, uint64_t shortfall) {
  if (!is_much_idle(pool, shortfall)) return std::nullopt;
  Cause cause{"fragmentation", pool.idle_bytes(), text("{} of the pool is free", size_text(pool.idle_bytes()))};
  if (pool.largest_free_bytes >= request) {
    cause.why += ", but is set aside for other streams or for graphs";
    cause.hint = "use fewer streams, and let graphs share one pool or delete those that are done with";
    return cause;
  }
  cause.why += text(", but in pieces of at most {}", size_text(pool.largest_free_bytes));
  cause.hint = pool.framework == Library::pytorch && pool.kind == Kind::plain
                   ? "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
                   : text("make the long-lived {}s first, so that they do not pin blocks that are otherwise free",
                          item_of(pool.framework));
  return cause;
}

std::optional<Cause> idle_memory_in(const PoolUse& pool, uint64_t shortfall) {
  if (!is_much_idle(pool, shortfall)) return std::nullopt;
  return Cause{
      "fragmentation", pool.idle_bytes(),
      text("{} keeps {} idle, which nothing else can use", holder_name(pool.framework), size_text(pool.idle_bytes())),
      pool.framework == Library::pytorch ? "call torch.cuda.empty_cache() first"
                                         : pool_remedy(pool.framework, pool.kind)};
}

Cause step_too_large(const PoolUse& pool) {
  return {too_large, 0,
          text("the step itself needs this much: {}s hold {}, and no leak or gap in the pool explains it",
               item_of(pool.framework), size_text(pool.allocated_bytes)),
          pool.framework == Library::pytorch ? "use a smaller batch, or torch.no_grad() if nothing is trained"
                                             : "work in smaller pieces, or use a larger card"};
}

void add_verdict(Finding& finding, const Cause& cause) {
  finding.details["verdict"] = cause.name;
  finding.notes.push_back(text("verdict: {}; {}", cause.name, cause.why));
  if (!cause.leak) return;
  finding.leaking = cause.leak->stack;
  std::erase_if(finding.related, [&](const RelatedStack& related) { return related.stack == finding.leaking; });
  finding.related.insert(finding.related.begin(), *cause.leak);
}

void add_pool_breakdown(Finding& finding, const PoolUse& pool, const StackTable& stacks) {
  const std::string_view item = item_of(pool.framework);
  // A stream-ordered pool is the driver's, and its idle memory is counted there.
  const bool has_blocks = pool.kind != Kind::pooled;
  if (has_blocks) {
    finding.notes.push_back(text("{}: {} reserved, {} allocated to {}s, and the largest free piece is {}",
                                 holder_name(pool.framework), size_text(pool.reserved_bytes),
                                 size_text(pool.allocated_bytes), item, size_text(pool.largest_free_bytes)));
  }
  Json& details = finding.details["pool"] = {{"library", name_of(pool.framework)},
                                             {"reserved_bytes", pool.reserved_bytes},
                                             {"allocated_bytes", pool.allocated_bytes},
                                             {"largest_free_bytes", pool.largest_free_bytes},
                                             {"by_call_site", Json::array()}};
  std::map<uint64_t, std::vector<SiteRecord>> by_line;
  for (const Tensors::Holder& holder : pool.holders)
    by_line[stacks.origin(holder.site.stack).call_path].push_back(holder.site);
  std::vector<TensorPile> lines;
  lines.reserve(by_line.size());
  for (const auto& [path, sites] : by_line) lines.emplace_back(sites);
  std::ranges::stable_sort(lines, std::greater(), &TensorPile::bytes);
  for (const TensorPile& line : std::span(lines).first(std::min(lines.size(), shown_lines))) {
    if (line.bytes < pool.allocated_bytes / 100) break;
    finding.related.push_back(
        {text("{} is in {} made", size_text(line.bytes), count_text(line.count, item)), line.largest.stack});
    details["by_call_site"].push_back({{"bytes", line.bytes}, {"allocations", line.count}});
  }
}

}  // namespace cudawatch::rules
