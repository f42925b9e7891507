#include "core/rules/contested_finding.h"

#include "core/rules/wording.h"

namespace cudawatch::rules {

Finding contested_finding(Rule rule, std::span<const Launch> launches, std::string_view action, const Buffer& buffer,
                          const Rerun& rerun, Check check) {
  Finding finding = make_finding(rule, {});
  std::vector<std::string> names;
  for (const Launch& launch : launches) {
    finding.suspects.push_back(signature_of(std::string(launch.kernel->symbol)).name);
    const std::string& name = names.emplace_back(short_name(finding.suspects.back()));
    finding.related.push_back({text("suspect {}: {}{}", names.size(), name, shape_text(launch.shape)), launch.stack});
    finding.details["suspects"].push_back({{"kernel", name}, {"configuration", shape_text(launch.shape)}});
  }
  finding.message = text("{} {}", join(names, " or "), action);
  finding.first_suspect = finding.suspects.front();
  finding.stack = launches.front().stack;
  finding.scope_id = launches.front().scope;
  finding.stack_label = "the first suspect was launched";
  finding.notes.emplace_back("they had the buffer on different streams at the same time");
  add_history(finding, buffer);
  mark_uncertain(finding, rerun, check);
  return finding;
}

}  // namespace cudawatch::rules
