#include "core/rules/launch.h"

#include "core/rules/wording.h"

namespace cudawatch::rules {
namespace {

constexpr std::string_view axes = "xyz";

struct ExceededLimit {
  Rule rule;
  std::string topic;
  uint64_t value;
  uint64_t limit;
  std::string why;
  std::string hint;
};

using LimitCheck = std::optional<ExceededLimit> (*)(const LaunchFacts&);

std::string grid_hint(size_t axis, uint32_t value, const Dim3& limits) {
  if (value > INT32_MAX) return text("check the arithmetic: as a signed number it is {}", static_cast<int32_t>(value));
  if (axis != 0 && value <= limits.x) {
    return text("put the long dimension in grid.x, which goes up to {}", limits.x);
  }
  return "launch fewer blocks and loop inside the kernel, or spread them over more axes";
}

std::optional<ExceededLimit> check_grid_against(const Dim3& grid, const Dim3& limits, std::string_view whose) {
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const std::string name = text("grid.{}", axes[axis]);
    if (grid[axis] == 0) {
      return ExceededLimit{
          Rule::launch_grid,
          name,
          0,
          1,
          name + " is 0, and the least is 1",
          "skip the launch when there is nothing to do, and round the block count up: (n + block - 1) / block"};
    }
    if (limits[axis] != 0 && grid[axis] > limits[axis]) {
      return ExceededLimit{Rule::launch_grid,
                           name,
                           grid[axis],
                           limits[axis],
                           text("{} is {}, and {} allows {}", name, grid[axis], whose, limits[axis]),
                           grid_hint(axis, grid[axis], limits)};
    }
  }
  return std::nullopt;
}

std::optional<ExceededLimit> check_grid(const LaunchFacts& launch) {
  return check_grid_against(launch.shape.grid, launch.device.grid, "this device");
}

std::optional<ExceededLimit> check_block(const LaunchFacts& launch) {
  const Dim3& block = launch.shape.block;
  const Dim3& limits = launch.device.block;
  const uint32_t most = launch.device.threads_per_block;
  std::string hint = text("use at most {} threads in a block, and more blocks", most);
  if (launch.shape.grid.volume() <= most) hint += ", unless grid and block are swapped";
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const std::string name = text("block.{}", axes[axis]);
    if (block[axis] == 0) {
      return ExceededLimit{
          Rule::launch_block,
          name,
          0,
          1,
          name + " is 0, and the least is 1",
          "give every axis of the block at least 1 thread, and skip the launch when there is nothing to do"};
    }
    if (limits[axis] != 0 && block[axis] > limits[axis]) {
      return ExceededLimit{Rule::launch_block,
                           name,
                           block[axis],
                           limits[axis],
                           text("{} is {}, and this device allows {}", name, block[axis], limits[axis]),
                           axis == 2 ? text("put the long dimension in block.x, which goes up to {}", limits.x) : hint};
    }
  }
  if (most == 0 || block.volume() <= most) return std::nullopt;
  return ExceededLimit{Rule::launch_block,
                       "threads",
                       block.volume(),
                       most,
                       text("the block has {} threads, and this device allows {}", block.volume(), most),
                       hint};
}

std::optional<ExceededLimit> check_shared_memory(const LaunchFacts& launch) {
  const uint64_t dynamic = launch.shape.shared_bytes;
  const uint64_t fixed = launch.kernel.static_shared;
  const uint64_t most = std::max(launch.device.shared_per_block_opt_in, launch.device.shared_per_block);
  const uint64_t allowed =
      launch.kernel.max_threads != 0 ? launch.kernel.max_dynamic_shared + fixed : launch.device.shared_per_block;
  if (most == 0 || dynamic + fixed <= std::min(allowed, most)) return std::nullopt;
  const std::string needs =
      text("it needs {} bytes of shared memory ({} dynamic, {} static)", dynamic + fixed, dynamic, fixed);
  if (dynamic + fixed > most) {
    return ExceededLimit{Rule::launch_shared_memory,
                         "device",
                         dynamic + fixed,
                         most,
                         text("{}, and this device allows {}", needs, most),
                         "use smaller tiles, or global memory"};
  }
  return ExceededLimit{Rule::launch_shared_memory,
                       "opt-in",
                       dynamic + fixed,
                       allowed,
                       text("{}, and the kernel is allowed {}", needs, allowed),
                       text("first call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {}), "
                            "within this device's {} in all",
                            dynamic, most)};
}

// Warps take registers in units of 256, from one of four equal parts of the register file.
uint64_t threads_that_fit(uint32_t registers, uint32_t registers_per_block) {
  return registers == 0 ? UINT32_MAX : registers_per_block / 4 / round_up(uint64_t{registers} * 32, 256) * 4 * 32;
}

std::optional<ExceededLimit> check_threads(const LaunchFacts& launch) {
  const uint64_t threads = launch.shape.block.volume();
  const KernelLimits& kernel = launch.kernel;
  if (kernel.max_threads == 0 || threads <= kernel.max_threads) return std::nullopt;
  if (kernel.max_threads < threads_that_fit(kernel.registers, launch.device.registers_per_block)) {
    return ExceededLimit{
        Rule::launch_resources,
        "launch bounds",
        threads,
        kernel.max_threads,
        text("the block has {} threads, and the kernel's __launch_bounds__ allow {}", threads, kernel.max_threads),
        text("launch at most {} threads in a block, or raise __launch_bounds__", kernel.max_threads)};
  }
  return ExceededLimit{
      Rule::launch_resources,
      "registers",
      threads,
      kernel.max_threads,
      text("{} threads of {} registers each do not fit in a block's {} registers; {} threads do", threads,
           kernel.registers, launch.device.registers_per_block, kernel.max_threads),
      text("launch at most {} threads in a block, or declare the kernel __launch_bounds__({}) so that it "
           "is compiled with fewer registers",
           kernel.max_threads, threads)};
}

