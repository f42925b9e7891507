#pragma once
// All that depends on the processor: exported functions that must jump to their target rather than call it.

#if defined(__x86_64__)

#define CUDAWATCH_LANDING_PAD "endbr64\n"
#define CUDAWATCH_JUMP_THROUGH(slot) "jmp *" slot "(%rip)\n"

// The hook gives its answer in rax and the target in rdx.
#define CUDAWATCH_ASK_THEN_JUMP(hook) \
  "sub $24, %rsp\n"                   \
  ".cfi_adjust_cfa_offset 24\n"       \
  "mov %rdi, (%rsp)\n"                \
  "mov %rsi, 8(%rsp)\n"               \
  "mov 24(%rsp), %rdx\n"              \
  "call " hook                        \
  "\n"                                \
  "mov (%rsp), %rdi\n"                \
  "mov 8(%rsp), %rsi\n"               \
  "add $24, %rsp\n"                   \
  ".cfi_adjust_cfa_offset -24\n"      \
  "test %rdx, %rdx\n"                 \
  "jz 1f\n"                           \
  "jmp *%rdx\n"                       \
  "1: ret\n"

#elif defined(__aarch64__)

#define CUDAWATCH_LANDING_PAD "hint 34\n"
#define CUDAWATCH_JUMP_THROUGH(slot) "adrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16\n"

// The hook gives its answer in x0 and the target in x1.
#define CUDAWATCH_ASK_THEN_JUMP(hook) \
  "stp x29, x30, [sp, -32]!\n"        \
  ".cfi_def_cfa_offset 32\n"          \
  ".cfi_offset x29, -32\n"            \
  ".cfi_offset x30, -24\n"            \
  "stp x0, x1, [sp, 16]\n"            \
  "mov x2, x30\n"                     \
  "bl " hook                          \
  "\n"                                \
  "mov x16, x1\n"                     \
  "cbz x16, 1f\n"                     \
  "ldp x0, x1, [sp, 16]\n"            \
  "1: ldp x29, x30, [sp], 32\n"       \
  ".cfi_def_cfa_offset 0\n"           \
  ".cfi_restore x29\n"                \
  ".cfi_restore x30\n"                \
  "cbz x16, 2f\n"                     \
  "br x16\n"                          \
  "2: ret\n"

#else
#error "cudawatch supports x86-64 and aarch64"
#endif

#define CUDAWATCH_EXPORT_CODE(name, code)                                                 \
  asm(".pushsection .text\n.p2align 4\n.globl " name "\n.type " name ", %function\n" name \
      ":\n"                                                                               \
      ".cfi_startproc\n" CUDAWATCH_LANDING_PAD code ".cfi_endproc\n.size " name ", . - " name "\n.popsection")

// Exports `name` as a jump to `function`, whatever its parameters are and however the headers declare that name.
#define CUDAWATCH_EXPORT_AS(name, ...)                                       \
  extern "C" {                                                               \
  [[gnu::used]] extern constexpr auto cudawatch_slot_##name = (__VA_ARGS__); \
  }                                                                          \
  CUDAWATCH_EXPORT_CODE(#name, CUDAWATCH_JUMP_THROUGH("cudawatch_slot_" #name))

// Exports a function of two arguments that depends on its caller's address, as dlsym and dlopen do. `hook` takes the
// same arguments and that address, and returns a Decision; the target then sees the original caller.
#define CUDAWATCH_EXPORT_HOOKED(name, hook) CUDAWATCH_EXPORT_CODE(#name, CUDAWATCH_ASK_THEN_JUMP(#hook))

namespace cudawatch {

// Returned in two registers.
struct Decision {
  void* answer;
  void* target;  // null to return `answer`
};

}  // namespace cudawatch
