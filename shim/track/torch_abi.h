#pragma once
// Reads PyTorch's objects. Tensors are read through its stable C interface. RecordFunction and IValue have none; their
// layout is the same from 2.4 to 2.14, and is checked against functions that PyTorch exports.
#include <optional>
#include <span>
#include <vector>

#include "core/element.h"
#include "core/model/footprint.h"
#include "shim/platform/cuda.h"
#include "shim/stacks/host_object.h"

namespace cudawatch::torch {

using hosts::field;
using hosts::Object;

enum class Scope : uint8_t { op = 0, backward = 1, user = 7 };

// c10::IValue.
struct Value {
  enum class Tag : uint32_t { tensor = 1, real = 3 };

  Object payload;
  Tag tag;
};

// at::RecordFunction.
class Record {
 public:
  explicit Record(const void* object) : object_(static_cast<Object>(object)) {}

  Object object() const { return object_; }
  uint64_t thread() const { return field<uint64_t>(object_, 88); }
  Scope scope() const { return static_cast<Scope>(field<uint8_t>(object_, 96)); }
  uint64_t sequence() const { return field<uint64_t>(object_, 200); }
  uint64_t forward_thread() const { return field<uint64_t>(object_, 304); }

  // Under TorchScript these are its whole stack, which ends in the op's own. The inputs last only as the op begins.
  std::span<const Value> inputs() const { return {field<const Value*>(object_, 208), field<size_t>(object_, 216)}; }
  std::span<const Value> outputs() const {
    return {field<const Value*>(object_, 280), field<const Value*>(object_, 288)};
  }

 private:
  Object object_;
};

struct Tensor {
  std::optional<Footprint> bytes;  // empty if its strides are too many
  Element element = Element::other;
  std::optional<CUdevice> device;  // empty if it is on the host
};

class Abi {
 public:
  using Begin = void (*)(Record);
  using End = void (*)(Record);

  // In the module that holds `function`, and those that it needs. It takes the loader's lock.
  bool find_in_module_of(const void* function);

  // For the life of the process. PyTorch then calls them around each op, on every thread.
  void subscribe(Begin begin, End end) const;

  // True only if the record shows it, which not every one does.
  bool proves_layout(Record record) const {
    return !record.inputs().empty() && count_inputs_(record.object()) == record.inputs().size();
  }
  std::span<const Value> inputs_of(Record record) const {
    return last_of(record.inputs(), count_inputs_(record.object()));
  }
  std::span<const Value> outputs_of(Record record) const {
    return last_of(record.outputs(), count_outputs_(record.object()));
  }
  const char* name_of(Record record) const { return name_(record.object()); }

  // The number that autograd will give this thread's next node.
  uint64_t next_sequence() const { return peek_(); }

  // Calls visit(tensor) for each that it is or lists.
  template <class Visit>
  void for_each_tensor(const Value& value, Visit visit) const {
    if (value.tag == Value::Tag::tensor) {
      if (value.payload != undefined_) visit(value.payload);
    } else if (is_tensor_list_(&value) || is_optional_tensor_list_(&value)) {
      for (const Value& each :
           std::span(field<const Value*>(value.payload, 16), field<const Value*>(value.payload, 24)))
        for_each_tensor(each, visit);
    }
  }

  // Sparse, nested and batched tensors are not. Only one that is may be read.
  bool is_plain(Object tensor) const { return field<Object>(tensor, 0) == plain_vtable_ + 2 * sizeof(void*); }

  // Empty unless it is on the host or a GPU.
  std::optional<Tensor> read(Object tensor) const;

  static std::optional<CUstream> current_stream(CUdevice device);

 private:
  template <class Answer>
  using Getter = int32_t (*)(const Object* tensor, Answer* answer);

  // An op that throws has no outputs.
  static std::span<const Value> last_of(std::span<const Value> values, size_t count) {
    return values.last(std::min(count, values.size()));
  }

  void* add_callback_ = nullptr;
  const char* (*name_)(Object) = nullptr;
  size_t (*count_inputs_)(Object) = nullptr;
  size_t (*count_outputs_)(Object) = nullptr;
  uint64_t (*peek_)() = nullptr;
  bool (*is_tensor_list_)(const Value*) = nullptr;
  bool (*is_optional_tensor_list_)(const Value*) = nullptr;
  Object undefined_ = nullptr;
  Object plain_vtable_ = nullptr;
  Getter<void*> data_ = nullptr;
  Getter<int64_t> dimensions_ = nullptr;
  Getter<int64_t*> sizes_ = nullptr, strides_ = nullptr;
  Getter<int32_t> type_ = nullptr, device_type_ = nullptr, device_index_ = nullptr;
};

// A class that is returned through a hidden pointer, as a Tensor or a unique_ptr is. It has no destructor, so an
// exception of PyTorch's can pass through a frame that holds one without our private unwinder.
struct Returned {
  explicit Returned(Object held) : object(held) {}
  Returned(const Returned& other) : object(other.object) {}  // NOLINT(modernize-use-equals-default)
  Returned& operator=(const Returned&) = delete;
  ~Returned() = default;

  Object object;
};

}  // namespace cudawatch::torch
