#include "shim/platform/errors.h"

#include "core/rules/failed_call.h"
#include "shim/platform/driver.h"

namespace cudawatch {
namespace {

// The runtime's codes that the driver has no name for.
constexpr std::pair<int, const char*> runtime_errors[] = {
    {9, "cudaErrorInvalidConfiguration"},    {12, "cudaErrorInvalidPitchValue"},
    {13, "cudaErrorInvalidSymbol"},          {17, "cudaErrorInvalidDevicePointer"},
    {18, "cudaErrorInvalidTexture"},         {20, "cudaErrorInvalidChannelDescriptor"},
    {21, "cudaErrorInvalidMemcpyDirection"}, {35, "cudaErrorInsufficientDriver"},
    {52, "cudaErrorMissingConfiguration"},   {98, "cudaErrorInvalidDeviceFunction"},
};

}  // namespace

std::string_view plain_name(std::string_view symbol) {
  if (symbol.starts_with("__")) symbol.remove_prefix(2);
  return symbol.substr(0, symbol.find('_'));
}

std::string error_name(int code) {
  const char* name = nullptr;
  if (driver.cuGetErrorName(static_cast<CUresult>(code), &name) == CUDA_SUCCESS && name != nullptr) return name;
  for (const auto& [known, runtime_name] : runtime_errors) {
    if (known == code) return runtime_name;
  }
  return "an error that has no name";
}

bool lacks_context(int code) { return code == invalid_context || code == context_destroyed; }

bool is_about_circumstances(int code) {
  return is_fatal(code) || is_capture_error(code) || lacks_context(code) || code == not_initialized ||
         code == deinitialized || code == device_unavailable || code == CUDA_ERROR_NOT_PERMITTED;
}

}  // namespace cudawatch
