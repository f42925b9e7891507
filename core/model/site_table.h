#pragma once
#include <unordered_map>
#include <vector>

#include "core/model/context.h"
#include "core/model/stack_table.h"

namespace cudawatch {

struct Site {
  SiteId id = SiteId::none;
  SiteRecord* record = nullptr;
  Context* context = nullptr;

  void grow(uint64_t bytes, uint64_t time_ns) const;
  void shrink(uint64_t bytes) const;

  // Undoes shrink(), for a free that the driver refused.
  void restore(uint64_t bytes) const;
};

// Not thread-safe: its owner locks it.
class SiteTable {
 public:
  SiteTable(Journal& journal, const StackTable& stacks, caps::OnDrop on_drop)
      : journal_(journal), stacks_(stacks), on_drop_(std::move(on_drop)) {}

  // Past the cap, new stacks count in a site with no stack, one for each library. A tensor's owner is its pool.
  Site find_or_add(Context& context, StackId stack, Kind kind, Library pool = Library::program);

  const Site& operator[](SiteId id) const { return sites_[index_of(id)]; }
  const std::vector<Site>& all() const { return sites_; }

 private:
  Journal& journal_;
  const StackTable& stacks_;
  caps::OnDrop on_drop_;
  std::vector<Site> sites_;
  std::unordered_map<uint64_t, SiteId> index_;
};

}  // namespace cudawatch
