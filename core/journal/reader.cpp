#include "core/journal/reader.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include "core/file.h"
#include "core/journal/finding_codec.h"
#include "core/journal/format.h"
#include "core/journal/version_1.h"
#include "core/process.h"

namespace cudawatch {
namespace {

template <class... Records>
constexpr bool has_distinct_types(std::tuple<Records...>*) {
  std::array types{Records::type...};
  std::sort(types.begin(), types.end());
  return std::adjacent_find(types.begin(), types.end()) == types.end();
}

constexpr AllRecords* all_records = nullptr;
static_assert(has_distinct_types(all_records));

template <class Record>
void load_as(const RecordHeader& header, std::string_view fixed, std::string_view tail, Snapshot& snapshot) {
  if (header.type != Record::type) return;
  const size_t array_at = header.slot_bytes == 0 ? fixed.size() : size_t{header.slots_at} * 8;
  require(array_at <= fixed.size() && header.slot_bytes % 4 == 0, "a record's array is malformed");
  // The fields that an older writer lacked must not be filled from its array. Some records would not fit on the stack
  // of a small thread that calls exit().
  const std::unique_ptr<const Record> record(new Record(read_prefix<Record>(fixed.substr(0, array_at))));
  record->load(snapshot, {fixed.substr(array_at), header.slot_bytes, tail});
}

// A record of a type that is not listed is skipped.
template <class... Records>
void load_record(std::tuple<Records...>*, const RecordHeader& header, std::string_view fixed, std::string_view tail,
                 Snapshot& snapshot) {
  (load_as<Records>(header, fixed, tail, snapshot), ...);
}

// What is rewritten in place may, in a cut or changing file, name a record that comes later.
void drop_unknown_ids(Snapshot& snapshot) {
  const auto check = []<class Id>(Id& id, const auto& items) { id = is_in(id, items) ? id : Id::none; };
  std::erase_if(snapshot.allocations, [&](const AllocationRecord& a) { return !is_in(a.site, snapshot.sites); });
  std::erase_if(snapshot.drafts, [&](const Finding& draft) { return !has_known_ids(draft, snapshot); });
  for (ContextSnapshot& context : snapshot.contexts) {
    for (BlockMap& map : context.block_maps) {
      for (BlockCell& cell : map.cells) check(cell.site, snapshot.sites);
    }
  }
  std::erase_if(snapshot.streams,
                [&](const StreamRecord& stream) { return !is_in(stream.context, snapshot.contexts); });
  for (StreamRecord& stream : snapshot.streams) {
    check(stream.kernel, snapshot.kernels);
    check(stream.stack, snapshot.stacks);
  }
  for (ThreadRecord& thread : snapshot.threads) {
    check(thread.stack, snapshot.stacks);
    check(thread.kernel, snapshot.kernels);
  }
  for (Pause& pause : snapshot.pauses) check(pause.stack, snapshot.stacks);
}

// While the process runs, only a draft that is an error already is worth reading.
void settle_drafts(Snapshot& snapshot) {
  for (Finding& draft : std::exchange(snapshot.drafts, {})) {
    if (snapshot.ending != Ending::running || draft.severity == Severity::error)
      snapshot.findings.push_back(std::move(draft));
  }
}

JournalHeader read_header(std::string_view bytes) {
  const std::string_view magic(journal_magic.data(), journal_magic.size());
  if (bytes.empty()) throw JournalError("empty: its process had no room to write it, or it was truncated");
  if (!magic.starts_with(bytes.substr(0, magic.size()))) throw JournalError("not a cudawatch journal");
  if (bytes.size() < sizeof(JournalHeader)) throw JournalError("truncated inside its header, so nothing is intact");
  const auto header = read_prefix<JournalHeader>(bytes);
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

void read_records(std::string_view bytes, const JournalHeader& header, Snapshot& snapshot) {
  const uint64_t used = header.used;
  uint64_t at = sizeof(JournalHeader);
  try {
    while (at < used) {
      require(at + sizeof(RecordHeader) <= used, "a record runs past the end");
      if (at + sizeof(RecordHeader) > bytes.size()) break;
      const auto record = read_prefix<RecordHeader>(bytes.substr(at));
      require(at + size_of(record) <= used, "a record runs past the end");
      if (at + size_of(record) > bytes.size()) break;
      const std::string_view body = bytes.substr(at + sizeof record);
      const std::string_view tail = body.substr(record.fixed_bytes, record.tail_bytes);
      require(record.checksum == checksum_of(record, tail), "a record's checksum does not match");
      const std::string_view fixed = body.substr(0, record.fixed_bytes);
      if (header.version == 1) {
        load_record(all_records, version_1::upgrade_header(record), fixed, version_1::upgrade_tail(record.type, tail),
                    snapshot);
      } else {
        load_record(all_records, record, fixed, tail, snapshot);
      }
      at += size_of(record);
    }
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw JournalError(text("corrupt at byte {}: {}", at, printable(error.what())));
  }
  std::erase_if(snapshot.findings, [](const Finding& finding) { return finding.count == 0; });
  drop_unknown_ids(snapshot);
}

void read_ending(const JournalHeader& header, Snapshot& snapshot) {
  const ProcessInfo& process = snapshot.process;
  snapshot.exit_status = header.exit_status;
  snapshot.duration_ns = header.last_activity_ns;
  if ((header.flags & exited) != 0) {
    snapshot.ending = Ending::exited;
  } else if ((header.flags & signalled) != 0) {
    snapshot.signal = std::exchange(snapshot.exit_status, 0);
  } else if (!process.identity.empty() && process.identity == process_identity(process.pid)) {
    snapshot.ending = Ending::running;
    const uint64_t now = unix_time_ns();
    snapshot.duration_ns = std::max(snapshot.duration_ns, now - std::min(now, process.started_unix_ns));
  }
}

}  // namespace

Snapshot parse_journal(std::string_view bytes, bool runs_elsewhere) {
  const JournalHeader header = read_header(bytes);
  Snapshot snapshot;
  read_records(bytes, header, snapshot);
  read_ending(header, snapshot);
  if (runs_elsewhere && snapshot.ending == Ending::killed) snapshot.ending = Ending::running;
  settle_drafts(snapshot);
  snapshot.follows_pools = (header.flags & follows_pools) != 0;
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

Snapshot read_journal(const std::string& path, bool runs_elsewhere) {
  const std::optional<std::string> bytes = read_file(path, max_journal_bytes);
  if (bytes) return parse_journal(*bytes, runs_elsewhere);
  throw JournalError(errno == EFBIG ? "too large: a journal holds at most " + size_text(max_journal_bytes)
                                    : std::generic_category().message(errno));
}

}  // namespace cudawatch
