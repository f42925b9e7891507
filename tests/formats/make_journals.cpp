// Writes journals of made-up processes, so that the command and its formats can be tested with no CUDA program.
//
//   make_journals SCENARIO [PROCESSES]
//
// Like the library, it takes its folder and run id from CUDAWATCH_OUTPUT and CUDAWATCH_RUN_ID. STARTED gives
// the start time, in seconds since 1970.
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <map>

#include "core/journal/finding_codec.h"
#include "core/journal/writer.h"
#include "core/options.h"
#include "tests/unit/reports/test_process.h"

namespace cudawatch {
namespace {

constexpr auto context_id = id_at<ContextId>(0);
const std::string script = "tests/formats/sample/train.py";

StackId called_from_main(TestProcess& process, const std::string& function, uint32_t line, uint32_t main_line) {
  return process.stack({{function, script, line}, {"main", script, main_line}});
}

void add_history(TestProcess& process, size_t samples) {
  ContextSnapshot& context = process.contexts[0];
  for (size_t i = 1; i <= samples; ++i) {
    Sample sample{.time_ns = process.duration_ns * i / (samples + 1)};
    for (const SiteRecord& site : process.sites) {
      const uint64_t rising = site.saved_peak_bytes * 2 * i / samples;
      sample.live_by_owner[static_cast<size_t>(site.owner)] += 2 * i <= samples ? rising : site.live_bytes;
    }
    for (uint64_t bytes : sample.live_by_owner) sample.backing_bytes += bytes + bytes / 8;
    context.timeline.push_back(sample);
  }
  context.record.at_peak.part_empty_bytes = context.record.at_peak.live_bytes / 8;
  BlockMap map{Moment::peak, context.record.peak_ns};
  for (size_t i = 0; i < samples * 4; ++i) {
    map.cells.push_back({2 * MiB, i % 5 == 0 ? 3 * MiB / 4 : 2 * MiB, 1, id_at<SiteId>(i % process.sites.size())});
  }
  context.block_maps.push_back(map);
}

// Each step's tensors go before the next one's come. The last and highest step is just before the driver's peak.
void add_tensor_history(TestProcess& process) {
  constexpr uint64_t steps = 8;
  constexpr uint64_t step_ns = 120'000'000;
  ContextSnapshot& context = process.contexts[0];
  const auto add = [&](uint64_t time_ns, uint64_t bytes) {
    context.tensor_timeline.push_back({.time_ns = time_ns});
    context.tensor_timeline.back().live_by_owner[static_cast<size_t>(Library::pytorch)] = bytes;
  };
  for (uint64_t step = 1; step <= steps; ++step) {
    const uint64_t highest = context.record.peak_tensor_bytes * step / steps;
    add(step * step_ns, highest);
    add(step * step_ns + step_ns / 3, step < steps ? highest / 2 : 0);
  }
}

void hold_tensors(TestProcess& process, StackId stack, uint64_t count, uint64_t at_peak) {
  process.tensor_sites.push_back({.context = context_id,
                                  .stack = stack,
                                  .kind = Kind::tensor,
                                  .owner = Library::pytorch,
                                  .total_count = count,
                                  .total_bytes = count * at_peak,
                                  .saved_peak_number = 1,
                                  .saved_peak_bytes = at_peak});
  ContextRecord& context = process.context();
  context.followed_pools = uint64_t{1} << static_cast<size_t>(Library::pytorch);
  context.tensor_peak_number = 1;
  context.tensors += count;
  context.peak_tensor_bytes += at_peak;
}

void clean(TestProcess& process) {
  process.hold_at_peak(called_from_main(process, "load", 5, 16), 6 * GiB);
  process.hold_at_peak(process.stack({{"empty", "/env/site-packages/torch/ops.py", 7}, {"main", script, 17}}), 4 * GiB,
                       Library::pytorch);
  process.launch("_Z4bumpPf", {{64, 1, 1}, {256, 1, 1}}, called_from_main(process, "step", 11, 18), 1200);
  process.launch("tiled", {{8, 8, 1}, {16, 16, 1}, {}, 45000}, called_from_main(process, "step", 11, 18), 30);
}

void leaky(TestProcess& process) {
  clean(process);
  process.leak(called_from_main(process, "load", 6, 16), 512 * MiB, 2);
}

void full(TestProcess& process) {
  clean(process);
  process.finding(Rule::capacity, called_from_main(process, "load", 5, 16), "the device is 92% full").time_ns =
      900'000'000;
}

void buggy(TestProcess& process) {
  leaky(process);
  const StackId launch = called_from_main(process, "step", 12, 18);
  process.launch("_Z10vector_addIfEvPT_", {{1, 68360, 1}, {1024, 1, 1}}, launch, 0, 1);
  Finding& finding = process.finding(Rule::launch_grid, launch,
                                     "vector_add<float> never ran: grid.y is 68360, and this device allows 65535");
  finding.topic = "grid.y";
  finding.kernel = "vector_add<float>";
  finding.stack_label = "launched as <<<(1,68360,1), (1024,1,1)>>>";
  finding.hint = "put the long dimension in grid.x";
  finding.related = {{"allocated", called_from_main(process, "load", 5, 16)}};
  finding.time_ns = 700'000'000;
  process.finding(Rule::coverage, StackId::none, "CUPTI was not found");
}

StackId in_layer(TestProcess& process, const std::string& op, const std::string& file, uint32_t line,
                 uint32_t main_line = 18) {
  return process.stack({{text("at::_ops::{}::call", op), "/env/site-packages/torch/ops.py", 1},
                        {"forward", "/env/site-packages/transformers/" + file, line},
                        {"step", script, 11},
                        {"main", script, main_line}});
}

void tensors(TestProcess& process) {
  clean(process);
  const StackId attention = in_layer(process, "addmm", "gpt2.py", 310);
  hold_tensors(process, attention, 240, 1 * GiB);
  hold_tensors(process, in_layer(process, "addmm", "gpt2.py", 310, 17), 240, 512 * MiB);
  hold_tensors(process, in_layer(process, "native_layer_norm", "gpt2.py", 921), 120, 768 * MiB);
  hold_tensors(process, called_from_main(process, "load", 5, 16), 148, 512 * MiB);
  hold_tensors(
      process,
      process.stack({{"torch::autograd::generated::SqrtBackward0::apply", "/env/site-packages/torch/ops.py", 2}}), 12,
      256 * MiB);
  process.finding(Rule::capacity, attention, "the device is 92% full").time_ns = 900'000'000;
}

void add_stream(TestProcess& process, StreamState state, StackId stack, uint64_t unfinished) {
  const auto number = static_cast<uint32_t>(process.streams.size());
  process.streams.push_back({.context = context_id,
                             .number = number,
                             .state = state,
                             .is_default = number == 0 ? 1U : 0U,
                             .kernel = id_at<KernelId>(number % process.kernels.size()),
                             .stack = stack,
                             .running_ns = 3'100'000'000,
                             .unfinished = unfinished});
}

void killed(TestProcess& process) {
  clean(process);
  process.ending = Ending::killed;
  const StackId waiting = called_from_main(process, "step", 12, 18);
  add_stream(process, StreamState::running, called_from_main(process, "step", 11, 18), 5);
  add_stream(process, StreamState::queued, waiting, 1);
  add_stream(process, StreamState::idle, StackId::none, 0);
  process.threads.push_back({.crossings = 1, .stack = waiting, .api = {"cudaDeviceSynchronize"}, .id = 4242});
}

void hostile(TestProcess& process) {
  const std::string evil =
      "::error::x</script><script>window.attacked=1</script><!--<img src=x onerror=window.attacked=1>]]>&amp;\"'"
      "\n::error file=a::b\r\n##[error]%0A\x1b[31m\xc2\x9b\xff\xfe\xef\xbf\xbf```\n| [x](javascript:y) {0} END";
  process.process.command = {evil, evil};
  process.process.host = evil;
  const StackId stack = process.stack({{evil, evil + ".py", 3}, {"main", script, 16}});
  process.leak(stack, 4 * MiB);
  process.launch(evil, {{1, 1, 1}, {1, 1, 1}}, stack, 1);
  Finding& finding = process.finding(Rule::kernel_fault, stack, evil);
  finding.kernel = finding.hint = finding.topic = finding.stack_label = evil;
  finding.notes = {evil};
  finding.details = {{"nested", {evil}}};
  finding.related = {{evil, stack}};
  hold_tensors(process, stack, 1, 2 * MiB);
  hold_tensors(process, in_layer(process, evil.substr(evil.find("<!--")), evil, 1), 1, 1 * MiB);
}

void hostile_and_killed(TestProcess& process) {
  hostile(process);
  process.ending = Ending::killed;
  add_stream(process, StreamState::running, process.findings[0].stack, 1);
}

void noisy(TestProcess& process) {
  clean(process);
  for (uint32_t i = 0; i < 600; ++i) {
    const Rule rule = std::array{Rule::invalid_free, Rule::api_error, Rule::coverage}[i % 3];
    process.finding(rule, called_from_main(process, text("f{}", i), i + 1, 1), std::string(5000, 'x'));
  }
}

// A training run's worth of stacks and kernels.
void large(TestProcess& process, uint64_t allocations) {
  buggy(process);
  constexpr uint32_t sites = 1000;
  for (uint32_t i = 0; i < sites; ++i) {
    std::vector<Line> lines;
    lines.reserve(30);
    for (uint32_t depth = 0; depth < 30; ++depth) {
      const std::string folder = depth < 24 ? "/env/site-packages/layers" : "/src/model";
      lines.push_back({text("forward_{}", depth), text("{}/layer_{}.py", folder, depth), 1 + (i >> (depth % 6 * 2))});
    }
    const StackId stack = process.stack(lines);
    process.leak(stack, 512, allocations / sites);
    for (uint32_t grid = 1; grid <= 4; ++grid)
      process.launch(text("kernel_{}", i / 2), {{grid, i, 1}, {128, 1, 1}}, stack, i);
  }
}

template <class Item, class Items>
void copy_into(Item& target, const Items& items, size_t start = 0) {
  std::copy_n(items.begin() + start, std::min(target.size(), items.size() - start), target.begin());
}

void write_context(Journal& journal, const TestProcess& process) {
  const ContextSnapshot& context = process.contexts[0];
  journal.add(context.record);
  for (const SiteRecord& site : process.sites) journal.add(site);
  TimelineRecord timeline{context_id, static_cast<uint32_t>(context.timeline.size())};
  copy_into(timeline.slots, context.timeline);
  journal.add(timeline);
  for (const SiteRecord& site : process.tensor_sites) journal.add(site);
  if (!context.tensor_timeline.empty()) {
    timeline = {context_id, static_cast<uint32_t>(context.tensor_timeline.size()), /*of_tensors=*/1};
    copy_into(timeline.slots, context.tensor_timeline);
    journal.add(timeline);
  }
  for (const BlockMap& map : context.block_maps) {
    BlockMapRecord record{context_id, map.moment, map.time_ns, map.cells.size()};
    copy_into(record.slots, map.cells);
    journal.add(record);
  }
}

void write_journal(const TestProcess& process, const std::string& folder) {
  Journal journal(folder, process.process);
  for (const HostFrame& frame : process.host_frames) {
    journal.add(HostFrameRecord{frame.language, frame.line}, frame.function + '\0' + frame.file);
  }
  for (const Stack& stack : process.stacks) {
    std::vector<uint64_t> words;
    for (const Frame& frame : stack) words.push_back(pack(frame));
    journal.add_tail<StackRecord>({reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]});
  }
  write_context(journal, process);
  for (const Finding& finding : process.findings) {
    journal.add(FindingRecord{.severity = finding.severity}, to_text(encode_finding(finding)));
  }
  for (const KernelSnapshot& kernel : process.kernels) journal.add(kernel.record, kernel.symbol);
  for (const ConfigurationRecord& record : process.configurations) journal.add(record);
  for (size_t start = 0; start < process.allocations.size(); start += AllocationSlab().slots.size()) {
    AllocationSlab slab;
    copy_into(slab.slots, process.allocations, start);
    journal.add(slab);
  }
  for (const StreamRecord& stream : process.streams) journal.add(stream);
  for (const ThreadRecord& thread : process.threads) journal.add(thread);
  if (process.ending == Ending::exited) journal.finish(0);
}

const std::map<std::string, void (*)(TestProcess&)> scenarios{
    {"clean", clean},
    {"leaky", leaky},
    {"full", full},
    {"buggy", buggy},
    {"tensors", tensors},
    {"killed", killed},
    {"hostile", hostile},
    {"hostile-killed", hostile_and_killed},
    {"noisy", noisy},
    {"training", [](TestProcess& process) { large(process, 10'000); }},
    {"million", [](TestProcess& process) { large(process, 1'000'000); }},
};

int make_journals(const std::vector<std::string>& arguments) {
  if (arguments.empty() || !scenarios.contains(arguments[0])) {
    std::cerr << "usage: make_journals SCENARIO [PROCESSES]\n";
    return 2;
  }
  TestProcess process;
  scenarios.at(arguments[0])(process);
  add_history(process, process.sites.size() > 100 ? 256 : 64);
  if (!process.tensor_sites.empty()) add_tensor_history(process);
  if (const char* run = std::getenv(run_id_variable)) process.process.run_id = run;
  if (const char* started = std::getenv("STARTED"))
    process.process.started_unix_ns = std::stoull(started) * 1'000'000'000;
  const int count = arguments.size() > 1 ? std::stoi(arguments[1]) : 1;
  std::vector<std::string> ignored;
  for (int rank = 0; rank < count; ++rank) {
    process.process.pid = getpid() + rank;
    if (count > 1) process.process.rank = rank;
    write_journal(process, options_from(environ, ignored).output);
  }
  return 0;
}

}  // namespace
}  // namespace cudawatch

int main(int argc, char** argv) { return cudawatch::make_journals({argv + 1, argv + argc}); }
