#include "core/journal/reader.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/file.h"
#include "core/journal/finding_codec.h"
#include "core/journal/format.h"
#include "core/process.h"

namespace cudawatch {
namespace {

void require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(what);
}

template <class T>
T read_as(std::string_view bytes) {
  require(bytes.size() == sizeof(T), "a record has the wrong size");
  T value;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  return value;
}

std::pair<std::string, std::string> split_at_zero(std::string_view tail) {
  const size_t zero = tail.find('\0');
  require(zero != std::string_view::npos, "a record lacks a field");
  return {std::string(tail.substr(0, zero)), std::string(tail.substr(zero + 1))};
}

template <class Id, class Items>
bool names_one_of(Id id, const Items& items) {
  return index_of(id) < items.size();
}

template <class Id, class Items>
bool is_none_or_in(Id id, const Items& items) {
  return id == Id::none || names_one_of(id, items);
}

class Reader {
 public:
  explicit Reader(Snapshot& snapshot) : into_(snapshot) {}

  void read(RecordType type, std::string_view fixed, std::string_view tail) {
    switch (type) {
      case RecordType::process:
        into_.process = decode_process(from_text(tail));
        return;
      case RecordType::module: {
        auto [build_id, path] = split_at_zero(tail);
        return into_.modules.push_back({path, build_id});
      }
      case RecordType::host_frame:
        return read_host_frame(read_as<HostFrameRecord>(fixed), tail);
      case RecordType::stack:
        return read_stack(tail);
      case RecordType::context:
        return read_context(read_as<ContextRecord>(fixed));
      case RecordType::site:
        return read_site(read_as<SiteRecord>(fixed));
      case RecordType::allocations:
        for (const AllocationRecord& slot : read_as<AllocationSlab>(fixed).slots) {
          if (slot.site != SiteId::none) into_.allocations.push_back(slot);
        }
        return;
      case RecordType::kernel:
        into_.kernels.push_back({read_as<KernelRecord>(fixed), std::string(tail)});
        return require(names_one_of(into_.kernels.back().record.context, into_.contexts), "a kernel has no context");
      case RecordType::configuration:
        return read_configuration(read_as<ConfigurationRecord>(fixed));
      case RecordType::timeline:
        return read_timeline(read_as<TimelineRecord>(fixed));
      case RecordType::block_map:
        return read_block_map(read_as<BlockMapRecord>(fixed));
      case RecordType::finding:
        states_.push_back(read_as<FindingState>(fixed));
        require(states_.back().severity <= Severity::error, "a finding has no severity");
        return into_.findings.push_back(read_finding(tail));
      case RecordType::revision:
        into_.findings.at(read_as<RevisionRecord>(fixed).finding) = read_finding(tail);
        return;
    }
    require(false, "a record has an unknown type");
  }

  void finish() {
    for (size_t i = 0; i < states_.size(); ++i) {
      into_.findings[i].count = states_[i].count;
      into_.findings[i].later_errors = states_[i].later_errors;
      into_.findings[i].severity = states_[i].severity;
    }
    std::erase_if(into_.findings, [](const Finding& finding) { return finding.count == 0; });
    // Slots are reused, so in a cut or changing file they may name a site that comes later.
    std::erase_if(into_.allocations, [&](const AllocationRecord& a) { return !names_one_of(a.site, into_.sites); });
    for (ContextSnapshot& context : into_.contexts) {
      for (BlockMap& map : context.block_maps) {
        for (BlockCell& cell : map.cells) {
          if (!is_none_or_in(cell.site, into_.sites)) cell.site = SiteId::none;
        }
      }
    }
  }

 private:
  void read_host_frame(const HostFrameRecord& record, std::string_view tail) {
    require(record.language <= Language::java, "a frame has an unknown language");
    auto [function, file] = split_at_zero(tail);
    into_.host_frames.push_back({record.language, function, file, record.line});
  }

  void read_stack(std::string_view tail) {
    Stack& stack = into_.stacks.emplace_back();
    for (; !tail.empty(); tail.remove_prefix(sizeof(uint64_t))) {
      const Frame frame = unpack(read_as<uint64_t>(tail.substr(0, sizeof(uint64_t))));
      require(is_none_or_in(frame.module, into_.modules) && is_none_or_in(frame.host, into_.host_frames),
              "a stack names an unknown frame");
      stack.push_back(frame);
    }
  }

  void read_context(const ContextRecord& record) {
    require(record.state <= ContextState::faulted && record.device_name.back() == 0, "a context is malformed");
    into_.contexts.push_back({.record = record});
  }

  void read_site(const SiteRecord& site) {
    require(names_one_of(site.context, into_.contexts) && is_none_or_in(site.stack, into_.stacks) &&
                site.kind <= Kind::context && static_cast<size_t>(site.owner) < owner_slots,
            "a call site is malformed");
    into_.sites.push_back(site);
  }

  void read_configuration(const ConfigurationRecord& record) {
    require(names_one_of(record.kernel, into_.kernels) && is_none_or_in(record.first_stack, into_.stacks) &&
                record.shape.style <= LaunchStyle::graph,
            "a launch configuration is malformed");
    into_.configurations.push_back(record);
  }

