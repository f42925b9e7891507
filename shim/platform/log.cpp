#include "shim/platform/log.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <atomic>

#include "core/file.h"
#include "shim/platform/signals.h"

namespace cudawatch::log {
namespace {

// One write for each line needs no lock, so a fork cannot leave one held.
class StandardError final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    print(text("cudawatch: {}\n", printable({message.payload.data(), message.payload.size()})));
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

void debug(std::string_view message) { write(spdlog::level::debug, message); }
void warning(std::string_view message) { write(spdlog::level::warn, message); }

void announce(const Finding& finding) {
  write(finding.severity == Severity::error ? spdlog::level::err : spdlog::level::info,
        text("{}[{}]: {}", name_of(finding.severity), name_of(finding.rule), finding.message));
}

void print(std::string_view text) { write_quietly(STDERR_FILENO, text); }

}  // namespace cudawatch::log
