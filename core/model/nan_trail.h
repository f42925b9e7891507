#pragma once
// Follows NaNs and infinities from op to op. Healthy models make some, as a mask or as a gradient that is thrown away,
// so the op that made one is blamed only once it is clear that nothing absorbs it.
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/element.h"
#include "core/model/launch.h"

namespace cudawatch {

// What a scan of a tensor found.
struct Values {
  uint64_t infinities() const { return uint64_t{plus_infinities} + minus_infinities; }
  bool are_finite() const { return infinities() + nans == 0; }
  bool are_worse_than_a_mask() const { return nans > 0 || plus_infinities > 0; }

  uint32_t plus_infinities = 0, minus_infinities = 0, nans = 0;
  double least = 1, most = 0;  // of the finite ones; the wrong way round if there are none
};

struct TensorId {
  uint64_t address = 0;
  uint64_t birth = 0;  // Tensors::Tensor::born; 0 if that is not known, which matches any
};

struct ScannedTensor {
  TensorId id;
  uint32_t argument = 0;  // from 1; 0 for a result
  Element element = Element::other;
  uint64_t elements = 0;
  bool is_unset = false;  // nothing has written it
  Values values;
};

enum class Phase { forward, backward, optimiser };

// Where in a model's run an op, or a kernel outside any, comes.
struct OpPlace {
  Phase phase = Phase::forward;
  std::string_view node;  // of autograd's graph
  StackId forward_stack = StackId::none;
  uint64_t layer = 0;  // the address of the innermost module
  uint64_t step = 0;   // from 1; 0 until the program is seen to train
};

struct ScannedOp {
  std::string_view name;  // empty for a kernel outside any op
  Launch launch;          // without its arguments
  OpPlace place;
  uint64_t run = 0;     // of the op at this line and in this layer, or of the kernel; from 1
  uint64_t replay = 0;  // of its graph, from 1
  StackId replay_stack = StackId::none;
  bool may_be_blamed = true;
  bool given_infinity = false, given_nan = false;  // as a number
  bool has_unscanned_input = false;
  bool copies_to_host = false;
  bool returns_number = false;
  bool checks_gradients = false;
  std::vector<ScannedTensor> inputs, outputs;
};

// An op whose results hold non-finite values that no earlier op accounts for.
struct NanOrigin {
  enum class Cause { finite_inputs, infinity, unset_input, given, excused };

  ScannedOp op;
  Cause cause = Cause::finite_inputs;
  size_t output = 0;
  uint64_t number = 0;         // in order of creation
  uint64_t spread = 0;         // how many ops have passed its values on
  uint64_t skipped_steps = 0;  // if that is why it is blamed
  // Negative infinities alone are usually a mask. If those were all it made, `worsened` is where they became more.
  bool is_only_negative = false;
  std::string_view worsened;
  StackId worsened_stack = StackId::none;

  std::vector<TensorId> ends;  // the tensors with its values that no op has read yet
  bool is_settled = false;
  bool is_listed = false;
};

class NanTrail {
 public:
  using OriginRef = std::shared_ptr<NanOrigin>;

  // Takes the ops in the program's order. Each of these three returns an origin that is now to be blamed, or null.
  OriginRef follow(const ScannedOp& op);

  // For when every op so far has been followed. Values in a tensor that is gone can no longer be absorbed.
  OriginRef settle_dropped(const std::function<bool(TensorId)>& is_live);
  OriginRef settle_at_exit();

  // Those that may yet be blamed, oldest first.
  const std::vector<OriginRef>& suspects() const { return suspects_; }

 private:
  struct Mark {
    uint64_t birth = 0;
    OriginRef origin;
  };

  OriginRef origin_in(TensorId tensor) const;
  void close_end(TensorId tensor);
  OriginRef begin_origin(const ScannedOp& op, size_t output);
  void mark(const ScannedOp& op, const ScannedTensor& output, const OriginRef& origin);
  OriginRef check_gradients(const ScannedOp& op, const OriginRef& source);
  OriginRef settle(OriginRef origin);
  void drop_absorbed();

  std::unordered_map<uint64_t, Mark> marks_;  // by address
  std::vector<OriginRef> suspects_;
  uint64_t origins_ = 0;
  uint64_t skipped_steps_ = 0;  // in a row
  bool has_scaler_ = false;
  bool has_blamed_ = false;
};

}  // namespace cudawatch
