// libstdc++'s demangler keeps its tree on the stack, and a short symbol can stand for terabytes of text. So it runs on
// a stack of its own, which is abandoned if the text grows too long.
#include "core/demangle.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <cstring>
#include <memory>

#include "core/text.h"

// Unlike __cxa_demangle, it hands over the text in pieces and allocates nothing.
extern "C" int __gcclibcxx_demangle_callback(const char* symbol, void (*take)(const char*, size_t, void*), void* data);

// Sanitizers would lose track of the frames that are abandoned.
#define CUDAWATCH_ON_OTHER_STACK __attribute__((noinline, no_sanitize("address", "thread")))

namespace cudawatch {
namespace {

constexpr size_t longest_symbol = 1024;  // the demangler's own limit, where it has one

// Only the pages that get used cost memory.
struct Demangling {
  std::array<char, 4 * MiB> stack;
  std::array<char, 256 * KiB> name;
  ucontext_t caller;
  ucontext_t demangler;
  const char* symbol;
  size_t size;
  volatile bool has_started;
  bool is_whole;
};

CUDAWATCH_ON_OTHER_STACK void take_piece(const char* piece, size_t size, void* data) {
  Demangling& work = *static_cast<Demangling*>(data);
  if (size > work.name.size() - work.size) setcontext(&work.caller);
  std::memcpy(work.name.data() + work.size, piece, size);
  work.size += size;
}

CUDAWATCH_ON_OTHER_STACK void run_demangler(Demangling* work) {
  work->is_whole = __gcclibcxx_demangle_callback(work->symbol, take_piece, work) == 0;
  setcontext(&work->caller);
}

// Not swapcontext, which draws a warning from AddressSanitizer.
CUDAWATCH_ON_OTHER_STACK void switch_to_demangler(Demangling& work) {
  getcontext(&work.demangler);
  work.demangler.uc_stack = {.ss_sp = work.stack.data(), .ss_size = work.stack.size()};
  makecontext(&work.demangler, reinterpret_cast<void (*)()>(run_demangler), 1, &work);
  getcontext(&work.caller);
  if (work.has_started) return;
  work.has_started = true;
  setcontext(&work.demangler);
}

}  // namespace

std::optional<std::string> demangle(const char* symbol) {
  if (std::strlen(symbol) > longest_symbol) return std::nullopt;
  void* zeros = mmap(nullptr, sizeof(Demangling), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (zeros == MAP_FAILED) throw std::bad_alloc();
  const auto unmap = [](Demangling* mapped) { munmap(mapped, sizeof *mapped); };
  const std::unique_ptr<Demangling, decltype(unmap)> work(static_cast<Demangling*>(zeros));
  work->symbol = symbol;
  switch_to_demangler(*work);
  if (!work->is_whole) return std::nullopt;
  return std::string(work->name.data(), work->size);
}

}  // namespace cudawatch
