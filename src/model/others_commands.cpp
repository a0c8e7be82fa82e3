#include "model/others_commands.h"

#include <algorithm>

#include "base/text.h"
#include "model/summary.h"

namespace gpuwhy::inline model {
namespace {

bool finding_holds_others(const KeptFinding& finding, std::string_view user) {
  const Facts& facts = finding.facts;
  const auto names_others = [&](const std::string& text) { return names_others_commands(text, user); };
  if (facts.all().empty()) return finding.wording && std::ranges::any_of(finding.wording->evidence, names_others);
  return ((facts.has(Fact::Process) || !finding.where.empty()) && facts.text(Fact::User) != user) ||
         names_others(facts.text(Fact::OtherProcesses)) ||
         std::ranges::any_of(facts.texts(Fact::Competitors), names_others);
}

bool summary_holds_others(const Summary& summary, std::string_view user) {
  return std::ranges::any_of(summary.findings,
                             [&](const KeptFinding& one) { return finding_holds_others(one, user); }) ||
         std::ranges::any_of(summary.usage,
                             [&](const UsageShare& one) { return one.who && is_anothers_command(*one.who, user); });
}

}  // namespace

bool is_anothers_command(const Entity& process, std::string_view user) {
  return !process.command.empty() && process.user != user;
}

bool names_others_commands(std::string_view text, std::string_view user) {
  constexpr std::string_view kAfterCommand = " (pid ";
  const std::string own = sprint(") of {}", user);
  for (size_t at = text.find(kAfterCommand); at != std::string_view::npos; at = text.find(kAfterCommand, at + 1)) {
    std::string_view rest = text.substr(std::min(text.find(')', at), text.size()));
    if (!rest.starts_with(own)) return true;
    rest.remove_prefix(own.size());
    if (!rest.empty() && rest != "." && rest.front() != ' ' && rest.front() != ',') return true;
  }
  // A long list may be cut before it says whose its last command is.
  return contains(text, kAfterCommand) && text.ends_with("...");
}

bool holds_others_commands(const Sample& sample, std::string_view user) {
  const auto observes_others = [&](const Observation& observation) {
    return is_anothers_command(*observation.entity, user) ||
           (observation.stacks && !observation.stacks->samples.empty() && observation.entity->user != user) ||
           (observation.summary && summary_holds_others(*observation.summary, user));
  };
  const auto tells_of_others = [&](const Event& event) {
    return (event.kind == EventKind::OthersOnGpu || event.kind == EventKind::Note) &&
           names_others_commands(event.text, user);
  };
  return std::ranges::any_of(sample.observations, observes_others) ||
         std::ranges::any_of(sample.events, tells_of_others);
}

}  // namespace gpuwhy::inline model
