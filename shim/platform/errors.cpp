#include "shim/platform/errors.h"

#include "core/rules/failed_call.h"
#include "shim/platform/driver.h"

namespace cudawatch {
namespace {

// The runtime's codes that the driver has no name for. Asking it for one would add to its error log.
constexpr std::pair<int, const char*> runtime_errors[] = {
    {9, "cudaErrorInvalidConfiguration"},
    {12, "cudaErrorInvalidPitchValue"},
    {13, "cudaErrorInvalidSymbol"},
    {16, "cudaErrorInvalidHostPointer"},
    {17, "cudaErrorInvalidDevicePointer"},
    {18, "cudaErrorInvalidTexture"},
    {19, "cudaErrorInvalidTextureBinding"},
    {20, "cudaErrorInvalidChannelDescriptor"},
    {21, "cudaErrorInvalidMemcpyDirection"},
    {22, "cudaErrorAddressOfConstant"},
    {23, "cudaErrorTextureFetchFailed"},
    {24, "cudaErrorTextureNotBound"},
    {25, "cudaErrorSynchronizationError"},
    {26, "cudaErrorInvalidFilterSetting"},
    {27, "cudaErrorInvalidNormSetting"},
    {28, "cudaErrorMixedDeviceExecution"},
    {31, "cudaErrorNotYetImplemented"},
    {32, "cudaErrorMemoryValueTooLarge"},
    {35, "cudaErrorInsufficientDriver"},
    {36, "cudaErrorCallRequiresNewerDriver"},
    {37, "cudaErrorInvalidSurface"},
    {43, "cudaErrorDuplicateVariableName"},
    {44, "cudaErrorDuplicateTextureName"},
    {45, "cudaErrorDuplicateSurfaceName"},
    {49, "cudaErrorIncompatibleDriverContext"},
    {52, "cudaErrorMissingConfiguration"},
    {53, "cudaErrorPriorLaunchFailure"},
    {65, "cudaErrorLaunchMaxDepthExceeded"},
    {66, "cudaErrorLaunchFileScopedTex"},
    {67, "cudaErrorLaunchFileScopedSurf"},
    {68, "cudaErrorSyncDepthExceeded"},
    {69, "cudaErrorLaunchPendingCountExceeded"},
    {98, "cudaErrorInvalidDeviceFunction"},
    {103, "cudaErrorSoftwareValidityNotEstablished"},
    {127, "cudaErrorStartupFailure"},
    {10000, "cudaErrorApiFailureBase"},
};

}  // namespace

std::string_view plain_name(std::string_view symbol) {
  if (symbol.starts_with("__")) symbol.remove_prefix(2);
  return symbol.substr(0, symbol.find('_'));
}

std::string error_name(int code) {
  for (const auto& [known, runtime_name] : runtime_errors) {
    if (known == code) return runtime_name;
  }
  const char* name = nullptr;
  if (driver.cuGetErrorName(static_cast<CUresult>(code), &name) == CUDA_SUCCESS && name != nullptr) return name;
  return "an error that has no name";
}

bool lacks_context(int code) { return code == invalid_context || code == context_destroyed; }

bool is_about_circumstances(int code) {
  return is_fatal(code) || is_capture_error(code) || lacks_context(code) || code == not_initialized ||
         code == deinitialized || code == device_unavailable || code == CUDA_ERROR_NOT_PERMITTED;
}

}  // namespace cudawatch
