#include "reports/dump/device_code.h"

#include <map>
#include <set>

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

// A function is still worth naming if its code was left out.
std::string_view code_in(const ElfView& image, const Elf64_Shdr& section) {
  try {
    return section.sh_type == SHT_PROGBITS ? image.contents(section) : std::string_view();
  } catch (const DumpError&) {
    return {};
  }
}

// The numbers of the symbols that `from` calls, directly or not, and its own.
std::set<uint32_t> reached_from(uint32_t from, const ElfView& image, const Elf64_Shdr& call_graph) {
  struct Call {
    uint32_t caller, callee;
  };
  constexpr uint32_t end_of_direct_calls = UINT32_MAX - 1;
  std::multimap<uint32_t, uint32_t> calls;
  for (const Call& call : image.table<Call>(call_graph)) {
    if (call.callee == end_of_direct_calls) break;
    calls.emplace(call.caller, call.callee);
  }
  std::set<uint32_t> reached{from};
  for (std::vector<uint32_t> open{from}; !open.empty();) {
    const auto [first, end] = calls.equal_range(open.back());
    open.pop_back();
    for (auto call = first; call != end; ++call) {
      if (reached.insert(call->second).second) open.push_back(call->second);
    }
  }
  return reached;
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
    const auto symbols = image.table<Elf64_Sym>(table);
    for (uint32_t number = 0; number < symbols.size(); ++number) {
      const Elf64_Sym symbol = symbols.at(number);
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size()) continue;
      const bool has_section = symbol.st_shndx < std::min<size_t>(sections.size(), SHN_LORESERVE);
      const uint64_t start = has_section ? loaded_address(symbol, sections.at(symbol.st_shndx)) : symbol.st_value;
      if (start == 0) continue;
      std::string_view name = names.substr(symbol.st_name, max_symbol_bytes);
      name = name.substr(0, name.find('\0'));
      if (name.empty()) continue;
      functions_.push_back({name, start, symbol.st_size, (symbol.st_other & kernel_flag) != 0, cubin, number,
                            has_section ? code_in(image, sections.at(symbol.st_shndx)) : std::string_view()});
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

// These encodings hold from compute capability 7.0 on, where an instruction has 16 bytes.
bool DeviceCode::uses_own_stack_frame(uint64_t pc) const {
  constexpr uint32_t store_local = 0x387, load_local = 0x983, stack_pointer = 1;
  const DeviceFunction* around = outermost_at(pc);
  uint32_t word = 0;
  if (around == nullptr || around->section_code.size() < sizeof word) return false;
  const uint64_t offset = pc - around->start;
  if (offset % 16 != 0 || offset > around->section_code.size() - sizeof word) return false;
  std::memcpy(&word, around->section_code.data() + offset, sizeof word);
  const uint32_t operation = word & 0xfff, base_register = word >> 24;
  return (operation == store_local || operation == load_local) && base_register == stack_pointer;
}

bool calls_malloc(const DeviceFunction& function) {
  constexpr uint32_t call_graph_type = SHT_LOPROC + 1;
  try {
    const ElfView image(function.cubin);
    for (const Elf64_Shdr& section : image.sections()) {
      if (section.sh_type != call_graph_type) continue;
      const Elf64_Shdr table = image.sections().at(section.sh_link);
      const std::string_view names = image.contents(image.sections().at(table.sh_link));
      const auto symbols = image.table<Elf64_Sym>(table);
      return std::ranges::any_of(reached_from(function.number, image, section), [&](uint32_t number) {
        const size_t name = number < symbols.size() ? symbols.at(number).st_name : names.size();
        return name < names.size() && names.substr(name).starts_with(std::string_view("malloc", sizeof "malloc"));
      });
    }
  } catch (const DumpError&) {
    return false;
  }
  return false;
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
