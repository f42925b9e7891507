#include "shim/process/final_report.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cstdlib>
#include <memory>

#include "core/job_log.h"
#include "core/journal/reader.h"
#include "core/rules/state_rules.h"
#include "core/scope.h"
#include "shim/platform/log.h"
#include "shim/platform/modules.h"
#include "shim/platform/signals.h"
#include "shim/process/identity.h"

namespace cudawatch {
namespace {

constexpr size_t shown_frames = 12;

// The command must not be watched itself, nor get a host's old libraries. Paths are as they were at the start.
std::vector<std::string> command_environment(const Options& options) {
  std::vector<std::string> entries{"CUDAWATCH_BASELINE=" + options.baseline,
                                   "CUDAWATCH_SUPPRESSIONS=" + options.suppressions};
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    const std::string_view entry = *each;
    if (!entry.starts_with("LD_") && !entry.starts_with("CUDAWATCH_BASELINE=") &&
        !entry.starts_with("CUDAWATCH_SUPPRESSIONS=")) {
      entries.emplace_back(entry);
    }
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

struct Outcome {
  bool printed = false;
  std::optional<bool> passed;  // unknown if the program reaps or ignores its children
};

Outcome run_command(const std::string& command, Watch& watch) {
  const std::string file = watch.model.journal.whole_file();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  Descriptor reading(ends[0]), writing(ends[1]);

  std::vector<std::string> arguments{command, "at-exit", file.empty() ? "-" : file};
  std::vector<std::string> environment = command_environment(watch.options);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, reading.get(), STDIN_FILENO);
  if (!log::has_standard_error()) posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  const SwallowSignal child_ended(SIGCHLD);
  pid_t child = 0;
  const int error = posix_spawn(&child, command.c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return {};

  reading = Descriptor();
  if (file.empty()) write_quietly(writing.get(), watch.model.journal.bytes());
  writing = Descriptor();
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return {true};
  }
  constexpr int unreadable = 2;
  if (!WIFEXITED(status) || WEXITSTATUS(status) == unreadable) return {};
  return {true, WEXITSTATUS(status) == 0};
}

std::string stack_text(const Snapshot& snapshot, StackId id) {
  std::string lines;
  if (id == StackId::none) return lines;
  const Stack& stack = snapshot.stacks[index_of(id)];
  for (const Frame& frame : std::span(stack).first(std::min(stack.size(), shown_frames))) {
    if (frame.host != HostFrameId::none) {
      const HostFrame& host = snapshot.host_frames[index_of(frame.host)];
      lines += text("    {}:{} in {}\n", printable(host.file), host.line, printable(host.function));
    } else if (frame.module != ModuleId::none) {
      lines += text("    {}+{:#x}\n", printable(snapshot.modules[index_of(frame.module)].path), frame.address);
    }
  }
  return lines;
}

std::string finding_text(const Snapshot& snapshot, const Finding& finding) {
  std::string lines =
      text("{}[{}]: {}\n", name_of(finding.severity), name_of(finding.rule), printable(finding.message));
  if (finding.stack != StackId::none) lines += text("  {} at\n", printable(finding.stack_label));
  lines += stack_text(snapshot, finding.stack);
  if (!finding.scope.empty()) lines += text("  scope: {}\n", printable(scope_text(finding.scope)));
  for (const std::string& note : finding.notes) lines += text("  {}\n", printable(note));
  if (!finding.hint.empty()) lines += text("  hint: {}\n", printable(finding.hint));
  return lines;
}

}  // namespace

std::string command_path() {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(own_path().c_str(), nullptr), std::free);
  if (is_privileged() || !resolved) return {};
  const std::string library = resolved.get();
  const std::string command = library.substr(0, library.rfind('/')) + "/../bin/cudawatch";
  return access(command.c_str(), X_OK) == 0 ? command : std::string();
}

bool print_final_report(Watch& watch) {
  const std::string command = command_path();
  const Outcome outcome = command.empty() ? Outcome{} : run_command(command, watch);
  if (outcome.passed) return *outcome.passed;

  const Snapshot snapshot = parse_journal(watch.model.journal.bytes());
  bool passed = !snapshot.incomplete;
  std::string report;
  for (const Finding& finding : all_findings(snapshot, [&](StackId id) { return watch.model.stacks.origin(id); })) {
    if (finding.is_expected) continue;
    const bool is_violation = watch.options.fail_on.is_violation(finding.rule, finding.severity);
    if (is_violation || needs_attention(finding.rule, finding.severity)) report += finding_text(snapshot, finding);
    passed = passed && !is_violation;
  }
  if (outcome.printed) return passed;
  std::vector<std::string> closing;
  if (report.empty()) closing.emplace_back(snapshot.incomplete ? "not fully watched" : "no errors or warnings");
  if (const std::string file = watch.model.journal.whole_file(); !file.empty()) {
    closing.push_back(text("for source lines, budgets and suppressions, run: cudawatch report {}", printable(file)));
  }
  if (!closing.empty()) report += text("cudawatch: {}\n", join(closing, "; "));
  log::print(inert_in_logs(std::move(report), plain_escapes));
  return passed;
}

}  // namespace cudawatch
