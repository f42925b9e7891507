#include "reports/symbols/debug_info.h"

#include <dwarf.h>

#include <filesystem>

namespace cudawatch {
namespace {

constexpr size_t max_depth = 256;

template <class Visit>
void for_each_child(Dwarf_Die& parent, const Visit& visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) visit(child);
}

template <class Visit>
void for_each_function(Dwarf_Die& parent, size_t depth, const Visit& visit) {
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) visit(child);
    // A lambda's code is described inside the function that holds it.
    if (tag != DW_TAG_inlined_subroutine && depth < max_depth) for_each_function(child, depth + 1, visit);
  });
}

std::string string_of(Dwarf_Die& die, std::initializer_list<unsigned> names) {
  for (unsigned name : names) {
    Dwarf_Attribute attribute;
    if (const char* value = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute))) return value;
  }
  return {};
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  const std::filesystem::path directory = string_of(unit, {DW_AT_comp_dir});
  return (directory.is_absolute() ? directory / file : std::filesystem::path(file)).lexically_normal();
}

SourceLine line_in_table(Dwarf_Die& unit, uint64_t address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int number = 0;
  if (row == nullptr || dwarf_lineno(row, &number) != 0) return {};
  return {.file = full_path(unit, dwarf_linesrc(row, nullptr, nullptr)), .line = static_cast<uint32_t>(number)};
}

SourceLine line_of_call(Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return {.file = full_path(unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr)),
          .line = static_cast<uint32_t>(number_of(call, DW_AT_call_line))};
}

}  // namespace

void DebugInfo::RangeIndex::add(Dwarf_Die die) {
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    // Linkers move the code they discard to address 0 or 1.
    if (start > 1 && end > start) by_start_.try_emplace(start, Range{end, die});
  }
}

Dwarf_Die* DebugInfo::RangeIndex::find(uint64_t address) {
  const auto after = by_start_.upper_bound(address);
  if (after == by_start_.begin()) return nullptr;
  Range& range = std::prev(after)->second;
  return address < range.end ? &range.die : nullptr;
}

DebugInfo::DebugInfo(const ElfFile& file) : dwarf_(dwarf_begin_elf(file.get(), DWARF_C_READ, nullptr)) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) units_.add(die);
}

DebugInfo::RangeIndex& DebugInfo::functions_of(Dwarf_Die& unit) {
  const auto [entry, added] = functions_.try_emplace(dwarf_dieoffset(&unit));
  RangeIndex& index = entry->second;
  if (!added) return index;
  uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  Dwarf_Die& root = type == DW_UT_skeleton && split.addr != nullptr ? split : unit;
  for_each_function(root, 0, [&](Dwarf_Die& function) { index.add(function); });
  return index;
}

void DebugInfo::add_inlined_calls(Dwarf_Die scope, uint64_t address, std::vector<Dwarf_Die>& chain) {
  for (size_t depth = 0; depth < max_depth; ++depth) {
    const auto [entry, added] = inner_scopes_.try_emplace(scope.addr);
    RangeIndex& index = entry->second;
    if (added) {
      for_each_child(scope, [&](Dwarf_Die& child) {
        if (dwarf_tag(&child) != DW_TAG_subprogram) index.add(child);
      });
    }
    Dwarf_Die* inner = index.find(address);
    if (inner == nullptr) return;
    if (dwarf_tag(inner) == DW_TAG_inlined_subroutine) chain.push_back(*inner);
    scope = *inner;
  }
}

std::vector<SourceLine> DebugInfo::lines_at(uint64_t address) {
  Dwarf_Die* unit = units_.find(address);
  if (unit == nullptr) return {};
  SourceLine line = line_in_table(*unit, address);
  Dwarf_Die* function = functions_of(*unit).find(address);
  if (function == nullptr) return {line};

  std::vector<Dwarf_Die> chain{*function};
  add_inlined_calls(*function, address, chain);
  std::vector<SourceLine> lines;
  for (; !chain.empty(); chain.pop_back()) {
    line.symbol = string_of(chain.back(), {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name});
    lines.push_back(line);
    if (chain.size() > 1) line = line_of_call(*unit, chain.back());
  }
  return lines;
}

}  // namespace cudawatch
