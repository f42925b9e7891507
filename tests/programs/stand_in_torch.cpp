#include "tests/programs/stand_in_torch.h"

#include <cuda.h>

#include <optional>
#include <stdexcept>

namespace torch {

// These two are returned through a hidden pointer.
struct State {
  ~State() {}  // NOLINT(modernize-use-equals-default)
  void* object = nullptr;
};
struct Made : State {};

struct Callback {
  State (*begin)(const Op*);
  void (*end)(const Op*, void*);
  double probability;
  std::array<bool, 16> flags;
};
struct Sizes {
  const int64_t* first;
  size_t count;
};

// NOLINTBEGIN(misc-use-internal-linkage)
const char* name_of(const Op* op) asm("_ZNK2at14RecordFunction4nameEv");
size_t count_inputs(const Op* op) asm("_ZNK2at14RecordFunction10num_inputsEv");
size_t count_outputs(const Op*) asm("_ZNK2at14RecordFunction11num_outputsEv");
uint64_t add_callback(Callback callback) asm("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
uint64_t next_sequence() asm("_ZN2at15sequence_number4peekEv");
bool is_list(const void*) asm("_ZNK3c106IValue12isTensorListEv");
bool is_optional_list(const void*) asm("_ZNK3c106IValue20isOptionalTensorListEv");
void report(void*, int64_t, size_t, size_t, uint16_t) asm("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
Made make(Sizes sizes, void*, uint64_t, int8_t, uint16_t) asm(
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_"
    "10ScalarTypeESt8optionalINS1_"
    "12MemoryFormatEE");
Storage undefined asm("_ZN3c1019UndefinedTensorImpl10_singletonE");
std::array<void*, 3> vtable asm("_ZTVN3c1010TensorImplE");
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr int64_t piece_bytes = 1 << 20;
constexpr int8_t float_type = 6;
constexpr uint16_t first_gpu = 1;

std::optional<Callback> subscriber;
std::vector<float*> free_pieces;

}  // namespace

const char* name_of(const Op* op) { return op->name_; }
size_t count_inputs(const Op* op) { return op->inputs_.size(); }
uint64_t add_callback(Callback callback) { return subscriber = callback, 1; }
size_t count_outputs(const Op*) { return 1; }
uint64_t next_sequence() { return 0; }
bool is_list(const void*) { return false; }
bool is_optional_list(const void*) { return false; }
void report(void*, int64_t, size_t, size_t, uint16_t) {}

Made make(Sizes sizes, void*, uint64_t, int8_t, uint16_t) {
  if (*sizes.first < 0) throw std::length_error("negative size");
  if (CUdeviceptr block = 0; free_pieces.empty() && cuMemAlloc(&block, 8 * piece_bytes) == CUDA_SUCCESS) {
    for (int i = 0; i < 8; ++i) free_pieces.push_back(reinterpret_cast<float*>(block + i * piece_bytes));
  }
  float* data = free_pieces.back();
  free_pieces.pop_back();
  report(data, piece_bytes, 0, 0, first_gpu);
  return {{new Storage{&vtable[2], data, *sizes.first, 1}}};
}

Tensor empty(int64_t count) { return static_cast<Tensor>(make({&count, 1}, nullptr, 0, float_type, 0).object); }

void free(Tensor tensor) {
  report(tensor->data, -piece_bytes, 0, 0, first_gpu);
  free_pieces.push_back(tensor->data);
  delete tensor;
}

Op::Op(const char* name, std::initializer_list<Tensor> inputs) : name_(name) {
  for (Tensor input : inputs) inputs_.push_back({input});
  fields_[26] = reinterpret_cast<uintptr_t>(inputs_.data());
  fields_[27] = inputs_.size();
  if (subscriber) subscriber->begin(this);
}

Op::~Op() {
  if (subscriber) subscriber->end(this, nullptr);
}

Tensor Op::returns(Tensor result) {
  output_ = {result};
  fields_[35] = reinterpret_cast<uintptr_t>(&output_);
  fields_[36] = reinterpret_cast<uintptr_t>(&output_ + 1);
  return result;
}

#define GETTER(name, Answer, value)                                                                   \
  extern "C" int32_t aoti_torch_get_##name(const Tensor* tensor, std::add_pointer_t<Answer> answer) { \
    [[maybe_unused]] Storage& storage = **tensor;                                                     \
    *answer = (value);                                                                                \
    return 0;                                                                                         \
  }
GETTER(data_ptr, void*, storage.data)
GETTER(dim, int64_t, 1)
GETTER(sizes, int64_t*, &storage.size)
GETTER(strides, int64_t*, &storage.stride)
GETTER(dtype, int32_t, float_type)
GETTER(device_type, int32_t, 1)
GETTER(device_index, int32_t, 0)

}  // namespace torch
