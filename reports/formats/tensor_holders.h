#pragma once
// Who holds what is inside a context's pools.
#include "reports/report.h"

namespace cudawatch {

// The call sites that share a line, an op and a layer.
struct TensorHolder {
  std::string line;   // "train.py:31 in step"
  std::string op;     // "aten::addmm", or else what the line called; may be empty
  std::string layer;  // "modeling_gpt2.py:921 in forward"; may be empty
  StackRef stack;     // of one of them
  uint64_t bytes_at_peak = 0;
  uint64_t live_bytes = 0;
  uint64_t count = 0;
};

TensorHolder holder_of(const SiteReport& site);

// Those that held any of the tensors' peak or hold any at the end, largest at the peak first.
std::vector<TensorHolder> tensor_holders(const ContextReport& context);

// In all the pools.
uint64_t live_bytes_of(const Sample& sample);

// "tensors", "arrays" or "suballocations", after the pool that held the most. The context must have some.
std::string pool_items(const ContextReport& context);

}  // namespace cudawatch
