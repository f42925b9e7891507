#pragma once
// The kernel that looks at canaries. The driver compiles it, so building cudawatch needs no nvcc.
#include <array>
#include <cstddef>
#include <cstdint>

namespace cudawatch::canary {

constexpr uint8_t pattern = 0xcb;

// Run by one block, with a thread for each range. Unused ranges are empty.
struct Job {
  struct Range {
    uint64_t begin = 0, end = 0;
  };
  uint64_t reading = 0;
  std::array<Range, 16> ranges;
};
static_assert(sizeof(Job) == 264);

// One word, so that it needs no fence. Bit 31 is always set, and bit n if range n is broken.
struct Reading {
  uint32_t ready;

  bool is_broken(size_t range) const { return (ready >> range & 1) != 0; }
};

constexpr const char* kernel_name = "cudawatch_canaries";
constexpr const char* ptx = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .entry cudawatch_canaries(.param .align 8 .b8 job[264])
{
  .reg .pred %p, %broken;
  .reg .b32 %thread, %byte, %word;
  .reg .b64 %range, %at, %end;

  mov.u32 %thread, %tid.x;
  mov.u64 %range, job;
  mad.wide.u32 %range, %thread, 16, %range;
  ld.param.u64 %at, [%range + 8];
  ld.param.u64 %end, [%range + 16];
  mov.u32 %word, 0;
NEXT_BYTE:
  setp.ge.u64 %p, %at, %end;
  @%p bra VOTE;
  ld.global.u8 %byte, [%at];
  xor.b32 %byte, %byte, 0xcb;
  or.b32 %word, %word, %byte;
  add.u64 %at, %at, 1;
  bra NEXT_BYTE;
VOTE:
  setp.ne.u32 %broken, %word, 0;
  vote.sync.ballot.b32 %word, %broken, 0xffff;
  or.b32 %word, %word, 0x80000000;
  ld.param.u64 %at, [job];
  setp.eq.u32 %p, %thread, 0;
  @%p st.volatile.global.u32 [%at], %word;
  ret;
}
)";

}  // namespace cudawatch::canary
