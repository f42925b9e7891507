#pragma once
#include <elfutils/libdw.h>

#include <map>
#include <string>
#include <vector>

#include "reports/symbols/elf_file.h"

namespace cudawatch {

struct SourceLine {
  std::string symbol;  // mangled where the compiler recorded that, otherwise the bare name
  std::string file;
  uint32_t line = 0;
};

// An ELF file's DWARF. Only the compilation units that are asked about are read.
class DebugInfo {
 public:
  explicit DebugInfo(const ElfFile& file);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo() { dwarf_end(dwarf_); }

  // The inlined functions at an address, innermost first, then the function that holds them. Empty if unknown.
  std::vector<SourceLine> lines_at(uint64_t address);

 private:
  // libdw's own searches need .debug_aranges, which clang omits, and walk a whole unit for each address.
  class RangeIndex {
   public:
    void add(Dwarf_Die die);
    Dwarf_Die* find(uint64_t address);

   private:
    struct Range {
      uint64_t end;
      Dwarf_Die die;
    };
    std::map<uint64_t, Range> by_start_;
  };

  RangeIndex& functions_of(Dwarf_Die& unit);

  // Appends the inlined calls under `scope` that hold the address, outermost first.
  void add_inlined_calls(Dwarf_Die scope, uint64_t address, std::vector<Dwarf_Die>& chain);

  Dwarf* dwarf_;
  RangeIndex units_;
  std::map<Dwarf_Off, RangeIndex> functions_;
  std::map<const void*, RangeIndex> inner_scopes_;  // not by offset, which repeats between split units
};

}  // namespace cudawatch
