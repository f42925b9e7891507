#include "core/rules/evidence.h"

#include <algorithm>
#include <utility>
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

using Points = Argument::Points;

constexpr size_t listed_arguments = 12;
constexpr int null_weight = 3;
constexpr uint64_t page_bytes = 2 * MiB;

class EvidenceCollector {
 public:
  EvidenceCollector(const Launch& launch, const std::vector<Argument>& arguments, const StackTable& stacks, int code,
                    bool is_guarded)
      : launch_(launch), arguments_(arguments), stacks_(stacks), code_(code), is_guarded_(is_guarded) {}

  void consider(const Argument& argument) {
    describe(argument);
    const bool could_be_any = !is_fatal(code_) || code_ == launch_failed;
    // A wild address may happen to fall in the window of shared or local memory.
    if (could_be_any || code_ == illegal_address || code_ == wrong_address_space) check_reach(argument);
    if ((could_be_any || code_ == misaligned_address) && argument.misaligned) {
      clue(4,
           text("argument {} is misaligned: {} needs a multiple of {}", argument.number, argument.type,
                argument.element_bytes),
           "keep offsets a multiple of the element's size");
      if (code_ == misaligned_address) add_allocation(argument);
    }
  }

  Evidence evidence;

 private:
  void check_reach(const Argument& argument) {
    const size_t n = argument.number;
    if (argument.points == Points::freed) {
      clue(5, text("argument {} points into a buffer that had been freed", n), after_free_hint(argument.buffer));
      evidence.related.push_back({text("argument {} was freed", n), argument.buffer.release.stack});
    } else if (is_a_librarys_kernel()) {
      // Its arguments include unused pointers, and those of factors that were read on the host.
    } else if (argument.points == Points::host) {
      clue(4, text("argument {} is plain host memory, which most GPUs cannot reach", n),
           "pass memory from cudaMalloc, cudaMallocManaged or cudaMallocHost");
    } else if (argument.points == Points::null) {
      evidence.has_null = true;
      clue(null_weight, text("argument {} is null", n), "check the call that should have set the null argument");
    }
    if (argument.points != Points::live && argument.points != Points::freed) return;
    add_allocation(argument);
    if (size_is_known(argument)) check_index_width(argument);
    // What runs past a framework's block runs past the tensor too, and under --guard the two are the same.
    if (argument.buffer.kind != Kind::virtual_memory) check_last_block(argument);
  }

  bool is_a_librarys_kernel() const {
    const Library owner = stacks_.origin(launch_.stack).owner;
    return is_nvidia_library(owner) || (owner == Library::pytorch && launch_.kernel->symbol.starts_with("_Z"));
  }

  void add_allocation(const Argument& argument) {
    if (argument.buffer.bytes == 0 || argument.number > listed_arguments) return;
    evidence.related.push_back(allocation_of(argument.buffer, text("argument {}", argument.number)));
  }

  // A framework's block holds many tensors, and a mapping may have neighbours.
  static bool size_is_known(const Argument& argument) {
    const Buffer& buffer = argument.buffer;
    return buffer.kind == Kind::tensor || (buffer.kind != Kind::virtual_memory && !is_framework(buffer.owner));
  }

  std::string target_of(const Argument& argument) const {
    switch (argument.points) {
      case Points::nowhere:
        return {};
      case Points::null:
        return "null";
      case Points::host:
        return is_a_librarys_kernel() ? "" : "plain host memory";
      case Points::unknown:
        return "in no allocation that was seen";
      case Points::live:
      case Points::freed:
        break;
    }
    const uint64_t offset = argument.pointer - argument.buffer.address;
    std::string target = offset == 0 ? "" : text("{} bytes into ", offset);
    target += buffer_text(argument.buffer);
    if (argument.buffer.bytes >= KiB) target += text(" ({} bytes)", argument.buffer.bytes);
    if (argument.points == Points::freed) return target + ", freed";
    const Library owner = argument.buffer.owner;
    return is_framework(owner) && argument.buffer.kind != Kind::tensor ? text("{}, held by {}", target, name_of(owner))
                                                                       : target;
  }

