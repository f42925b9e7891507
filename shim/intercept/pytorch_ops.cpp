// PyTorch makes each tensor through one of two functions, also where compiled code bypasses its ops. The deep checks
// learn each tensor's type there, and subscribe to the ops at the first. Without them both calls go straight on.
#include "shim/intercept/arch.h"
#include "shim/platform/symbols.h"
#include "shim/process/lifetime.h"

namespace cudawatch {
namespace {

template <class Action>
void with_ops(Action action) noexcept {
  Watch* watch = current_watch();
  Thread* thread = watch != nullptr && watch->ops ? Thread::available() : nullptr;
  if (thread != nullptr) as_our_own([&] { action(*watch, *thread); });
}

void begin_op(torch::Record record) {
  with_ops([&](Watch& watch, Thread& thread) { watch.ops->begin(thread, record); });
}

void end_op(torch::Record record) {
  with_ops([&](Watch& watch, Thread& thread) {
    Op* op = watch.ops->end(thread, record);
    if (op == nullptr) return;
    // The op has put back the device that was current before it.
    const InContext current(op->context->handle);
    if (!current) return;
    Call call(watch.tracker, thread, op->name, std::nullopt);
    call.answer(CUDA_SUCCESS);
    watch.handle(call, event::EndOp{*op});
    op->context = nullptr;
  });
}

[[gnu::noinline]] void note_tensor(const void* maker, hosts::Object tensor) noexcept {
  with_ops([&](Watch& watch, Thread& thread) {
    watch.ops->subscribe(maker, begin_op, end_op);
    watch.ops->note_tensor(thread, tensor);
  });
}

[[gnu::noinline]] void* find_maker(const char* name) noexcept { return next_symbol(name, "libtorch_cpu.", nullptr); }

// libtorch is never unloaded.
template <class... Arguments>
[[gnu::always_inline]] inline torch::Returned make_tensor(const char* name, Arguments... arguments) {
  static constinit std::atomic<void*> next = nullptr;
  void* maker = next.load(std::memory_order_relaxed);
  if (maker == nullptr) next = maker = find_maker(name);
  const auto make = reinterpret_cast<torch::Returned (*)(Arguments...)>(maker);
  if (const Watch* watch = current_watch(); watch == nullptr || !watch->ops) return make(arguments...);
  const torch::Returned made = make(arguments...);
  note_tensor(maker, made.object);
  return made;
}

// c10::ArrayRef.
struct Numbers {
  const int64_t* first;
  size_t count;
};

#define CUDAWATCH_EMPTY \
  _ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeESt8optionalINS1_12MemoryFormatEE
#define CUDAWATCH_EMPTY_STRIDED \
  _ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE
#define CUDAWATCH_QUOTED(name) #name
#define CUDAWATCH_NAME_OF(macro) CUDAWATCH_QUOTED(macro)
#define CUDAWATCH_EXPORT_AS_VALUE_OF(macro, function) CUDAWATCH_EXPORT_AS(macro, function)

torch::Returned make_empty(Numbers sizes, void* allocator, uint64_t keys, int8_t type, uint16_t format) {
  return make_tensor(CUDAWATCH_NAME_OF(CUDAWATCH_EMPTY), sizes, allocator, keys, type, format);
}

torch::Returned make_empty_strided(Numbers sizes, Numbers strides, void* allocator, uint64_t keys, int8_t type) {
  return make_tensor(CUDAWATCH_NAME_OF(CUDAWATCH_EMPTY_STRIDED), sizes, strides, allocator, keys, type);
}

}  // namespace

CUDAWATCH_EXPORT_AS_VALUE_OF(CUDAWATCH_EMPTY, &make_empty);
CUDAWATCH_EXPORT_AS_VALUE_OF(CUDAWATCH_EMPTY_STRIDED, &make_empty_strided);

}  // namespace cudawatch
