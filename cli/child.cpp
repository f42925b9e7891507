#include "cli/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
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

// What this process was started with, and changes for itself. Each child gets it back.
struct Inheritance {
  Inheritance() {
    sigprocmask(SIG_BLOCK, nullptr, &mask);
    sigaction(SIGCHLD, nullptr, &on_child);
    getrlimit(RLIMIT_NOFILE, &files);
  }

  void restore() const {
    setrlimit(RLIMIT_NOFILE, &files);
    sigaction(SIGCHLD, &on_child, nullptr);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
  }

  sigset_t mask{};
  struct sigaction on_child {};
  rlimit files{};
};

// A program raises the others itself. A shell gives a status in place of its command's signal.
bool ended_from_outside(int status) {
  constexpr std::array senders{SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
  return std::ranges::count(senders, status - 128) > 0;
}

void leave_unattended(const Unattended& unattended) {
  if (unattended.input >= 0) dup2(unattended.input, STDIN_FILENO);
  dup2(unattended.output, STDOUT_FILENO);
  dup2(unattended.output, STDERR_FILENO);
  // --blame dump ends in an abort.
  rlimit core{};
  getrlimit(RLIMIT_CORE, &core);
  core.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &core);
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

ChildResult wait_forwarding(pid_t child, const sigset_t& watched, const Descriptor& signalled, Roll& roll,
                            const std::optional<Unattended>& unattended) {
  using Clock = std::chrono::steady_clock;
  constexpr int between_looks_ms = 1000;
  constexpr std::chrono::seconds time_to_tidy_up{5};
  const Clock::time_point start = Clock::now();
  ChildResult result{.started = true, .pid = child};
  // Made after the program, so that whatever reaches the witness through the group has reached the program.
  SignalWitness witness;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    std::array sources{pollfd{signalled.get(), POLLIN}, pollfd{roll.descriptor(), POLLIN}};
    poll(sources.data(), sources.size(), unattended ? between_looks_ms : -1);
    roll.take_sign_ins();
    siginfo_t info{};
    const timespec at_once{};
    const int signal = sigtimedwait(&watched, &info, &at_once);
    if (signal > 0 && signal != SIGCHLD) {
      result.were_we_signalled = result.were_we_signalled || info.si_pid != child;
      forward(info, child, witness);
    }
    if (!unattended || Clock::now() - start < unattended->time_limit) continue;
    if (!std::exchange(result.ran_out_of_time, true)) kill(child, SIGTERM);
    if (Clock::now() - start > unattended->time_limit + time_to_tidy_up) kill(child, SIGKILL);
  }
  result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  result.status = result.signal != 0 ? 128 + result.signal : WEXITSTATUS(status);
  result.was_interrupted = result.were_we_signalled || ended_from_outside(result.status) || is_asked_to_stop();
  return result;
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

ChildResult run_child(const std::vector<std::string>& command, const Variables& variables, Roll& roll,
                      const std::optional<Unattended>& unattended) {
  static const Inheritance inheritance;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return could_not_start(command[0], errno);
  const Descriptor failure_in(ends[0]);
  Descriptor failure_out(ends[1]);

  const sigset_t watched = signals_to_watch();
  const Descriptor signalled(signalfd(-1, &watched, SFD_CLOEXEC));
  if (!signalled) return could_not_start(command[0], errno);
  sigprocmask(SIG_BLOCK, &watched, nullptr);
  // An ignored SIGCHLD would discard the program's status.
  std::signal(SIGCHLD, SIG_DFL);

  const pid_t child = fork();
  if (child < 0) return could_not_start(command[0], errno);
  if (child == 0) {
    // SIGKILL cannot be forwarded, and whoever sends it means the program to release its GPU.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (unattended) leave_unattended(*unattended);
    inheritance.restore();
    become(command, variables);
    const int error = errno;
    write_all(failure_out.get(), {reinterpret_cast<const char*>(&error), sizeof error});
    _exit(127);
  }
  failure_out = Descriptor();
  int error = 0;
  const bool failed = read(failure_in.get(), &error, sizeof error) == sizeof error;
  const ChildResult result = wait_forwarding(child, watched, signalled, roll, unattended);
  accept_only_a_new_interrupt();
  return failed ? could_not_start(command[0], error) : result;
}

bool is_asked_to_stop() {
  sigset_t pending;
  sigpending(&pending);
  sigdelset(&pending, SIGCHLD);
  return sigisemptyset(&pending) == 0;
}

}  // namespace cudawatch
