#include "shim/process/identity.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>

#include "core/hash.h"
#include "core/process.h"
#include "core/text.h"
#include "shim/platform/log.h"

namespace cudawatch {
namespace {

// Relative paths mean what they did when the program was started.
std::array<char, PATH_MAX> first_directory;

[[gnu::constructor]] void note_first_directory() {
  if (getcwd(first_directory.data(), first_directory.size()) == nullptr) first_directory[0] = '\0';
}

std::string_view variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

void make_absolute(std::string& path) {
  if (!path.empty() && path[0] != '/' && first_directory[0] == '/') path = text("{}/{}", first_directory.data(), path);
}

bool was_started_watched(int64_t pid) {
  const std::vector<std::string> environment = read_proc_words(pid, "environ");
  return std::any_of(environment.begin(), environment.end(), [](const std::string& entry) {
    return (entry.starts_with("LD_PRELOAD=") || entry.starts_with("CUDA_INJECTION64_PATH=")) &&
           entry.find("libcudawatch") != entry.npos;
  });
}

// Without the command, a run is the tree under the first process that was started with the library. Finding that
// process leaves the environment as it is.
std::string run_id() {
  if (is_part_of_a_run()) return std::string(variable(run_id_variable));
  int64_t root = getpid();
  for (int64_t parent = parent_of(root); parent > 0 && was_started_watched(parent); parent = parent_of(root)) {
    root = parent;
  }
  return text("tree-{:012x}", hash_bytes(process_identity(root), root) >> 16);
}

std::optional<int64_t> first_number_in(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const std::string_view value = variable(name);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error == std::errc() && end == value.data() + value.size() && number >= 0) return number;
  }
  return std::nullopt;
}

std::optional<int64_t> rank() {
  return first_number_in(
      {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"});
}

std::optional<int64_t> ranks() {
  return first_number_in({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_NTASKS"});
}

}  // namespace

bool is_privileged() { return getauxval(AT_SECURE) != 0; }

bool is_part_of_a_run() { return !variable(run_id_variable).empty(); }

Options read_options() {
  std::vector<std::string> problems;
  Options options = options_from(is_privileged() ? nullptr : environ, problems);
  log::set_level(options.log_level);
  log::set_rank(rank());
  for (const std::string& problem : problems) log::warning(problem);
  if (is_privileged()) options.output.clear();
  for (std::string* path : {&options.output, &options.baseline, &options.suppressions}) make_absolute(*path);
  return options;
}

int error_exitcode_variable() {
  const std::string_view value = trim(variable("CUDAWATCH_ERROR_EXITCODE"));
  uint8_t status = 0;
  return std::from_chars(value.begin(), value.end(), status).ptr == value.end() ? status : 0;
}

ProcessInfo describe_process(const Options& options) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  ProcessInfo process{.run_id = run_id(),
                      .pid = getpid(),
                      .parent_pid = getppid(),
                      .host = host.data(),
                      .rank = rank(),
                      .ranks = ranks(),
                      .command = read_proc_words(getpid(), "cmdline"),
                      .directory = first_directory.data(),
                      .started_unix_ns = unix_time_ns(),
                      .identity = process_identity(getpid())};
  if (options.blame == Blame::dump) {
    process.dump_file = text("{}.{:x}.gpucore", process.pid, hash_bytes(process.identity, process.started_unix_ns));
  }
  return process;
}

}  // namespace cudawatch
