#include "reports/dump/fault_state.h"

#include <bit>
#include <map>
#include <span>

#include "core/text.h"
#include "reports/dump/layout.h"

namespace cudawatch {
namespace {

using namespace dump;

constexpr size_t max_calls = 32;

Dim3 dim3_of(const Triple& triple) { return {triple[0], triple[1], triple[2]}; }

// How well a warp marks the fault. A later one is better.
enum class Evidence { none, trapped, exception, error_pc };

struct Warp {
  Evidence evidence = Evidence::none;
  WarpEntry entry{};
  size_t lanes_section = 0;
  size_t lane_index = 0;  // of its first active lane
  LaneEntry lane{};
};

class Tables {
 public:
  explicit Tables(const ElfView& dump) : dump_(dump) {}

  Warp likeliest_warp() const {
    Warp best;
    for (size_t i = 0; i < dump_.sections().size() && best.evidence != Evidence::error_pc; ++i) {
      if (dump_.sections().at(i).sh_type != lane_table) continue;
      if (const Warp warp = warp_of(i); warp.evidence > best.evidence) best = warp;
    }
    return best;
  }

  // One warp for each instruction at which some stand, with how many do.
  std::vector<std::pair<Warp, uint64_t>> warps_by_instruction() const {
    std::map<uint64_t, std::pair<Warp, uint64_t>> by_pc;
    for (size_t i = 0; i < dump_.sections().size(); ++i) {
      if (dump_.sections().at(i).sh_type != lane_table) continue;
      Warp warp = warp_of(i);
      warp.evidence = Evidence::none;
      if (warp.lanes_section != 0) ++by_pc.try_emplace(warp.lane.pc, warp, 0).first->second.second;
    }
    std::vector<std::pair<Warp, uint64_t>> all;
    all.reserve(by_pc.size());
    for (const auto& entry : by_pc) all.push_back(entry.second);
    return all;
  }

  // One with an exception, and if possible its address.
  SmEntry likeliest_sm() const {
    SmEntry best{};
    for (const Elf64_Shdr& section : dump_.sections()) {
      if (section.sh_type != sm_table) continue;
      for (const SmEntry& sm : dump_.table<SmEntry>(section, oldest_sm_entry_bytes)) {
        if (sm.exception != 0 && sm.has_error_pc != 0) return sm;
        if (sm.exception != 0) best = sm;
      }
    }
    return best;
  }

  FaultState state_of(const Warp& warp) const {
    const Elf64_Shdr warps = parent(dump_.sections().at(warp.lanes_section), warp_table);
    const Elf64_Shdr blocks = parent(warps, block_table);
    const Elf64_Shdr sms = parent(blocks, sm_table);
    const auto block = dump_.table<BlockEntry>(blocks).at(warps.sh_info);
    const auto sm = dump_.table<SmEntry>(sms, oldest_sm_entry_bytes).at(blocks.sh_info);
    const uint32_t step = dump_.table<DeviceEntry>(parent(sms, device_table)).at(sms.sh_info).instruction_bytes;

    FaultState state;
    state.exception = DeviceException{warp.lane.exception != 0 ? warp.lane.exception : sm.exception};
    if (warp.evidence == Evidence::trapped) state.exception = DeviceException::trap;
    // An assert or a trap stops exactly the threads that ran it, just past that instruction.
    const bool stopped_itself = is_deliberate(state.exception);
    state.stack = stack_of(warp, stopped_itself ? warp.lane.pc - step : warp.lane.pc, step);
    state.pc = warp.evidence == Evidence::error_pc && !stopped_itself ? warp.entry.error_pc : state.stack.front();
    // After any other fault the warp runs on for a while, and other lanes may have become the active ones.
    const bool alone = std::has_single_bit(warp.entry.active_lanes) && warp.lane.pc - state.pc <= step;
    state.thread = {dim3_of(block.index), dim3_of(warp.lane.thread), stopped_itself || alone};
    if (const auto grid = grid_of(sms.sh_info, block.grid_id)) {
      state.entry_pc = grid->entry_pc;
      state.size = {dim3_of(grid->grid_size), dim3_of(grid->block_size)};
      if (state.size->block.volume() == 1) state.thread->exact = true;
    }
    return state;
  }

