// Holds the reader against what nvcc really emits, at every instruction of dump_kernels.cu.
#ifdef DUMP_CUBINS_DIR
#include <gmock/gmock.h>

#include <set>

#include "core/file.h"
#include "core/kernel_name.h"
#include "core/text.h"
#include "reports/dump/device_limits.h"
#include "tests/unit/reports/dump_builder.h"

namespace cudawatch::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::MatchesRegex;

uint64_t address_of_section(size_t index) { return 0x7f00'0000'0000 + index * 0x10000; }

class LoadedCubin {
 public:
  // Gives each function an address, as the driver does.
  explicit LoadedCubin(const std::string& name)
      : file_(read_file(DUMP_CUBINS_DIR "/" + name, MiB).value()), elf_(file_), loaded_(file_) {
    for (const Elf64_Shdr& section : elf_.sections()) {
      if (section.sh_type == SHT_SYMTAB) place_functions(section);
    }
    for (const Elf64_Shdr& section : elf_.sections()) {
      if (section.sh_type == SHT_RELA) relocate(section);
    }
  }

  // What the reader makes of a bad address at each instruction.
  std::vector<DeviceFault> faults() const {
    std::vector<DeviceFault> faults;
    for (const Elf64_Sym& symbol : symbols_) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      for (uint64_t pc = symbol.st_value; pc < symbol.st_value + symbol.st_size; pc += 16) {
        const Dump dump{.cubins = {loaded_}, .sms = {{DeviceException::illegal_address, pc}}};
        faults.push_back(parse_core_dump(dump.bytes()).value());
      }
    }
    return faults;
  }

  // For each instruction, "kernels: function@line < caller@line; the user's line", without repeats.
  std::set<std::string> places() const {
    std::set<std::string> places;
    for (const DeviceFault& fault : faults()) places.insert(place_of(fault));
    return places;
  }

 private:
  void place_functions(const Elf64_Shdr& table) {
    for (Elf64_Sym symbol : elf_.table<Elf64_Sym>(table)) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) symbol.st_value += address_of_section(symbol.st_shndx);
      std::memcpy(&loaded_[table.sh_offset + symbols_.size() * sizeof symbol], &symbol, sizeof symbol);
      symbols_.push_back(symbol);
    }
  }

  void relocate(const Elf64_Shdr& table) {
    constexpr uint32_t absolute_address = 2;
    for (const Elf64_Rela& relocation : elf_.table<Elf64_Rela>(table)) {
      if (ELF64_R_TYPE(relocation.r_info) != absolute_address) continue;
      const uint64_t address = symbols_.at(ELF64_R_SYM(relocation.r_info)).st_value + relocation.r_addend;
      std::memcpy(&loaded_[elf_.sections().at(table.sh_info).sh_offset + relocation.r_offset], &address,
                  sizeof address);
    }
  }

  static std::string place_of(const DeviceFault& fault) {
    std::vector<std::string> frames;
    for (const DeviceFrame& frame : fault.frames)
      frames.push_back(text("{}@{}", signature_of(frame.symbol).name, frame.line));
    return text("{}: {}; {}", join(fault.kernels, ","), join(frames, " < "), fault.site() ? fault.site()->line : 0);
  }

  std::string file_;
  ElfView elf_;
  std::string loaded_;
  std::vector<Elf64_Sym> symbols_;
};

TEST(CompiledDump, LineInfoGivesInlinedCalls) {
  const std::set<std::string> places = LoadedCubin("lineinfo.cubin").places();
  EXPECT_THAT(places, Contains(MatchesRegex("histogram: .*atomicAdd@[0-9]+ < count@5 < histogram@9; 5")));
  EXPECT_THAT(places, Contains(MatchesRegex("gather: .*__ldg@[0-9]+ < gather@15; 15")));
  EXPECT_THAT(places, Contains("scatter: store@2; 2"));
  EXPECT_THAT(places, Each(MatchesRegex(".*(histogram@(8|9|10)|scatter@12|store@2|gather@1[456]); [1-9][0-9]?")));
}

TEST(CompiledDump, ADebugBuildKeepsFunctionsApartFromKernels) {
  const std::set<std::string> places = LoadedCubin("debug.cubin").places();
  EXPECT_THAT(places, Contains("scatter: scatter@12; 12"));
  EXPECT_THAT(places, Contains(MatchesRegex("[a-z]+,[a-z]+,[a-z]+: store@2; 2")));
}

TEST(CompiledDump, APlainBuildGivesFunctionsOnly) {
  EXPECT_THAT(LoadedCubin("plain.cubin").places(),
              testing::ElementsAre("gather: gather@0; 0", "histogram: histogram@0; 0", "scatter: scatter@0; 0",
                                   "scatter: store@0; 0"));
}

TEST(CompiledDump, TheCodeShowsWhichLimitAKernelCanReach) {
  std::set<std::string> limits;
  for (const DeviceFault& fault : LoadedCubin("limits.cubin").faults()) {
    const std::optional<LimitReached> reached = limit_reached(fault);
    limits.insert(text("{}: {}", join(fault.kernels, ","), reached ? reached->limit : "none"));
  }
  EXPECT_THAT(limits, testing::ElementsAre("allocate: cudaLimitMallocHeapSize", "neither: none",
                                           "recurse: cudaLimitStackSize", "recurse: none"));
}

}  // namespace
}  // namespace cudawatch::test
#endif
