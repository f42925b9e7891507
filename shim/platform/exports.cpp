#include "shim/platform/exports.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "core/text.h"
#include "shim/platform/modules.h"

namespace cudawatch {
namespace {

class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& module) : bias_(module.dlpi_addr) {
    for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      if (segment.p_type == PT_DYNAMIC) entries_ = reinterpret_cast<const ElfW(Dyn)*>(bias_ + segment.p_vaddr);
    }
  }

  std::vector<std::string> names(ElfW(Sxword) tag) const {
    std::vector<std::string> found;
    const char* strings = table<char>(DT_STRTAB);
    for (const auto* entry = entries_; strings != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) found.emplace_back(base_name(strings + entry->d_un.d_val));
    }
    return found;
  }

  // The names of all that it imports and exports, each ended by a zero.
  std::string_view strings() const {
    const auto* size = entry(DT_STRSZ);
    return size != nullptr ? std::string_view(table<char>(DT_STRTAB), size->d_un.d_val) : std::string_view();
  }

  void* function(const char* name) const {
    if (const auto* hashes = table<uint32_t>(DT_GNU_HASH)) {
      uint32_t hash = 5381;
      for (const char c : std::string_view(name)) hash = hash * 33 + static_cast<unsigned char>(c);
      const uint32_t bucket_count = hashes[0], first_hashed = hashes[1], filter_words = hashes[2];
      const uint32_t* buckets = hashes + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
      for (uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0; index != 0; ++index) {
        if (void* found = function_if_named(index, name)) return found;
        if ((buckets[bucket_count + index - first_hashed] & 1) != 0) break;
      }
    } else if (const auto* old_hashes = table<uint32_t>(DT_HASH)) {
      for (uint32_t index = 0; index < old_hashes[1]; ++index) {
        if (void* found = function_if_named(index, name)) return found;
      }
    }
    return nullptr;
  }

 private:
  const ElfW(Dyn) * entry(ElfW(Sxword) tag) const {
    for (const auto* each = entries_; each != nullptr && each->d_tag != DT_NULL; ++each) {
      if (each->d_tag == tag) return each;
    }
    return nullptr;
  }

  // The loader relocates these entries, unless the section is read-only.
  template <class Element>
  const Element* table(ElfW(Sxword) tag) const {
    const auto* found = entry(tag);
    if (found == nullptr) return nullptr;
    const uintptr_t address = found->d_un.d_ptr;
    return reinterpret_cast<const Element*>(address < bias_ ? address + bias_ : address);
  }

  void* function_if_named(uint32_t index, const char* name) const {
    const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const char* strings = table<char>(DT_STRTAB);
    if (symbols == nullptr || strings == nullptr) return nullptr;
    const ElfW(Sym)& symbol = symbols[index];
    const bool matches = symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC &&
                         std::strcmp(strings + symbol.st_name, name) == 0;
    return matches ? reinterpret_cast<void*>(bias_ + symbol.st_value) : nullptr;
  }

  uintptr_t bias_;
  const ElfW(Dyn) * entries_ = nullptr;
};

struct Exporter {
  Definition definition;
  std::vector<std::string> needs;
};

void mark_dependencies(std::vector<Exporter>& modules, Exporter& from) {
  if (std::exchange(from.definition.is_dependency, true)) return;
  for (Exporter& module : modules) {
    if (std::count(from.needs.begin(), from.needs.end(), module.definition.soname) > 0) {
      mark_dependencies(modules, module);
    }
  }
}

}  // namespace

std::vector<Definition> definitions_of(const char* name, const void* caller) {
  std::vector<Exporter> modules;
  std::optional<size_t> calling;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    void* address = section.function(name);
    // The program itself comes before us, so a definition there is never one that we hide.
    if (modules.empty() || is_ours(reinterpret_cast<uintptr_t>(address))) address = nullptr;
    std::vector<std::string> sonames = section.names(DT_SONAME);
    sonames.emplace_back(base_name(module.dlpi_name != nullptr ? module.dlpi_name : ""));
    const auto [begin, end] = extent_of(module);
    if (reinterpret_cast<uintptr_t>(caller) - begin < end - begin) calling = modules.size();
    modules.push_back({{address, sonames.front()}, section.names(DT_NEEDED)});
    return false;
  });
  if (calling) mark_dependencies(modules, modules[*calling]);
  std::vector<Definition> definitions;
  for (Exporter& module : modules) {
    if (module.definition.address != nullptr) definitions.push_back(std::move(module.definition));
  }
  return definitions;
}

bool names_symbol(const dl_phdr_info& module, std::string_view name) {
  return contains(DynamicSection(module).strings(), std::string(name) + '\0');
}

}  // namespace cudawatch
