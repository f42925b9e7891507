#pragma once
// CUPTI's ids and parameter structs for the runtime's calls. The last of these has no include guard.
#include <cuda_runtime_api.h>
#include <cupti_runtime_cbid.h>
#include <generated_cuda_runtime_api_meta.h>