std::optional<ExceededLimit> check_cooperative(const LaunchFacts& launch) {
  const uint64_t blocks = launch.shape.grid.volume();
  if (launch.resident_blocks == 0 || blocks <= launch.resident_blocks) return std::nullopt;
  return ExceededLimit{
      Rule::launch_resources,
      "cooperative",
      blocks,
      launch.resident_blocks,
      text("a cooperative launch needs all {} blocks resident at once, and {} fit", blocks, launch.resident_blocks),
      "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor times the number of "
      "multiprocessors, and loop inside the kernel"};
}

std::optional<ExceededLimit> check_cluster(const LaunchFacts& launch) {
  const Dim3& cluster = launch.shape.cluster;
  const uint32_t most = launch.max_cluster_blocks;
  if (most != 0 && cluster.volume() > most) {
    return ExceededLimit{
        Rule::launch_resources,
        "cluster",
        cluster.volume(),
        most,
        text("the cluster has {} blocks, and this kernel is allowed {}", cluster.volume(), most),
        "use a smaller cluster, or ask for up to 16 with cudaFuncAttributeNonPortableClusterSizeAllowed"};
  }
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (cluster[axis] == 0 || launch.shape.grid[axis] % cluster[axis] == 0) continue;
    return ExceededLimit{Rule::launch_resources,
                         "cluster",
                         launch.shape.grid[axis],
                         cluster[axis],
                         text("grid.{0} is {1}, which is not a multiple of cluster.{0}, {2}", axes[axis],
                              launch.shape.grid[axis], cluster[axis]),
                         "round the grid up to a whole number of clusters"};
  }
  return std::nullopt;
}

Finding finding_of(const LaunchFacts& launch, const ExceededLimit& exceeded, std::string_view outcome) {
  Finding finding = about_launch(exceeded.rule, launch.symbol, launch.shape, launch.stack);
  finding.topic = exceeded.topic;
  finding.message =
      text("{} {}: {}", finding.kernel.empty() ? "a kernel" : short_name(finding.kernel), outcome, exceeded.why);
  finding.hint = exceeded.hint;
  if (exceeded.limit != 0)
    finding.details.update({{"axis", exceeded.topic}, {"value", exceeded.value}, {"limit", exceeded.limit}});
  return finding;
}

// What is left when no limit that we can read explains the refusal.
std::optional<ExceededLimit> from_code(const LaunchFacts& launch, int code) {
  const uint32_t capability = launch.device.compute_capability;
  if (means_no_image(code)) {
    return ExceededLimit{
        Rule::launch_no_image,
        "",
        0,
        0,
        text("it holds no code that this device, of compute capability {}.{}, can run", capability / 10,
             capability % 10),
        text("compile with -arch=sm_{}, or include PTX from a toolkit no newer than the driver", capability)};
  }
  if (code == invalid_cluster) {
    return ExceededLimit{Rule::launch_resources,
                         "cluster",
                         0,
                         0,
                         "the driver refused its cluster size",
                         "match the kernel's __cluster_dims__, or ask cudaOccupancyMaxPotentialClusterSize"};
  }
  if (code != out_of_resources && code != cooperative_too_large) return std::nullopt;
  return ExceededLimit{Rule::launch_resources,
                       "resources",
                       0,
                       0,
                       "the driver found too few resources for it",
                       "try smaller blocks, and check that the arguments match the kernel's parameters"};
}

}  // namespace

// No binary for this GPU; no just-in-time compiler; PTX from a newer toolkit; just-in-time compiling turned off.
bool means_no_image(int code) { return code == no_image || (code >= 221 && code <= 223); }

std::optional<Finding> refused_launch(const LaunchFacts& launch, int code) {
  std::optional<ExceededLimit> exceeded;
  if (!means_no_image(code)) {
    for (LimitCheck check :
         {check_grid, check_block, check_shared_memory, check_threads, check_cooperative, check_cluster}) {
      if (!exceeded) exceeded = check(launch);
    }
  }
  if (!exceeded) exceeded = from_code(launch, code);
  if (!exceeded) return std::nullopt;
  Finding finding = finding_of(launch, *exceeded, "never ran");
  finding.details["error_code"] = code;
  return finding;
}

std::optional<Finding> over_max_grid(const LaunchFacts& launch, const Dim3& max_grid) {
  const std::optional<ExceededLimit> exceeded = check_grid_against(launch.shape.grid, max_grid, "--max-grid");
  if (!exceeded) return std::nullopt;
  return finding_of(launch, *exceeded, "ran here, but would not on the other card");
}

Finding with_error_handling(Finding finding, ErrorHandling handling) {
  constexpr std::array<std::string_view, 5> sentences{
      "the launch returned the error; without CUPTI, whether the program read it cannot be seen",
      "the launch call returned the error to its caller",
      "the program never read the error with cudaGetLastError",
      "the program never read the error with cudaGetLastError, and went on to copy the result",
      "the program read the error with cudaGetLastError",
  };
  finding.notes.emplace_back(sentences[static_cast<size_t>(handling)]);
  finding.details["error_read"] = handling >= ErrorHandling::unread ? Json(handling == ErrorHandling::read) : Json();
  return finding;
}

}  // namespace cudawatch::rules
