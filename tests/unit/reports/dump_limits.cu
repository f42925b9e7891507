// For dump_compiled_test.cpp: kernels that use the device's stack and heap, and one that uses neither.
__device__ __noinline__ int descend(int depth) {
  volatile int partial[48];
  for (int i = 0; i < 48; ++i) partial[i] = depth + i;
  const int below = depth == 0 ? 0 : descend(depth - 1);
  return below + partial[below % 48];
}

extern "C" __global__ void recurse(int* out, int depth) { *out = descend(depth); }

extern "C" __global__ void allocate(int** out, int count) { *out = new int[count]{}; }

extern "C" __global__ void neither(int* out) { *out = 1; }
