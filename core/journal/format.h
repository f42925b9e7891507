#pragma once
// A journal is a header and then records, each a RecordHeader, a fixed part that changes in place, and a tail that
// never changes. Everything is little-endian and padded to 8 bytes. docs/architecture.md has the reasons.
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/hash.h"
#include "core/journal/records.h"
#include "core/text.h"

namespace cudawatch {

constexpr std::array<char, 8> journal_magic{'C', 'U', 'D', 'A', 'W', 'J', 'N', 'L'};
constexpr uint32_t journal_version = 2;
constexpr uint64_t max_journal_bytes = GiB;

enum JournalFlag : uint32_t {
  saw_wrappers = 1,
  saw_cupti = 2,
  exited = 4,
  gave_up = 8,
  follows_pools = 16,
  signalled = 32,  // set afterwards by `cudawatch run`; then `exit_status` is the signal
};

struct JournalHeader {
  std::array<char, 8> magic = journal_magic;
  uint32_t version = journal_version;
  uint32_t reserved = 0;
  uint64_t seal = 0;  // once the process has exited, seal_of() the file
  uint64_t used = 0;  // where the last whole record ends; moving it is what commits one
  uint32_t flags = 0;
  int32_t exit_status = 0;
  uint64_t last_activity_ns = 0;
};

struct RecordHeader {
  RecordType type{};
  uint8_t slots_at = 0;     // if the fixed part ends in an array: where that starts, in 8-byte words
  uint16_t slot_bytes = 0;  // the size of its items, or 0 if there is no array
  uint32_t fixed_bytes = 0;
  uint32_t tail_bytes = 0;
  uint32_t checksum = 0;  // of the fields above and the tail
};

template <class Record>
constexpr RecordHeader header_of() {
  static_assert(std::is_empty_v<Record> || std::has_unique_object_representations_v<Record>,
                "name the padding, or a field that is added later will read it");
  RecordHeader header{.type = Record::type, .fixed_bytes = std::is_empty_v<Record> ? 0 : sizeof(Record)};
  if constexpr (requires { &Record::slots; }) {
    constexpr size_t start = offsetof(Record, slots);
    static_assert(start % 8 == 0 && start + sizeof(Record::slots) == sizeof(Record));
    header.slots_at = uint8_t{start / 8};
    header.slot_bytes = uint16_t{sizeof(typename decltype(Record::slots)::value_type)};
  }
  return header;
}

constexpr uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

constexpr uint64_t size_of(const RecordHeader& record) {
  return round_up(sizeof record + uint64_t{record.fixed_bytes} + record.tail_bytes, 8);
}

inline uint32_t checksum_of(const RecordHeader& record, std::string_view tail) {
  const uint32_t layout =
      static_cast<uint32_t>(record.type) | uint32_t{record.slots_at} << 8 | uint32_t{record.slot_bytes} << 16;
  return static_cast<uint32_t>(hash_bytes(tail, hash_of(layout, record.fixed_bytes)));
}

// Covers everything after the seal itself, and is never 0.
inline uint64_t seal_of(std::string_view journal) {
  return hash_bytes(journal.substr(offsetof(JournalHeader, used))) | 1;
}

static_assert(sizeof(JournalHeader) == 48 && sizeof(RecordHeader) == 16, "changing these needs a new journal_version");

}  // namespace cudawatch
