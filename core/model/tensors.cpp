#include "core/model/tensors.h"

#include <algorithm>

#include "core/model/growth_trend.h"

namespace cudawatch {
namespace {

// Reading the time for each tensor would cost. So the timeline gets only changes of such a part of the peak, and while
// many tensors come and go, only the larger ones.
constexpr uint64_t fine_part = 64;
constexpr uint64_t coarse_part = 4;
constexpr uint64_t changes_between_fine_samples = 32;

bool was_live(const Tensors::Tensor& tensor, uint64_t clock) { return tensor.born <= clock && clock < tensor.died; }

void save_state_at_last_launch(SiteRecord& site, uint64_t launches) {
  if (std::exchange(site.saved_launches, launches) == launches) return;
  site.saved_count = site.live_count;
  site.saved_bytes = site.live_bytes;
}

}  // namespace

void Tensors::change_total(const Site& site, uint64_t added, uint64_t removed) {
  ContextRecord& totals = *site.context->record;
  auto& history = site.context->tensors;
  totals.tensor_bytes += added - removed;
  meter_.count_tensor(site.record->owner, static_cast<int64_t>(added - removed));
  history.live_by_pool[static_cast<size_t>(site.record->owner)] += added - removed;
  const uint64_t now = totals.tensor_bytes;
  const bool is_peak = now > totals.peak_tensor_bytes;
  if (is_peak) {
    totals.peak_tensor_bytes = now;
    ++totals.tensor_peak_number;
  }
  const uint64_t change = std::max(now, history.sampled_bytes) - std::min(now, history.sampled_bytes);
  const uint64_t part = clock() - sampled_at_ >= changes_between_fine_samples ? fine_part : coarse_part;
  if (!is_peak && now != 0 && change <= totals.peak_tensor_bytes / part) return;
  sampled_at_ = clock();
  history.sampled_bytes = now;
  history.timeline.add(journal_, site.context->id, journal_.touch(), {now}, history.live_by_pool);
}

// A hash table's lookup would miss the cache several times, since a framework runs much code between two tensors.
Site Tensors::site_of(Context& context, const NewTensor& tensor) {
  const auto stack = static_cast<size_t>(tensor.stack);
  if (stack >= latest_sites_.size()) latest_sites_.resize(stack + 1);
  Site& site = latest_sites_[stack];
  if (site.context != &context || site.record->owner != tensor.pool)
    site = sites_.find_or_add(context, tensor.stack, Kind::tensor, tensor.pool);
  return site;
}

void Tensors::add(Context& context, const NewTensor& tensor) {
  const std::lock_guard lock(mutex_);
  if (const Tensor* stale = live_.find(tensor.address)) remove_locked(*stale, StackId::none);
  const Site site = site_of(context, tensor);
  SiteRecord& record = *site.record;
  if (steps_.size() == index_of(site.id)) {
    steps_.emplace_back(stacks_.origin(record.stack));
    record.is_in_layer = tensor.layer != 0 ? 1 : 0;
  }
  StepFinder& steps = steps_[index_of(site.id)];
  const uint64_t place = steps.call_path() ^ tensor.layer;
  if (std::exchange(last_place_, place) != place) ++progress_.moves;
  if (steps.builds_layer() != (tensor.layer != 0)) ++(steps.builds_layer() ? progress_.of_layers : progress_.in_layers);
  const uint64_t launches = progress_.launches = load_relaxed(context.record->launches);
  if (steps.starts_step(tensor.layer, progress_)) {
    ++record.steps;
    if (record.live_count > record.high_mark) {
      note_rise(record, {launches, 0, journal_.touch()});
      scopes_.release(std::exchange(record.last_rise_scope, scopes_.hold(tensor.scope)));
    }
  }

  save_state_at_last_launch(record, launches);
  site.restore(tensor.bytes);
  ++record.total_count;
  record.total_bytes += tensor.bytes;
  ++context.record->tensors;
  if (!tensor.is_guessed) context.record->followed_pools |= uint64_t{1} << static_cast<size_t>(tensor.pool);
  change_total(site, tensor.bytes, 0);
  clock_.store(clock() + 1, std::memory_order_relaxed);
  live_.add(tensor.address, {tensor.address, tensor.bytes, clock(), UINT64_MAX, site.id, tensor.in_capture});
  if (is_ordered_) ordered_.insert(tensor.address);
}

void Tensors::remove_locked(Tensor freed, StackId stack) {
  const Site& site = sites_[freed.site];
  save_state_at_last_launch(*site.record, load_relaxed(site.context->record->launches));
  site.shrink(freed.bytes);
  change_total(site, 0, freed.bytes);
  clock_.store(freed.died = clock() + 1, std::memory_order_relaxed);
  if (freed_.size() < caps::freed_tensors) freed_.emplace_back();
  freed_[frees_++ % caps::freed_tensors] = freed;

  if (const auto watched = watched_.empty() ? watched_.end() : watched_.find(freed.address);
      watched != watched_.end()) {
    watched->second->freed_at = stack;
    watched->second->is_freed = true;
    watched_.erase(watched);
    ++watched_frees_;
  }
  if (is_ordered_) ordered_.erase(freed.address);
  live_.erase(freed.address);
}

void Tensors::remove(uint64_t address, StackId stack) {
  if (clock() == 0) return;
  const std::lock_guard lock(mutex_);
  if (const Tensor* found = live_.find(address)) remove_locked(*found, stack);
}

void Tensors::resize(uint64_t address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  Tensor* found = live_.find(address);
  if (found == nullptr) return;
  const Site& site = sites_[found->site];
  const uint64_t old_bytes = std::exchange(found->bytes, bytes);
  save_state_at_last_launch(*site.record, load_relaxed(site.context->record->launches));
  site.shrink(old_bytes);
  site.restore(bytes);
  site.record->total_bytes += bytes - std::min(bytes, old_bytes);
  change_total(site, bytes, old_bytes);
}

void Tensors::remove_all_of(const Context& context) {
  const std::lock_guard lock(mutex_);
  for (const Tensor& tensor :
       live_.values_where([&](const Tensor& each) { return sites_[each.site].context == &context; }))
    remove_locked(tensor, StackId::none);
}

Buffer Tensors::buffer_of_locked(const Tensor& tensor) const {
  const SiteRecord& site = *sites_[tensor.site].record;
  return {
      .address = tensor.address, .bytes = tensor.bytes, .kind = Kind::tensor, .stack = site.stack, .owner = site.owner};
}

Buffer Tensors::buffer_of(const Tensor& tensor) const {
  const std::lock_guard lock(mutex_);
  return buffer_of_locked(tensor);
}

std::optional<Buffer> Tensors::at(uint64_t pointer, uint64_t clock) const {
  const auto holds = [&](const Tensor& tensor) {
    return pointer - tensor.address < tensor.bytes && was_live(tensor, clock);
  };
  const std::lock_guard lock(mutex_);
  if (const Tensor* found = live_.find(pointer); found != nullptr && holds(*found)) return buffer_of_locked(*found);
  if (const auto found = std::ranges::find_if(freed_, holds); found != freed_.end()) return buffer_of_locked(*found);
  const std::vector<Tensor> found = live_.values_where(holds);
  return found.empty() ? std::nullopt : std::optional(buffer_of_locked(std::ranges::max(found, {}, &Tensor::born)));
}

const Tensors::Tensor* Tensors::find_holding(uint64_t pointer) const {
  const auto after = ordered_.upper_bound(pointer);
  const Tensor* tensor = after != ordered_.begin() ? live_.find(*std::prev(after)) : nullptr;
  return tensor != nullptr && pointer - tensor->address < tensor->bytes ? tensor : nullptr;
}

std::optional<Tensors::Tensor> Tensors::holding(uint64_t pointer) const {
  const std::lock_guard lock(mutex_);
  const Tensor* tensor = find_holding(pointer);
  return tensor != nullptr ? std::optional(*tensor) : std::nullopt;
}

void Tensors::describe(uint64_t address, uint64_t bytes, Element element, bool is_unset) {
  const std::lock_guard lock(mutex_);
  Tensor* found = live_.find(address);
  if (found == nullptr) return;
  found->spare_bytes = found->bytes - std::min(bytes, found->bytes);
  found->element = element;
  found->is_unset = is_unset;
}

void Tensors::note_write(uint64_t pointer) {
  const std::lock_guard lock(mutex_);
  if (const Tensor* tensor = find_holding(pointer)) live_.find(tensor->address)->is_unset = false;
}

std::vector<Tensors::Tensor> Tensors::all_at(uint64_t clock) const {
  std::vector<Tensor> all;
  {
    const std::lock_guard lock(mutex_);
    const auto is_wanted = [&](const Tensor& each) { return was_live(each, clock); };
    all = live_.values_where(is_wanted);
    std::ranges::copy_if(freed_, std::back_inserter(all), is_wanted);
  }
  std::ranges::sort(all, {}, &Tensor::address);
  return all;
}

std::shared_ptr<const WatchedTensor> Tensors::watch(const Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  const Tensor* live = live_.find(tensor.address);
  const bool is_live = live != nullptr && live->born == tensor.born;
  if (is_live && watched_.contains(tensor.address)) return watched_[tensor.address];
  auto watched = std::make_shared<WatchedTensor>();
  watched->buffer = buffer_of_locked(tensor);
  watched->is_freed = !is_live;
  if (is_live) {
    watched_[tensor.address] = watched;
    watches_any_ = true;
  } else {
    ++watched_frees_;
  }
  return watched;
}

bool Tensors::is_watched(uint64_t address) const {
  if (!watches_any_.load(std::memory_order_relaxed)) return false;
  const std::lock_guard lock(mutex_);
  return watched_.contains(address);
}

std::vector<Tensors::Holder> Tensors::holders(std::optional<int> device) const {
  const uint64_t now_ns = journal_.touch();
  const std::lock_guard lock(mutex_);
  std::vector<Holder> found;
  for (const Site& site : sites_.all()) {
    ContextRecord& context = *site.context->record;
    if (site.record->live_count == 0 || !context.follows(site.record->owner) ||
        device.value_or(context.device) != context.device)
      continue;
    found.push_back({*site.record, is_piling_up(*site.record, load_relaxed(context.launches), now_ns)});
  }
  return found;
}

}  // namespace cudawatch
