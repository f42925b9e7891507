#pragma once
#include <string>
#include <vector>

#include "core/roll_call.h"
#include "reports/journal_files.h"

namespace cudawatch {

// The processes of one run: those that signed in, and those whose journals are in its folder, as from another node.
class Roll {
 public:
  // If it cannot listen it says so, and has only the folder to go by.
  Roll();

  std::string keys() const { return call_ ? call_->keys() : std::string(); }

  // Readable when take_sign_ins() has work; negative if it never will.
  int descriptor() const { return call_ ? call_->descriptor() : -1; }
  void take_sign_ins();

  // Every journal, once. One that was removed is put back in `folder`. Throws FileError.
  FoundJournals close(const std::string& folder, std::string_view run_id);

 private:
  std::optional<RollCall> call_;
  std::vector<SignIn> entries_;
};

}  // namespace cudawatch
