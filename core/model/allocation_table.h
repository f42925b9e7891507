#pragma once
#include <vector>

#include "core/model/backing.h"
#include "core/model/memory_meter.h"
#include "core/model/scope_table.h"
#include "core/model/site_table.h"

namespace cudawatch {

// Stores allocations in the journal, and keeps every total that follows from them: the site's, the context's, the
// blocks' and the timeline. Not thread-safe: Memory locks it.
class AllocationTable {
 public:
  AllocationTable(Journal& journal, const StackTable& stacks, ScopeTable& scopes, MemoryMeter& meter,
                  caps::OnDrop on_drop)
      : journal_(journal), scopes_(scopes), meter_(meter), sites_(journal, stacks, std::move(on_drop)) {}

  // `allocation.site` is set here.
  AllocationRecord* add(Context& context, StackId stack, Kind kind, AllocationRecord allocation);

  // Undoes remove(), without counting a new allocation.
  AllocationRecord* restore(const AllocationRecord& allocation);

  enum class Cause { freed, reclaimed };
  void remove(AllocationRecord* slot, Cause cause);

  // Brings the peaks and the timeline up to date after the calls above.
  void update_peaks(Context& context) { update_peaks(context, journal_.touch()); }
  void update_peaks(Context& context, uint64_t now_ns);

  Backing& backing() { return backing_; }
  SiteTable& sites() { return sites_; }
  const SiteTable& sites() const { return sites_; }

 private:
  AllocationRecord* place(const AllocationRecord& allocation);

  Journal& journal_;
  ScopeTable& scopes_;
  MemoryMeter& meter_;
  SiteTable sites_;
  Backing backing_;
  std::vector<AllocationRecord*> free_slots_;
};

}  // namespace cudawatch
