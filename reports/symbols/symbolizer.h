#pragma once
#include <map>
#include <unordered_map>

#include "core/snapshot.h"
#include "reports/symbols/module_symbols.h"

namespace cudawatch {

// Resolves stacks when they are first asked for. Journals share the work: each module is opened once, and equal
// stacks are one object.
class Symbolizer {
 public:
  explicit Symbolizer(std::vector<std::string> symbol_folders) : folders_(std::move(symbol_folders)) {}

  // The stacks of one snapshot, which must outlive it.
  class Stacks {
   public:
    Stacks(Symbolizer& symbolizer, const Snapshot& snapshot);
    const StackRef& operator[](StackId id);

   private:
    ModuleSymbols& module(ModuleId id);
    const PlaceRef& host_place(HostFrameId id);

    Symbolizer& shared_;
    const Snapshot& snapshot_;
    std::vector<ModuleSymbols*> modules_;
    std::vector<PlaceRef> host_places_;
    std::vector<StackRef> stacks_;
    std::vector<bool> is_of_suballocation_;  // by stack
  };

  // One sentence for each module that stacks passed through and that could not be trusted.
  std::vector<std::string> problems() const;

 private:
  std::vector<std::string> folders_;
  std::map<std::pair<std::string, std::string>, std::unique_ptr<ModuleSymbols>> modules_;
  std::unordered_map<uint64_t, PlaceRef> host_places_;
  std::unordered_map<uint64_t, StackRef> stacks_;
};

}  // namespace cudawatch
