#include "shim/decode/decoders.h"

#include <gtest/gtest.h>

// CUPTI has no struct for a call without parameters.
struct cuCtxSynchronize_params {};

namespace cudawatch::test {
namespace {

template <class Event>
const Event& decoded(const Event& event) {
  return event;
}

template <class Event>
Event decoded(const std::optional<Event>& event) {
  return event.value_or(Event());
}

// Checks a row that makes a copy, a memset, a free or a host callback, and says whether it was one.
template <class Parameters, class Result>
bool check_stream(std::string_view name, bool has_twin, Result (*row)(const Parameters&, decode::StreamOf)) {
  using Event = std::remove_cvref_t<decltype(decoded(std::declval<Result>()))>;
  constexpr bool names_stream = requires(Parameters p) { p.hStream; };
  if constexpr (std::is_same_v<Event, event::Copy> ||
                ((std::is_same_v<Event, event::Free> || std::is_same_v<Event, event::Hold>)&&names_stream)) {
    SCOPED_TRACE(name);
    EXPECT_TRUE(has_twin);
    Parameters p{};
    if constexpr (requires { p.pCopy; }) {
      static const std::remove_pointer_t<decltype(p.pCopy)> box{};
      p.pCopy = &box;
    }
    for (const CUstream by_default : {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
      EXPECT_EQ(decoded(row(p, {by_default})).stream, by_default);
    }
    if constexpr (names_stream) {
      p.hStream = reinterpret_cast<CUstream>(0x1000);
      EXPECT_EQ(decoded(row(p, {CU_STREAM_PER_THREAD})).stream, p.hStream);
    }
    return true;
  }
  return false;
}

TEST(Decoders, CopiesMemsetsFreesAndHostCallbacksCarryTheirStream) {
  using namespace decode;
  using namespace event;
  int checked = 0;
#define ROW(name, has_twin, ...) \
  checked += check_stream(       \
      #name, has_twin,           \
      +[]([[maybe_unused]] const name##_params& p, [[maybe_unused]] StreamOf stream) { return __VA_ARGS__; });
#define X(name, ...) ROW(name, false, __VA_ARGS__)
#define T(name, suffix, ...) ROW(name, true, __VA_ARGS__)
#include "shim/decode/calls.inc"
#undef T
#undef X
#undef ROW
  EXPECT_GE(checked, 32);
}

TEST(Decoders, ABatchOfBoxesCoversEachPointersRowsAndSkipsArrays) {
  CUDA_MEMCPY3D_BATCH_OP box{.extent = {10, 3, 2}};
  box.src.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
  box.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  box.dst.op.ptr = {.ptr = 4096, .rowLength = 16, .layerHeight = 4};
  const event::Copy copy = decode::copies(&box, 1, CU_STREAM_PER_THREAD).copies.at(0);
  EXPECT_EQ(copy.destination.pointer, 4096U);
  EXPECT_EQ(copy.destination.bytes, (4 + 2) * 16 + 10U);
  EXPECT_EQ(copy.source.bytes, 0U);
}

TEST(Decoders, APitchedMemsetEndsWithItsLastRowAndDoesNotWrap) {
  EXPECT_EQ(decode::fill(CU_STREAM_LEGACY, 4096, 4, 10, 3, 512).destination.bytes, 2 * 512 + 40U);
  EXPECT_EQ(decode::fill(CU_STREAM_LEGACY, 4096, 4, 10, 0, 512).destination.bytes, 0U);
  EXPECT_EQ(decode::fill(CU_STREAM_LEGACY, 4096, 4, UINT64_MAX / 2).destination.bytes, UINT64_MAX);
}

}  // namespace
}  // namespace cudawatch::test
