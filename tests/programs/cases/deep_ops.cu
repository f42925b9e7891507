// The deep checks on a framework's ops. tests/gpu has the same with PyTorch itself.
#include <cmath>
#include <stdexcept>

#include "tests/programs/cases/deep.h"
#include "tests/programs/stand_in_torch.h"

extern "C" __global__ void untyped_put(void* data, float value) { *static_cast<float*>(data) = value; }

namespace {

// Several blocks of the scan, and a ragged end.
constexpr int64_t length = 50'001;

// Its result is zero but for one value.
__attribute__((always_inline)) inline torch::Tensor run_op(const char* name,
                                                           std::initializer_list<torch::Tensor> inputs, float value,
                                                           cudaStream_t stream = nullptr) {
  torch::Op op(name, inputs);
  const torch::Tensor result = op.returns(torch::empty(length));
  OK(cudaMemsetAsync(result->data, 0, length * sizeof(float), stream));
  launch_put(result->data, length - 1, value, stream);
  return result;
}

// The first tensor is what shows that the framework is there.
torch::Tensor first_input() {
  OK(cudaFree(nullptr));
  const torch::Tensor input = run_op("aten::full_like", {torch::empty(1)}, 7);
  OK(cudaDeviceSynchronize());
  return input;
}

}  // namespace

//! options: --check-nan
//! error: non-finite
//! says: aten::exp made an infinity from finite inputs; 1 infinity among 50001 f32 values; ran from 0 to 7
CASE(an_op_overflows_and_the_next_passes_it_on) {
  const torch::Tensor large = run_op("aten::exp", {first_input()}, INFINITY);  // <- non-finite
  run_op("aten::softmax", {large}, fixed ? 1 : NAN);
}

//! options: --check-nan
//! error: non-finite
//! says: aten::sum made an infinity from finite inputs, in AddmmBackward0, in step 1
CASE(a_gradient_overflows_with_no_scaler_to_skip_it) {
  torch::Tensor gradient = first_input();
  {
    const torch::Op node("autograd::engine::evaluate_function: AddmmBackward0", {});
    gradient = run_op("aten::sum", {gradient}, INFINITY);  // <- non-finite
  }
  torch::free(run_op("aten::norm", {gradient}, INFINITY));
  OK(cudaDeviceSynchronize());
  if (fixed) run_op("aten::_amp_foreach_non_finite_check_and_unscale_", {gradient}, 1);
}

//! options: --check-nan
CASE(what_lies_between_a_views_elements_is_not_its_own) {
  const torch::Tensor whole = first_input();
  copy_in(whole->data + 4, NAN);
  torch::Storage odd{whole->vtable, whole->data + 1, length / 2, 2};
  torch::Op op("aten::fill_", {&odd});
  launch_put(op.returns(&odd)->data, 2, 1.0F);
}

//! options: --check-nan
//! error: non-finite
//! kernel: untyped_put
//! says: made a NaN from finite inputs, in its launch number 1; argument 1 now holds 1 NaN
CASE(a_kernel_without_a_signature_is_given_a_tensor) {
  const torch::Tensor tensor = first_input();
  const float value = fixed ? 1 : NAN;
  simulate_next_access(tensor->data, &value, sizeof value);
  untyped_put<<<1, 1>>>(tensor->data, value);  // <- non-finite
}

//! options: --check-nan
//! error: non-finite
//! says: aten::log made a NaN from finite inputs, in replay 1 of its graph
//! related: replay
//! totals: launches=3
CASE(a_captured_op_is_checked_in_each_replay) {
  const torch::Tensor input = first_input();
  const Recording graph([&](cudaStream_t stream) {
    run_op("aten::log", {input}, fixed ? 1 : NAN, stream);  // <- non-finite
  });
  OK(cudaGraphLaunch(graph.executable, graph.stream));  // <- replay
  if (fixed) OK(cudaGraphLaunch(graph.executable, graph.stream));
  OK(cudaStreamSynchronize(graph.stream));
}

//! options: --check-races
//! error: stream-race
//! says: the memory of a freed tensor, which aten::sum on stream \d still reads; record_stream
CASE(a_pool_reuses_what_another_stream_reads) {
  const torch::Tensor lent = first_input();
  const cudaStream_t side = make_stream();
  run_op("aten::sum", {lent}, 1, side);
  if (fixed) OK(cudaStreamSynchronize(side));
  torch::free(lent);
  run_op("aten::zeros", {}, 0);  // <- stream-race
  OK(cudaDeviceSynchronize());
}

//! options: --check-nan
CASE(the_frameworks_exception_passes_through) {
  first_input();
  bool is_caught = false;
  try {
    torch::empty(-1);
  } catch (const std::length_error&) {
    is_caught = true;
  }
  EXPECT(is_caught, true);
}
