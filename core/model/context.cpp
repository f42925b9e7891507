#include "core/model/context.h"

namespace cudawatch {

Context& ContextTable::open(const ContextRecord& description) {
  const std::lock_guard lock(mutex_);
  for (size_t i = caps::contexts; i < contexts_.size(); ++i) {
    if (contexts_[i].record->device != description.device) continue;
    ++contexts_[i].record->merged;
    on_drop_("separately listed contexts", caps::contexts);
    return contexts_[i];
  }
  ContextRecord record = description;
  record.created_ns = journal_.touch();
  return contexts_.emplace_back(Context{id_at<ContextId>(contexts_.size()), journal_.add(record)});
}

Context* ContextTable::first_on(int device) {
  const std::lock_guard lock(mutex_);
  for (Context& context : contexts_) {
    if (context.record->device == device) return &context;
  }
  return nullptr;
}

}  // namespace cudawatch
