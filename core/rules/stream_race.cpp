#include "core/rules/stream_race.h"

#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

using Access = Use::Access;

// How each API spells the waits.
struct Waits {
  std::string_view for_stream, for_copy;
};

Waits waits_for(const Work& work, const StackTable& stacks) {
  const Library framework = stacks.origin(work.launch.stack).framework;
  if (framework == Library::pytorch) return {"later_stream.wait_stream(earlier_stream)", "stream.synchronize()"};
  if (framework == Library::cupy) return {"later_stream.wait_event(earlier_stream.record())", "stream.synchronize()"};
  if (work.uses_driver_api) {
    return {"cuEventRecord(event, earlier_stream) and cuStreamWaitEvent(later_stream, event, 0)",
            "cuStreamSynchronize(stream)"};
  }
  return {"cudaEventRecord(event, earlier_stream) and cudaStreamWaitEvent(later_stream, event)",
          "cudaStreamSynchronize(stream)"};
}

std::string name_of_work(const Work& work) {
  if (!work.name.empty()) return std::string(work.name);
  return short_name(signature_of(std::string(work.launch.kernel->symbol)).name);
}

std::string stream_of(const Work& work) {
  return work.is_in_default_stream ? "the default stream" : text("stream {}", work.stream_number);
}

std::string_view verb_of(const Use& use) {
  if (use.access == Access::given) return use.is_seen_to_write() ? "writes" : "uses";
  return use.access == Access::reads ? "reads" : use.access == Access::writes ? "writes" : "frees";
}

std::string_view label_of(const Work& work) { return work.name.empty() ? "launched" : "called"; }

Finding about_use(const Use& use, std::string_view topic) {
  const Work& work = *use.work;
  Finding finding = about_work(Rule::stream_race, work.name, work.launch);
  finding.topic = topic;
  finding.details.update({{"later", name_of_work(work)}, {"buffer_bytes", use.buffer.bytes}});
  return finding;
}

std::string_view noun_of(const Buffer& buffer) {
  return buffer.kind == Kind::tensor ? item_of(buffer.owner) : "buffer";
}

// Which bytes, where that is not all of them.
void note_extent(Finding& finding, const Use& use) {
  const bool is_seen = use.is_seen_to_write();
  if (use.buffer.bytes == 0 || use.buffer.kind == Kind::tensor || use.access == Access::frees ||
      (use.access == Access::given && !is_seen))
    return;
  finding.notes.push_back(text("{} {} bytes {} to {}", name_of_work(*use.work), is_seen ? "changed" : verb_of(use),
                               (is_seen ? use.change->begin : use.bytes.begin) - use.buffer.address,
                               (is_seen ? use.change->end : use.bytes.end()) - 1 - use.buffer.address));
}

Finding reuse_by_pool(const Use& earlier, const Use& later, const StackTable& stacks) {
  const std::string_view item = noun_of(earlier.buffer);
  Finding finding = about_use(later, "reuse");
  finding.message = text("{} on {} {} the memory of a freed {}, which {} on {} still {}", name_of_work(*later.work),
                         stream_of(*later.work), verb_of(later), item, name_of_work(*earlier.work),
                         stream_of(*earlier.work), verb_of(earlier));
  finding.hint = earlier.buffer.owner == Library::pytorch
                     ? "call tensor.record_stream(stream) on the freed tensor, with the stream that still uses it"
                     : text("keep the {} until its last use has finished, or call {} before it is freed", item,
                            waits_for(*later.work, stacks).for_stream);
  return finding;
}

}  // namespace

Finding stream_race(const Use& earlier, const Use& later, Conflict conflict, const StackTable& stacks) {
  const bool is_reuse = earlier.tensor_birth != 0 && later.tensor_birth > earlier.tensor_birth;
  const Buffer& buffer = earlier.buffer.bytes != 0 ? earlier.buffer : later.buffer;
  const std::string first = name_of_work(*earlier.work), second = name_of_work(*later.work);
  Finding finding =
      is_reuse ? reuse_by_pool(earlier, later, stacks) : about_use(later, later.access == Access::frees ? "free" : "");
  if (!is_reuse) {
    finding.message = text("{} on {} {} {} that {} on {} {}, with no wait between them", second, stream_of(*later.work),
                           verb_of(later), buffer.bytes != 0 ? buffer_text(buffer) : "memory", first,
                           stream_of(*earlier.work), verb_of(earlier));
    finding.hint = text("before {}, call {}", second, waits_for(*later.work, stacks).for_stream);
    note_extent(finding, earlier);
    note_extent(finding, later);
  }
  finding.details["earlier"] = first;
  finding.related.push_back({text("{} was {}", first, label_of(*earlier.work)), earlier.work->launch.stack});
  if (buffer.bytes != 0)
    finding.related.push_back(allocation_of(buffer, text("the {}{}", is_reuse ? "freed " : "", noun_of(buffer))));

  if (earlier.is_seen_to_write() && later.is_seen_to_write())
    finding.notes.emplace_back("if both write only with atomic operations, this is safe and can be suppressed");
  if (conflict != Conflict::certain) {
    finding.severity = Severity::warning;
    finding.certain = false;
    finding.notes.emplace_back("that they touch the same bytes is presumed: each may keep to its own part");
  }
  return finding;
}

Finding source_changed(const Use& copy, StackId noticed, const StackTable& stacks) {
  Finding finding = about_use(copy, "pinned source");
  finding.message = text("the host changed {} while {} on {} may still have been reading it", buffer_text(copy.buffer),
                         name_of_work(*copy.work), stream_of(*copy.work));
  finding.related.push_back({"it had changed, with no wait for the copy, by the call", noticed});
  finding.related.push_back(allocation_of(copy.buffer, "the buffer"));
  finding.hint =
      text("call {} between the copy and the next write to its source, or give each copy a buffer of its own",
           waits_for(*copy.work, stacks).for_copy);
  return finding;
}

}  // namespace cudawatch::rules
