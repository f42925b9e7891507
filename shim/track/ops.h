#pragma once
#include <set>

#include "core/model/model.h"
#include "core/model/nan_trail.h"
#include "core/model/op_traits.h"
#include "shim/platform/locked.h"
#include "shim/track/call.h"
#include "shim/track/torch_abi.h"

namespace cudawatch {

// A tensor on a GPU.
struct Operand {
  Footprint bytes;
  Element element = Element::other;
  CUdevice device = 0;
  uint32_t argument = 0;  // from 1; 0 for a result
  hosts::Object tensor = nullptr;
};

// The outermost of PyTorch's own ops that a thread is in, from its first launch or copy on.
struct Op {
  std::string_view name;
  const OpTraits* traits = nullptr;
  Launch launch;  // the first, without its arguments; it has no kernel if that was a copy
  OpPlace place;
  ContextRef context;
  CUstream stream = nullptr;
  bool has_other_streams = false;
  uint32_t works = 0;  // launches and copies so far, the one in progress included

  // Until it ends, an `out=` argument is among the inputs, and the outputs are only those that it writes in place.
  std::vector<Operand> inputs, outputs;
  uint32_t first_out_argument = UINT32_MAX;
  bool given_infinity = false, given_nan = false;  // as a number
  bool has_unread_input = false;                   // of floating-point values, such as one on the host
  bool writes_to_host = false;                     // the same
  bool has_other_devices = false;
};

// Follows PyTorch's ops for the deep checks, and tells each launch and copy which op it is part of. Most ops, being
// views or on the host, make neither, so an op's tensors are read only at its first.
class Ops {
 public:
  explicit Ops(Model& model) : model_(model) { model.memory.tensors.keep_order(); }

  // Acts once. `function` is one of PyTorch's.
  void subscribe(const void* function, torch::Abi::Begin on_begin, torch::Abi::End on_end);

  void begin(Thread& thread, torch::Record record);

  // Returns the op if this is its end. It stays valid until the thread's next.
  Op* end(Thread& thread, torch::Record record);

  // For each tensor that PyTorch makes, compiled code's too.
  void note_tensor(Thread& thread, hosts::Object tensor);

  void before(Call& call, event::Launch& launch);
  void before(Call& call, event::Copy& copy);

  // For a launch that is part of no op.
  OpPlace place_of(Thread& thread);

 private:
  struct Nest;
  struct Frame;
  struct Forward {
    uint64_t sequence = 0, thread = 0;
    StackId stack = StackId::none;
    uint64_t layer = 0;
  };

  Op* op_of(Call& call, CUstream stream, const Launch* launch);
  void read_arguments(const Nest& nest, const Frame& frame, Op& op) const;
  void read_results(torch::Record record, Op& op) const;
  void remember_forward(const Frame& frame, const Op& op);

  Model& model_;
  torch::Abi abi_;
  std::atomic<bool> has_subscribed_ = false;
  std::atomic<bool> can_read_tensors_ = false;
  std::atomic<bool> is_on_ = false;  // a record has had the expected layout
  std::atomic<uint64_t> records_tried_ = 0;
  std::atomic<bool> is_training_ = false;
  std::atomic<uint64_t> steps_ = 0;
  Locked<std::set<std::string, std::less<>>> node_names_;
  Locked<std::vector<Forward>> forwards_;  // a ring, by sequence
};

}  // namespace cudawatch
