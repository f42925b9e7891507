// Streams that stand still. Every wait here ends by the clock.
#include <unistd.h>

#include <thread>

#include "tests/programs/cases/kernels.h"

__global__ void ncclDevKernel_AllReduce(unsigned milliseconds) { wait_for(milliseconds); }

namespace {

// Tells the simulator too.
unsigned lasting(unsigned milliseconds) {
  simulate_next_launch(0, milliseconds);
  return milliseconds;
}

void sleep_ms(unsigned milliseconds) { usleep(milliseconds * 1000); }

void slow_callback(void* is_brief) { sleep_ms(is_brief != nullptr ? 1 : 1600); }

void say_ready() {
  std::puts("ready");
  std::fflush(stdout);
}

}  // namespace

//! options: --hang-after 1s --on-hang kill
//! alone:
//! changes:
//! status: 137
//! error: hang
//! kernel: hold
//! says: has not finished; 3 earlier launches; waits in cudaDeviceSynchronize; argument 1; behind it in its stream: 1
//! launch related: wait
CASE(kernel_does_not_finish) {
  float* data = allocate(KiB);
  for (int i = 0; i < 4; ++i) hold<<<1, 1>>>(data, lasting(fixed || i < 3 ? 1 : 8000));  // <- hang
  hold<<<1, 1>>>(data, lasting(1));
  OK(cudaDeviceSynchronize());  // <- wait
  OK(cudaFree(data));
}

//! options: --hang-after 1s --on-hang kill
//! alone:
//! changes:
//! status: 137
//! error: hang
//! kernel: keep_busy
//! says: 600 blocks; at most 264; cudaLaunchCooperativeKernel
CASE(more_blocks_than_fit_at_once) {
  keep_busy<<<600, 1024>>>(lasting(fixed ? 1 : 4000));  // <- hang
  OK(cudaDeviceSynchronize());
}

//! options: --hang-after 1s --on-hang kill --blame sync
//! alone:
//! changes:
//! status: 137
//! error: hang
//! kernel: keep_busy
CASE(kernel_does_not_finish_under_sync) {
  keep_busy<<<1, 1>>>(lasting(fixed ? 1 : 8000));  // <- hang
}

//! options: --hang-after 1s
//! alone:
//! note: hang
//! kernel: keep_busy
//! says: finished only; only queued behind it, with step
//! related: queued
CASE(slow_kernel_holds_up_another_stream) {
  float* data = allocate(KiB);
  const cudaStream_t slow = make_stream(), waiter = make_stream();
  step<<<1, 1, 0, waiter>>>(data);
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  keep_busy<<<1, 1, 0, slow>>>(lasting(fixed ? 1 : 1600));  // <- hang
  OK(cudaEventRecord(event, slow));
  OK(cudaStreamWaitEvent(waiter, event));
  step<<<1, 1, 0, waiter>>>(data);  // <- queued
  OK(cudaFree(data));
}

//! options: --hang-after 1s
//! alone:
//! note: hang
//! says: a wait for a host callback; the callback is the function
CASE(slow_host_callback) {
  const cudaStream_t stream = make_stream();
  nothing<<<1, 1, 0, stream>>>();
  OK(cudaLaunchHostFunc(stream, slow_callback, fixed ? &fixed : nullptr));  // <- hang
  nothing<<<1, 1, 0, stream>>>();
  OK(cudaStreamSynchronize(stream));
}

//! options: --hang-after 1s
//! alone:
//! note: hang
//! says: a wait for a value in memory; step_range is given that word
//! related: releaser
CASE(value_whose_writer_is_behind_the_wait) {
  volatile unsigned* word = nullptr;
  OK(cudaMallocHost(&word, sizeof *word));
  *word = 0;
  const cudaStream_t stream = make_stream();
  auto* as_floats = reinterpret_cast<float*>(const_cast<unsigned*>(word));
  step_range<<<1, 1, 0, stream>>>(as_floats, as_floats);
  OK(cudaStreamSynchronize(stream));
  OK(cuStreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(word), 1, CU_STREAM_WAIT_VALUE_GEQ));  // <- hang
  std::thread rescuer([&] {
    sleep_ms(fixed ? 1 : 1600);
    __atomic_store_n(word, 1, __ATOMIC_RELEASE);
  });
  step_range<<<1, 1, 0, stream>>>(as_floats, as_floats);  // <- releaser
  OK(cudaStreamSynchronize(stream));
  rescuer.join();
  OK(cudaFreeHost(as_floats));
}

