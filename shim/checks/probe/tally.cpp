#include "shim/checks/probe/tally.h"

#include "core/text.h"

namespace cudawatch::tally {

// The numbers are those of the constants and the struct in the header.
std::string module_of(std::string_view name, size_t job_bytes, size_t range_bytes, std::string_view body) {
  static_assert(sizeof(Tally) * slots == 2097152);
  return text(R"(
.version 6.0
.target sm_50
.address_size 64

// A Tally for each slot, with the count of finished blocks in place of `ready`. A kernel leaves it zeroed.
.global .align 4 .b8 totals[2097152];
.shared .align 4 .b32 tallies[8];

.visible .entry {0}(.param .align 8 .b8 job[{1}]) .maxntid 256, 1, 1
{{
  .reg .pred %p, %is_first, %has_word;
  .reg .b32 %n, %thread, %own, %word, %block, %blocks;
  .reg .b64 %x, %range, %total, %result;

  mov.u32 %thread, %tid.x;
  mov.u32 %own, tallies;
  mad.lo.u32 %own, %thread, 4, %own;
  setp.lt.u32 %p, %thread, 8;
  @%p st.shared.u32 [%own], 0;
  bar.sync 0;

  mov.u32 %block, %ctaid.x;
  mov.u64 %range, job;
  mov.u32 %n, 0;
NEXT_RANGE:
  ld.param.u32 %blocks, [%range + 4];
  setp.lt.u32 %p, %block, %blocks;
  @%p bra FOUND;
  mov.u32 %n, %blocks;
  add.u64 %range, %range, {2};
  bra NEXT_RANGE;
FOUND:
  sub.u32 %block, %block, %n;
  sub.u32 %blocks, %blocks, %n;
{3}
  // A thread for each word adds it to the total. The range's last block to finish moves the totals to the host.
  bar.sync 0;
  setp.eq.u32 %is_first, %thread, 0;
  setp.lt.and.u32 %has_word, %thread, 8, !%is_first;
  ld.param.u32 %n, [%range];
  mad.lo.u32 %n, %n, 8, %thread;
  mov.u64 %total, totals;
  mad.wide.u32 %total, %n, 4, %total;
  ld.param.u64 %result, [job + {4}];
  mad.wide.u32 %result, %n, 4, %result;
  mov.u32 %word, 0;
  @%has_word ld.shared.u32 %word, [%own];
  setp.eq.u32 %p, %blocks, 1;
  @%p bra MOVE;

  setp.eq.u32 %p, %word, 0;
  @%p bra ADDED;
  setp.lt.u32 %p, %thread, 6;
  @%p red.global.add.u32 [%total], %word;
  @!%p red.global.max.u32 [%total], %word;
  membar.gl;
ADDED:
  bar.sync 0;
  sub.u32 %word, %blocks, 1;
  mov.u32 %n, -1;
  @%is_first atom.global.inc.u32 %n, [%total], %word;
  setp.eq.u32 %p, %n, %word;
  bar.red.or.pred %p, 0, %p;
  @!%p ret;
  @%has_word membar.gl;
  @%has_word atom.global.exch.b32 %word, [%total], 0;

MOVE:
  @%has_word st.volatile.global.u32 [%result], %word;
  @%has_word membar.sys;
  bar.sync 0;
  @%is_first st.volatile.global.u32 [%result], 1;
  ret;
}}
)",
              name, job_bytes, range_bytes, body, job_bytes - sizeof(uint64_t));
}

}  // namespace cudawatch::tally
