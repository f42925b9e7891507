#pragma once
#include <optional>

#include "core/finding.h"
#include "core/journal/records.h"

namespace cudawatch::rules {

struct LaunchFacts {
  std::string symbol;
  LaunchShape shape;
  StackId stack = StackId::none;
  DeviceLimits device;
  KernelLimits kernel;
  uint32_t resident_blocks = 0;     // how many fit at once, for a cooperative launch; 0 if unknown
  uint32_t max_cluster_blocks = 0;  // 0 if unknown
};

// Why the driver refused a launch. Empty if no limit explains it.
std::optional<Finding> refused_launch(const LaunchFacts& launch, int code);
std::optional<Finding> over_max_grid(const LaunchFacts& launch, const Dim3& max_grid);
bool means_no_image(int code);

// In the order it can come to be known.
enum class ErrorHandling { unknown, returned, unread, unread_and_copied, read };
Finding with_error_handling(Finding finding, ErrorHandling handling);

}  // namespace cudawatch::rules