  void read_timeline(const TimelineRecord& record) {
    require(names_one_of(record.context, into_.contexts) && record.count <= record.samples.size(),
            "a timeline is malformed");
    std::vector<Sample>& timeline = into_.contexts[index_of(record.context)].timeline;
    timeline.assign(record.samples.begin(), record.samples.begin() + record.count);
    // A kill can land while the samples are being thinned.
    std::stable_sort(timeline.begin(), timeline.end(),
                     [](const Sample& a, const Sample& b) { return a.time_ns < b.time_ns; });
  }

  void read_block_map(const BlockMapRecord& record) {
    require(names_one_of(record.context, into_.contexts) && record.moment <= Moment::failure &&
                record.count <= record.cells.size(),
            "a block map is malformed");
    into_.contexts[index_of(record.context)].block_maps.push_back(
        {record.moment, record.time_ns, {record.cells.begin(), record.cells.begin() + record.count}});
  }

  Finding read_finding(std::string_view tail) const {
    Finding finding = decode_finding(from_text(tail));
    bool known = is_none_or_in(finding.stack, into_.stacks) && is_none_or_in(finding.context, into_.contexts);
    for (const RelatedStack& related : finding.related) known = known && is_none_or_in(related.stack, into_.stacks);
    require(known, "a finding names an unknown stack or context");
    return finding;
  }

  Snapshot& into_;
  std::vector<FindingState> states_;
};

JournalHeader read_header(std::string_view bytes) {
  const std::string_view magic(journal_magic.data(), journal_magic.size());
  if (bytes.empty()) throw JournalError("empty: its process had no room to write it, or it was truncated");
  if (!magic.starts_with(bytes.substr(0, magic.size()))) throw JournalError("not a cudawatch journal");
  if (bytes.size() < sizeof(JournalHeader)) throw JournalError("truncated inside its header, so nothing is intact");
  const auto header = read_as<JournalHeader>(bytes.substr(0, sizeof(JournalHeader)));
  if (header.version > journal_version) {
    throw JournalError(text("written by a newer cudawatch: its format is version {}, and this one reads up to {}",
                            header.version, journal_version));
  }
  if (header.version == 0 || header.reserved != 0 || header.used < sizeof header || header.used > max_journal_bytes) {
    throw JournalError("corrupt: its header is malformed");
  }
  if (header.seal != 0 && header.seal != seal_of(bytes.substr(0, header.used)) && bytes.size() >= header.used) {
    throw JournalError("corrupt: its checksum does not match");
  }
  return header;
}

void read_records(std::string_view bytes, uint64_t used, Snapshot& snapshot) {
  Reader reader(snapshot);
  uint64_t at = sizeof(JournalHeader);
  try {
    while (at < used) {
      require(at + sizeof(RecordHeader) <= used, "a record runs past the end");
      if (at + sizeof(RecordHeader) > bytes.size()) break;
      const auto record = read_as<RecordHeader>(bytes.substr(at, sizeof(RecordHeader)));
      require(at + size_of(record) <= used, "a record runs past the end");
      if (at + size_of(record) > bytes.size()) break;
      const std::string_view body = bytes.substr(at + sizeof record);
      const std::string_view tail = body.substr(record.fixed_bytes, record.tail_bytes);
      require(record.checksum == checksum_of(record, tail), "a record's checksum does not match");
      reader.read(record.type, body.substr(0, record.fixed_bytes), tail);
      at += size_of(record);
    }
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const JournalError&) {
    throw;
  } catch (const std::exception& error) {
    throw JournalError(text("corrupt at byte {}: {}", at, printable(error.what())));
  }
  reader.finish();
}

void read_ending(const JournalHeader& header, Snapshot& snapshot) {
  const ProcessInfo& process = snapshot.process;
  snapshot.exit_status = header.exit_status;
  snapshot.duration_ns = header.last_activity_ns;
  if ((header.flags & exited) != 0) {
    snapshot.ending = Ending::exited;
  } else if (!process.identity.empty() && process.identity == process_identity(process.pid)) {
    snapshot.ending = Ending::running;
    const uint64_t now = unix_time_ns();
    snapshot.duration_ns = std::max(snapshot.duration_ns, now - std::min(now, process.started_unix_ns));
  }
}

}  // namespace

Snapshot parse_journal(std::string_view bytes) {
  const JournalHeader header = read_header(bytes);
  Snapshot snapshot;
  read_records(bytes, header.used, snapshot);
  read_ending(header, snapshot);
  snapshot.saw_wrappers = (header.flags & saw_wrappers) != 0;
  snapshot.saw_cupti = (header.flags & saw_cupti) != 0;
  snapshot.incomplete = bytes.size() < header.used || (header.flags & gave_up) != 0;
  if (bytes.size() < header.used) {
    Finding finding =
        make_finding(Rule::coverage,
                     text("the journal is truncated: {} of {} bytes are there, and later findings may be missing",
                          bytes.size(), header.used),
                     "the disk filled while the program ran, or the file was copied incompletely");
    finding.topic = "truncated";
    snapshot.findings.push_back(finding);
  }
  return snapshot;
}

Snapshot read_journal(const std::string& path) {
  const std::optional<std::string> bytes = read_file(path, max_journal_bytes);
  if (bytes) return parse_journal(*bytes);
  throw JournalError(errno == EFBIG ? "too large: a journal holds at most " + size_text(max_journal_bytes)
                                    : std::generic_category().message(errno));
}

}  // namespace cudawatch
