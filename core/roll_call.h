#pragma once
// How a process makes itself known to each `cudawatch run` that it is under. The output folder alone cannot: a process
// may write to another one or to none, and a step may clean it.
#include <optional>
#include <string>
#include <string_view>

#include "core/file.h"

namespace cudawatch {

// These allocate nothing, since memory may be what ran out. A run that has ended or is out of reach is passed over.
void sign_in(const std::string& journal) noexcept;
void sign_in_without_journal(std::string_view why) noexcept;

struct SignIn {
  int64_t pid = 0;
  std::string journal;  // empty if there is none
  std::string why_none;
  Descriptor handle;  // keeps the journal's file alive, but gives no right to read it
};

// The end that `run` holds: a socket with no file, which therefore cannot be cleaned away.
class RollCall {
 public:
  RollCall();  // throws std::system_error

  // The value of run_keys_variable that adds this run to those around it.
  std::string keys() const;

  int descriptor() const { return socket_.get(); }

  // Empty if no more are waiting.
  std::optional<SignIn> next();

 private:
  std::string key_;
  Descriptor socket_;
};

}  // namespace cudawatch
