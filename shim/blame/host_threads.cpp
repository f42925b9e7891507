#include "shim/blame/host_threads.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cudawatch {

// The lock guards the record's texts and id.
struct alignas(64) HostThreads::Entry {
  ThreadRecord* record = nullptr;
  SpinLock lock;
};

struct HostThreads::OfThread {
  ~OfThread() {
    if (!entry) return;
    const std::lock_guard lock(entry->lock);
    if (entry->record->is_inside()) cross(*entry->record);
    entry->record->id = 0;
  }

  // A call's name as the record holds it, and what that was made from.
  struct Name {
    const char* symbol = nullptr;
    const char* runtime_name = nullptr;
    ShortText api{};

    bool is_of(const Call& call) const {
      return symbol == call.symbol().data() && runtime_name == call.thread.runtime.name;
    }
  };

  // Programs take a few calls in turn.
  const Name& name_of(const Call& call) {
    const auto known = std::ranges::find_if(names, [&](const Name& name) { return name.is_of(call); });
    if (known != names.end()) return *known;
    Name& name = names[names_made++ % names.size()] = {call.symbol().data(), call.thread.runtime.name};
    call.api().copy(name.api.data(), name.api.size() - 1);
    return name;
  }

  bool has_asked = false;
  std::shared_ptr<Entry> entry;  // null past the cap
  const Name* latest = nullptr;
  size_t names_made = 0;
  std::array<Name, 8> names;
};

std::shared_ptr<HostThreads::Entry> HostThreads::take_entry() {
  const auto take_if_free = [](const std::shared_ptr<Entry>& entry) {
    const std::lock_guard lock(entry->lock);
    if (entry->record->id != 0) return false;
    entry->record->id = syscall(SYS_gettid);
    prctl(PR_GET_NAME, entry->record->name.data());
    return true;
  };
  const std::lock_guard lock(mutex_);
  if (const auto free = std::ranges::find_if(entries_, take_if_free); free != entries_.end()) return *free;
  if (entries_.size() == caps::listed_threads) return nullptr;
  entries_.push_back(std::make_shared<Entry>());
  entries_.back()->record = journal_.add(ThreadRecord());
  take_if_free(entries_.back());
  return entries_.back();
}

ThreadRecord* HostThreads::enter(Call& call, bool polls, bool only_waits) {
  OfThread& own = call.thread.get<OfThread>();
  if (!std::exchange(own.has_asked, true)) own.entry = take_entry();
  if (!own.entry) return nullptr;
  ThreadRecord& record = *own.entry->record;
  if (own.latest == nullptr || !own.latest->is_of(call)) {
    own.latest = &own.name_of(call);
    const std::lock_guard lock(own.entry->lock);
    record.api = own.latest->api;
    record.polls = polls ? 1 : 0;
    record.only_waits = only_waits ? 1 : 0;
  }
  std::atomic_ref(record.stack).store(call.stack(), std::memory_order_relaxed);
  record.scope = call.scope();
  record.kernel = KernelId::none;
  record.unreadable_argument = 0;
  cross(record);
  return &record;
}

void HostThreads::keep(const Pause& pause) {
  if (pauses_ == nullptr) pauses_ = journal_.add(LongestPauses());
  const auto length = [](const Pause& each) { return each.to_ns - each.from_ns; };
  Pause& shortest = *std::ranges::min_element(pauses_->slots, {}, length);
  if (length(pause) > length(shortest)) shortest = pause;
}

std::vector<ThreadRecord> HostThreads::survey(uint64_t now_ns, uint64_t least_pause_ns) {
  constexpr uint64_t longest_between_polls_ns = 1'000'000'000;
  std::vector<ThreadRecord> threads;
  std::optional<Pause> next;
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Entry>& entry : entries_) {
    const std::lock_guard entry_lock(entry->lock);
    ThreadRecord& record = *entry->record;
    const uint64_t crossings = load_relaxed(record.crossings);
    if (record.id == 0 || crossings == 0) continue;
    const bool has_moved = std::exchange(record.timed_crossings, crossings) != crossings;
    if (has_moved) record.crossed_ns = now_ns;
    const bool polls = record.polls != 0 && now_ns - record.crossed_ns < longest_between_polls_ns;
    const ThreadRecord& seen =
        threads.emplace_back(ThreadRecord{.crossings = crossings,
                                          .stack = std::atomic_ref(record.stack).load(std::memory_order_relaxed),
                                          .polls = polls ? 1U : 0U,
                                          .api = record.api,
                                          .name = record.name,
                                          .id = record.id,
                                          .crossed_ns = record.crossed_ns});
    if (has_moved && !polls && !next) next = {now_ns, 0, seen.stack, seen.is_inside() ? 1U : 0U, seen.api};
  }
  if (next) {
    quiet_.to_ns = now_ns;
    if (quiet_.from_ns != 0 && now_ns - quiet_.from_ns >= least_pause_ns) keep(quiet_);
    quiet_ = *next;
  }
  return threads;
}

}  // namespace cudawatch
