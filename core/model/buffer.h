#pragma once
#include <cstdint>

#include "core/journal/records.h"

namespace cudawatch {

// The family of calls that releases a buffer.
enum class Releaser { device_free, host_free, unregister };

constexpr Releaser releaser_of(Kind kind) {
  if (kind == Kind::registered) return Releaser::unregister;
  return kind == Kind::pinned ? Releaser::host_free : Releaser::device_free;
}

// Where one side of a copy is, or is said to be.
enum class Space : uint32_t { any, host, device };

// The call that ended a context, and so freed its buffers.
enum class ContextEnd : uint8_t { none, destroy, last_release, primary_reset, device_reset };

// How and when a buffer was freed.
struct Release {
  StackId stack = StackId::none;
  uint64_t stream = 0;  // not 0 for a stream-ordered free
  uint64_t number = 0;  // counts the process's frees from 1; 0 while the buffer is live
  ContextEnd with_context = ContextEnd::none;
  bool is_remembered = true;  // false where the address goes on being valid
};

// A copy of what the model knows about a range of addresses.
struct Buffer {
  uint64_t address = 0;
  uint64_t bytes = 0;
  Kind kind = Kind::plain;
  StackId stack = StackId::none;
  Release release;
  Library owner = Library::program;

  uint64_t end() const { return address + bytes; }
  bool contains(uint64_t pointer) const { return pointer - address < bytes; }
  bool is_freed() const { return release.number != 0; }
  bool went_with_its_context() const { return release.with_context != ContextEnd::none; }
};

}  // namespace cudawatch
