// As much of libtorch as the deep checks look at, under its own symbols: tensors of floats, and records of ops.
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace torch {

struct Storage {
  const void* vtable;
  float* data;
  int64_t size, stride;
};
using Tensor = Storage*;

// From a pool that gives out the memory of the latest freed tensor first. It throws if `count` is negative.
Tensor empty(int64_t count);
void free(Tensor tensor);

// In progress for as long as it exists.
class Op {
 public:
  Op(const char* name, std::initializer_list<Tensor> inputs);
  ~Op();
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  Tensor returns(Tensor result);

 private:
  friend const char* name_of(const Op* op);
  friend size_t count_inputs(const Op* op);
  struct Value {
    Tensor tensor;
    uint32_t tag = 1;
  };

  std::array<uintptr_t, 40> fields_{};  // at::RecordFunction's
  const char* name_;
  std::vector<Value> inputs_;
  Value output_{};
};

}  // namespace torch
