#pragma once
// The kernel that sums up a strided tensor's values. The numbers in the PTX are those of the struct here.
#include "shim/checks/probe/tally.h"

namespace cudawatch::summary {

constexpr uint64_t vector_bytes = 16;

// The tensor is read in aligned vectors, `vectors_per_run` for each run whether or not it straddles that many.
struct Range {
  uint32_t slot = 0, end_block = 0;
  uint64_t begin = 0, run_bytes = 0;
  std::array<uint64_t, 3> strides{};
  std::array<uint32_t, 2> counts{};
  uint32_t vectors_per_run = 0, vectors = 0;
  uint32_t element_bytes = 0;
  uint32_t exponent = 0;  // its mask, in the top 32 bits of an element
};
using Job = tally::Job<Range, 12>;
static_assert(sizeof(Range) == 72 && sizeof(Job) == 872);

// A computed NaN is one of the two that arithmetic and conversion give. Stale bytes seldom look like those.
enum Sum { plus_infinities, minus_infinities, computed_nans, other_nans, checksum };

// Of the finite elements' keys. A key is the top 32 bits, changed so that keys sort as the values do.
enum Maximum { highest, lowest_inverted };
constexpr uint32_t key_of(uint32_t top) { return top ^ (top >> 31 != 0 ? UINT32_MAX : 1U << 31); }
constexpr uint32_t top_of(uint32_t key) { return key ^ (key >> 31 != 0 ? 1U << 31 : UINT32_MAX); }

constexpr const char* kernel_name = "cudawatch_summary";

#define CUDAWATCH_WIDEN_PTX(top)                                                       \
  "shr.s32 %key, " top ", 31; or.b32 %key, %key, 0x80000000; xor.b32 %key, %key, " top \
  ";"                                                                                  \
  "min.u32 %lowest, %lowest, %key; max.u32 %highest, %highest, %key;\n"

// clang-format off
constexpr const char* body = R"(
  .reg .pred %q, %is_half, %is_double;
  .reg .b32 %m, %vector, %last, %per_run, %in_run, %run, %size, %exponent, %exponents, %evens;
  .reg .b32 %carries, %signs, %w0, %w1, %w2, %w3, %top, %key, %lowest, %highest, %plus, %minus, %computed, %other;
  .reg .b64 %begin, %run_bytes, %from, %to, %at, %end, %sum;

  ld.param.u64 %begin, [%range + 8];
  ld.param.u64 %run_bytes, [%range + 16];
  ld.param.u32 %per_run, [%range + 56];
  ld.param.u32 %last, [%range + 60];
  ld.param.u32 %size, [%range + 64];
  ld.param.u32 %exponent, [%range + 68];
  setp.eq.u32 %q, %per_run, %last;
  setp.eq.u32 %is_half, %size, 2;
  setp.eq.u32 %is_double, %size, 8;
  mad.lo.u32 %n, %block, 4096, 4096;
  min.u32 %last, %last, %n;
  mad.lo.u32 %vector, %block, 4096, %thread;
  sub.u32 %vector, %vector, 256;

  // Adding the lowest bit of an exponent that is all ones sets the sign bit. A double's even word has no exponent.
  shr.u32 %n, %exponent, 16;
  or.b32 %n, %n, %exponent;
  selp.b32 %exponents, %n, %exponent, %is_half;
  selp.b32 %evens, 0, %exponents, %is_double;
  selp.b32 %signs, 0x80008000, 0x80000000, %is_half;
  sub.u32 %carries, %signs, %exponents;
  mov.u32 %lowest, -1;
  mov.u32 %highest, 0;
  mov.u32 %plus, 0;
  mov.u32 %minus, 0;
  mov.u32 %computed, 0;
  mov.u32 %other, 0;
  mov.u64 %sum, 0;

NEXT_VECTOR:
  add.u32 %vector, %vector, 256;
  setp.ge.u32 %p, %vector, %last;
  @%p bra SCANNED;
  mov.u64 %from, %begin;
  mov.u32 %in_run, %vector;
  @%q bra IN_RUN;
  div.u32 %run, %vector, %per_run;
  rem.u32 %in_run, %vector, %per_run;
  ld.param.u32 %m, [%range + 48];
  rem.u32 %n, %run, %m;
  div.u32 %run, %run, %m;
  cvt.u64.u32 %at, %n;
  ld.param.u64 %x, [%range + 24];
  mad.lo.u64 %from, %at, %x, %from;
  ld.param.u32 %m, [%range + 52];
  rem.u32 %n, %run, %m;
  div.u32 %run, %run, %m;
  cvt.u64.u32 %at, %n;
  ld.param.u64 %x, [%range + 32];
  mad.lo.u64 %from, %at, %x, %from;
  cvt.u64.u32 %at, %run;
  ld.param.u64 %x, [%range + 40];
  mad.lo.u64 %from, %at, %x, %from;
IN_RUN:
  add.u64 %to, %from, %run_bytes;
  and.b64 %at, %from, -16;
  mad.wide.u32 %at, %in_run, 16, %at;
  add.u64 %end, %at, 16;
  setp.lt.u64 %p, %at, %from;
  setp.gt.or.u64 %p, %end, %to, %p;
  @%p bra BY_ELEMENT;
  ld.global.v4.u32 {%w0, %w1, %w2, %w3}, [%at];
  and.b32 %m, %w0, %evens;
  add.u32 %m, %m, %carries;
  and.b32 %n, %w1, %exponents;
  add.u32 %n, %n, %carries;
  or.b32 %m, %m, %n;
  and.b32 %n, %w2, %evens;
  add.u32 %n, %n, %carries;
  or.b32 %m, %m, %n;
  and.b32 %n, %w3, %exponents;
  add.u32 %n, %n, %carries;
  or.b32 %m, %m, %n;
  and.b32 %m, %m, %signs;
  setp.ne.u32 %p, %m, 0;
  @%p bra BY_ELEMENT;

