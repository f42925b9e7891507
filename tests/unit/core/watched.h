#pragma once
#include <gmock/gmock.h>

#include <cstring>
#include <string>
#include <vector>

#include "core/model/launch.h"
#include "core/model/model.h"

namespace cudawatch::test {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

constexpr DeviceLimits hopper{{2147483647, 65535, 65535}, {1024, 1024, 64}, 1024, 65536, 49152, 232448, 132, 90};
constexpr uint64_t block_bytes = 2 * MiB;
constexpr uint64_t first_address = 0x7f0000000000;

constexpr const char* scale_symbol = "_Z5scalePfi";  // scale(float*, int)
constexpr const char* shift_symbol = "_Z5shiftPfi";

// A model with one context on a card of 8 GiB, fed as the library would feed it.
struct Watched : Model {
  explicit Watched(const std::string& folder = {}, Journal::OnWriteError on_write_error = {});

  Context& open(int device);

  // A line of the program, which called `library` if one is given.
  StackId at(uint64_t line, const std::string& library = {}, uint64_t inside = 0);

  // At fresh addresses. Sizes of up to 1 MiB share blocks, as the driver's do.
  uint64_t allocate(uint64_t bytes, StackId stack, Kind kind = Kind::plain);
  void free(uint64_t address, StackId stack = StackId::none);
  uint64_t create(Kind kind, StackId stack);

  // Each argument takes 8 bytes unless `sizes` says otherwise, and `words` holds them all.
  Launch launch_of(const char* symbol, const std::vector<uint64_t>& words, StackId stack,
                   const std::vector<uint32_t>& sizes = {8, 4});
  void run_kernels(uint64_t count);

  Snapshot snapshot() const;

  // Every finding, as after a kill, or after an exit if finish() has been called on the journal.
  std::vector<Finding> judge() const;
  std::vector<Finding> judge_at_exit(int status = 0);

  std::vector<Finding> announced;
  Context& context;
  uint64_t next_address = first_address;
};

// "warning growth" for each.
std::vector<std::string> labels_of(const std::vector<Finding>& findings);

// The stack with this label; `none` if there is no such label.
StackId related(const Finding& finding, std::string_view label);

}  // namespace cudawatch::test
