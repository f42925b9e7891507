// Built under cuFFT's name, to stand for a library that allocates for its caller.
#include <cuda.h>

struct Plan {
  CUdeviceptr twiddles = 0, work_area = 0;
};

extern "C" void* cufftPlan3d() {
  auto* plan = new Plan;
  cuMemAlloc(&plan->twiddles, 4 << 20);
  cuMemAlloc(&plan->work_area, 4 << 20);
  return plan;
}

extern "C" void cufftDestroy(void* handle) {
  auto* plan = static_cast<Plan*>(handle);
  cuMemFree(plan->twiddles);
  cuMemFree(plan->work_area);
  delete plan;
}

extern "C" CUresult cufftMakePlanMany(CUdeviceptr* work_area, size_t bytes) { return cuMemAlloc(work_area, bytes); }
