#include "shim/checks/races/race_state.h"

#include "core/rules/stream_race.h"
#include "shim/checks/probe/bounded_wait.h"

namespace cudawatch {
namespace {

constexpr size_t most_histories = 1 << 20;

constexpr SkipReason partly_checked{
    topics::races, "launch or copy", "launches and copies",
    "could not be wholly checked by --check-races against other streams' work",
    "it cannot tell which bytes a kernel reads, nor which it writes in a graph, in managed or pinned memory, or in a "
    "pool that is not followed"};

bool share_an_extent(const Use& a, const Use& b) {
  return a.bytes.begin < b.bytes.end() && b.bytes.begin < a.bytes.end();
}

}  // namespace

RaceState::Begun RaceState::begin(Call& call, CUstream stream, std::string_view name, const Launch& launch) {
  const StreamRef& place = call.place(stream);
  if (place.stream == nullptr || place.context->faulted) return {};
  StreamLog& log = place.stream->log;
  auto work = std::make_shared<Work>(Work{.name = name,
                                          .launch = {launch.kernel, launch.shape, launch.stack, call.scope()},
                                          .stream_number = place.stream->number,
                                          .is_in_default_stream = stream == CU_STREAM_LEGACY,
                                          .uses_driver_api = !call.api().starts_with("cuda")});
  const std::lock_guard lock(mutex_);
  finder_.enter(log, place.context->serial);
  work->at = log.take_step();
  return {std::move(work), &place, stream};
}

std::shared_ptr<Snapshots> RaceState::snapshots_in(Call& call, LiveContext& context) {
  if (breaker_.has_tripped() || call.known_context() != &context) return nullptr;
  std::unique_lock lock(mutex_);
  std::shared_ptr<Snapshots>& kept = snapshots_[context.serial];
  if (!kept) kept = std::make_shared<Snapshots>(context);
  std::shared_ptr<Snapshots> snapshots = kept;
  lock.unlock();
  const RelaxedCapture relaxed;
  return breaker_.passes(snapshots->load(), "loading its kernel") ? snapshots : nullptr;
}

// A comparison shows every change to the buffer, whoever made it.
std::vector<RaceState::Contention> RaceState::contention_of(std::span<const Use> uses) const {
  std::vector<Contention> contention;
  for (const Use& use : finder_.has_other_streams() ? uses : std::span<const Use>()) {
    if (!use.may_write()) continue;
    finder_.for_each_near(use, [&](const Use& earlier) {
      if (!earlier.may_write() || RaceFinder::are_ordered(earlier, use)) return;
      if (earlier.is_awaited()) contention.push_back({earlier.change, earlier.work->at.point});
      if (use.change) contention.push_back({use.change, earlier.work->at.point});
    });
  }
  return contention;
}

// The host waits, and not the stream, so that it can give up on kernels that wait for each other.
void RaceState::resolve(std::vector<Contention> contention, const LiveContext* waits_in) {
  const auto is_over = [&](const Contention& each) {
    if (each.change->state != Change::State::awaited) return true;

    const WriteFences::State state =
        finder_.has_finished(each.earlier) ? WriteFences::State::passed : fences_.state_of(each.earlier);
    if (state == WriteFences::State::lost) each.change->state = Change::State::unknown;
    return state != WriteFences::State::ahead;
  };
  const auto are_all_over = [&] {
    const std::lock_guard lock(mutex_);
    judge();
    std::erase_if(contention, is_over);
    return contention.empty();
  };
  if (contention.empty() || (waits_in != nullptr && BoundedWait(*waits_in).until(are_all_over))) return;
  const std::lock_guard lock(mutex_);
  for (const Contention& each : contention) {
    if (each.change->state == Change::State::awaited) each.change->state = Change::State::unknown;
    if (waits_in != nullptr) fences_.note_stalled(each.earlier);
  }
}

void RaceState::remember(Call& call, std::vector<Use>& uses) {
  if (histories_.size() > most_histories) histories_.clear();
  for (Use& use : uses) {
    if (is_on_host(use.buffer.kind)) {
      release_sources(call, [&](const Use& source) {
        return use.may_write() ? share_an_extent(source, use) : source.bytes == use.bytes;
      });
    }
    if (use.access == Use::Access::reads && is_on_host(use.buffer.kind)) {
      bool has_writer = finder_.has_unseen_writes();
      finder_.for_each_near(use, [&](const Use& other) { has_writer = has_writer || other.may_write(); });
      if (!has_writer) sources_.add(use);
    }
    if (use.access != Use::Access::writes && use.access != Use::Access::given) continue;
    History& history = histories_[use.buffer.address];
    if (!history.writes || history.birth != use.tensor_birth)
      history = {use.tensor_birth, std::make_shared<WriteHistory>()};
    use.history = history.writes;
    if (use.access == Use::Access::writes) use.history->add(use.bytes.begin, use.bytes.end(), use.buffer.address);
  }
}

void RaceState::add(Call& call, Begun& begun, UseReader::Uses uses, Timing timing) {
  if (!begun.work) return;
  for (Use& use : uses.list) {
    use.work = begun.work;
    begun.may_write = begun.may_write || use.may_write();
  }
  std::optional<RelaxedCapture> relaxed;
  if (begun.may_write && timing != Timing::afterwards) {
    relaxed.emplace();
    begun.frees = probing_.model.memory.frees();
    if (timing == Timing::before_a_kernel) begun.snapshots = snapshots_in(call, *begun.place->context);
    if (begun.snapshots) begun.snapshots->choose(uses.list);
  }
  std::unique_lock lock(mutex_);
  std::vector<Contention> contention = contention_of(uses.list);
  remember(call, uses.list);
  if ((!finder_.add(uses.list) || !uses.is_whole) && finder_.has_other_streams()) note_unchecked(*begun.work);
  lock.unlock();
  resolve(std::move(contention), timing != Timing::afterwards ? begun.place->context.get() : nullptr);
  if (!begun.snapshots) return;
  lock.lock();
  std::erase_if(uses.list, [](const Use& use) { return !use.is_awaited(); });
  lock.unlock();
  begun.taken = begun.snapshots->take(begun.stream, std::move(uses.list));
}

void RaceState::end(Call& call, Begun begun) {
  if (!begun.work) return;
  const Memory& memory = probing_.model.memory;
  const std::shared_lock reading(probing_.reading);
  const std::lock_guard lock(mutex_);
  begun.work->is_refused = !call.succeeded();
  if (!begun.taken.uses.empty()) {
    const auto is_live = [&](const Use& use) {
      return memory.frees() == begun.frees || memory.live_at(use.bytes.begin);
    };
    const bool is_wanted = call.succeeded() && std::ranges::all_of(begun.taken.uses, is_live);
    const RelaxedCapture relaxed;
    breaker_.passes(begun.snapshots->compare(begun.stream, std::move(begun.taken), is_wanted), "launching its kernel");
  }
  if (begun.may_write) fences_.put(*begun.place, begun.stream, begun.work->at.point.step);
  judge();
}

void RaceState::note_unchecked(const Work& work) {
  const bool is_kernel = work.name.empty();
  probing_.skipped.count(partly_checked,
                         is_kernel ? short_name(signature_of(std::string(work.launch.kernel->symbol)).name) : "");
}

// True if no comparison is left.
bool RaceState::judge() {
  bool is_done = true;
  for (const auto& [context, snapshots] : snapshots_) is_done = snapshots->collect() && is_done;
  for (const auto& [earlier, later, conflict] : finder_.take_races()) {
    if (conflict == Conflict::untold) {
      note_unchecked(*later.work);
    } else {
      probing_.model.findings.report(rules::stream_race(earlier, later, conflict, probing_.model.stacks));
    }
  }
  return is_done;
}

std::vector<OrderedPoint> RaceState::reach_of(const StreamRef& place) {
  if (place.stream == nullptr) return {};
  const std::lock_guard lock(mutex_);
  finder_.enter(place.stream->log, place.context->serial);
  return {place.stream->log.end()};
}

std::vector<OrderedPoint> RaceState::reach_of(const LiveContext& context) {
  const std::lock_guard lock(mutex_);
  return finder_.ends(context.serial);
}

// The callers have taken the call's stack, which may need the loader's lock, before ours.
void RaceState::release_sources(Call& call, const std::function<bool(const Use&)>& is_due) {
  if (const std::optional<Use> changed = sources_.release(is_due))
    probing_.model.findings.report(rules::source_changed(*changed, call.stack(), probing_.model.stacks));
}

void RaceState::finish(Call& call, std::span<const OrderedPoint> points) {
  call.stack();
  const std::lock_guard lock(mutex_);
  for (const OrderedPoint& point : points) finder_.finish(point);
  release_sources(call, [&](const Use& source) { return finder_.has_finished(source.work->at.point); });
  judge();
}

void RaceState::check_sources(Call& call) {
  call.stack();
  const std::lock_guard lock(mutex_);
  release_sources(call, [](const Use&) { return true; });
}

void RaceState::excuse(std::span<const OrderedPoint> points) {
  const std::lock_guard lock(mutex_);
  for (const OrderedPoint& point : points) finder_.excuse(point);
}

void RaceState::excuse_all(Call& call) {
  check_sources(call);
  const std::lock_guard lock(mutex_);
  for (const OrderedPoint& point : finder_.ends(std::nullopt)) finder_.excuse(point);
}

// A callback can tell the host how far its stream has got, and can write any host memory.
void RaceState::note_hold(Call& call, const StreamRef& place, Obstacle obstacle) {
  obstacle == Obstacle::host_callback ? check_sources(call) : excuse_all(call);
  const std::lock_guard lock(mutex_);
  finder_.enter(place.stream->log, place.context->serial);
  const OrderedPoint at = place.stream->log.take_step();
  finder_.excuse(at);
  finder_.note_unseen_writes(at.point);
  if (obstacle != Obstacle::host_callback) finder_.note_unseen_wait(at.point);
}

void RaceState::note_unseen_writes(const Work& work) {
  const std::lock_guard lock(mutex_);
  finder_.note_unseen_writes(work.at.point);
}

void RaceState::forget(uint64_t begin, uint64_t end) {
  const std::lock_guard lock(mutex_);
  finder_.forget(begin, end);
  histories_.erase(histories_.lower_bound(begin), histories_.lower_bound(end));
}

void RaceState::drain(LiveContext& context) {
  BoundedWait(context).until([&] {
    const std::lock_guard lock(mutex_);
    return judge();
  });
}

void RaceState::close(LiveContext& context, bool is_gone) {
  if (!is_gone) drain(context);
  const std::lock_guard lock(mutex_);
  if (const auto snapshots = snapshots_.extract(context.serial)) {
    snapshots.mapped()->give_up();
    snapshots.mapped()->unload(is_gone);
  }
  judge();
  sources_.clear();
  finder_.remove_context(context.serial);
  fences_.remove_context(context.serial);
}

}  // namespace cudawatch
