// --check-races.
#include <cstring>

#include "tests/programs/cases/deep.h"

__global__ void peek(const int* data, int* result) { *result = *data; }
__global__ void put_by_table(int* data, int offset, int* table) { data[offset] = *table + 1; }
__global__ void put_first(int* begin, int* end) { *begin = static_cast<int>(end - begin); }

__global__ void add_first(const int* a, const int* b, int* result, int count) { *result = *a + *b + count; }

struct Particles {
  int *positions, *speeds;
};
__global__ void read_positions(Particles particles, int* result) { *result = *particles.positions; }

namespace {

// Everything starts cleared and idle.
struct TwoStreams {
  __attribute__((always_inline)) explicit TwoStreams(unsigned flags = cudaStreamNonBlocking)
      : first(make_stream(flags)), second(make_stream(flags)) {
    OK(cudaMemset(data, 0, 4 * KiB));
    OK(cudaMemset(result, 0, sizeof *result));
    OK(cudaMallocHost(&pinned, 4 * KiB));
    std::memset(pinned, 0, 4 * KiB);
    OK(cudaEventCreate(&event));
    OK(cudaDeviceSynchronize());
  }
  ~TwoStreams() {
    OK(cudaDeviceSynchronize());
    OK(cudaFreeHost(pinned));
    OK(cudaFree(result));
    OK(cudaFree(data));
  }

  void order(cudaStream_t earlier, cudaStream_t later) const {
    OK(cudaEventRecord(event, earlier));
    OK(cudaStreamWaitEvent(later, event));
  }

  cudaStream_t first, second;
  int *data = array_of<int>(1024), *result = array_of<int>(1), *pinned = nullptr;
  cudaEvent_t event = nullptr;
};

}  // namespace

//! options: --check-races
//! error: stream-race
//! says: cudaMemcpyAsync on stream \d reads a buffer of 4 KiB that put<int> on stream \d writes; cudaStreamWaitEvent
//! says: changed bytes 40 to 40
//! related: written
CASE(copy_does_not_wait_for_a_kernel) {
  const TwoStreams two;
  launch_put(two.data, 10, 7, two.first);  // <- written
  if (fixed) two.order(two.first, two.second);
  OK(cudaMemcpyAsync(two.pinned, two.data, 4 * KiB, cudaMemcpyDeviceToHost, two.second));  // <- stream-race
}

//! options: --check-races
//! error: stream-race
//! kernel: peek
//! related: copied
CASE(kernel_does_not_wait_for_a_copy) {
  const TwoStreams two;
  OK(cudaMemcpyAsync(two.data, two.pinned, 4 * KiB, cudaMemcpyHostToDevice, two.first));  // <- copied
  if (fixed) OK(cudaStreamSynchronize(two.first));
  peek<<<1, 1, 0, two.second>>>(two.data, two.result);  // <- stream-race
}

//! options: --check-races
//! error: stream-race
//! says: atomic
CASE(two_kernels_write_one_element) {
  const TwoStreams two;
  launch_put(two.data, 5, 1, two.first);
  launch_put(two.data, fixed ? 6 : 5, 2, two.second);  // <- stream-race
}

// The kernel is given the whole buffer, and the memset writes only its start.
//! options: --check-races
//! warning: stream-race
//! certain: no
//! says: presumed
CASE(kernel_may_read_what_is_being_set) {
  const TwoStreams two;
  OK(cudaMemsetAsync(two.data + 512, 1, 64, two.first));
  OK(cudaMemsetAsync(two.data, 1, 64, two.first));
  OK(cudaStreamSynchronize(two.first));
  OK(cudaMemsetAsync(two.data + 512, 2, 32, two.first));
  if (fixed) two.order(two.first, two.second);
  peek<<<1, 1, 0, two.second>>>(two.data + 512, two.result);  // <- stream-race
}

//! options: --check-races
//! error: stream-race
//! count: 1
CASE(event_is_awaited_before_it_is_recorded) {
  const TwoStreams two;
  OK(cudaMemsetAsync(two.data, 1, 4 * KiB, two.first));
  if (fixed) OK(cudaEventRecord(two.event, two.first));
  OK(cudaStreamWaitEvent(two.second, two.event));
  OK(cudaEventRecord(two.event, two.first));
  for (int i = 0; i < 3; ++i) peek<<<1, 1, 0, two.second>>>(two.data, two.result);  // <- stream-race
}

//! options: --check-races
//! error: stream-race
//! says: the default stream
CASE(only_blocking_streams_take_turns_with_the_default_one) {
  const TwoStreams two(fixed ? cudaStreamDefault : cudaStreamNonBlocking);
  OK(cudaMemsetAsync(two.data, 1, 4 * KiB, two.first));
  peek<<<1, 1>>>(two.data, two.result);  // <- stream-race
  if (fixed) OK(cudaMemsetAsync(two.data, 2, 4 * KiB, two.second));
}