//! options: --hang-after 1s
//! alone:
//! note: hang
//! kernel: keep_busy
//! related: replay
CASE(slow_kernel_inside_a_graph) {
  float* data = allocate(KiB);
  const Recording recording([&](cudaStream_t stream) {
    step<<<1, 1, 0, stream>>>(data);
    keep_busy<<<1, 1, 0, stream>>>(lasting(fixed ? 1 : 1600));  // <- hang
    step<<<1, 1, 0, stream>>>(data);
  });
  OK(cudaGraphLaunch(recording.executable, recording.stream));  // <- replay
  OK(cudaFree(data));
}

//! options: --hang-after 1s --on-hang kill
//! alone:
CASE(queues_that_move_and_an_idle_host_are_no_hang) {
  const Recording recording([&](cudaStream_t stream) {
    for (int i = 0; i < 8; ++i) {
      keep_busy<<<1, 1, 0, stream>>>(lasting(100));
      hold<<<1, 1, 0, stream>>>(nullptr, lasting(100));
    }
  });
  OK(cudaGraphLaunch(recording.executable, recording.stream));
  const cudaStream_t stream = make_stream();
  for (int i = 0; i < 16; ++i) keep_busy<<<1, 1, 0, stream>>>(lasting(100));
  OK(cudaDeviceSynchronize());
  sleep_ms(1300);
}

//! options: --hang-after 1s --on-hang kill
//! alone:
CASE(one_kernel_repeated_in_a_graph_or_with_overlap_is_no_hang) {
  const Recording recording([&](cudaStream_t stream) {
    for (int i = 0; i < 32; ++i) keep_busy<<<1, 1, 0, stream>>>(lasting(50));
  });
  OK(cudaGraphLaunch(recording.executable, recording.stream));
  OK(cudaDeviceSynchronize());
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 1, 0, recording.stream, &overlap, 1};
  for (int i = 0; i < 32; ++i) OK(cudaLaunchKernelEx(&config, keep_busy, lasting(50)));
  OK(cudaDeviceSynchronize());
}

static int fault_while_idle(float* data, bool stays_inside) {
  write_at<<<1, 1>>>(data, offset_that(stays_inside));
  sleep_ms(stays_inside ? 1 : 1500);
  return cudaFree(data);
}

//! options: --hang-after 1s
//! error: kernel-fault
//! kernel: write_at
CASE(fault_while_the_host_is_idle_is_no_hang) {
  EXPECT(fault_while_idle(allocate(KiB), fixed), fixed ? 0 : 700);  // <- kernel-fault
}

//! options: --hang-after 1s --on-hang kill
//! error: kernel-fault
//! kernel: write_at
CASE(fault_while_the_host_is_idle_gets_nothing_killed) {
  EXPECT(fault_while_idle(allocate(KiB), fixed), fixed ? 0 : 700);  // <- kernel-fault
}

//! driven: by test_hangs.py
CASE(stuck_for_so_long) {
  keep_busy<<<1, 1>>>(lasting(case_number()));  // <- stuck kernel
  say_ready();
  OK(cudaDeviceSynchronize());
}

//! driven: by test_hangs.py
CASE(rank_in_a_collective) {
  ncclDevKernel_AllReduce<<<1, 1>>>(lasting(1));
  OK(cudaDeviceSynchronize());  // <- late rank's last call
  if (case_number() == 0) {
    say_ready();
    return sleep_ms(20000);
  }
  ncclDevKernel_AllReduce<<<1, 1>>>(lasting(case_number()));  // <- collective
  say_ready();
  OK(cudaDeviceSynchronize());
}
