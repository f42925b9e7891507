#pragma once
// A journal as a list of records, which can be changed freely and put together again with the right checksums.
#include <string>
#include <vector>

#include "core/journal/format.h"

namespace cudawatch::test {

struct RawRecord {
  RecordHeader header;  // its sizes and checksum are worked out again
  std::string fixed;
  std::string tail;
};

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Record>
RawRecord raw(const Record& record, std::string tail = {}) {
  return {header_of<Record>(), bytes_of(record).substr(0, header_of<Record>().fixed_bytes), std::move(tail)};
}

struct RawJournal {
  JournalHeader header;
  std::vector<RawRecord> records;

  // Takes the records that are whole.
  static RawJournal from(std::string_view bytes) {
    if (bytes.size() < sizeof(JournalHeader)) return {};
    RawJournal journal{read_prefix<JournalHeader>(bytes)};
    bytes.remove_prefix(sizeof(JournalHeader));
    while (bytes.size() >= sizeof(RecordHeader)) {
      const auto record = read_prefix<RecordHeader>(bytes);
      if (size_of(record) > bytes.size()) break;
      journal.records.push_back({record, std::string(bytes.substr(sizeof record, record.fixed_bytes)),
                                 std::string(bytes.substr(sizeof record + record.fixed_bytes, record.tail_bytes))});
      bytes.remove_prefix(size_of(record));
    }
    return journal;
  }

  std::string bytes() const {
    std::string body;
    for (const RawRecord& each : records) {
      RecordHeader record = each.header;
      record.fixed_bytes = static_cast<uint32_t>(each.fixed.size());
      record.tail_bytes = static_cast<uint32_t>(each.tail.size());
      record.checksum = checksum_of(record, each.tail);
      body += bytes_of(record) + each.fixed + each.tail;
      body.resize(round_up(body.size(), 8));
    }
    JournalHeader sealed = header;
    sealed.used = sizeof header + body.size();
    sealed.seal = (header.flags & exited) != 0 ? seal_of(bytes_of(sealed) + body) : 0;
    return bytes_of(sealed) + body;
  }
};

}  // namespace cudawatch::test
