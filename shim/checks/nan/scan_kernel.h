#pragma once
// The kernel that counts NaNs and infinities. The driver compiles it, so building cudawatch needs no nvcc.
// The numbers in the PTX are those of the constants and structs here.
#include <array>
#include <cstddef>
#include <cstdint>

namespace cudawatch::scan {

constexpr unsigned threads = 256;
constexpr uint64_t bytes_per_block = 65536;
constexpr uint64_t vector_bytes = 16;
constexpr size_t max_ranges = 16;
constexpr uint32_t slots = 256;

// The masks repeat for each element in 64 bits. Adding `carries` to an exponent that is all ones sets the sign bit.
struct Range {
  uint64_t begin = 0, end = 0;
  uint64_t exponents = 0;
  uint64_t carries = 0;
  uint64_t computed_nan = 0;  // what the GPU's arithmetic gives for 0 / 0
  uint32_t element_bytes = 0;
  uint32_t end_block = 0;  // the blocks before this one, and after the last range's, scan it
};

struct Job {
  uint64_t reading = 0;
  uint32_t slot = 0;  // no two scans with the same one may run at once
  uint32_t count = 0;
  std::array<Range, max_ranges> ranges;
};
static_assert(sizeof(Range) == 48 && sizeof(Job) == 784);

// Each non-finite element is of one sort.
enum Sort { infinity, computed_nan, other_nan, poison };

struct Tally {
  uint64_t count;
  uint64_t first_inverted;  // so that zero means none
  uint64_t last;