//! options: --check-races
//! error: stream-race
//! says: cudaFreeAsync on stream \d frees; peek
//! related: unfinished pooled
CASE(freed_while_another_stream_reads) {
  const TwoStreams two;
  int* buffer = nullptr;
  OK(cudaMallocAsync(&buffer, 4 * KiB, two.first));  // <- pooled
  OK(cudaStreamSynchronize(two.first));
  peek<<<1, 1, 0, two.second>>>(buffer, two.result);  // <- unfinished
  if (fixed) two.order(two.second, two.first);
  OK(cudaFreeAsync(buffer, two.first));  // <- stream-race
  // The pool keeps the memory mapped until the stream is waited for.
  OK(cudaStreamSynchronize(two.second));
}

//! options: --check-races
//! error: stream-race
//! says: the host changed a pinned buffer of 4 KiB; cudaStreamSynchronize
CASE(pinned_source_is_filled_again_too_soon) {
  const TwoStreams two;
  for (int batch = 0; batch < 4; ++batch) {
    two.pinned[100] = batch;
    OK(cudaMemcpyAsync(two.data, two.pinned, 4 * KiB, cudaMemcpyHostToDevice, two.first));  // <- stream-race
    if (fixed) OK(cudaStreamSynchronize(two.first));
  }
}

//! options: --check-races
CASE(pinned_source_is_written_by_its_own_stream) {
  const TwoStreams two;
  const auto fill = [](void* pinned) { std::memset(pinned, 3, 4 * KiB); };
  simulate_next_launch(0, 100);
  keep_busy<<<1, 1, 0, two.first>>>(100);
  OK(cudaMemsetAsync(two.data, 1, 4 * KiB, two.first));
  OK(cudaMemcpyAsync(two.pinned, two.data, 4 * KiB, cudaMemcpyDeviceToHost, two.first));
  OK(cudaMemcpyAsync(two.data, two.pinned, 4 * KiB, cudaMemcpyHostToDevice, two.first));
  OK(cudaStreamSynchronize(two.first));
  simulate_next_launch(0, 100);
  keep_busy<<<1, 1, 0, two.first>>>(100);
  OK(cudaLaunchHostFunc(two.first, fill, two.pinned));
  OK(cudaMemcpyAsync(two.data, two.pinned, 4 * KiB, cudaMemcpyHostToDevice, two.first));
}

// Each kernel is given the whole buffer, and a table that is not const.
//! options: --check-races
CASE(slices_of_one_buffer_and_a_shared_table) {
  const TwoStreams two;
  for (int offset = 0; offset < 1024; offset += 256) {
    const cudaStream_t stream = make_stream();
    const int one = 1;
    OK(cudaMemcpyAsync(two.data + offset, two.pinned + offset, KiB, cudaMemcpyHostToDevice, stream));
    simulate_next_launch(0, 20);
    keep_busy<<<1, 1, 0, stream>>>(20);
    simulate_next_access(two.data + offset, &one, sizeof one);
    put_by_table<<<1, 1, 0, stream>>>(two.data, offset, two.result);
    OK(cudaMemcpyAsync(two.pinned + offset, two.data + offset, KiB, cudaMemcpyDeviceToHost, stream));
    OK(cudaStreamDestroy(stream));
  }
}

//! options: --check-races
//! allows: coverage
CASE(one_range_ends_where_the_next_begins) {
  const TwoStreams two;
  const int length = 512;
  OK(cudaMemsetAsync(two.data + length, 1, 2 * KiB, two.first));
  simulate_next_access(two.data, &length, sizeof length);
  put_first<<<1, 1, 0, two.second>>>(two.data, two.data + length);
}

//! options: --check-races
//! error: stream-race
CASE(columns_of_one_image_overlap) {
  const TwoStreams two;
  OK(cudaMemset2DAsync(two.data, 256, 1, 128, 16, two.first));
  OK(cudaMemcpy2DAsync(two.data + (fixed ? 32 : 31), 256, two.pinned, 128, 128, 16,  // <- stream-race
                       cudaMemcpyHostToDevice, two.second));
}

