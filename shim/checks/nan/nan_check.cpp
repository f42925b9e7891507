#include "shim/checks/nan/nan_check.h"
#include "core/rules/non_finite.h"
#include "core/topics.h"
#include "shim/checks/probe/whereabouts.h"

#include <algorithm>

namespace cudawatch {
namespace {

using Role = Target::Role;

static_assert(Probes<NanCheck>::slots == scan::slots);

constexpr SkipReason unchecked(std::string_view topic, std::string_view what, std::string_view hint = {}) {
  return {topic, "launch", "launches", what, hint};
}

constexpr SkipReason no_signature =
    unchecked(topics::nan_signature, "had buffers that --check-nan could not check: no signature gives their types",
              "name the arguments' types, as in --nan-types KERNEL=f32,-,f64");
constexpr SkipReason untyped = unchecked(
    topics::nan_types, "had buffers that --check-nan could not check: they were passed as or in a struct, or as void*",
    "--nan-types KERNEL=TYPE,... gives a type to all the pointers in an argument");
constexpr SkipReason out_of_reach =
    unchecked(topics::nan_reach,
              "had buffers that --check-nan could not check: on the host, in another context, "
              "in no allocation that was seen, or past the first 16");
constexpr SkipReason in_graph =
    unchecked(topics::nan_graph, "of a graph went unchecked by --check-nan", "run without graphs");
constexpr SkipReason behind =
    unchecked(topics::nan_behind, "went unchecked by --check-nan, because the device was too far behind");
constexpr SkipReason after_finding =
    unchecked(topics::nan_stopped, "went unchecked by --check-nan after its first finding, since NaNs spread",
              "if that kernel is right, leave it out with --nan-kernels '!NAME'");
constexpr SkipReason passed_on = unchecked(
    topics::nan_passed_on, "went unblamed by --check-nan, for adding NaNs while given some after an earlier finding");
constexpr SkipReason replaced =
    unchecked(topics::nan_replaced, "went unblamed by --check-nan, for computing NaNs where the buffer had held others",
              "if the buffer was uninitialised, add --poison, which tells the two apart");

// A kernel may be given a pointer that it never follows, so ours must make sure for itself.
bool is_in_reach(const Target& target, const LiveContext& context) {
  const Kind kind = target.buffer.kind;
  // What merely looks like a pointer may belong to a stream that is about to unmap it.
  if (is_on_host(kind) || (target.role == Role::guess && (kind == Kind::pooled || kind == Kind::virtual_memory)))
    return false;
  return whereabouts_of(target.begin).is_in_reach_of(context);
}

uint64_t repeated(uint64_t bits, uint32_t element_bytes) {
  for (uint32_t width = 8 * element_bytes; width < 64; width *= 2) bits |= bits << width;
  return bits;
}

scan::Range range_of(const Target& target, uint32_t first_block) {
  const ElementFormat format = format_of(target.element);
  const uint64_t exponent = format.exponent_mask;
  const uint64_t span = target.end - target.begin + target.begin % scan::vector_bytes;
  return {.begin = target.begin,
          .end = target.end,
          .exponents = repeated(exponent, format.bytes),
          .carries = repeated(exponent & -exponent, format.bytes),
          .computed_nan = target.element == Element::f64 ? 0xfff8000000000000 : exponent | (exponent - 1),
          .element_bytes = format.bytes,
          .end_block = first_block + static_cast<uint32_t>((span - 1) / scan::bytes_per_block + 1)};
}

}  // namespace

bool NanCheck::has_stopped() const {
  const Options& options = probing_.options;
  return verdicts_ > 0 && options.suppressions.empty() && options.baseline.empty();
}

NanCheck::KnownKernel& NanCheck::known(const Kernel& kernel) {
  return kernels_.lock()->try_emplace(&kernel, kernel, probing_.options).first->second;
}

std::shared_ptr<Probes<NanCheck>> NanCheck::probes_in(LiveContext& context) {
  if (has_stopped() || breaker_.has_tripped()) return nullptr;
  auto probes = probes_.at(context, *this);
  const RelaxedCapture relaxed;
  return breaker_.passes(probes->kernel.load(), "loading its kernel") ? probes : nullptr;
}

Targets NanCheck::choose(const Launch& launch, const KernelTypes& types, const LiveContext& context) {
  Targets targets = targets_of(launch, types, probing_.model.memory);
  if (targets.has_untyped) probing_.skipped.count(types.has_signature ? untyped : no_signature, types.name);
  std::vector<Target> kept;
  for (const Target& target : targets.list) {
    if (kept.size() < scan::max_ranges && is_in_reach(target, context)) {
      kept.push_back(target);
    } else {
      targets.given_infinity = true;
      if (target.role == Role::output) targets.lost_output = true;
    }
  }
  if (targets.lost_output) probing_.skipped.count(out_of_reach, types.name);
  if (!kept.empty() && kept.front().role != Role::output) kept.clear();
  targets.list = std::move(kept);
  return targets;
}

// Declines if another thread has freed a target meanwhile.
std::optional<CUresult> NanCheck::read(const ProbeKernel& kernel, const Probe& probe, CUdeviceptr reading,
                                       bool outputs_only) {
  const Memory& memory = probing_.model.memory;
  const std::shared_lock lock(probing_.reading);
  scan::Job job{reading, probe.slot};
  uint32_t blocks = 0;
  for (const Target& target : probe.subject.targets.list) {
    if (outputs_only && target.role != Role::output) break;
    if (memory.frees() != probe.subject.frees) {
      const std::optional<Buffer> now = memory.live_at(target.begin);
      if (!now || now->end() != target.buffer.end()) return std::nullopt;
    }
    job.ranges[job.count] = range_of(target, blocks);
    blocks = job.ranges[job.count++].end_block;
  }
  return kernel.launch(probe.stream, blocks, scan::threads, &job);
}

// Loading can wait for the device, which is likeliest to be idle now.
void NanCheck::after(Call& call, const event::Allocate& allocate) {
  if (!call.succeeded() || !allocate.is_tracked || !is_on_device(allocate.kind) || allocate.is_handle) return;
  if (LiveContext* context = allocate.stream ? allocate.context : call.context()) probes_in(*context);
}

void NanCheck::before(Call&, const event::Free& free) {
  if (free.is_tracked && free.releaser == Releaser::device_free) probing_.wait_for_readers();
}

void NanCheck::before(Call& call, const event::Submit& submit) {
  if (!submit.is_in_order) return;
  LiveContext& context = *submit.place->context;
  const Launch& launch = submit.work->launch;
  if (const auto earlier = probes_.find(context.serial)) earlier->tidy(call.thread);
  if (launch.kernel == nullptr || submit.has_typed_tensors) return;
  const KernelTypes& types = known(*launch.kernel).types;
  if (!types.chosen) return;
  if (has_stopped()) return probing_.skipped.count(after_finding);
  Subject subject{.frees = probing_.model.memory.frees(), .verdicts = verdicts_};
  subject.targets = choose(launch, types, context);
  const auto probes = subject.targets.list.empty() ? nullptr : probes_in(context);
  if (!probes) return;
  const auto result =
      probes->begin(call.thread, {std::move(subject), launch, submit.stream},
                    [&](const Probe& probe, CUdeviceptr to) { return read(probes->kernel, probe, to, false); });
  if (result) {
    breaker_.passes(*result, "launching its kernel");
  } else if (!context.faulted) {
    probing_.skipped.count(behind, types.name);
  }
}

void NanCheck::after(Call& call, const event::Submit& submit) {
  if (!submit.is_in_order || !call.succeeded()) return;
  const LiveContext& context = *submit.place->context;
  const Launch& launch = submit.work->launch;
  if (const Graph* graph = submit.work->graph.get()) {
    if (!has_stopped() && !graph->nodes.empty() && graph->own_kernels.empty()) probing_.skipped.count(in_graph);
    return;
  }
  const uint64_t number = ++known(*launch.kernel).launches;
  const auto probes = probes_.find(context.serial);
  if (!probes) return;
  const CUresult result = probes->end(call.thread, [&](Probe& probe, CUdeviceptr to) {
    probe.subject.launch_number = number;
    return read(probes->kernel, probe, to, true);
  });
  breaker_.passes(result, "launching its kernel");
}

// Having found the same memory clean, such a launch began before the change, and so overlapped the blamed one.
bool NanCheck::Blamed::overlaps(const Probe& probe, const NanVerdict& other) const {
  return verdict && other.was_clean && probe.stream != stream && verdict->target.begin < other.target.end &&
         other.target.begin < verdict->target.end;
}

void NanCheck::judge(const Probe& probe, const Reading& before, const Reading& after) {
  const Subject& subject = probe.subject;
  const auto verdict =
      nan_verdict(probe.launch, subject.launch_number, subject.targets, before, after, probing_.model.memory);
  const auto count = [&](const SkipReason& reason) {
    probing_.skipped.count(reason, known(*probe.launch.kernel).types.name);
  };
  FindingLog& findings = probing_.model.findings;
  const auto blamed = blamed_.lock();
  if (verdict && subject.verdicts < verdicts_ && blamed->overlaps(probe, *verdict)) {
    ContestedFinding& contested = blamed->contested;
    if (!contested.add_candidate(probe.launch)) return;
    findings.revise(contested.handle,
                    rules::non_finite_among(contested.launches, blamed->verdict->found, probing_.rerun));
  } else if (has_stopped()) {
    probing_.skipped.count(after_finding);
  } else if (!verdict) {
    if (replaced_nans(subject.targets, before, after)) count(replaced);
  } else if (verdicts_ > 0 && verdict->may_pass_on) {
    count(passed_on);
  } else {
    *blamed = {verdict, ContestedFinding::report(findings, verdict->finding, probe.launch, probe.is_contested),
               probe.stream};
    ++verdicts_;
  }
}

void NanCheck::after(Call&, const event::Synchronize& wait) {
  if (const auto probes = wait.waited_in ? probes_.find(*wait.waited_in) : nullptr) probes->collect();
}

void NanCheck::on(const event::Exiting& exiting) {
  const LiveContext& context = exiting.context;
  const auto probes = probes_.find(context.serial);
  if (!probes) return;
  for (size_t left = probes->drain(); left > 0 && !has_stopped() && !context.faulted; --left)
    probing_.skipped.count(behind);
}

void NanCheck::on(const event::ContextClosing& closing) {
  const LiveContext& context = closing.context;
  const auto probes = probes_.find(context.serial);
  if (!probes) return;
  if (!closing.already_gone) {
    driver.cuCtxSynchronize();
    probes->kernel.unload();
  }
  probes->collect();
  probes_.remove(context.serial);
}

}  // namespace cudawatch
