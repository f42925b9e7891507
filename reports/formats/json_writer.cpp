#include "reports/formats/json_writer.h"

#include "core/job_log.h"

namespace cudawatch {

std::string JsonWriter::finish() && { return inert_in_logs(std::move(out_ += '\n'), json_escapes); }

void JsonWriter::break_line() { out_.append("\n").append(depth_, ' '); }

void JsonWriter::raw(std::string_view key, std::string_view json) {
  if (!first_) out_ += ',';
  first_ = false;
  if (depth_ > 0 && depth_ <= lined_depth_) break_line();
  if (!key.empty()) out_.append("\"").append(key).append(depth_ <= lined_depth_ ? "\": " : "\":");
  out_ += json;
}

void JsonWriter::string(std::string_view key, std::string_view value) {
  raw(key, Json(value).dump(-1, ' ', false, Json::error_handler_t::replace));
}

void JsonWriter::real(std::string_view key, double value) { raw(key, Json(value).dump()); }

void JsonWriter::open(std::string_view key, std::string_view bracket) {
  raw(key, bracket);
  ++depth_;
  first_ = true;
}

void JsonWriter::close(char bracket) {
  if (depth_-- <= lined_depth_ && !first_) break_line();
  out_ += bracket;
  first_ = false;
}

}  // namespace cudawatch
