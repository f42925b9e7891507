#pragma once
#include <sys/types.h>

#include <string_view>

#include "core/file.h"

namespace cudawatch {

// Tells whether a program has consumed the standard input that it shares with us, without coming between the two.
// Make it before the program starts.
class StandardInput {
 public:
  StandardInput();

  // Why a rerun might not get the same input, as in "it read its standard input"; empty if it would.
  std::string_view why_spent() const;

  bool is_terminal() const { return is_terminal_; }

 private:
  enum class Type { empty, file, stream, unknown };

  Type type_ = Type::empty;
  bool is_terminal_ = false;
  off_t offset_ = 0;        // of a file
  int waiting_bytes_ = 0;   // in a stream
  Descriptor read_events_;  // of a stream that may yet be written to
};

}  // namespace cudawatch