  uint64_t first() const { return ~first_inverted; }
};
using Tallies = std::array<Tally, 4>;  // by Sort

struct Reading {
  uint64_t ready;
  std::array<Tallies, max_ranges> ranges;
};
static_assert(sizeof(Reading) == 1544);

constexpr const char* kernel_name = "cudawatch_scan";
constexpr const char* ptx = R"(
.version 6.0
.target sm_50
.address_size 64

// A Reading for each slot, with the count of finished blocks in place of `ready`. A scan leaves it zeroed.
.global .align 8 .b8 totals[395264];

// The block's Tallies, in 32 bits and with offsets for addresses.
.shared .align 4 .b32 tallies[12];

.func add_run(.reg .b32 %sort, .reg .b32 %run, .reg .b32 %first, .reg .b32 %last)
{
  .reg .pred %p;
  .reg .b32 %tally, %inverted;

  setp.eq.u32 %p, %run, 0;
  @%p ret;
  mov.u32 %tally, tallies;
  mad.lo.u32 %tally, %sort, 12, %tally;
  not.b32 %inverted, %first;
  red.shared.add.u32 [%tally], %run;
  red.shared.max.u32 [%tally + 4], %inverted;
  red.shared.max.u32 [%tally + 8], %last;
  ret;
}

.visible .entry cudawatch_scan(.param .align 8 .b8 job[784]) .maxntid 256, 1, 1
{
  .reg .pred %p, %q;
  .reg .b32 %thread, %block, %first_block, %number, %tally, %n, %size, %bits, %vector, %offset, %from, %to;
  .reg .b32 %sort, %held, %run, %first, %last;
  .reg .b64 %range, %base, %at, %total, %exponents, %carries, %signs, %mask, %low, %high, %value, %x, %y;

  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %tally, tallies;
  mad.lo.u32 %n, %thread, 4, %tally;
  setp.lt.u32 %p, %thread, 12;
  @%p st.shared.u32 [%n], 0;
  bar.sync 0;

  // Find this block's range.
  mov.u64 %range, job;
  add.u64 %range, %range, 16;
  mov.u32 %number, 0;
  mov.u32 %first_block, 0;
NEXT_RANGE:
  ld.param.u32 %n, [%range + 44];
  setp.lt.u32 %p, %block, %n;
  @%p bra FOUND;
  mov.u32 %first_block, %n;
  add.u32 %number, %number, 1;
  add.u64 %range, %range, 48;
  bra NEXT_RANGE;

  // Its share is the offsets %from to %to, counted from %base. A vector that straddles an end is in a mapped page.
FOUND:
  ld.param.u64 %x, [%range];
  and.b64 %base, %x, -16;
  sub.u32 %n, %block, %first_block;
  mad.wide.u32 %base, %n, 65536, %base;
  max.u64 %x, %x, %base;
  sub.u64 %x, %x, %base;
  cvt.u32.u64 %from, %x;
  ld.param.u64 %x, [%range + 8];
  sub.u64 %x, %x, %base;
  min.u64 %x, %x, 65536;
  cvt.u32.u64 %to, %x;
  ld.param.u64 %exponents, [%range + 16];
  ld.param.u64 %carries, [%range + 24];
  add.u64 %signs, %exponents, %carries;
  mov.u32 %held, 0;
  mov.u32 %run, 0;
  mov.u32 %first, 0;
  mov.u32 %last, 0;
  mad.lo.s32 %vector, %thread, 16, -4096;

NEXT_VECTOR:
  add.u32 %vector, %vector, 4096;
  setp.ge.u32 %p, %vector, %to;
  @%p bra SCANNED;
  mad.wide.u32 %at, %vector, 1, %base;
  ld.global.v2.u64 {%low, %high}, [%at];
  and.b64 %x, %low, %exponents;
  add.u64 %x, %x, %carries;
  and.b64 %y, %high, %exponents;
  add.u64 %y, %y, %carries;
  or.b64 %x, %x, %y;
  and.b64 %x, %x, %signs;
  setp.eq.u64 %p, %x, 0;
  @%p bra NEXT_VECTOR;

  // Something in the vector is not finite: shift its elements out one by one.
  ld.param.u32 %size, [%range + 40];
  shl.b32 %bits, %size, 3;
  sub.u32 %offset, %vector, %size;
NEXT_ELEMENT:
  add.u32 %offset, %offset, %size;
  sub.u32 %n, %offset, %vector;
  setp.eq.u32 %p, %n, 16;
  @%p bra NEXT_VECTOR;
  setp.eq.u32 %p, %n, 8;
  @%p mov.u64 %low, %high;
  sub.u32 %n, 64, %bits;
  mov.u64 %mask, -1;
  shr.u64 %mask, %mask, %n;
  and.b64 %value, %low, %mask;
  shr.u64 %low, %low, %bits;
  shr.u64 %x, %mask, 1;
  and.b64 %x, %value, %x;
  and.b64 %y, %exponents, %mask;
  setp.lt.u64 %p, %x, %y;
  setp.lt.or.u32 %p, %offset, %from, %p;
  setp.ge.or.u32 %p, %offset, %to, %p;
  @%p bra NEXT_ELEMENT;
  setp.eq.u64 %p, %x, %y;
  selp.u32 %sort, 0, 2, %p;
  ld.param.u64 %y, [%range + 32];
  setp.eq.u64 %p, %value, %y;
  @%p mov.u32 %sort, 1;
  and.b64 %y, %mask, 0x7ff47ff47ff47ff4;
  setp.eq.u64 %p, %value, %y;
  @%p mov.u32 %sort, 3;

  // A thread holds on to a run of one sort, so that a buffer full of them costs few atomics.
  setp.eq.u32 %p, %sort, %held;
  @%p bra EXTEND;
  call add_run, (%held, %run, %first, %last);
  mov.u32 %held, %sort;
  mov.u32 %run, 0;
EXTEND:
  setp.eq.u32 %p, %run, 0;
  @%p mov.u32 %first, %offset;
  mov.u32 %last, %offset;
  add.u32 %run, %run, 1;
  bra NEXT_ELEMENT;

  // A thread for each sort adds the block's tally to the total.
SCANNED:
  call add_run, (%held, %run, %first, %last);
  bar.sync 0;
  ld.param.u32 %n, [job + 8];
  mov.u64 %total, totals;
  mad.wide.u32 %total, %n, 1544, %total;
  setp.ge.u32 %p, %thread, 4;
  @%p bra ADDED;
  mad.lo.u32 %tally, %thread, 12, %tally;
  ld.shared.u32 %run, [%tally];
  setp.eq.u32 %p, %run, 0;
  @%p bra ADDED;
  mad.lo.u32 %n, %number, 4, %thread;
  mad.wide.u32 %at, %n, 24, %total;
  cvt.u64.u32 %x, %run;
  red.global.add.u64 [%at + 8], %x;
  ld.shared.u32 %first, [%tally + 4];
  not.b32 %first, %first;
  mad.wide.u32 %x, %first, 1, %base;
  not.b64 %x, %x;
  red.global.max.u64 [%at + 16], %x;
  ld.shared.u32 %last, [%tally + 8];
  mad.wide.u32 %x, %last, 1, %base;
  red.global.max.u64 [%at + 24], %x;
  membar.gl;

  // The last block to finish moves the totals to the host.
ADDED:
  bar.sync 0;
  setp.eq.u32 %q, %thread, 0;
  mov.u32 %to, %nctaid.x;
  sub.u32 %to, %to, 1;
  mov.u32 %n, -1;
  @%q atom.global.inc.u32 %n, [%total], %to;
  setp.eq.u32 %p, %n, %to;
  bar.red.or.pred %p, 0, %p;
  @!%p ret;
  ld.param.u64 %base, [job];
  ld.param.u32 %n, [job + 12];
  mul.lo.u32 %n, %n, 12;
  setp.ge.u32 %p, %thread, %n;
  @%p bra MOVED;
  membar.gl;
  mad.wide.u32 %at, %thread, 8, %total;
  atom.global.exch.b64 %x, [%at + 8], 0;
  mad.wide.u32 %at, %thread, 8, %base;
  st.volatile.global.u64 [%at + 8], %x;
  membar.sys;
MOVED:
  bar.sync 0;
  @%q st.volatile.global.u64 [%base], 1;
  ret;
}
)";

}  // namespace cudawatch::scan
