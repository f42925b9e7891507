#include "core/rules/use_after_free.h"

#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

// One past the end of a live buffer may be the start of its freed neighbour. A second pointer of the same type into
// the live one makes the two look like a begin and an end.
bool may_be_end_pointer(const Launch& launch, const FreedPointer& freed, const std::vector<std::string>& types,
                        const Memory& memory) {
  const std::optional<Buffer> before = memory.live_at(freed.pointer - 1);
  if (!before || before->end() != freed.pointer) return false;
  bool paired = false;
  for_each_word(launch, [&](size_t index, bool, uint64_t word) {
    const bool same_type = types.size() != launch.kernel->parameters.size() || types[index] == types[freed.index];
    paired = paired || (same_type && before->contains(word));
  });
  return paired;
}

}  // namespace

std::optional<Finding> launch_after_free(const Launch& launch, const FreedPointer& freed,
                                         std::optional<StackId> graph_stack, const Memory& memory,
                                         const StackTable& stacks) {
  // Eight bytes may as well be a small struct or a number, and only a signature can tell.
  const std::vector<std::string> types = signature_of(std::string(launch.kernel->symbol)).parameters;
  const bool is_typed = types.size() == launch.kernel->parameters.size();
  const bool is_pointer = freed.whole_argument && (!is_typed || types[freed.index].ends_with('*'));
  // In libraries' structs, padding and spare fields hold whatever was on the stack. Generated kernels, such as
  // Triton's and CuPy's, have no signature and no structs.
  const Library owner = stacks.origin(launch.stack).owner;
  const bool may_be_generated =
      !launch.kernel->symbol.starts_with("_Z") && (is_framework(owner) || owner == Library::triton);
  if (owner != Library::program && !(is_pointer && (is_typed || may_be_generated))) return std::nullopt;

  Finding finding = about_launch(Rule::use_after_free, launch);
  finding.topic = text("argument {}", freed.index + 1);
  finding.message =
      text("{}{} was given {}, {} {}", short_name(finding.kernel), graph_stack ? ", in a graph being replayed," : "",
           freed_buffer_text(freed.buffer), freed.whole_argument ? "as" : "inside the struct that is", finding.topic);
  finding.hint = after_free_hint(freed.buffer);
  finding.details.update({{"argument", freed.index + 1}, {"buffer_bytes", freed.buffer.bytes}});
  if (graph_stack) {
    finding.related.push_back({"the kernel was put in the graph", launch.stack});
    finding.stack = *graph_stack;
    finding.scope_id.reset();
    finding.stack_label = "the graph was launched";
    finding.label_has_shape = false;
    finding.hint = "keep the buffer while the graph is used, since a graph keeps the pointers that it was built with";
  }
  add_history(finding, freed.buffer);

  const auto doubt = [&](Severity severity, const char* why) {
    finding.severity = std::min(finding.severity, severity);
    finding.certain = false;
    finding.notes.emplace_back(why);
  };
  if (!is_pointer)
    doubt(Severity::warning,
          freed.whole_argument ? "that argument is not declared a pointer" : "the kernel may not use that field");
  if (freed.other_stream)
    doubt(Severity::warning, "it was freed in order on another stream, which may not have got that far");
  if (may_be_end_pointer(launch, freed, types, memory)) {
    doubt(Severity::note,
          "the address is also the end of a live buffer that the kernel was given, so it may be an end pointer");
  }
  return finding;
}

Finding replay_after_free(const Graph::Node& node, const Graph::TensorUse& use, size_t others, StackId graph_stack) {
  const Buffer& tensor = use.tensor->buffer;
  const std::string_view item = item_of(tensor.owner);
  Finding finding = about_launch(Rule::use_after_free, node.launch);
  finding.severity = Severity::warning;
  finding.certain = false;
  finding.topic = "tensor in a graph";
  finding.message =
      text("a graph replays {} on {} that was freed after its capture, and whose memory may now be another's",
           short_name(finding.kernel), buffer_text(tensor));
  finding.stack = graph_stack;
  finding.scope_id.reset();
  finding.stack_label = "the graph was launched";
  finding.label_has_shape = false;
  finding.related.push_back({"the kernel was put in the graph", node.launch.stack});
  if (const StackId freed = use.tensor->freed_at; freed != StackId::none)
    finding.related.push_back({text("the {} was freed", item), freed});
  add_history(finding, tensor, text("the {}", item));
  finding.notes.push_back(
      use.whole_argument ? text("it is argument {}", use.argument + 1)
                         : text("it is inside the struct that is argument {}, and the kernel may not use that field",
                                use.argument + 1));
  if (others > 0)
    finding.notes.push_back(text("the graph also uses {} that were freed", count_text(others, text("more {}", item))));
  finding.hint =
      text("keep the {} and copy new data into it, since a graph keeps the addresses that it was captured with", item);
  finding.details.update({{"argument", use.argument + 1}, {"buffer_bytes", tensor.bytes}});
  return finding;
}

}  // namespace cudawatch::rules