  // The vector is whole and finite. What lies below an element in a word changes its key too little to matter.
  mad.lo.u32 %n, %vector, 0x9e3779b8, 1;
  mad.wide.u32 %sum, %w0, %n, %sum;
  add.u32 %n, %n, 2;
  mad.wide.u32 %sum, %w1, %n, %sum;
  add.u32 %n, %n, 2;
  mad.wide.u32 %sum, %w2, %n, %sum;
  add.u32 %n, %n, 2;
  mad.wide.u32 %sum, %w3, %n, %sum;
)" CUDAWATCH_WIDEN_PTX("%w1") CUDAWATCH_WIDEN_PTX("%w3") R"(
  @%is_double bra NEXT_VECTOR;
)" CUDAWATCH_WIDEN_PTX("%w0") CUDAWATCH_WIDEN_PTX("%w2") R"(
  @!%is_half bra NEXT_VECTOR;
  shl.b32 %w0, %w0, 16;
  shl.b32 %w1, %w1, 16;
  shl.b32 %w2, %w2, 16;
  shl.b32 %w3, %w3, 16;
)" CUDAWATCH_WIDEN_PTX("%w0") CUDAWATCH_WIDEN_PTX("%w1") CUDAWATCH_WIDEN_PTX("%w2") CUDAWATCH_WIDEN_PTX("%w3") R"(
  bra NEXT_VECTOR;

BY_ELEMENT:
  max.u64 %at, %at, %from;
  min.u64 %end, %end, %to;
NEXT_ELEMENT:
  setp.ge.u64 %p, %at, %end;
  @%p bra NEXT_VECTOR;
  @%is_half ld.global.u16 %top, [%at];
  @%is_half shl.b32 %top, %top, 16;
  @!%is_half ld.global.u32 %top, [%at];
  setp.ne.and.u32 %p, %top, 0, %is_double;
  @%is_double ld.global.u32 %top, [%at + 4];
  @%p or.b32 %top, %top, 1;
  cvt.u32.u64 %n, %at;
  mad.lo.u32 %n, %n, 0x9e3779ba, 1;
  mad.wide.u32 %sum, %top, %n, %sum;
  mad.wide.u32 %at, %size, 1, %at;
  and.b32 %m, %top, 0x7fffffff;
  setp.ge.u32 %p, %m, %exponent;
  @%p bra NOT_FINITE;
)" CUDAWATCH_WIDEN_PTX("%top") R"(
  bra NEXT_ELEMENT;
NOT_FINITE:
  setp.gt.u32 %p, %m, %exponent;
  @%p bra IS_NAN;
  setp.eq.u32 %p, %top, %m;
  @%p add.u32 %plus, %plus, 1;
  @!%p add.u32 %minus, %minus, 1;
  bra NEXT_ELEMENT;
IS_NAN:
  shr.u32 %n, %exponent, 1;
  or.b32 %n, %n, %exponent;
  setp.eq.u32 %p, %m, %n;
  selp.b32 %n, 0x7fff0000, 0x7fffffff, %is_half;
  setp.eq.or.u32 %p, %top, %n, %p;
  @%p add.u32 %computed, %computed, 1;
  @!%p add.u32 %other, %other, 1;
  bra NEXT_ELEMENT;

SCANNED:
  setp.ne.u32 %p, %plus, 0;
  @%p red.shared.add.u32 [tallies + 4], %plus;
  setp.ne.u32 %p, %minus, 0;
  @%p red.shared.add.u32 [tallies + 8], %minus;
  setp.ne.u32 %p, %computed, 0;
  @%p red.shared.add.u32 [tallies + 12], %computed;
  setp.ne.u32 %p, %other, 0;
  @%p red.shared.add.u32 [tallies + 16], %other;
  mov.b64 {%n, %m}, %sum;
  mad.lo.u32 %n, %m, 0x85ebca6b, %n;
  red.shared.add.u32 [tallies + 20], %n;
  red.shared.max.u32 [tallies + 24], %highest;
  not.b32 %lowest, %lowest;
  red.shared.max.u32 [tallies + 28], %lowest;
)";
// clang-format on

}  // namespace cudawatch::summary