//! options: --check-races
CASE(order_carries_through_a_third_stream_and_the_host) {
  const TwoStreams two;
  const cudaStream_t third = make_stream();
  launch_put(two.data, 0, 1, two.first);
  two.order(two.first, third);
  two.order(third, two.second);
  launch_put(two.data, 0, 2, two.second);
  OK(cudaEventRecord(two.event, two.second));
  while (cuEventQuery(two.event) == CUDA_ERROR_NOT_READY) continue;
  launch_put(two.data, 0, 3, two.first);
  int pageable = 0;
  OK(cudaMemcpyAsync(&pageable, two.data, sizeof pageable, cudaMemcpyDeviceToHost, two.first));
  launch_put(two.data, 0, 4, third);
  OK(cudaStreamDestroy(third));
}

//! options: --check-races
CASE(a_callback_tells_the_host_that_the_stream_is_done) {
  const TwoStreams two;
  std::atomic<bool> is_done = false;
  launch_put(two.data, 0, 1, two.first);
  OK(cudaLaunchHostFunc(
      two.first, [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &is_done));
  while (!is_done) std::this_thread::yield();
  launch_put(two.data, 0, 2, two.second);
}

//! options: --check-races
//! note: coverage
//! says: could not be wholly checked by --check-races
CASE(streams_are_ordered_through_a_value) {
  const TwoStreams two;
  const auto flag = reinterpret_cast<CUdeviceptr>(two.pinned);
  OK(cudaMemsetAsync(two.data, 1, 4 * KiB, two.first));
  OK(cuStreamWriteValue32(two.first, flag, 1, 0));
  OK(cuStreamWaitValue32(two.second, flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
  OK(cudaMemsetAsync(two.data, 2, 4 * KiB, two.second));
}

//! options: --check-races
//! warning: stream-race
//! certain: no
//! says: cudaGraphLaunch
CASE(graph_does_not_wait_for_its_input) {
  const TwoStreams two;
  const Recording graph([&](cudaStream_t stream) { peek<<<1, 1, 0, stream>>>(two.data, two.result); });
  OK(cudaMemcpyAsync(two.data, two.pinned, 4 * KiB, cudaMemcpyHostToDevice, two.first));
  if (fixed) two.order(two.first, two.second);
  OK(cudaGraphLaunch(graph.executable, two.second));  // <- stream-race
  OK(cudaDeviceSynchronize());
}

// The second stream's memset cannot wait for the first's comparison, which waits for the host.
//! options: --check-races
//! allows: coverage
CASE(a_held_stream_does_not_hold_the_program_for_ever) {
  const TwoStreams two;
  launch_put(two.data, 0, 1, two.first);
  const Gate gate(two.first);
  launch_put(two.data, 0, 2, two.first);
  OK(cudaMemsetAsync(two.data + 512, 1, 64, two.second));
}

// Buffers of this size lie end to end.
//! options: --check-races
//! error: stream-race
CASE(second_input_begins_where_the_first_ends) {
  const TwoStreams two;
  int *a = array_of<int>(1024), *b = array_of<int>(1024);
  OK(cudaMemsetAsync(b, 1, 4 * KiB, two.first));
  if (fixed) two.order(two.first, two.second);
  add_first<<<1, 1, 0, two.second>>>(a, b, two.result, 1024);  // <- stream-race
  OK(cudaFree(a));
  OK(cudaFree(b));
}

//! options: --check-races
//! warning: stream-race
//! certain: no
CASE(one_array_of_a_struct_may_be_unused) {
  const TwoStreams two;
  OK(cudaMemsetAsync(two.data, 1, 4 * KiB, two.first));
  if (fixed) two.order(two.first, two.second);
  read_positions<<<1, 1, 0, two.second>>>({two.pinned, two.data}, two.result);  // <- stream-race
}

//! options: --check-races
//! allows: coverage
CASE(neighbouring_flags_and_a_halo) {
  const TwoStreams two;
  int* flags = array_of<int>(2);
  OK(cudaMemset(flags, 0, 2 * sizeof *flags));
  OK(cudaDeviceSynchronize());
  launch_put(flags, 0, 0, two.first);
  launch_put(flags + 1, 0, 1, two.second);
  peek<<<1, 1, 0, two.first>>>(two.data, two.result);
  OK(cudaMemcpyAsync(two.data, two.pinned, 128, cudaMemcpyHostToDevice, two.second));
  OK(cudaFree(flags));
}

//! options: --check-races
//! simulator: CUDASIM_DEVICES=2
CASE(a_blocking_copy_between_devices_orders_both) {
  OK(cudaSetDevice(1));
  int *there = array_of<int>(1024), *result = array_of<int>(1);
  OK(cudaSetDevice(0));
  const TwoStreams here;
  OK(cudaMemcpy(there, here.data, 4 * KiB, cudaMemcpyDeviceToDevice));
  OK(cudaSetDevice(1));
  peek<<<1, 1>>>(there, result);
  OK(cudaFree(there));
  OK(cudaFree(result));
  OK(cudaSetDevice(0));
}
