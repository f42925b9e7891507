#include "shim/track/registry.h"

namespace cudawatch {
namespace {

template <class Map, class Key>
typename Map::mapped_type value_at(const Map& map, Key key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : typename Map::mapped_type{};
}

}  // namespace

ContextRef Registry::find(CUcontext handle) const {
  const std::lock_guard lock(mutex_);
  return value_at(contexts_, handle);
}

std::vector<ContextRef> Registry::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<ContextRef> contexts;
  contexts.reserve(contexts_.size());
  for (const auto& entry : contexts_) contexts.push_back(entry.second);
  std::sort(contexts.begin(), contexts.end(), [](auto& a, auto& b) { return a->serial < b->serial; });
  return contexts;
}

ContextRef Registry::find_or_add(CUcontext handle, const std::function<ContextRef(uint32_t serial)>& make) {
  const std::lock_guard one_at_a_time(opening_);
  if (ContextRef known = find(handle)) return known;
  ContextRef made = make(++serials_);
  const std::lock_guard lock(mutex_);
  return contexts_[handle] = std::move(made);
}

ContextRef Registry::remove(CUcontext handle) {
  const std::lock_guard lock(mutex_);
  auto removed = contexts_.extract(handle);
  if (!removed) return nullptr;
  std::erase_if(streams_, [&](const auto& entry) { return entry.second.context == removed.mapped(); });
  std::erase_if(events_, [&](const auto& entry) { return entry.second.where.context == removed.mapped(); });
  ++epoch_;
  return removed.mapped();
}

void Registry::set_primary(CUdevice device, CUcontext handle) {
  const std::lock_guard lock(mutex_);
  primaries_[device] = handle;
}

CUcontext Registry::primary_of(CUdevice device) const {
  const std::lock_guard lock(mutex_);
  return value_at(primaries_, device);
}

StreamRef Registry::find_or_add(CUstream handle, const ContextRef& context, StreamKind kind) {
  const std::lock_guard lock(mutex_);
  StreamRef& known = streams_[handle];
  if (known.stream == nullptr) known = {context, &context->add_stream(kind)};
  return known;
}

StreamRef Registry::find(CUstream handle) const {
  const std::lock_guard lock(mutex_);
  return value_at(streams_, handle);
}

void Registry::remove(CUstream handle) {
  const std::lock_guard lock(mutex_);
  const auto removed = streams_.extract(handle);
  if (!removed) return;
  removed.mapped().context->retire(*removed.mapped().stream);
  ++epoch_;
}

void Registry::record(CUevent event, Recorded recorded) {
  const std::lock_guard lock(mutex_);
  events_[event] = std::move(recorded);
}

std::optional<Registry::Recorded> Registry::find(CUevent event) const {
  const std::lock_guard lock(mutex_);
  const auto found = events_.find(event);
  return found != events_.end() ? std::optional(found->second) : std::nullopt;
}

void Registry::remove(CUevent event) {
  const std::lock_guard lock(mutex_);
  events_.erase(event);
}

}  // namespace cudawatch
