#include "tests/programs/cases/kernels.h"

__global__ void nothing() {}
__global__ void step(float* data) { *data += 1; }
__global__ void step_span(Span span) { *span.data += span.length; }
__global__ void step_range(float* begin, float* end) { *begin += end - begin; }
__global__ void keep_busy(unsigned milliseconds) { wait_for(milliseconds); }
__global__ void hold(float*, unsigned milliseconds) { wait_for(milliseconds); }

__global__ void write_at(float* data, long offset) {
  wait_for(50);
  data[offset] = 1;
}
