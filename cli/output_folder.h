#pragma once
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/options.h"
#include "reports/files.h"

namespace cudawatch {

// Why files could not be made in `path`, which need not exist yet; empty if they can. It leaves nothing behind.
std::string why_unwritable(const std::string& path);

// The places for temporary files, best first.
std::vector<std::string> temporary_parents();

// A new folder for its owner only. Throws FileError.
std::string make_temporary_folder();

// The baselines and suppressions of this run and of those around it.
std::vector<std::string> gate_inputs(const Options& options);

// "report.json", or "report.new.json" if that file is one of gate_inputs(): a run must not change how the next is
// judged.
std::string report_name(const std::string& folder, std::string_view extension, const Options& options);

// Reports hold command lines and argument values, so their files are for their owner only. Throws FileError.
class OutputFolder {
 public:
  explicit OutputFolder(std::string path);

  // Waits for other processes that lock it. The lock lasts as long as this object.
  void lock() const;

  // Readers see the old file or the new one, and a symlink of that name is replaced, not followed.
  // `as_of` becomes its modification time.
  void replace(const std::string& name, std::string_view content, std::optional<timespec> as_of = {}) const;

  bool modified_between(const std::string& name, const timespec& start, const timespec& end) const;

 private:
  std::string path_;
  Descriptor folder_;
};

}  // namespace cudawatch
