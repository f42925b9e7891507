#pragma once
// What the driver knows about a kernel.
#include <unordered_set>
#include "core/model/model.h"
#include "shim/platform/locked.h"
#include "shim/track/call.h"

namespace cudawatch {

// A launch may be given a CUkernel in place of the function that it is in the current context.
struct ResolvedKernel {
  CUfunction function = nullptr;  // null if the driver cannot load it
  const char* symbol = nullptr;
};

uint32_t attribute_of(CUfunction function, CUfunction_attribute which);
KernelLimits limits_of(CUfunction function);

// The kernels that each context has been given, by their handles. Every call of ours that fails adds to the driver's
// error log, which is the program's, so this avoids asking what may be refused.
class Kernels {
 public:
  explicit Kernels(Model& model) : model_(model), is_log_read_(getenv("CUDA_LOG_FILE") != nullptr) {}

  void after(Call& call, const event::LookUpKernel& look_up);
  void before(Call&, const event::ReadLog&) { is_log_read_ = true; }
  void before(Call& call, const event::UnloadCode& unload);
  void on(const event::ContextClosed& closed) { known_.lock()->erase(closed.context.serial); }

  ResolvedKernel resolve(CUfunction given);

  // Fills in everything but the stack.
  void describe(Call& call, const LiveContext& context, const event::KernelCall& given, Launch& launch);

 private:
  struct Found {
    const Kernel* kernel;
    bool is_loaded;  // or else the driver must be asked again next time
    bool is_new;
  };

  Found find_or_learn(Call& call, const LiveContext& context, CUfunction given);
  std::vector<Parameter> parameters_of(const ResolvedKernel& kernel);

  Model& model_;
  std::atomic<bool> is_log_read_;
  Locked<std::unordered_set<CUkernel>> library_kernels_;
  std::atomic<uint32_t> unloads_ = 1;
  Locked<std::map<uint32_t, std::unordered_map<CUfunction, const Kernel*>>> known_;  // by the context's serial
};

}  // namespace cudawatch
