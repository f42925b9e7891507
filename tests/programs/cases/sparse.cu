// --blame sparse, where several launches share a progress mark.
#include <unistd.h>

#include "tests/programs/cases/kernels.h"

namespace {

// Tells the simulator too.
unsigned for_ms(unsigned milliseconds) {
  simulate_next_launch(0, milliseconds);
  return milliseconds;
}

// A kernel's first launch may load it, which settles the marks that are owed.
float* load_kernels() {
  float* data = allocate(KiB);
  nothing<<<1, 1>>>();
  step<<<1, 1>>>(data);
  write_at<<<1, 1>>>(data, 0);
  keep_busy<<<1, 1>>>(0);
  OK(cudaDeviceSynchronize());
  return data;
}

}  // namespace

//! options: --blame sparse
//! totals: launches=164
CASE(sparse_marks_are_few_and_counts_exact) {
  float* data = load_kernels();
  const long before = simulated_marks();
  for (int i = 0; i < 160; ++i) step<<<1, 1>>>(data);
  EXPECT(simulated_marks() - before <= 10, 1);
  OK(cudaFree(data));
}

//! options: --blame sparse
//! error: kernel-fault
//! certain: no
//! says: since the last progress mark; suspects: step, write_at
//! lacks: nothing
//! related: guilty
CASE(sparse_fault_has_only_its_neighbours_as_suspects) {
  float* data = load_kernels();
  for (int i = 0; i < 32; ++i) nothing<<<1, 1>>>();
  step<<<1, 1>>>(data);                          // <- kernel-fault
  write_at<<<1, 1>>>(data, offset_that(fixed));  // <- guilty
  for (int i = 0; i < 14; ++i) step<<<1, 1>>>(data);
  for (int i = 0; i < 32; ++i) nothing<<<1, 1>>>();
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

// It has finished, but no mark says so.
//! options: --blame sparse
//! error: kernel-fault
//! certain: no
//! related: guilty
CASE(sparse_fault_is_not_pinned_on_an_idle_stream) {
  float* data = load_kernels();
  const cudaStream_t idle = make_stream(), busy = make_stream();
  step<<<1, 1, 0, idle>>>(data);  // <- kernel-fault
  usleep(50'000);
  write_at<<<1, 1, 0, busy>>>(data, offset_that(fixed));  // <- guilty
  usleep(200'000);
  EXPECT(cudaFree(data), fixed ? 0 : 700);
}

//! options: --blame sparse --hang-after 1s --on-hang kill
//! alone:
CASE(sparse_idle_streams_are_no_hang) {
  float* data = load_kernels();
  const cudaStream_t streams[] = {nullptr, make_stream(), make_stream(cudaStreamDefault)};
  for (const cudaStream_t stream : streams) {
    for (int i = 0; i < 19; ++i) step<<<1, 1, 0, stream>>>(data);
  }
  usleep(1'500'000);
  for (const cudaStream_t stream : streams) OK(cudaStreamQuery(stream));
  OK(cudaFree(data));
}

//! options: --blame sparse --hang-after 1s --on-hang kill
//! alone:
//! changes:
//! status: 137
//! error: hang
//! certain: no
//! says: one of the 2 launches after it; suspect 2: keep_busy
//! lacks: argument 1
//! related: guilty
CASE(sparse_hang_has_suspects) {
  float* data = load_kernels();
  const cudaStream_t stream = make_stream();
  step<<<1, 1, 0, stream>>>(data);                            // <- hang
  keep_busy<<<1, 1, 0, stream>>>(for_ms(fixed ? 1 : 60000));  // <- guilty
  nothing<<<1, 1, 0, stream>>>();
  OK(cudaFree(data));
}

//! options: --blame sparse --hang-after 1s
//! alone:
//! note: hang
//! kernel: keep_busy
CASE(sparse_hang_is_seen_by_a_host_that_polls) {
  float* data = load_kernels();
  keep_busy<<<1, 1>>>(for_ms(fixed ? 1 : 1600));  // <- hang
  while (cudaStreamQuery(nullptr) == cudaErrorNotReady) usleep(1000);
  OK(cudaFree(data));
}

// Had its mark come only when the host waited, the first kernel would look stuck.
//! options: --blame sparse --hang-after 1s
//! alone:
//! note: hang
//! kernel: keep_busy
CASE(sparse_hang_in_the_legacy_stream_spares_what_came_before) {
  float* data = load_kernels();
  const cudaStream_t stream = make_stream(cudaStreamDefault);
  step<<<1, 1, 0, stream>>>(data);
  keep_busy<<<1, 1>>>(for_ms(fixed ? 1 : 1600));  // <- hang
  OK(cudaStreamSynchronize(stream));
  OK(cudaFree(data));
}
