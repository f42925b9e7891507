// The model against a naive one, which keeps a list and works every figure out afresh.
#include <map>
#include <random>
#include <thread>

#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

constexpr size_t context_count = 2;
constexpr uint64_t pool_bytes = GiB;

using Figures = std::map<std::string, uint64_t>;

struct Held : NewAllocation {
  size_t context = 0;
};

// What one thread has done. Its addresses, blocks and pools are its own; contexts, sites and kernels are shared.
struct Naive {
  std::vector<Held> live;
  std::vector<Held> freed;  // and not handed out again
  Figures counts;
};

std::string site_key(size_t context, StackId stack, Kind kind) {
  return text("context {} stack {} {}", context, static_cast<uint32_t>(stack), name_of(kind));
}

Figures without_zeros(Figures figures) {
  std::erase_if(figures, [](const auto& figure) { return figure.second == 0; });
  return figures;
}

Figures figures_of(const std::vector<const Naive*>& threads) {
  Figures figures;
  std::map<uint64_t, std::vector<Held>> blocks;
  for (const Naive* thread : threads) {
    for (const auto& [name, count] : thread->counts) figures[name] += count;
    for (const Held& held : thread->live) {
      figures[text("{} live count", site_key(held.context, held.stack, held.kind))] += 1;
      figures[text("{} live bytes", site_key(held.context, held.stack, held.kind))] += held.bytes;
      figures[text("allocation {:#x}", held.address)] = held.bytes + 1;
      figures[text("context {} {}", held.context, held.kind == Kind::pinned ? "pinned" : "live")] += held.bytes;
      if (held.kind == Kind::pooled) figures[text("context {} idle", held.context)] -= held.bytes;
      if (held.kind == Kind::plain) blocks[held.block].push_back(held);
    }
  }
  for (const auto& [id, sharers] : blocks) {
    const Held& first = sharers.front();
    uint64_t& waste = figures[text("context {} {}", first.context, first.bytes > MiB ? "rounding" : "part-empty")];
    waste += first.block_bytes;
    for (const Held& held : sharers) waste -= held.bytes;
  }
  return without_zeros(figures);
}

Figures figures_of(const Snapshot& snapshot) {
  Figures figures;
  for (size_t i = 0; i < snapshot.contexts.size(); ++i) {
    const ContextRecord& context = snapshot.contexts[i].record;
    const Figures own{{"live", context.now.live_bytes},
                      {"rounding", context.now.rounding_bytes},
                      {"part-empty", context.now.part_empty_bytes},
                      {"idle", context.now.idle_pool_bytes},
                      {"pinned", context.pinned_bytes},
                      {"allocations", context.allocations},
                      {"frees", context.frees},
                      {"launches", context.launches}};
    for (const auto& [name, value] : own) figures[text("context {} {}", i, name)] = value;
  }
  for (const SiteRecord& site : snapshot.sites) {
    const std::string key = site_key(index_of(site.context), site.stack, site.kind);
    figures[key + " live count"] += site.live_count;
    figures[key + " live bytes"] += site.live_bytes;
    figures[key + " total bytes"] += site.total_bytes;
    figures[key + " reclaimed bytes"] += site.reclaimed_bytes;
  }
  for (const AllocationRecord& held : snapshot.allocations) {
    figures[text("allocation {:#x}", held.address)] += held.bytes + 1;
  }
  for (const ConfigurationRecord& each : snapshot.configurations) {
    const KernelSnapshot& kernel = snapshot.kernels[index_of(each.kernel)];
    // Assigned, so that a configuration that was entered twice comes out short.
    figures[text("context {} {} x{}", index_of(kernel.record.context), kernel.symbol, each.shape.grid.x)] =
        each.launches;
  }
  for (const Finding& finding : snapshot.findings) figures["finding " + finding.topic] = finding.count;
  return without_zeros(figures);
}

// Makes random calls on the model and on its own naive one.
class Actor {
 public:
  Actor(Watched& model, std::array<Context*, context_count> contexts, uint32_t number, uint32_t seed)
      : model_(model), contexts_(contexts), number_(number), random_(seed * 100 + number) {}

