#include <algorithm>
#include <cctype>
#include <map>
#include <span>

#include "core/text.h"
#include "reports/formats/formats.h"
#include "reports/formats/json_writer.h"
#include "reports/formats/wording.h"
#include "reports/sources.h"

namespace cudawatch {
namespace {

// GitHub shows no more.
constexpr size_t max_results = 5000;
constexpr size_t max_flow_steps = 100;

std::string uri_path(std::string_view path) {
  std::string uri;
  for (char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool safe = std::isalnum(byte) != 0 || std::string_view("/-._~").find(c) != std::string_view::npos;
    uri += safe ? std::string(1, c) : text("%{:02X}", unsigned{byte});
  }
  return uri;
}

// In a message, brackets make links and braces make placeholders.
std::string message_text(std::string_view value) {
  std::string escaped;
  for (char c : value) {
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    if (c == '{' || c == '}') escaped += c;
    escaped += c;
  }
  return escaped;
}

class SarifLog : JsonWriter {
 public:
  SarifLog(const Report& report, const Rendering& rendering)
      : JsonWriter(/*lined_depth=*/5), report_(report), sources_(rendering.source_root) {}

  std::string write() && {
    object({}, [&] {
      value("$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json");
      value("version", "2.1.0");
      one("runs", [&] {
        object("tool", [&] { object("driver", [&] { write_driver(); }); });
        one("invocations", [&] { write_invocation(); });
        // GitHub does not read a result's `suppressions`, and would raise an alert for a suppressed one.
        const auto listed = std::span(report_.findings).first(std::min(report_.findings.size(), max_results));
        objects("results", listed, [&](const ReportFinding& item) { write_result(item); });
      });
    });
    return std::move(*this).finish();
  }

 private:
  template <class Body>
  void one(std::string_view key, const Body& body) {
    array(key, [&] { object({}, body); });
  }

  void message(std::string_view key, std::string_view sentence) {
    object(key, [&] { value("text", message_text(sentence)); });
  }

  void write_driver() {
    value("name", "cudawatch");
    value("version", CUDAWATCH_VERSION);
    objects("rules", all_rules, [&](const RuleInfo& info) {
      value("id", info.name);
      message("shortDescription", info.summary);
      message("fullDescription", text("{}.", info.summary));
      object("defaultConfiguration", [&] { value("level", name_of(info.severity)); });
    });
  }

  void write_invocation() {
    value("executionSuccessful", report_.verdict.obstacles.empty());
    std::vector<std::string> problems = report_.verdict.obstacles;
    const size_t total = report_.findings.size();
    if (total > max_results) problems.push_back(text("only the first {} of {} results are listed", max_results, total));
    objects("toolExecutionNotifications", problems, [&](const std::string& problem) {
      value("level", "error");
      message("message", problem);
    });
  }

  void write_artifact(const std::string& file) {
    object("artifactLocation", [&] {
      const std::string& relative = sources_.relative_path(file);
      if (relative.empty() && file.starts_with('/')) {
        value("uri", "file://" + uri_path(file));
      } else {
        value("uri", uri_path(relative.empty() ? file : relative));
        value("uriBaseId", "%SRCROOT%");
      }
    });
  }

  void write_location(const Place& place, std::string_view label) {
    const std::string& file = place.file.empty() ? place.module : place.file;
    if (!file.empty()) {
      object("physicalLocation", [&] {
        write_artifact(file);
        if (place.line != 0) object("region", [&] { value("startLine", place.line); });
      });
    }
    if (!place.function.empty()) one("logicalLocations", [&] { value("fullyQualifiedName", place.function); });
    message("message", label.empty() ? place_text(place) : std::string(label));
  }

  const Place* best_place(const CallStack& stack) {
    const Place* place = sources_.place_in_repository(stack);
    return place != nullptr ? place : stack.site();
  }

  // A flow runs in the order of the calls.
  void write_flow(const CallStack& stack, const std::string& label) {
    if (stack.frames().empty()) return;
    std::vector<StackFrame> steps = stack.frames();
    steps.resize(std::min(steps.size(), max_flow_steps));
    std::reverse(steps.begin(), steps.end());
    object({}, [&] {
      message("message", label.empty() ? "call stack" : label);
      one("threadFlows", [&] {
        objects("locations", steps, [&](const StackFrame& frame) {
          object("location", [&] { write_location(*frame.place, {}); });
          value("importance", frame.is_users() ? "essential" : "unimportant");
        });
      });
    });
  }

  void write_places(const ReportFinding& item) {
    one("locations", [&] {
      // GitHub refuses a result with no location, so one with no stack points at its program.
      const ProcessInfo& process = report_.processes[item.occurrences.front().process].info;
      const Place program{.module = process.command.empty() ? "." : process.command.front()};
      const Place* place = best_place(*item.stack);
      const bool located = place != nullptr && !(place->file.empty() && place->module.empty());
      write_location(located ? *place : program, located ? item.finding.stack_label : "the watched program");
    });
    array("relatedLocations", [&] {
      for (size_t i = 0; i < item.related.size(); ++i) {
        const Place* place = best_place(*item.related[i]);
        if (place == nullptr) continue;
        object({}, [&] {
          value("id", i + 1);
          write_location(*place, item.finding.related[i].label);
        });
      }
    });
    array("codeFlows", [&] {
      write_flow(*item.stack, item.finding.stack_label);
      for (size_t i = 0; i < item.related.size(); ++i) write_flow(*item.related[i], item.finding.related[i].label);
    });
  }

  void write_result(const ReportFinding& item) {
    const Finding& finding = item.finding;
    value("ruleId", name_of(finding.rule));
    value("ruleIndex", static_cast<size_t>(finding.rule));
    value("level", name_of(finding.severity));
    message("message", description(report_, item));
    value("occurrenceCount", std::max<uint64_t>(finding.count, 1));
    object("partialFingerprints", [&] {
      const std::string fingerprint = text("{}:{}", item.fingerprint, ++seen_[item.fingerprint]);
      value("cudawatch/v1", fingerprint);
      value("primaryLocationLineHash", fingerprint);  // the only one that GitHub reads
    });
    if (!report_.verdict.baseline_file.empty()) value("baselineState", item.known ? "unchanged" : "new");
    array("suppressions", [] {});
    write_places(item);
  }

  const Report& report_;
  Sources sources_;
  std::map<std::string, size_t> seen_;
};

}  // namespace

std::string render_sarif(const Report& report, const Rendering& rendering) {
  return SarifLog(report, rendering).write();
}

}  // namespace cudawatch
