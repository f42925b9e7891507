#include "shim/decode/runtime.h"

#include "shim/decode/runtime_parameters.h"

namespace cudawatch::decode {

event::RuntimeFailure runtime_failure(const cupti::Event& call) {
  if (call.parameters == nullptr) return {};
  switch (call.id) {
    case CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000:
    case CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000: {
      const auto& p = *static_cast<const cudaLaunchKernel_v7000_params*>(call.parameters);
      return {.launch = shape_of(p.gridDim, p.blockDim, p.sharedMem)};
    }
    case CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_v11060:
    case CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_ptsz_v11060: {
      const auto* config = static_cast<const cudaLaunchKernelExC_v11060_params*>(call.parameters)->config;
      if (config == nullptr) return {};
      return {.launch = shape_of(config->gridDim, config->blockDim, config->dynamicSmemBytes)};
    }
    case CUPTI_RUNTIME_TRACE_CBID_cudaFree_v3020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaFreeHost_v3020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaHostUnregister_v4000:
    case CUPTI_RUNTIME_TRACE_CBID_cudaFreeAsync_v11020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaFreeAsync_ptsz_v11020:
      return {.freed = number_of(static_cast<const cudaFree_v3020_params*>(call.parameters)->devPtr)};
    default:
      return {};
  }
}

}  // namespace cudawatch::decode
