#include "reports/process_summary.h"

#include <algorithm>
#include <cstring>

#include "core/kernel_name.h"
#include "core/text.h"

namespace cudawatch {
namespace {

// How many of each thing a context keeps.
struct Limits {
  explicit Limits(size_t contexts)
      : sites(std::clamp<size_t>(2048 / contexts, 16, 512)),
        kernels(std::clamp<size_t>(4096 / contexts, 32, 1024)),
        configurations(std::clamp<size_t>(64 / contexts, 4, 16)) {}

  size_t sites;
  size_t kernels;
  size_t configurations;
  size_t allocations = 20;
};

// Records of one array, grouped by the id of what they belong to.
template <class Record>
using Groups = std::vector<std::vector<const Record*>>;

template <class Record, class OwnerOf>
Groups<Record> group(const std::vector<Record>& records, size_t owners, const OwnerOf& owner_of) {
  Groups<Record> groups(owners);
  for (const Record& record : records) {
    const size_t owner = index_of(owner_of(record));
    if (owner < owners) groups[owner].push_back(&record);
  }
  return groups;
}

template <class Record, class Weight, class Describe>
auto top_by(std::vector<const Record*>& records, size_t room, const Weight& weight, const Describe& describe) {
  const auto end = records.begin() + static_cast<ptrdiff_t>(std::min(room, records.size()));
  std::partial_sort(records.begin(), end, records.end(), [&](const Record* a, const Record* b) {
    return weight(*a) != weight(*b) ? weight(*a) > weight(*b) : a < b;
  });
  Top<decltype(describe(*records.front()))> top{.total = records.size()};
  for (auto record = records.begin(); record != end; ++record) top.items.push_back(describe(**record));
  return top;
}

class Summariser {
 public:
  Summariser(const Snapshot& snapshot, Symbolizer::Stacks& stacks, Limits room)
      : snapshot_(snapshot),
        stacks_(stacks),
        limits_(room),
        sites_(group(snapshot.sites, snapshot.contexts.size(), [](const SiteRecord& site) { return site.context; })),
        tensor_sites_(group(snapshot.tensor_sites, snapshot.contexts.size(),
                            [](const SiteRecord& site) { return site.context; })),
        allocations_(group(snapshot.allocations, snapshot.contexts.size(),
                           [this](const AllocationRecord& allocation) { return site(allocation.site).context; })),
        kernels_(group(snapshot.kernels, snapshot.contexts.size(),
                       [](const KernelSnapshot& kernel) { return kernel.record.context; })),
        configurations_(group(snapshot.configurations, snapshot.kernels.size(),
                              [](const ConfigurationRecord& configuration) { return configuration.kernel; })) {}

  ContextReport context(size_t index) {
    const ContextSnapshot& context = snapshot_.contexts[index];
    const auto& name = context.record.device_name;
    return {.record = context.record,
            .device_name = printable({name.data(), strnlen(name.data(), name.size())}),
            .timeline = context.timeline,
            .tensor_timeline = context.record.followed_pools != 0 ? context.tensor_timeline : std::vector<Sample>(),
            .block_maps = block_maps(context),
            .streams = streams(id_at<ContextId>(index)),
            .sites = sites(sites_[index], context.record),
            .tensor_sites = sites(tensor_sites_[index], context.record),
            .allocations = allocations(index),
            .kernels = kernels(index, context.record.limits)};
  }

 private:
  const SiteRecord& site(SiteId id) const {
    static constexpr SiteRecord unknown;
    return id == SiteId::none ? unknown : snapshot_.sites[index_of(id)];
  }

  std::vector<BlockMapReport> block_maps(const ContextSnapshot& context) {
    std::vector<BlockMapReport> maps;
    for (const BlockMap& map : context.block_maps) {
      maps.push_back({map.moment, map.time_ns});
      for (const BlockCell& cell : map.cells) maps.back().cells.push_back({cell, stacks_[site(cell.site).stack]});
    }
    return maps;
  }

  std::vector<StreamReport> streams(ContextId context) {
    std::vector<StreamReport> all;
    for (const StreamRecord& stream : snapshot_.streams) {
      if (stream.context != context) continue;
      const bool is_idle = stream.state == StreamState::idle;
      all.push_back({stream, is_idle ? "" : work_in(stream), stacks_[is_idle ? StackId::none : stream.stack]});
    }
    return all;
  }

  std::string work_in(const StreamRecord& stream) const {
    if (stream.kernel != KernelId::none)
      return printable(short_name(signature_of(snapshot_.kernels[index_of(stream.kernel)].symbol).name));
    return stream.obstacle == Obstacle::none ? "a graph" : text("a wait for {}", name_of(stream.obstacle));
  }

  Top<SiteReport> sites(std::vector<const SiteRecord*>& records, const ContextRecord& context) {
    std::erase_if(records,
                  [&](const SiteRecord* site) { return site->kind == Kind::tensor && !context.follows(site->owner); });
    const auto at_peak = [&](const SiteRecord& record) {
      return is_on_device(record.kind) || record.kind == Kind::tensor ? record.bytes_at_peak(context) : 0;
    };
    return top_by(
        records, limits_.sites,
        [&](const SiteRecord& record) {
          return std::tuple(std::max(at_peak(record), record.live_bytes), record.total_bytes, record.live_count);
        },
        [&](const SiteRecord& record) {
          const StackRef& stack = stacks_[record.stack];
          // Symbols also recognise libraries that were linked into the program.
          const Library owner = record.owner == Library::program ? stack->origin().owner : record.owner;
          return SiteReport{record, stack, owner, at_peak(record)};
        });
  }

