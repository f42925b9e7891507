#include "tests/unit/core/watched.h"

#include "core/journal/reader.h"
#include "core/rules/state_rules.h"

namespace cudawatch::test {

Watched::Watched(const std::string& folder, Journal::OnWriteError on_write_error)
    : Model(
          folder, {.run_id = "run", .pid = 7, .host = "node", .rank = 3, .command = {"./app", "input"}},
          [this](const Finding& finding) { announced.push_back(finding); }, std::move(on_write_error)),
      context(open(0)) {}

Context& Watched::open(int device) {
  return contexts.open({.device_name = {"Card"}, .device = device, .limits = hopper, .capacity_bytes = 8 * GiB});
}

StackId Watched::at(uint64_t line, const std::string& library, uint64_t inside) {
  Stack stack;
  if (!library.empty()) stack.push_back({.module = stacks.add(Module{library}), .address = inside});
  stack.push_back({.module = stacks.add(Module{"app", "ab12"}), .address = line});
  return stacks.add(stack);
}

uint64_t Watched::allocate(uint64_t bytes, StackId stack, Kind kind) {
  if (is_large(bytes) || next_address % block_bytes + bytes > block_bytes) {
    next_address = round_up(next_address, block_bytes);
  }
  NewAllocation allocation{kind, next_address, bytes, stack};
  if (kind == Kind::plain) {
    allocation.block = next_address / block_bytes;
    allocation.block_bytes = round_up(bytes, block_bytes);
  }
  next_address += round_up(bytes, is_large(bytes) ? block_bytes : 512);
  memory.add(context, allocation);
  return allocation.address;
}

void Watched::free(uint64_t address, StackId stack) {
  const std::optional<Buffer> buffer = memory.live_at(address);
  EXPECT_TRUE(memory.release(address, releaser_of(buffer.value_or(Buffer{}).kind), {stack}));
}

uint64_t Watched::create(Kind kind, StackId stack) {
  next_address += 512;
  memory.add(context, {.kind = kind, .address = next_address, .stack = stack, .is_handle = true});
  return next_address;
}

Launch Watched::launch_of(const char* symbol, const std::vector<uint64_t>& words, StackId stack,
                          const std::vector<uint32_t>& sizes) {
  KernelDescription description{symbol};
  uint32_t offset = 0;
  for (const uint32_t bytes : sizes) {
    description.parameters.push_back({offset, bytes});
    offset += round_up(bytes, 8);
  }
  return {&kernels.add(context, description),
          {{1, 1, 1}, {1, 1, 1}},
          stack,
          ScopeId::none,
          {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)}};
}

void Watched::run_kernels(uint64_t count) { KernelTable::count(kernels.add(context, {"step"}), nullptr, true, count); }

Snapshot Watched::snapshot() const { return parse_journal(journal.bytes()); }

std::vector<Finding> Watched::judge() const {
  Snapshot now = snapshot();
  // However slow this machine is, no time has passed.
  now.duration_ns = 0;
  return all_findings(now, [this](StackId stack) { return stacks.origin(stack); });
}

std::vector<Finding> Watched::judge_at_exit(int status) {
  journal.finish(status);
  return judge();
}

std::vector<std::string> labels_of(const std::vector<Finding>& findings) {
  std::vector<std::string> labels;
  labels.reserve(findings.size());
  for (const Finding& finding : findings) {
    labels.push_back(text("{} {}", name_of(finding.severity), name_of(finding.rule)));
  }
  return labels;
}

StackId related(const Finding& finding, std::string_view label) {
  for (const RelatedStack& each : finding.related) {
    if (each.label == label) return each.stack;
  }
  return StackId::none;
}

}  // namespace cudawatch::test
