#pragma once
// The CUPTI callbacks that cost too much to be on all the time.
#include "cupti/subscription.h"

namespace cudawatch {

struct Thread;

// Those for cudaLaunchKernel cost a tenth of a launch, and are there for the launches that a runtime refuses by itself.
// CUDA 13's passes them all to the driver, so in a long run with no older one they are turned off.
bool is_plain_launch(cupti::Api api, uint32_t id, std::string_view name = {});
void count_runtime_launch(Thread& thread);
void keep_launch_callbacks();  // turns them on again, for good
bool are_launch_callbacks_off();

// A runtime asks cuGetProcAddress for all its entry points and then calls cuInit. The newest it asks for is its age.
void note_lookup(const char* symbol, int version);
void note_lookups_ended();

// cudaGetLastError is called all the time, and matters only once a launch has been refused.
bool is_error_read(cupti::Api api, uint32_t id, std::string_view name = {});
void watch_error_reads();

}  // namespace cudawatch
