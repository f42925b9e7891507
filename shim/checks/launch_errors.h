#pragma once
#include "core/model/model.h"
#include "core/rules/launch.h"
#include "shim/checks/retries.h"
#include "shim/track/kernels.h"

namespace cudawatch {

// Launches that break a limit, and what became of their error.
class LaunchErrors {
 public:
  LaunchErrors(Model& model, Kernels& kernels, Retries& retries, std::optional<Dim3> max_grid)
      : model_(model), kernels_(kernels), retries_(retries), max_grid_(max_grid) {}

  void after(Call& call, const event::Launch& launch) {
    if (!launch.accepted || max_grid_) check(call, launch);
  }
  void after(Call& call, const event::SetKernels& set);
  void after(Call& call, const event::LookUpKernel& look_up);
  void after(Call& call, const event::RuntimeFailure& failure);
  void after(Call& call, const event::Copy& copy);
  void after(Call& call, const event::ReadError& read);

 private:
  struct OfThread;

  void check(Call& call, const event::Launch& launch);
  void check_max_grid(const Launch& launch);
  void report(Call& call, const rules::LaunchFacts& facts, ContextId context, const Launch* launch);
  void revise_unread(const OfThread& thread, rules::ErrorHandling handling);

  Model& model_;
  Kernels& kernels_;
  Retries& retries_;
  const std::optional<Dim3> max_grid_;
};

}  // namespace cudawatch
