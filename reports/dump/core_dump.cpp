#include "reports/dump/core_dump.h"

#include <map>
#include <set>
#include <span>

#include "core/text.h"
#include "reports/dump/device_code.h"
#include "reports/dump/layout.h"

namespace cudawatch {
namespace {

constexpr size_t max_kernels = 1024;

// Sections that share no bytes also keep the work in proportion to the file.
void check_structure(const ElfView& dump, size_t file_bytes) {
  bool has_devices = false;
  uint64_t total = 0;
  for (const Elf64_Shdr& section : dump.sections()) {
    if (section.sh_type < dump::relocated_cubin || section.sh_type > dump::lane_table) continue;
    has_devices = has_devices || section.sh_type == dump::device_table;
    total += dump.contents(section).size();
    if (total > file_bytes) throw DumpError("is corrupt: its sections overlap");
  }
  if (dump.header().e_type != ET_CORE || !has_devices)
    throw DumpError("has a layout that this cudawatch does not know");
}

// The thread's calls lead to where it stopped, which is past the fault and may be in another function.
std::vector<uint64_t> stack_at_fault(const FaultState& state, const DeviceCode& code) {
  const DeviceFunction* function = code.innermost_at(state.pc);
  const bool stayed = !state.stack.empty() && code.innermost_at(state.stack.front()) == function;
  std::vector<uint64_t> stack{state.pc};
  if (stayed) stack.insert(stack.end(), state.stack.begin() + 1, state.stack.end());
  return stack;
}

std::vector<DeviceFrame> frames_of(std::span<const uint64_t> stack, const DeviceCode& code) {
  std::vector<DeviceFrame> frames;
  std::map<const char*, DeviceLines> lines_by_cubin;
  for (const uint64_t pc : stack) {
    const DeviceFunction* function = code.innermost_at(pc);
    if (function == nullptr) continue;
    const DeviceLines& lines = lines_by_cubin.try_emplace(function->cubin.data(), function->cubin).first->second;
    std::vector<DeviceFrame> here = lines.frames_at(pc, code.outermost_at(pc)->start);
    if (here.empty()) here.emplace_back();
    here.back().symbol = source_symbol(*function);
    frames.insert(frames.end(), here.begin(), here.end());
  }
  return frames;
}

std::vector<std::string> kernels_of(const FaultState& state, const DeviceCode& code) {
  const DeviceFunction* around = code.outermost_at(state.pc);
  if (const DeviceFunction* entry = code.outermost_at(state.entry_pc)) return {std::string(entry->symbol)};
  if (around == nullptr) return {};
  if (around->is_kernel) return {std::string(around->symbol)};
  std::vector<std::string> kernels;
  for (const DeviceFunction* kernel : code.kernels_beside(*around)) {
    if (kernels.size() == max_kernels) return {};
    kernels.emplace_back(kernel->symbol);
  }
  return kernels;
}

bool has_recursion(std::span<const uint64_t> stack, const DeviceCode& code) {
  std::set<const DeviceFunction*> seen;
  return std::ranges::any_of(stack, [&](uint64_t pc) {
    const DeviceFunction* function = code.innermost_at(pc);
    return function != nullptr && !seen.insert(function).second;
  });
}

}  // namespace

const DeviceFrame* DeviceFault::site() const {
  const DeviceFrame* innermost = nullptr;
  for (const DeviceFrame& frame : frames) {
    if (frame.file.empty()) continue;
    if (!is_library_source(frame.file)) return &frame;
    if (innermost == nullptr) innermost = &frame;
  }
  return innermost;
}

std::vector<WarpsAt> parse_triggered_dump(std::string_view bytes) {
  constexpr size_t most_instructions = 32;
  const ElfView dump(bytes);
  check_structure(dump, bytes.size());
  const DeviceCode code(dump);
  std::vector<WarpsAt> places;
  for (const auto& [state, count] : standing_warps_of(dump, most_instructions)) {
    DeviceFault place{
        .kernels = kernels_of(state, code), .offset = state.pc, .frames = frames_of(stack_at_fault(state, code), code)};
    if (const DeviceFunction* function = code.innermost_at(state.pc)) {
      place.function = source_symbol(*function);
      place.offset -= function->start;
    }
    places.push_back({std::move(place), count});
  }
  return places;
}

std::optional<DeviceFault> parse_core_dump(std::string_view bytes) {
  const ElfView dump(bytes);
  check_structure(dump, bytes.size());
  const std::optional<FaultState> state = fault_state_of(dump);
  if (!state) return std::nullopt;

  const DeviceCode code(dump);
  DeviceFault fault{.exception = state->exception,
                    .kernels = kernels_of(*state, code),
                    .offset = state->pc,
                    .frames = frames_of(stack_at_fault(*state, code), code),
                    .thread = state->thread,
                    .size = state->size};
  if (fault.kernels.empty()) {
    throw UnplacedFault(
        text("records the fault ({} at {:#x}) but not whose code is there", kind_of(state->exception).words, state->pc),
        state->exception);
  }
  if (const DeviceFunction* function = code.innermost_at(state->pc)) {
    fault.function = source_symbol(*function);
    fault.offset -= function->start;
    fault.is_in_called_function = !function->is_kernel;
  }
  fault.uses_own_stack_frame = code.uses_own_stack_frame(state->pc);
  fault.recurses = has_recursion(state->stack, code);
  const DeviceFunction* entry = code.outermost_at(state->entry_pc != 0 ? state->entry_pc : state->pc);
  fault.calls_malloc = entry != nullptr && calls_malloc(*entry);
  return fault;
}

}  // namespace cudawatch
