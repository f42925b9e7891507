#include "cli/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "cli/signal_witness.h"
#include "cli/terminal.h"
#include "core/text.h"
#include "reports/files.h"

namespace cudawatch {
namespace {

// SIGCHLD and all that would end this process. A real fault of ours still does: the kernel does not let it be blocked.
sigset_t signals_to_watch() {
  sigset_t set;
  sigfillset(&set);
  for (int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGURG, SIGWINCH}) sigdelset(&set, signal);
  return set;
}

// The kernel's other signals are from timers that were set before our exec, and so meant for the program.
bool is_from_the_terminal(const siginfo_t& info) {
  return info.si_code == SI_KERNEL && (info.si_signo == SIGINT || info.si_signo == SIGQUIT || info.si_signo == SIGHUP);
}

// Long enough for a sender such as `timeout`, which signals us and then the group, or each process in turn.
constexpr std::chrono::milliseconds time_for_the_sender{50};

void forward(const siginfo_t& info, pid_t child, SignalWitness& witness) {
  std::this_thread::sleep_for(time_for_the_sender);
  // Real-time signals queue up, and each gets its own turn.
  const bool was_repeated = info.si_signo < SIGRTMIN && take_pending(info.si_signo) != -1;
  const bool sent_to_the_group = witness.also_got(info);
  if (is_from_the_terminal(info)) {
    // The terminal signals its whole foreground group, so the program already has those. A hang-up goes only to the
    // session's leader.
    if (info.si_signo == SIGHUP && getsid(0) == getpid()) kill(child, SIGHUP);
    return;
  }
  if (info.si_pid == child || (sent_to_the_group && getpgid(child) == getpgrp())) return;
  kill(child, info.si_signo);
  if (!was_repeated || sent_to_the_group) return;
  // After a pause, or the two would merge.
  std::this_thread::sleep_for(time_for_the_sender);
  kill(child, info.si_signo);
}

// Returns only on failure.
void become(std::vector<std::string> command, const Variables& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
}

int wait_forwarding(pid_t child, const sigset_t& watched, const Descriptor& signalled, Roll& roll) {
  // Made after the program, so that whatever reaches the witness through the group has reached the program.
  SignalWitness witness;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    std::array sources{pollfd{signalled.get(), POLLIN}, pollfd{roll.descriptor(), POLLIN}};
    poll(sources.data(), sources.size(), -1);
    roll.take_sign_ins();
    siginfo_t info{};
    const timespec at_once{};
    const int signal = sigtimedwait(&watched, &info, &at_once);
    if (signal > 0 && signal != SIGCHLD) forward(info, child, witness);
  }
  return status;
}

void accept_only_a_new_interrupt() {
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  take_pending(SIGINT);
  sigprocmask(SIG_UNBLOCK, &interrupt, nullptr);
}

ChildResult could_not_start(const std::string& program, int error) {
  say(text("cannot run {}: {}", program, std::strerror(error)));
  return {.status = error == ENOENT ? 127 : 126};
}

}  // namespace

ChildResult run_child(const std::vector<std::string>& command, const Variables& variables, Roll& roll) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return could_not_start(command[0], errno);
  const Descriptor failure_in(ends[0]);
  Descriptor failure_out(ends[1]);

  const sigset_t watched = signals_to_watch();
  const Descriptor signalled(signalfd(-1, &watched, SFD_CLOEXEC));
  if (!signalled) return could_not_start(command[0], errno);
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &watched, &inherited_mask);
  // An ignored SIGCHLD would discard the program's status.
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);

  const pid_t child = fork();
  if (child < 0) return could_not_start(command[0], errno);
  if (child == 0) {
    // SIGKILL cannot be forwarded, and whoever sends it means the program to release its GPU.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    become(command, variables);
    const int error = errno;
    write_all(failure_out.get(), {reinterpret_cast<const char*>(&error), sizeof error});
    _exit(127);
  }
  failure_out = Descriptor();
  int error = 0;
  const bool failed = read(failure_in.get(), &error, sizeof error) == sizeof error;
  const int status = wait_forwarding(child, watched, signalled, roll);
  accept_only_a_new_interrupt();
  if (failed) return could_not_start(command[0], error);
  if (WIFSIGNALED(status)) return {.started = true, .status = 128 + WTERMSIG(status), .signal = WTERMSIG(status)};
  return {.started = true, .status = WEXITSTATUS(status)};
}

}  // namespace cudawatch
