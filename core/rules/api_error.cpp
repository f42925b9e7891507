#include "core/rules/api_error.h"

#include <algorithm>

#include "core/rules/launch.h"
#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

constexpr int any_code = 0;

struct Probe {
  std::string_view part_of_name;
  int code;
};

// Healthy programs use these failures as probes.
constexpr Probe probes[] = {
    {"", not_ready},
    {"", deinitialized},
    {"EnablePeerAccess", 704},
    {"DisablePeerAccess", 705},
    {"HostRegister", 712},
    {"Init", 100},
    {"Init", not_initialized},
    {"IsCapturing", any_code},
    {"GetCaptureInfo", any_code},
    {"GetDeviceCount", any_code},
    {"DeviceGetCount", any_code},
    {"DeviceGetAttribute", any_code},
    {"PointerGetAttribute", any_code},
    {"GetAddressRange", any_code},
    {"HostGetDevicePointer", any_code},
    {"HostGetFlags", any_code},
    {"GetParamInfo", any_code},
    {"GetProcAddress", any_code},
    {"GetDriverEntryPoint", any_code},
    {"GetExportTable", any_code},
    {"GetError", any_code},
    {"LastError", any_code},
    {"GraphExecUpdate", 910},
    {"RetainAllocationHandle", any_code},
    // Whether the system has fabric handles or multicast is found out by asking for them.
    {"MemCreate", not_permitted},
    {"MemCreate", not_supported},
    {"MulticastCreate", not_permitted},
    {"MulticastCreate", not_supported},
};

std::string hint_for(const FailedCall& call, const Origin& origin) {
  if (call.code == 500 && contains(call.api, "Get"))
    return "check the name: a C++ kernel's is mangled unless it is extern \"C\"";
  if (call.code == 101) return "devices count from 0, among those that CUDA_VISIBLE_DEVICES leaves";
  if (call.code == 35) return "the driver is missing, or older than the program's CUDA runtime";
  if (call.code == not_permitted && origin.is_callback) return "a stream callback or host function must not call CUDA";
  if (call.code == not_initialized) return "call cuInit first";
  if (means_no_image(call.code))
    return "compile for this device, or include PTX from a toolkit no newer than the driver";
  return "check the call's arguments, and handle its result";
}

}  // namespace

bool is_query(std::string_view api) {
  return (contains(api, "Get") && !contains(api, "GetInfo") && !contains(api, "ModuleGet")) || contains(api, "Query") ||
         contains(api, "PopCurrent");
}

bool is_expected_probe(std::string_view api, int code) {
  const bool nothing_to_ask = code == invalid_context || code == not_initialized || code == context_destroyed;
  return (nothing_to_ask && is_query(api)) ||
         std::any_of(std::begin(probes), std::end(probes), [&](const Probe& probe) {
           return (probe.code == any_code || probe.code == code) && contains(api, probe.part_of_name);
         });
}

Finding api_error(const FailedCall& call, const Origin& origin) {
  Finding finding = about_call(Rule::api_error, call, text("{} failed with {} ({})", call.api, call.error, call.code),
                               hint_for(call, origin));
  finding.topic = text("{} {}", call.api, call.code);
  if (!call.sentence.empty()) {
    finding.notes.push_back("the driver says: " + call.sentence);
    finding.details["driver_says"] = call.sentence;
  }
  if (origin.owner != Library::program) {
    finding.severity = Severity::note;
    finding.notes.push_back(text("{} made the call, and may have expected it to fail", name_of(origin.owner)));
  }
  return finding;
}

}  // namespace cudawatch::rules