  void step() {
    const size_t context = below(context_count);
    const uint64_t choice = below(200);
    if (choice < 80) return allocate(context);
    if (choice < 130) return release(choice < 120);
    if (choice < 160) return launch(context);
    if (choice < 190) return look_up(address_in(context, below(16)) + below(2) * below(4 * MiB));
    if (choice < 199) return report();
    reset(context);
  }

  Naive naive;

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }
  uint32_t serial_of(size_t context) const { return number_ * context_count + context; }
  uint64_t address_in(size_t context, uint64_t region) const {
    return first_address + serial_of(context) * GiB + region * 8 * MiB;
  }
  void count(size_t context, const std::string& what, uint64_t by = 1) {
    naive.counts[text("context {} {}", context, what)] += by;
  }

  // Few places, so that addresses are reused often. Regions 0 to 3 are blocks that eight small buffers share.
  Held choose(size_t context) {
    constexpr std::array kinds{Kind::plain, Kind::pooled, Kind::managed, Kind::pinned, Kind::array, Kind::event};
    const bool small = below(2) == 0;
    const uint64_t region = small ? below(4) : 4 + below(12);
    Held held{{.kind = small ? Kind::plain : kinds[below(kinds.size())],
               .address = address_in(context, region) + (small ? below(8) * 256 * KiB : 0),
               .bytes = small ? 1 + below(256 * KiB) : MiB + 1 + below(6 * MiB),
               .stack = model_.at(below(4)),
               .context_serial = serial_of(context)},
              context};
    held.is_handle = held.kind == Kind::array || held.kind == Kind::event;
    if (held.kind == Kind::event) held.bytes = 0;
    if (held.kind == Kind::plain || held.kind == Kind::pooled) {
      held.block = held.kind == Kind::plain ? address_in(context, region) : serial_of(context) + 1;
      held.block_bytes = held.kind == Kind::plain ? round_up(held.bytes, block_bytes) : pool_bytes;
    }
    return held;
  }

  void allocate(size_t context) {
    const Held held = choose(context);
    const auto same_place = [&](const Held& other) { return other.address == held.address; };
    if (std::any_of(naive.live.begin(), naive.live.end(), same_place)) return;
    model_.memory.add(*contexts_[context], held);
    naive.live.push_back(held);
    if (!held.is_handle) std::erase_if(naive.freed, same_place);
    if (is_memory(held.kind)) count(context, "allocations");
    naive.counts[site_key(context, held.stack, held.kind) + " total bytes"] += held.bytes;
    if (held.kind == Kind::pooled && !std::exchange(has_pool_[context], true)) count(context, "idle", pool_bytes);
  }

  void release(bool driver_agrees) {
    if (naive.live.empty()) return;
    const auto held = naive.live.begin() + static_cast<ptrdiff_t>(below(naive.live.size()));
    if (held->is_handle) {
      model_.memory.release_handle(held->address);
    } else {
      const auto released = model_.memory.release(held->address, releaser_of(held->kind), {});
      if (!released) FAIL() << "a live buffer could not be released";
      if (!driver_agrees) return model_.memory.undo_release(*released);
      naive.freed.push_back(*held);
    }
    if (is_memory(held->kind)) count(held->context, "frees");
    naive.live.erase(held);
  }

  void reset(size_t context) {
    model_.memory.close(*contexts_[context], serial_of(context), {});
    std::erase_if(naive.live, [&](const Held& held) {
      if (held.context != context || held.kind == Kind::pooled) return false;
      naive.counts[site_key(context, held.stack, held.kind) + " reclaimed bytes"] += held.bytes;
      if (!held.is_handle) naive.freed.push_back(held);
      return true;
    });
  }

  void launch(size_t context) {
    const Kernel& kernel = model_.kernels.add(*contexts_[context], {text("kernel{}", below(3))});
    const auto blocks = static_cast<uint32_t>(below(5));
    KernelTable::count(kernel, model_.kernels.configuration(kernel, {{blocks, 1, 1}}, {}), true);
    count(context, "launches");
    count(context, text("{} x{}", kernel.symbol, blocks));
  }

  void report() {
    Finding finding = make_finding(Rule::api_error, "failed");
    finding.topic = std::to_string(below(3));
    model_.findings.report_unannounced(finding);
    ++naive.counts["finding " + finding.topic];
  }

  void look_up(uint64_t pointer) const {
    const auto start_in = [&](const std::vector<Held>& list) {
      for (const Held& held : list) {
        if (!held.is_handle && pointer >= held.address && pointer < held.address + held.bytes) return held.address;
      }
      return uint64_t{0};
    };
    EXPECT_EQ(model_.memory.live_at(pointer).value_or(Buffer{}).address, start_in(naive.live));
    EXPECT_EQ(model_.memory.freed_at(pointer).value_or(Buffer{}).address, start_in(naive.freed));
  }

  Watched& model_;
  std::array<Context*, context_count> contexts_;
  uint32_t number_;
  std::mt19937_64 random_;
  std::array<bool, context_count> has_pool_{};
};