 private:
  Elf64_Shdr parent(const Elf64_Shdr& child, SectionType type) const {
    const Elf64_Shdr section = dump_.sections().at(child.sh_link);
    if (section.sh_type != type) throw DumpError("is corrupt: its tables do not fit together");
    return section;
  }

  Warp warp_of(size_t lanes_section) const {
    const Elf64_Shdr section = dump_.sections().at(lanes_section);
    const auto lanes = dump_.table<LaneEntry>(section);
    if (lanes.size() == 0) return {};
    Warp warp{.entry = dump_.table<WarpEntry>(parent(section, warp_table)).at(section.sh_info),
              .lanes_section = lanes_section};
    for (size_t i = 0; i < lanes.size(); ++i) {
      const uint32_t lane = lanes.at(i).lane;
      if (lane >= 32 || (warp.entry.active_lanes >> lane & 1) == 0) continue;
      warp.lane_index = i;
      break;
    }
    warp.lane = lanes.at(warp.lane_index);
    if (warp.entry.has_error_pc != 0) {
      warp.evidence = Evidence::error_pc;
    } else if (warp.lane.exception != 0) {
      if (!is_device_wide(DeviceException{warp.lane.exception})) warp.evidence = Evidence::exception;
    } else if (warp.entry.trapped != 0) {
      warp.evidence = Evidence::trapped;
    }
    return warp;
  }

  std::vector<uint64_t> stack_of(const Warp& warp, uint64_t pc, uint32_t step) const {
    std::vector<CallEntry> calls;
    for (const Elf64_Shdr& section : dump_.sections()) {
      if (section.sh_type != call_table || section.sh_link != warp.lanes_section) continue;
      if (section.sh_info != warp.lane_index) continue;
      for (const CallEntry& call : dump_.table<CallEntry>(section)) calls.push_back(call);
    }
    std::sort(calls.begin(), calls.end(), [](const CallEntry& a, const CallEntry& b) { return a.level < b.level; });
    std::vector<uint64_t> stack{pc};
    for (size_t i = 0; i < std::min(calls.size(), max_calls); ++i) stack.push_back(calls[i].return_pc - step);
    if (warp.lane.driver_calls < stack.size()) stack.erase(stack.begin(), stack.begin() + warp.lane.driver_calls);
    return stack;
  }

  std::optional<GridEntry> grid_of(uint32_t device, uint64_t id) const {
    for (const Elf64_Shdr& section : dump_.sections()) {
      if (section.sh_type != grid_table || section.sh_info != device) continue;
      for (const GridEntry& grid : dump_.table<GridEntry>(section)) {
        if (grid.id == id) return grid;
      }
    }
    return std::nullopt;
  }

  const ElfView& dump_;
};

}  // namespace

std::vector<StandingWarps> standing_warps_of(const ElfView& dump, size_t most) {
  const Tables tables(dump);
  std::vector<std::pair<Warp, uint64_t>> warps = tables.warps_by_instruction();
  std::ranges::stable_sort(warps, std::greater(), &std::pair<Warp, uint64_t>::second);
  std::vector<StandingWarps> standing;
  for (const auto& [warp, count] : std::span(warps).first(std::min(warps.size(), most)))
    standing.push_back({tables.state_of(warp), count});
  return standing;
}

std::optional<FaultState> fault_state_of(const ElfView& dump) {
  const Tables tables(dump);
  const Warp warp = tables.likeliest_warp();
  if (warp.evidence == Evidence::error_pc) return tables.state_of(warp);
  const SmEntry sm = tables.likeliest_sm();
  const DeviceException exception{sm.exception};
  // The grids that are still in the dump may be innocent ones, so nothing is taken from them.
  if (sm.has_error_pc != 0) return FaultState{.exception = exception, .pc = sm.error_pc};
  if (warp.evidence != Evidence::none) return tables.state_of(warp);
  if (exception == DeviceException::none) return std::nullopt;
  throw UnplacedFault(text("records the fault ({}) but not where it happened", kind_of(exception).words), exception);
}

}  // namespace cudawatch