  Top<AllocationReport> allocations(size_t index) {
    return top_by(
        allocations_[index], limits_.allocations, [](const AllocationRecord& record) { return record.bytes; },
        [&](const AllocationRecord& record) {
          return AllocationReport{record, site(record.site).kind, stacks_[site(record.site).stack]};
        });
  }

  Top<KernelReport> kernels(size_t index, const DeviceLimits& device) {
    const auto use = [](const auto& record) { return std::pair(record.refused > 0, record.launches); };
    return top_by(
        kernels_[index], limits_.kernels, [&](const KernelSnapshot& kernel) { return use(kernel.record); },
        [&](const KernelSnapshot& kernel) {
          const auto describe = [&](const ConfigurationRecord& record) {
            return ConfigurationReport{record, stacks_[record.first_stack],
                                       nearest_limit(record.shape, kernel.record.limits, device)};
          };
          auto& own = configurations_[&kernel - snapshot_.kernels.data()];
          return KernelReport{kernel.record, printable(signature_of(kernel.symbol).name), printable(kernel.symbol),
                              top_by(own, limits_.configurations, use, describe)};
        });
  }

  const Snapshot& snapshot_;
  Symbolizer::Stacks& stacks_;
  Limits limits_;
  Groups<SiteRecord> sites_;
  Groups<SiteRecord> tensor_sites_;
  Groups<AllocationRecord> allocations_;
  Groups<KernelSnapshot> kernels_;
  Groups<ConfigurationRecord> configurations_;
};

void add_calls(ProcessReport& process, const Snapshot& snapshot, Symbolizer::Stacks& stacks) {
  for (const ThreadRecord& thread : snapshot.threads) {
    if (thread.id == 0 || thread.crossings == 0 ||
        (thread.polls != 0 && !stacks[thread.stack]->origin().has_users_code))
      continue;
    const uint64_t time_ns = thread.crossings == thread.timed_crossings ? thread.crossed_ns : snapshot.duration_ns;
    process.threads.push_back({printable(text_in(thread.api)), stacks[thread.stack], thread.is_inside(), time_ns,
                               snapshot.duration_ns, thread.id});
  }
  std::ranges::stable_sort(process.threads, std::greater(), &CallReport::from_ns);
  for (const Pause& pause : snapshot.pauses) {
    process.pauses.push_back(
        {printable(text_in(pause.api)), stacks[pause.stack], pause.is_inside != 0, pause.from_ns, pause.to_ns});
  }
}

}  // namespace

NearestLimit nearest_limit(const LaunchShape& shape, const KernelLimits& kernel, const DeviceLimits& device) {
  const uint64_t threads = shape.block.volume();
  const bool known = kernel.max_threads != 0;
  const uint64_t shared_limit =
      known ? uint64_t{kernel.static_shared} + kernel.max_dynamic_shared : device.shared_per_block_opt_in;
  const std::array<NearestLimit, 7> limits{{
      {"threads a block", threads, known ? kernel.max_threads : device.threads_per_block},
      {"registers a block", threads * kernel.registers, device.registers_per_block},
      {"shared bytes", uint64_t{kernel.static_shared} + shape.shared_bytes, shared_limit},
      {"block.z", shape.block.z > 1 ? shape.block.z : 0, device.block.z},  // an unused axis is near nothing
      {"grid.x", shape.grid.x, device.grid.x},
      {"grid.y", shape.grid.y, device.grid.y},
      {"grid.z", shape.grid.z, device.grid.z},
  }};
  return *std::max_element(limits.begin(), limits.end(),
                           [](const NearestLimit& a, const NearestLimit& b) { return a.share() < b.share(); });
}

ProcessReport summarise(const Snapshot& snapshot, Symbolizer::Stacks& stacks, size_t processes_in_report) {
  ProcessReport process{.info = snapshot.process,
                        .ending = snapshot.ending,
                        .exit_status = snapshot.exit_status,
                        .duration_ns = snapshot.duration_ns,
                        .saw_wrappers = snapshot.saw_wrappers,
                        .saw_cupti = snapshot.saw_cupti,
                        .incomplete = snapshot.incomplete};
  ProcessInfo& info = process.info;
  for (std::string* field : {&info.run_id, &info.host, &info.directory}) *field = printable(*field);
  for (std::string& word : info.command) word = printable(word);
  process.command = shell_command(info.command);

  Summariser summariser(snapshot, stacks, Limits(std::max<size_t>(processes_in_report * snapshot.contexts.size(), 1)));
  for (size_t i = 0; i < snapshot.contexts.size(); ++i) process.contexts.push_back(summariser.context(i));
  add_calls(process, snapshot, stacks);
  return process;
}

}  // namespace cudawatch
