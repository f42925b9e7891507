#include "core/journal/writer.h"

#include <algorithm>

#include "core/journal/finding_codec.h"
#include "core/process.h"

namespace cudawatch {
namespace {

std::string file_stem(const ProcessInfo& process) {
  std::string stem = text("{}.{}.{}", process.run_id.substr(0, 64), process.host.substr(0, 64), process.pid);
  std::replace(stem.begin(), stem.end(), '/', '_');
  return stem;
}

}  // namespace

Journal::Journal(const std::string& folder, const ProcessInfo& process, OnWriteError on_write_error)
    : storage_(folder, file_stem(process)), start_ns_(steady_time_ns()), on_write_error_(std::move(on_write_error)) {
  header_ = &storage_.header();
  add_tail<ProcessRecord>(to_text(encode_process(process)));
}

char* Journal::append(RecordHeader record, const char* fixed, std::string_view tail) {
  record.tail_bytes = static_cast<uint32_t>(tail.size());
  record.checksum = checksum_of(record, tail);
  const std::lock_guard lock(mutex_);
  const uint64_t end = header_->used + size_of(record);
  char* body = storage_.begin_record(record);
  report_write_error();
  std::copy(tail.begin(), tail.end(), std::copy_n(fixed, record.fixed_bytes, body));
  std::atomic_ref(header_->used).store(end, std::memory_order_release);
  return body;
}

void Journal::report_write_error() {
  if (!storage_.write_error().empty() && on_write_error_)
    std::exchange(on_write_error_, nullptr)(storage_.write_error());
}

void Journal::set(JournalFlag flag) {
  const std::atomic_ref flags(header_->flags);
  if ((flags.load(std::memory_order_relaxed) & flag) == 0) flags.fetch_or(flag);
}

uint64_t Journal::touch() {
  const uint64_t now = steady_time_ns() - start_ns_;
  std::atomic_ref(header_->last_activity_ns).store(now, std::memory_order_relaxed);
  return now;
}

void Journal::finish(int exit_status) {
  touch();
  const std::lock_guard lock(mutex_);
  header_->exit_status = exit_status;
  set(exited);
  storage_.seal();
  report_write_error();
}

std::string Journal::whole_file() const {
  const std::lock_guard lock(mutex_);
  return storage_.is_whole_on_disk() ? storage_.path() : std::string();
}

std::string Journal::write_error() const {
  const std::lock_guard lock(mutex_);
  return storage_.write_error();
}

std::string Journal::bytes() const {
  const std::lock_guard lock(mutex_);
  std::string copy = storage_.bytes();
  // Memory may have moved on since the file was sealed.
  std::fill_n(copy.begin() + offsetof(JournalHeader, seal), sizeof header_->seal, 0);
  return copy;
}

}  // namespace cudawatch