uint64_t shares_of_peak(const Snapshot& snapshot, size_t context) {
  uint64_t sum = 0;
  for (const SiteRecord& site : snapshot.sites) {
    if (index_of(site.context) == context && is_on_device(site.kind)) {
      sum += site.bytes_at_peak(snapshot.contexts[context].record);
    }
  }
  return sum;
}

class Property : public testing::TestWithParam<uint32_t> {
 protected:
  Watched model;
  std::array<Context*, context_count> contexts{&model.context, &model.open(1)};
};

TEST_P(Property, ThreadsAtOnceAgreeWithTheNaiveModel) {
  std::vector<Actor> actors;
  actors.reserve(8);
  for (uint32_t number = 0; number < 8; ++number) actors.emplace_back(model, contexts, number, GetParam());
  // Too few frees in all for the model to have forgotten any.
  for (int round = 0; round < 4; ++round) {
    std::vector<std::jthread> threads;
    std::vector<const Naive*> naives;
    for (Actor& actor : actors) {
      naives.push_back(&actor.naive);
      threads.emplace_back([&actor] {
        for (int i = 0; i < 600; ++i) actor.step();
      });
    }
    threads.clear();
    const Snapshot snapshot = model.snapshot();
    ASSERT_THAT(figures_of(snapshot), testing::ContainerEq(figures_of(naives)));
    for (size_t i = 0; i < context_count; ++i) {
      EXPECT_EQ(shares_of_peak(snapshot, i), snapshot.contexts[i].record.at_peak.live_bytes);
    }
  }
}

// A peak depends on the order of the calls, so here the actors take turns.
TEST_P(Property, PeaksAgreeWithTheNaiveModel) {
  std::array actors{Actor(model, contexts, 0, GetParam()), Actor(model, contexts, 1, GetParam())};
  std::map<std::string, uint64_t> holders_at_peak;
  uint64_t peak = 0;
  for (int i = 0; i < 2000; ++i) {
    actors[i % 2].step();
    std::map<std::string, uint64_t> holders;
    uint64_t live = 0;
    for (const Actor& actor : actors) {
      for (const Held& held : actor.naive.live) {
        if (held.context != 0 || !is_on_device(held.kind)) continue;
        holders[site_key(0, held.stack, held.kind)] += held.bytes;
        live += held.bytes;
      }
    }
    if (live > peak) holders_at_peak = holders;
    peak = std::max(peak, live);
    ASSERT_EQ(model.context.record->at_peak.live_bytes, peak) << "after step " << i;
  }
  for (const SiteRecord& site : model.snapshot().sites) {
    if (site.context != model.context.id || !is_on_device(site.kind)) continue;
    EXPECT_EQ(site.bytes_at_peak(*model.context.record), holders_at_peak[site_key(0, site.stack, site.kind)]);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Property, testing::Range(1U, 6U));

}  // namespace
}  // namespace cudawatch::test
