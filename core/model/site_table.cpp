#include "core/model/site_table.h"

#include "core/model/growth_trend.h"

namespace cudawatch {
namespace {

void save_share_of_peak(SiteRecord& site, const ContextRecord& context) {
  site.saved_peak_bytes = site.bytes_at_peak(context);
  site.saved_peak_number = site.peak_number(context);
}

}  // namespace

void Site::restore(uint64_t bytes) const {
  save_share_of_peak(*record, *context->record);
  ++record->live_count;
  record->live_bytes += bytes;
}

void Site::grow(uint64_t bytes, uint64_t time_ns) const {
  restore(bytes);
  ++record->total_count;
  record->total_bytes += bytes;
  note_rise(*record, {load_relaxed(context->record->launches), context->record->allocations, time_ns});
}

void Site::shrink(uint64_t bytes) const {
  save_share_of_peak(*record, *context->record);
  --record->live_count;
  record->live_bytes -= bytes;
}

Site SiteTable::find_or_add(Context& context, StackId stack, Kind kind, Library pool) {
  uint64_t key = hash_of(context.id, stack, kind, pool);
  if (const auto known = index_.find(key); known != index_.end()) return (*this)[known->second];
  const Origin origin = kind == Kind::tensor ? Origin{.owner = pool, .framework = pool} : stacks_.origin(stack);
  if (sites_.size() >= caps::sites && stack != StackId::none) {
    on_drop_(kind == Kind::tensor ? "call sites of tensors" : "call sites", caps::sites);
    stack = StackId::none;
    key = hash_of(context.id, stack, kind, pool);
    if (origin.owner != Library::program) key = hash_of(key, origin.owner, origin.framework);
    if (const auto known = index_.find(key); known != index_.end()) return (*this)[known->second];
  }
  SiteRecord* record = journal_.add(SiteRecord{
      .context = context.id, .stack = stack, .kind = kind, .owner = origin.owner, .framework = origin.framework});
  const Site site = sites_.emplace_back(Site{id_at<SiteId>(sites_.size()), record, &context});
  index_.emplace(key, site.id);
  return site;
}

}  // namespace cudawatch
