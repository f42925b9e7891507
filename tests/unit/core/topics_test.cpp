// Fingerprints hash topics, so a reworded one makes a finding new to every baseline. This makes a finding of every
// topic, and compares them with tests/fixtures/topics.txt. Add lines to that list; change none.
#include "core/topics.h"

#include <set>

#include "core/file.h"
#include "core/journal/reader.h"
#include "core/rules/api_error.h"
#include "core/rules/capacity.h"
#include "core/rules/copy_arguments.h"
#include "core/rules/crash.h"
#include "core/rules/fragmentation.h"
#include "core/rules/hang.h"
#include "core/rules/kernel_fault.h"
#include "core/rules/launch.h"
#include "core/rules/misuse.h"
#include "core/rules/non_finite.h"
#include "core/rules/non_finite_op.h"
#include "core/rules/out_of_memory.h"
#include "core/rules/pointers.h"
#include "core/rules/stream_race.h"
#include "core/rules/use_after_free.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

class FrozenTopics : public testing::Test {
 protected:
  void add(const std::optional<Finding>& finding) {
    made.emplace(finding ? trim(text("{}: {}", name_of(finding->rule), finding->topic)) : "(no finding)");
  }

  void add_all(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) add(finding);
  }

  void refuse_launches() {
    const auto refuse = [&](const LaunchShape& shape, KernelLimits kernel = {32, 1024, 0, 49152},
                            int code = invalid_value) {
      add(rules::refused_launch({.shape = shape, .device = hopper, .kernel = kernel, .resident_blocks = 8}, code));
    };
    const Dim3 one{1, 1, 1};
    for (const Dim3& empty : {Dim3{0, 1, 1}, Dim3{1, 0, 1}, Dim3{1, 1, 0}}) {
      refuse({empty, one});
      refuse({one, empty});
    }
    refuse({one, {64, 32, 1}});
    refuse({one, one, {}, 50'000});
    refuse({one, one, {}, 500'000});
    refuse({one, {512, 1, 1}}, {.registers = 168, .max_threads = 384});
    refuse({one, {512, 1, 1}}, {.registers = 32, .max_threads = 256});
    refuse({{9, 1, 1}, one});
    refuse({one, one, {2, 1, 1}});
    for (const int code : {no_image, invalid_cluster, out_of_resources}) refuse({one, one}, {}, code);
  }

  void misuse_pointers() {
    Watched model;
    const uint64_t live = model.allocate(KiB, model.at(1));
    const Buffer freed{model.allocate(KiB, model.at(1)), KiB};
    model.free(freed.address);
    model.memory.map(GiB, MiB, 0, model.at(1));
    for (const uint64_t pointer : {freed.address, live + 8, GiB, uint64_t{12345}}) {
      add(rules::invalid_free({call, pointer}, model.memory));
    }
    add(rules::invalid_free({.call = call, .pointer = live, .releaser = Releaser::host_free}, model.memory));
    add(rules::invalid_free({.call = call, .pointer = 12345, .is_host_memory = true}, model.memory));
    for (const std::string_view role : {topics::source, topics::destination}) {
      add(rules::copy_out_of_bounds({call.api, role, freed.address, MiB}, freed));
      add(rules::copy_after_free({call.api, role, freed.address, 8}, freed));
    }
    const std::vector<uint64_t> arguments{freed.address, 1};
    const Launch launch = model.launch_of(scale_symbol, arguments, model.at(2));
    add(rules::launch_after_free(launch, {0, true, freed.address, freed}, {}, model.memory, model.stacks));
    add(rules::kernel_fault({.call = call}, model.memory, model.stacks, {}));
    add(rules::broken_canary({}, freed, {}, model.memory, model.stacks));
    add(rules::non_finite(launch, {}));
    add(rules::non_finite_op({.op = {.name = "aten::add", .outputs = {{}}}}, {}));
    const Use read{.work = std::make_shared<Work>(Work{.launch = launch}), .tensor_birth = 1};
    for (const Use& later : {read, Use{read.work, Use::Access::frees}, Use{.work = read.work, .tensor_birth = 2}})
      add(rules::stream_race(read, later, Conflict::certain, model.stacks));
    add(rules::source_changed(read, {}, model.stacks));
  }

  void fail_calls() {
    const Watched model;
    for (const Kind kind : {Kind::plain, Kind::pinned}) add(rules::out_of_memory(call, kind, GiB, {}, model.stacks));
    add(rules::size_overflow(call, UINT64_MAX));
    add(rules::capacity({.total_bytes = GiB}, MiB, {}, model.stacks));
    add(rules::fragmentation(rules::When::peak, {}, {}, {}, {}));
    add(rules::no_context(call, {}));
    add(rules::fork_after_init(call, "cuInit", {}));
    add(rules::capture_conflict(call, {}, true));
    add(rules::api_error(call, {}));
    add(rules::copy_arguments(call, {.row_bytes = 1}, {}, {}));
    add(rules::crash({.threads = {{.crossings = 1, .unreadable_argument = 1, .id = 1}}}));
  }

  void leak_and_grow() {
    Watched model;
    uint64_t line = 0;
    model.allocate(MiB, model.at(++line));
    model.memory.close(model.context, 0, {});
    for (const char* library : {"", "libtorch.so", "/site-packages/cupy/a.so", "xla_cuda_plugin.so", "librmm.so",
                                "libmwgpu.so", "libtensorflow.so"}) {
      model.allocate(MiB, model.at(++line, library));
    }
    model.allocate(MiB, model.at(++line), Kind::pinned);
    for (int i = 0; i < 1000; ++i) {
      for (const Kind kind : {Kind::plain, Kind::pinned}) model.allocate(MiB, model.at(100), kind);
      for (const Kind kind : {Kind::stream, Kind::event, Kind::graph, Kind::module, Kind::context}) {
        model.create(kind, model.at(101));
      }
      model.run_kernels(1);
    }
    add_all(model.judge_at_exit());
  }

  void hang() {
    Watched model;
    const auto stuck_in = [&](const Submission& work) {
      rules::Hang stuck{.stuck = {work}};
      if (work.graph) stuck.nodes.emplace(*work.graph, 0);
      add(rules::hang(stuck, {}, model.memory, model.stacks));
    };
    stuck_in({model.launch_of(scale_symbol, {0, 1}, model.at(1))});
    stuck_in({.graph = std::make_shared<Graph>()});
    for (const Obstacle each : {Obstacle::host_callback, Obstacle::value, Obstacle::foreign_event, Obstacle::semaphore})
      stuck_in({.wait = {each}});
  }

  void fill_pools() {
    Watched model;
    model.journal.set(follows_pools);
    for (const char* library : {"libtorch.so", "/site-packages/cupy/a.so"}) model.allocate(MiB, model.at(1, library));
    for (uint64_t i = 1; i <= 100; ++i) {
      model.memory.tensors.add(model.context, {Library::program, i * MiB, MiB, model.at(i == 1 ? 2 : 3)});
      model.run_kernels(1);
    }
    add_all(model.judge_at_exit());
    add(rules::refused_by_pool(Library::pytorch, MiB, {}, {}, model.stacks));
    const Graph::Node node{1, model.launch_of(scale_symbol, {0, 1}, model.at(1))};
    add(rules::replay_after_free(node, {0, true, std::make_shared<WatchedTensor>()}, 0, {}));
  }

  void exceed_caps() {
    Watched model;
    for (size_t i = 0; i <= caps::sites; ++i) model.create(Kind::event, model.at(i));
    for (size_t i = 0; i <= caps::stacks; ++i) model.at(i);
    for (size_t i = 0; i <= caps::modules; ++i) model.stacks.add(Module{std::to_string(i)});
    for (uint32_t i = 0; i <= caps::host_frames; ++i) model.stacks.add(HostFrame{.line = i});
    for (size_t i = 0; i <= caps::contexts; ++i) model.open(0);
    const Kernel& busy = model.kernels.add(model.context, {"busy"});
    for (uint32_t i = 0; i <= caps::configurations_per_kernel; ++i) model.kernels.configuration(busy, {{i}}, {});
    for (size_t i = 0; i <= caps::kernels; ++i) {
      const Kernel& kernel = model.kernels.add(model.context, {std::to_string(i)});
      for (uint32_t x = 0; x <= caps::configurations / caps::kernels; ++x)
        model.kernels.configuration(kernel, {{x}}, {});
    }
    for (size_t i = 0; i <= caps::findings_per_rule + caps::brief_findings; ++i) {
      model.findings.report(
          {.rule = Rule::leak, .severity = Severity::error, .topic = "device memory", .kernel = std::to_string(i)});
    }
    for (const Severity severity : {Severity::note, Severity::warning}) {
      model.findings.report({.rule = Rule::leak, .severity = severity, .topic = "one more"});
    }
    const std::string bytes = model.journal.bytes();
    add_all(parse_journal(bytes).findings);
    add_all(parse_journal(bytes.substr(0, sizeof(JournalHeader))).findings);
  }

  const FailedCall call{"cudaMemcpy", invalid_value};
  std::set<std::string> made;
};

TEST_F(FrozenTopics, AreThoseThatTheRulesMake) {
  refuse_launches();
  misuse_pointers();
  fail_calls();
  leak_and_grow();
  hang();
  fill_pools();
  exceed_caps();
  for (const auto& [name, topic] : topics::all) made.insert(text("topics::{}: {}", name, topic));

  const std::string frozen = read_file(FIXTURES_DIR "/topics.txt", MiB).value_or("(no list)");
  EXPECT_THAT(made, testing::UnorderedElementsAreArray(split(trim(frozen), '\n')));
  for (const RuleInfo& info : all_rules) {
    EXPECT_TRUE(info.rule == Rule::budget || contains(frozen, text("{}:", info.name)))
        << "make a finding of " << info.name;
  }
}

}  // namespace
}  // namespace cudawatch::test
