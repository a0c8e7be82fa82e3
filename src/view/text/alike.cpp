#include "view/text/alike.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"
#include "base/units.h"
#include "view/wording/wording.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kMostAlsoLines = 10;

// A figure's unit changes with its size, so the word after a figure goes too.
std::string without_figures(std::string_view text) {
  std::string words;
  bool follows_a_figure = false;
  for (const std::string_view word : split_words(text)) {
    const bool is_a_figure = std::ranges::any_of(word, is_digit);
    if (!std::exchange(follows_a_figure, is_a_figure) && !is_a_figure) words.append(word).append(" ");
  }
  return words;
}

std::string summary_of(const Statement& statement) {
  const std::string& headline = statement.headline.text;
  return headline.substr(headline.find(statement.subject) + statement.subject.size());
}

// Empty for one that must be told in full: its evidence names the culprit, or it is only a line anyway.
std::string likeness_of(const Statement& statement) {
  const Finding* finding = statement.finding;
  if (statement.subject.empty()) return "";
  if (finding == nullptr) return statement.why.empty() ? "" : statement.why + join(statement.advice, "");
  if (finding->id == FindingId::JobFailed || !finding->odd_gpus.empty() || !finding->waiting_gpus.empty()) return "";
  std::string likeness = view::likeness_of(*finding, summary_of(statement));
  for (const auto& row : statement.where) likeness += row[1].text;  // the line of code
  return likeness + without_figures(join(statement.advice, " "));
}

// Its summary and its advice, where they are not the leader's.
std::string differences(const Statement& other, const Statement& leader) {
  const std::string summary = summary_of(other);
  std::vector<std::string> parts{said_of_several_gpus(summary) == said_of_several_gpus(summary_of(leader)) ? "The same."
                                                                                                           : summary};
  std::ranges::copy_if(other.advice, std::back_inserter(parts),
                       [&](const std::string& advice) { return std::ranges::count(leader.advice, advice) == 0; });
  return join(parts, " ");
}

std::vector<std::string> also_lines(const Statement& leader, std::span<const Statement> others) {
  std::vector<std::pair<std::string, std::vector<std::string>>> subjects_by_text;
  size_t left_out = 0;
  for (const Statement& other : others) {
    const std::string text = differences(other, leader);
    const auto same = std::ranges::find_if(subjects_by_text, [&](const auto& entry) { return entry.first == text; });
    if (same == subjects_by_text.end() && subjects_by_text.size() == kMostAlsoLines) {
      ++left_out;
      continue;
    }
    auto& entry =
        same == subjects_by_text.end() ? subjects_by_text.emplace_back(text, std::vector<std::string>()) : *same;
    entry.second.push_back(other.subject.substr(0, other.subject.rfind(':')));
  }
  std::vector<std::string> lines;
  lines.reserve(subjects_by_text.size() + 2);
  for (const auto& [text, subjects] : subjects_by_text) lines.push_back(sprint("{}: {}", join(subjects, "; "), text));
  if (left_out > 0) lines.push_back(sprint("There are {} more like these. --json lists them all.", left_out));
  if (leader.worth.empty()) return lines;
  double lost = leader.finding->seconds_lost;
  for (const Statement& other : others) lost += other.finding->seconds_lost;
  lines.push_back(sprint("In total, up to {} of GPU time was lost to this.", human_duration(lost)));
  return lines;
}

}  // namespace

std::string likeness_of(const Finding& finding, std::string_view summary) {
  return sprint("{} {} {} {}", full_name(finding.id, finding.cause), name_of(finding.severity), finding.suspected,
                without_figures(said_of_several_gpus(std::string(summary))));
}

std::vector<Statement> with_alike_folded(std::vector<Statement> statements) {
  std::vector<std::vector<Statement>> groups;
  std::map<std::string, size_t> positions;
  for (Statement& statement : statements) {
    const std::string likeness = likeness_of(statement);
    const size_t at = likeness.empty() ? groups.size() : positions.try_emplace(likeness, groups.size()).first->second;
    (at == groups.size() ? groups.emplace_back() : groups[at]).push_back(std::move(statement));
  }
  statements.clear();
  for (std::vector<Statement>& group : groups) {
    if (group.size() > 1) group.front().also = also_lines(group.front(), std::span(group).subspan(1));
    statements.push_back(std::move(group.front()));
  }
  return statements;
}

}  // namespace gpuwhy::view
