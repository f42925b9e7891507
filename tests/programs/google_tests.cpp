// GoogleTest tests with bugs, which say nothing of their names. CMake builds this, for the simulator only.
#include <cuda.h>
#include <gtest/gtest.h>

#include "include/cudawatch.h"
#include "tests/sim/simulator.h"

namespace {

CUfunction load_kernel() {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, ".version 7.0\n.target sm_50\n.visible .entry step()\n{\nret;\n}\n");
  cuModuleGetFunction(&kernel, module, "step");
  return kernel;
}

CUresult launch(unsigned rows, unsigned threads) {
  static const CUfunction kernel = load_kernel();
  return cuLaunchKernel(kernel, 1, rows, 1, threads, 1, 1, 0, nullptr, nullptr, nullptr);
}

template <class T>
class Typed : public testing::Test {};
TYPED_TEST_SUITE(Typed, testing::Types<float>);

TYPED_TEST(Typed, HasABadGrid) { EXPECT_NE(launch(70000, 1), CUDA_SUCCESS); }

TEST(Blur, has_a_bad_block) { EXPECT_NE(launch(1, 2000), CUDA_SUCCESS); }

TEST(Blur, NeverWaits) {
  const cudawatch::Scope scope("step");
  simulate_next_launch(700, 20);
  EXPECT_EQ(launch(1, 1), CUDA_SUCCESS);
}

TEST(Blur, IsInnocent) { EXPECT_NE(cuCtxSynchronize(), CUDA_SUCCESS); }

}  // namespace
