#include "shim/platform/log.h"

#include <fcntl.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <sys/stat.h>

#include <atomic>

#include "core/file.h"
#include "core/job_log.h"
#include "shim/platform/signals.h"

namespace cudawatch::log {
namespace {

using FileId = std::pair<dev_t, ino_t>;

// One that closes on exec was not inherited.
std::optional<FileId> file_at_descriptor_2() {
  struct stat status {};
  if (fcntl(STDERR_FILENO, F_GETFD) != 0 || fstat(STDERR_FILENO, &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

// Another library's constructor may call CUDA before ours has run.
const std::optional<FileId>& first_standard_error() {
  static const std::optional<FileId> first = file_at_descriptor_2();
  return first;
}

[[gnu::constructor]] void note_standard_error() { first_standard_error(); }

std::atomic<int64_t> own_rank = -1;

// One write for each line needs no lock, so a fork cannot leave one held.
class StandardError final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string sentence = printable({message.payload.data(), message.payload.size()});
    print(inert_in_logs(text("cudawatch: {}{}\n", own_rank >= 0 ? text("rank {}: ", own_rank.load()) : "", sentence),
                        plain_escapes));
  }
  void flush_() override {}
};

// Never destroyed, since other threads may log while the process exits.
std::atomic<spdlog::logger*> logger = nullptr;

void write(spdlog::level::level_enum level, std::string_view message) {
  if (spdlog::logger* target = logger) target->log(level, spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace

void set_level(LogLevel level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                              spdlog::level::off};
  if (logger == nullptr) logger = new spdlog::logger("cudawatch", std::make_shared<StandardError>());
  logger.load()->set_level(levels[static_cast<size_t>(level)]);
}

void set_rank(std::optional<int64_t> rank) { own_rank = rank.value_or(-1); }

void debug(std::string_view message) { write(spdlog::level::debug, message); }
void warning(std::string_view message) { write(spdlog::level::warn, message); }

void announce(const Finding& finding) {
  write(finding.severity == Severity::error ? spdlog::level::err : spdlog::level::info,
        text("{}[{}]: {}", name_of(finding.severity), name_of(finding.rule), finding.message));
}

bool has_standard_error() { return first_standard_error() && first_standard_error() == file_at_descriptor_2(); }

void print(std::string_view text) {
  if (has_standard_error()) write_quietly(STDERR_FILENO, text);
}

}  // namespace cudawatch::log
