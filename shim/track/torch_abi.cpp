#include "shim/track/torch_abi.h"

#include <array>
#include <atomic>

#include "shim/platform/exports.h"
#include "shim/platform/module_symbols.h"
#include "shim/platform/modules.h"

namespace cudawatch::torch {
namespace {

// at::RecordFunctionCallback.
struct Callback {
  Returned (*begin)(const void* record);
  void (*end)(const void* record, void* state);
  double probability = 1;
  std::array<bool, 10> scopes{};
  bool needs_inputs = true, needs_outputs = true, needs_ids = false;
};

Abi::Begin on_begin = nullptr;
Abi::End on_end = nullptr;

struct ScalarType {
  uint32_t bytes;
  Element element = Element::other;
};

// By c10::ScalarType. All later ones are of one byte.
ScalarType scalar_type(size_t number) {
  using enum Element;
  constexpr std::array<ScalarType, 30> types{
      {{1},       {1}, {2}, {4}, {8}, {2, f16}, {4, f32}, {8, f64}, {4, f16}, {8, f32}, {16, f64}, {1}, {1}, {1}, {4},
       {2, bf16}, {1}, {1}, {1}, {1}, {1},      {1},      {2},      {1},      {1},      {1},       {1}, {2}, {4}, {8}}};
  return number < types.size() ? types[number] : ScalarType{1};
}

}  // namespace

bool Abi::find_in_module_of(const void* function) {
  const std::optional<LoadedModule> module = module_at(number_of(function));
  if (!module) return false;
  const ModuleSymbols symbols(module->name);
  return symbols.find(add_callback_, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") &&
         symbols.find(name_, "_ZNK2at14RecordFunction4nameEv") &&
         symbols.find(count_inputs_, "_ZNK2at14RecordFunction10num_inputsEv") &&
         symbols.find(count_outputs_, "_ZNK2at14RecordFunction11num_outputsEv") &&
         symbols.find(peek_, "_ZN2at15sequence_number4peekEv") &&
         symbols.find(is_tensor_list_, "_ZNK3c106IValue12isTensorListEv") &&
         symbols.find(is_optional_tensor_list_, "_ZNK3c106IValue20isOptionalTensorListEv") &&
         symbols.find(undefined_, "_ZN3c1019UndefinedTensorImpl10_singletonE") &&
         symbols.find(plain_vtable_, "_ZTVN3c1010TensorImplE") && symbols.find(data_, "aoti_torch_get_data_ptr") &&
         symbols.find(dimensions_, "aoti_torch_get_dim") && symbols.find(sizes_, "aoti_torch_get_sizes") &&
         symbols.find(strides_, "aoti_torch_get_strides") && symbols.find(type_, "aoti_torch_get_dtype") &&
         symbols.find(device_type_, "aoti_torch_get_device_type") &&
         symbols.find(device_index_, "aoti_torch_get_device_index");
}

void Abi::subscribe(Begin begin, End end) const {
  on_begin = begin;
  on_end = end;
  Callback callback{[](const void* record) {
                      on_begin(Record(record));
                      return Returned(nullptr);
                    },
                    [](const void* record, void*) { on_end(Record(record)); }};
  for (const Scope scope : {Scope::op, Scope::backward, Scope::user})
    callback.scopes[static_cast<size_t>(scope)] = true;
  reinterpret_cast<uint64_t (*)(Callback)>(add_callback_)(callback);
}

std::optional<Tensor> Abi::read(Object tensor) const {
  constexpr int32_t cpu = 0, cuda = 1;
  int32_t device_type = -1, device = 0, type = 0;
  int64_t dimensions = 0, *sizes = nullptr, *strides = nullptr;
  void* data = nullptr;
  if (device_type_(&tensor, &device_type) != 0 || (device_type != cpu && device_type != cuda) ||
      device_index_(&tensor, &device) != 0 || type_(&tensor, &type) != 0 || dimensions_(&tensor, &dimensions) != 0 ||
      sizes_(&tensor, &sizes) != 0 || strides_(&tensor, &strides) != 0 || data_(&tensor, &data) != 0) {
    return std::nullopt;
  }
  const auto [bytes, element] = scalar_type(type);
  const auto count = static_cast<size_t>(dimensions);
  return Tensor{
      data != nullptr ? Footprint::of_tensor(number_of(data), bytes, {sizes, count}, {strides, count}) : Footprint(),
      element, device_type == cuda ? std::optional(device) : std::nullopt};
}

std::optional<CUstream> Abi::current_stream(CUdevice device) {
  static constinit std::atomic<void*> function = nullptr;
  if (function == nullptr) {
    const std::vector<Definition> found = definitions_of("aoti_torch_get_current_cuda_stream", nullptr);
    if (found.empty()) return std::nullopt;
    function = found.front().address;
  }
  CUstream stream = nullptr;
  if (reinterpret_cast<int32_t (*)(int32_t, CUstream*)>(function.load())(device, &stream) != 0) return std::nullopt;
  return stream != nullptr ? stream : CU_STREAM_LEGACY;
}

}  // namespace cudawatch::torch