  void describe(const Argument& argument) {
    const std::string target = target_of(argument);
    const std::string type = short_name(argument.type);
    Json entry{{"number", argument.number}, {"type", type}, {"value", argument.value}};
    if (!target.empty()) entry["points_to"] = target;
    if (argument.buffer.bytes != 0) entry["buffer_bytes"] = argument.buffer.bytes;
    evidence.arguments.push_back(entry);
    if (argument.number > listed_arguments) return;
    evidence.lines.push_back(text("argument {}: {}{}{}", argument.number, type.empty() ? "" : type + " = ",
                                  argument.value, target.empty() ? "" : ", " + target));
  }

  void check_index_width(const Argument& argument) {
    const uint64_t elements = argument.bytes_to_end() / std::max(argument.element_bytes, 1U);
    if (elements <= uint64_t{1} << 31) return;
    clue(2,
         text("argument {} holds {} {}, enough to overflow a 32-bit index, which ends at {}", argument.number, elements,
              argument.element_bytes != 0 ? "elements" : "bytes", INT32_MAX),
         "if the kernel indexes with a 32-bit int, use size_t, and widen before multiplying");
  }

  void check_last_block(const Argument& argument) {
    const uint64_t per_block = launch_.shape.block.volume();
    const uint64_t threads = launch_.shape.grid.volume() * per_block;
    const Dim3& grid = launch_.shape.grid;
    // In a grid of several axes, a whole edge of blocks can hang over.
    const auto inner = [](uint32_t blocks) { return std::max(blocks - 1, 1U); };
    const uint64_t inner_blocks = grid.volume() == 1 ? 0 : Dim3{inner(grid.x), inner(grid.y), inner(grid.z)}.volume();
    for (const uint32_t size : {1U, 2U, 4U, 8U, 16U}) {
      const uint64_t elements = argument.bytes_to_end() / size;
      if ((argument.element_bytes != 0 && size != argument.element_bytes) || argument.bytes_to_end() % size != 0 ||
          elements >= threads || elements <= inner_blocks * per_block) {
        continue;
      }
      const uint64_t reach = argument.pointer + threads * size;
      if (!evidence.edge_clue.empty() || !(is_guarded_ || round_up(argument.buffer.end(), page_bytes) < reach)) return;
      const auto count = std::ranges::find(arguments_, std::to_string(elements), &Argument::value);
      const bool is_told = count != arguments_.end();
      evidence.edge_clue = text(
          "the launch has {} threads, and argument {} has room for {} elements of {}: at one element a thread, the "
          "last block runs {} past its end{}",
          threads, argument.number, elements, count_text(size, "byte"), threads - elements,
          is_told ? text(", unless it stops at argument {}", count->number) : "");
      evidence.edge_hint =
          is_told ? text("see that every index, computed or read, is checked against argument {}", count->number)
                  : "return early from threads whose index is past the end: if (i >= n) return;";
      return;
    }
  }

  void clue(int weight, std::string sentence, std::string_view hint) {
    evidence.clues.push_back(std::move(sentence));
    if (weight <= evidence.weight) return;
    evidence.weight = weight;
    evidence.hint = hint;
    evidence.null_is_strongest = weight == null_weight;
  }

  const Launch& launch_;
  const std::vector<Argument>& arguments_;
  const StackTable& stacks_;
  const int code_;
  const bool is_guarded_;
};

}  // namespace

Evidence gather_evidence(const Launch& launch, const std::vector<Argument>& arguments, const StackTable& stacks,
                         int code, bool is_guarded) {
  EvidenceCollector collector(launch, arguments, stacks, code, is_guarded);
  for (const Argument& argument : arguments) collector.consider(argument);
  collector.evidence.lines.insert(
      collector.evidence.lines.begin(),
      count_text(launch.shape.grid.volume() * launch.shape.block.volume(), "thread") + " in all");
  return std::move(collector.evidence);
}

void Evidence::accept_edge_clue() {
  if (edge_clue.empty()) return;
  clues.push_back(std::exchange(edge_clue, {}));
  if (weight == 0) hint = edge_hint;
  weight = std::max(weight, 1);
}

void add_evidence(Finding& finding, const Evidence& evidence) {
  finding.notes.insert(finding.notes.end(), evidence.lines.begin(), evidence.lines.end());
  finding.notes.insert(finding.notes.end(), evidence.clues.begin(), evidence.clues.end());
  finding.related.insert(finding.related.end(), evidence.related.begin(), evidence.related.end());
  finding.details["arguments"] = evidence.arguments;
  finding.details["clues"] = evidence.clues;
}

}  // namespace cudawatch::rules
