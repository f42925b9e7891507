#pragma once
// The kernel that compares a range with an earlier copy of it. The numbers in the PTX are those of the struct here.
#include "shim/checks/probe/tally.h"

namespace cudawatch::compare {

constexpr uint64_t word_bytes = 8;

// `base` and `copy` are aligned to a word. The bytes from `from` to `to` of each are compared.
struct Range {
  uint32_t slot = 0, end_block = 0;
  uint64_t base = 0, copy = 0;
  uint32_t from = 0, to = 0;
};
using Job = tally::Job<Range, 8>;
static_assert(sizeof(Range) == 32 && sizeof(Job) == 264);

// Of what differs.
enum Sum { bytes, half_words };
enum Maximum { first_inverted, last };

constexpr const char* kernel_name = "cudawatch_compare";

constexpr const char* body = R"(
  .reg .b32 %m, %offset, %from, %to, %stop, %bytes, %halves, %first, %last;
  .reg .b64 %base, %copy, %y;

  ld.param.u64 %base, [%range + 8];
  ld.param.u64 %copy, [%range + 16];
  ld.param.u32 %from, [%range + 24];
  ld.param.u32 %to, [%range + 28];
  mad.lo.u32 %stop, %block, 65536, 65536;
  min.u32 %stop, %stop, %to;
  mad.lo.s32 %offset, %thread, 8, -2048;
  mad.lo.u32 %offset, %block, 65536, %offset;
  mov.u32 %bytes, 0;
  mov.u32 %halves, 0;
  mov.u32 %first, -1;
  mov.u32 %last, 0;

NEXT_WORD:
  add.u32 %offset, %offset, 2048;
  setp.ge.u32 %p, %offset, %stop;
  @%p bra COMPARED;
  mad.wide.u32 %x, %offset, 1, %base;
  ld.global.u64 %x, [%x];
  mad.wide.u32 %y, %offset, 1, %copy;
  ld.global.u64 %y, [%y];
  xor.b64 %x, %x, %y;

  // A word that straddles an end is in a mapped page. Its bytes outside the range are masked.
  setp.eq.u32 %p, %offset, 0;
  shl.b32 %n, %from, 3;
  @%p shr.u64 %x, %x, %n;
  @%p shl.b64 %x, %x, %n;
  sub.u32 %n, %to, %offset;
  setp.lt.u32 %p, %n, 8;
  mad.lo.s32 %n, %n, -8, 64;
  @%p shl.b64 %x, %x, %n;
  @%p shr.u64 %x, %x, %n;
  setp.eq.u64 %p, %x, 0;
  @%p bra NEXT_WORD;

  // Leave only the top bit of each byte that differs.
  and.b64 %y, %x, 0x7f7f7f7f7f7f7f7f;
  add.u64 %y, %y, 0x7f7f7f7f7f7f7f7f;
  or.b64 %x, %x, %y;
  and.b64 %x, %x, 0x8080808080808080;
  popc.b64 %n, %x;
  add.u32 %bytes, %bytes, %n;
  mov.b64 {%n, %m}, %x;
  min.u32 %n, %n, 1;
  min.u32 %m, %m, 1;
  add.u32 %halves, %halves, %n;
  add.u32 %halves, %halves, %m;
  bfind.u64 %n, %x;
  shr.u32 %n, %n, 3;
  add.u32 %last, %offset, %n;
  neg.s64 %y, %x;
  and.b64 %y, %x, %y;
  bfind.u64 %n, %y;
  shr.u32 %n, %n, 3;
  add.u32 %n, %offset, %n;
  min.u32 %first, %first, %n;
  bra NEXT_WORD;

COMPARED:
  setp.eq.u32 %p, %bytes, 0;
  @%p bra TALLIED;
  red.shared.add.u32 [tallies + 4], %bytes;
  red.shared.add.u32 [tallies + 8], %halves;
  not.b32 %first, %first;
  red.shared.max.u32 [tallies + 24], %first;
  red.shared.max.u32 [tallies + 28], %last;
TALLIED:
)";

}  // namespace cudawatch::compare
