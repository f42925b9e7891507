#include "cli/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <filesystem>
#include <random>

#include "cli/output_folder.h"
#include "cli/terminal.h"
#include "core/framework_caches.h"
#include "core/hash.h"
#include "core/rules/rerun.h"
#include "core/text.h"
#include "reports/reruns/rerun_record.h"

namespace cudawatch {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_name = "libcudawatch.so";

bool is_set(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

void prepend(Variables& variables, const char* name, const std::string& value) {
  variables[name] = is_set(name) ? text("{}:{}", value, std::getenv(name)) : value;
}

void turn_off_caching(Variables& variables) {
  std::vector<std::string> settings;
  for (const auto& [framework, name, value] : cache_switches) {
    if (is_set(name)) continue;
    variables[name] = value;
    settings.push_back(text("{}={}", name, value));
  }
  if (!settings.empty()) say("--guard turns off the frameworks' memory caching: " + join(settings, " "));
}

// The loader splits LD_PRELOAD at spaces and colons, expands dollar signs, and has no escape for them.
bool fits_in_preload(std::string_view path) { return path.find_first_of(" :$") == path.npos; }

// Others may follow its links, but only this user can change them.
bool make_own_folder(const std::string& path) {
  if (mkdir(path.c_str(), 0711) == 0) chmod(path.c_str(), 0711);
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// It is never removed, since a child may outlive the run. Every run of one installation uses the same.
std::string lasting_link_to(const std::string& library) {
  for (const std::string& parent : temporary_parents()) {
    const std::string folder = text("{}/cudawatch-{}", parent, geteuid());
    if (!fits_in_preload(folder) || !make_own_folder(folder)) continue;
    std::string link = text("{}/{}.{:016x}", folder, library_name, hash_bytes(library));
    std::error_code ignored;
    fs::create_symlink(library, link, ignored);
    if (fs::read_symlink(link, ignored) == library) return link;
  }
  throw FileError(text("LD_PRELOAD cannot hold the path {}, and no link to it could be made; set TMPDIR", library));
}

// Not as the options' own variables, which would also judge a run inside this one.
std::string gate_lines(const Options& options) {
  std::string lines;
  for (const OptionSpec& spec : option_specs()) {
    if (spec.use != OptionUse::judge || !options.given.contains(spec.name)) continue;
    const std::string& value = options.given.at(spec.name);
    lines += text("{}={}\n", spec.name, spec.value_name == "FILE" ? fs::absolute(value).string() : value);
  }
  return lines;
}

}  // namespace

Options gate_of_the_run() {
  Options options = default_options();
  for (const std::string_view line : split(is_set(run_gate_variable) ? std::getenv(run_gate_variable) : "", '\n')) {
    for (const OptionSpec& spec : option_specs()) {
      if (line.starts_with(text("{}=", spec.name)))
        set_option(options, spec, run_gate_variable, line.substr(spec.name.size() + 1));
    }
  }
  return options;
}

std::string library_path() {
  std::error_code error;
  std::string path = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path() / "lib" / library_name;
  if (error) throw FileError(text("cannot find {} without /proc/self/exe: {}", library_name, error.message()));
  if (access(path.c_str(), R_OK) != 0) throw_file_error(path, "read the library");
  return fits_in_preload(path) ? path : lasting_link_to(path);
}

std::string new_run_id() {
  const time_t now = time(nullptr);
  tm parts{};
  std::array<char, 32> stamp{};
  strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", gmtime_r(&now, &parts));
  // A run inside a rerun is part of it, and must not be counted later either.
  const char* outer = std::getenv(run_id_variable);
  const std::string id = text("{}-{:08x}", stamp.data(), std::random_device()());
  return outer != nullptr && is_rerun(outer) ? rerun_id(id, 0) : id;
}

Variables watch_environment(const Request& request, const std::string& library, const std::string& output,
                            const std::string& run_id, const Roll& roll) {
  const Options& options = request.options;
  Variables variables(request.watch_variables.begin(), request.watch_variables.end());
  variables["CUDAWATCH_OUTPUT"] = output;
  variables[run_id_variable] = run_id;
  if (const std::string keys = roll.keys(); !keys.empty()) variables[run_keys_variable] = keys;
  if (const auto inputs = gate_inputs(options); !inputs.empty()) variables[run_inputs_variable] = join(inputs, "\n");
  variables[run_gate_variable] = gate_lines(options);
  prepend(variables, "LD_PRELOAD", library);
  // For a program whose own __asan_default_options hides the library's.
  prepend(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
  // Injection reaches programs that bypass preloading, but there the library sees calls only through CUPTI.
  if (options.cupti && options.blame != Blame::dump && !is_set("CUDA_INJECTION64_PATH")) {
    variables["CUDA_INJECTION64_PATH"] = library;
  }
  // The library would name itself only once CUDA has started, and a program's first range often comes before that.
  if (options.pools && !is_set("NVTX_INJECTION64_PATH")) variables["NVTX_INJECTION64_PATH"] = library;
  // Or a run inside this one would rerun its own program too.
  if (options.rerun) variables["CUDAWATCH_RERUN"] = "off";
  if (options.guard != Guard::off) turn_off_caching(variables);
  // --check-nan must not stop at a finding that these may let pass.
  if (options.check_nan) {
    if (!options.suppressions.empty()) variables["CUDAWATCH_SUPPRESSIONS"] = fs::absolute(options.suppressions);
    if (!options.baseline.empty()) variables["CUDAWATCH_BASELINE"] = fs::absolute(options.baseline);
  }
  return variables;
}

Variables rerun_environment(Variables first, Check check, const std::string& run_id, const Roll& roll,
                            std::chrono::seconds hang_after) {
  for (const auto& [name, value] : rules::options_of(check)) {
    first[variable_of(*std::ranges::find(option_specs(), name, &OptionSpec::name))] = value;
  }
  first["CUDAWATCH_HANG_AFTER"] = text("{}s", hang_after.count());
  first["CUDAWATCH_ON_HANG"] = "kill";
  if (check != Check::sync) first.erase("CUDA_INJECTION64_PATH");
  first[run_id_variable] = run_id;
  first[run_keys_variable] = roll.keys();
  return first;
}

}  // namespace cudawatch
