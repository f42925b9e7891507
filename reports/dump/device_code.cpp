#include "reports/dump/device_code.h"

#include "core/text.h"
#include "reports/dump/layout.h"

namespace cudawatch {
namespace {

constexpr unsigned char kernel_flag = 0x10;  // in st_other
constexpr size_t max_symbol_bytes = 64 * KiB;

// A function that lazy loading never loaded keeps its offset in a section at address 0.
uint64_t loaded_address(const Elf64_Sym& symbol, const Elf64_Shdr& section) {
  if (symbol.st_value >= section.sh_size) return symbol.st_value;
  return section.sh_addr == 0 ? 0 : section.sh_addr + symbol.st_value;
}

}  // namespace

DeviceCode::DeviceCode(const ElfView& dump) {
  for (const Elf64_Shdr& section : dump.sections()) {
    if (section.sh_type != dump::relocated_cubin) continue;
    const std::string_view cubin = dump.contents(section);
    try {
      add_functions(cubin);
    } catch (const DumpError&) {
      continue;  // a module that cannot be read need not be the one that faulted
    }
  }
  std::stable_sort(functions_.begin(), functions_.end(),
                   [](const DeviceFunction& a, const DeviceFunction& b) { return a.size < b.size; });
}

void DeviceCode::add_functions(std::string_view cubin) {
  const ElfView image(cubin);
  const Table<Elf64_Shdr>& sections = image.sections();
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::string_view names = image.contents(sections.at(table.sh_link));
    for (const Elf64_Sym& symbol : image.table<Elf64_Sym>(table)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size()) continue;
      const bool has_section = symbol.st_shndx < std::min<size_t>(sections.size(), SHN_LORESERVE);
      const uint64_t start = has_section ? loaded_address(symbol, sections.at(symbol.st_shndx)) : symbol.st_value;
      if (start == 0) continue;
      std::string_view name = names.substr(symbol.st_name, max_symbol_bytes);
      name = name.substr(0, name.find('\0'));
      if (!name.empty())
        functions_.push_back({name, start, symbol.st_size, (symbol.st_other & kernel_flag) != 0, cubin});
    }
    return;
  }
}

const DeviceFunction* DeviceCode::innermost_at(uint64_t pc) const {
  const auto found = std::find_if(functions_.begin(), functions_.end(), [pc](const auto& f) { return f.contains(pc); });
  return found == functions_.end() ? nullptr : &*found;
}

const DeviceFunction* DeviceCode::outermost_at(uint64_t pc) const {
  const auto found =
      std::find_if(functions_.rbegin(), functions_.rend(), [pc](const auto& f) { return f.contains(pc); });
  return found == functions_.rend() ? nullptr : &*found;
}

std::vector<const DeviceFunction*> DeviceCode::kernels_beside(const DeviceFunction& function) const {
  std::vector<const DeviceFunction*> kernels;
  for (const DeviceFunction& other : functions_) {
    if (other.is_kernel && other.cubin.data() == function.cubin.data()) kernels.push_back(&other);
  }
  return kernels;
}

std::string source_symbol(const DeviceFunction& function) {
  std::string_view name = function.symbol;
  if (function.is_kernel) return std::string(name);
  for (std::string_view part : split(function.symbol, '$')) {
    if (part.find_first_not_of("0123456789") != std::string_view::npos) name = part;
  }
  return std::string(name);
}

}  // namespace cudawatch
