#include "view/top/findings_pane.h"

#include <map>
#include <tuple>

#include "base/text.h"
#include "base/units.h"
#include "view/text/alike.h"
#include "view/text/servers_text.h"
#include "view/top/stack_lines.h"
#include "view/wording/verdict.h"
#include "view/wording/wording.h"

namespace gpuwhy::view {
namespace {

constexpr int kSeverityWidth = 9;
constexpr size_t kMostWhereLines = 3;  // of a finding in the overview; its page has all
constexpr size_t kAllAdvice = SIZE_MAX;

// One that names no GPU may be of any machine.
std::vector<const Finding*> findings_shown(const Board& board, const TopState& state) {
  const auto any_shown = [&](const std::vector<EntityPtr>& gpus) {
    return std::ranges::any_of(gpus, [&](const EntityPtr& gpu) { return state.shows(*gpu); });
  };
  std::vector<const Finding*> findings;
  for (const Finding& finding : board.verdicts.findings) {
    if (finding.gpus.empty() || any_shown(finding.gpus) || any_shown(finding.waiting_gpus))
      findings.push_back(&finding);
  }
  return findings;
}

// Empty where the screen has only one GPU or server that it could be.
std::string subject_of(const Finding& finding, const Board& board) {
  if (finding.facts.has(Fact::Server) && board.servers().size() > 1) return server_named_in(finding.facts);
  return board.gpus.size() > 1 && !finding.gpus.empty() ? gpus_label(finding.gpus) : "";
}

// Their GPUs or servers, or how many there are if the list would take more than `width`.
std::string subjects_of(std::span<const Finding* const> findings, const Board& board, int width) {
  const Finding& first = *findings.front();
  if (first.facts.has(Fact::Server))
    return findings.size() == 1 ? subject_of(first, board) : sprint("{} servers", findings.size());
  std::vector<EntityPtr> gpus;
  for (const Finding* finding : findings) gpus.insert(gpus.end(), finding->gpus.begin(), finding->gpus.end());
  std::ranges::sort(gpus, {}, [](const EntityPtr& gpu) { return std::tie(gpu->host, gpu->index, gpu->id); });
  gpus.erase(std::ranges::unique(gpus, {}, &Entity::id).begin(), gpus.end());
  if (board.gpus.size() < 2 || gpus.empty()) return "";
  const std::string label = gpus_label(gpus);
  return columns_of(label) > width && gpus.size() > 1 ? sprint("{} GPUs", gpus.size()) : label;
}

// The figures and the advice are the first finding's, so others with different ones are named apart.
std::string headline_of(const FindingGroup& group, const Board& board, int width) {
  const std::span<const Finding* const> all = group.findings;
  const int room = std::max(width / 3, width - columns_of(group.words.summary) - 2);
  std::string subject = subjects_of(group.read_alike ? all : all.first(1), board, room);
  if (subject.empty())
    return all.size() == 1 ? group.words.summary : sprint("{} ({} more like it)", group.words.summary, all.size() - 1);
  if (!group.read_alike) subject += sprint(" (also {})", subjects_of(all.subspan(1), board, width / 4));
  const bool speaks_for_several = group.read_alike && all.size() > 1 && !all.front()->facts.has(Fact::Server);
  return sprint("{}: {}", subject,
                speaks_for_several ? said_of_several_gpus(group.words.summary) : group.words.summary);
}

Words severity_words(const Finding& finding) {
  if (finding.suspected) return {"possible", {ink_of(finding.severity)}};
  return {std::string(name_of(finding.severity)), {ink_of(finding.severity), finding.severity > Severity::Info}};
}

std::string how_sure(const Finding& finding, const Board& board) {
  constexpr Duration kWorthTelling = 10s;
  const Duration silence = board.time.value_or(finding.end) - finding.end;
  if (silence > kWorthTelling && to_seconds(silence) > 3 * board.seconds_of(1))
    return sprint("last seen {} ago", human_duration(std::round(to_seconds(silence))));
  return sprint("{} confidence", name_of(finding.confidence));
}

Words when_there_are_none(const Board& board) {
  const Verdicts& verdicts = board.verdicts;
  if (verdicts.basis == Verdicts::Basis::TooEarly) return {"Watching. A verdict takes about 10 s.", kFaint};
  // The findings are all on machines that are not shown.
  if (verdicts.overall.verdict == diagnose::Verdict::Problem) return {"There are no findings on this machine.", kFaint};
  return {brief_verdict(verdicts.overall),
          verdicts.overall.verdict == diagnose::Verdict::Healthy ? Style{Ink::Good} : kFaint};
}

void add_in_full(Document& page, const Finding& finding, const Board& board) {
  const Wording words = wording_of(finding);
  const std::string subject = subject_of(finding, board);
  page.add(severity_words(finding), kSeverityWidth,
           {subject.empty() ? words.summary : sprint("{}: {}", subject, words.summary), kBold});
  page.blank_line();
  page.add({"Why", kFaint}, kSeverityWidth, {join(words.evidence, " ")});
  const char* label = "Where";
  for (const std::string& line : hot_spot_lines(finding.where, page.width() - kSeverityWidth))
    page.add_line({std::exchange(label, ""), kFaint}, kSeverityWidth, {line});
  for (const std::string& advice : words.advice)
    page.add({&advice == &words.advice.front() ? "Try" : "", kFaint}, kSeverityWidth, {advice});
  if (at_least(finding.speedup, 1.05) && !finding.suspected) {
    page.add({"Impact", kFaint}, kSeverityWidth,
             {sprint("The job could run up to {}x faster.", human_number(*finding.speedup))});
  }
}

}  // namespace

Ink ink_of(Severity severity) {
  constexpr std::array kInks{Ink::Accent, Ink::Warning, Ink::Critical};
  return kInks[static_cast<size_t>(severity)];
}

std::vector<FindingGroup> finding_groups(const Board& board, const TopState& state) {
  std::vector<FindingGroup> groups;
  std::map<std::string, size_t> positions;
  std::map<std::string, int> kinds;
  for (const Finding* finding : findings_shown(board, state)) {
    Wording words = wording_of(*finding);
    const auto [position, is_new] = positions.try_emplace(likeness_of(*finding, words.summary), groups.size());
    if (is_new) {
      // The cursor stays on it while its words, its severity or its GPUs change.
      const std::string kind = full_name(finding->id, finding->cause);
      const int earlier = kinds[kind]++;
      groups.push_back({{Pane::FindingList, sprint("{} {}", kind, earlier)}, {finding}, std::move(words)});
      continue;
    }
    FindingGroup& group = groups[position->second];
    group.findings.push_back(finding);
    group.read_alike = group.read_alike && words.summary == group.words.summary && words.advice == group.words.advice;
  }
  return groups;
}

std::vector<Item> finding_items(const Board& board, const TopState& state) {
  std::vector<Item> items;
  std::ranges::transform(finding_groups(board, state), std::back_inserter(items), &FindingGroup::item);
  return items;
}

FindingsPane::FindingsPane(const Board& board, const TopState& state, int width) : board_(board), state_(state) {
  const int room = std::max(width - kSeverityWidth, 1);
  const auto wrapped = [&](const std::string& text) { return wrap_words(split_words(text), room, LongWords::Split); };
  for (FindingGroup& group : finding_groups(board, state)) {
    Row& row = rows_.emplace_back(Row{std::move(group)});
    row.headline = headline_of(row.group, board, room);
    row.headline_lines = wrapped(row.headline);
    std::ranges::transform(row.group.words.advice, std::back_inserter(row.advice), wrapped);
  }
}

int FindingsPane::height_of(size_t row, Detail detail) const {
  if (row >= rows_.size() || detail.advice == 0) return 1;
  const Row& shown = rows_[row];
  size_t height = shown.headline_lines.size() + std::min(shown.group.findings.front()->where.size(), detail.where);
  for (size_t i = 0; i < std::min(shown.advice.size(), detail.advice); ++i) height += shown.advice[i].size();
  return static_cast<int>(height);
}

int FindingsPane::height_of(const std::vector<Detail>& details) const {
  int height = 1;
  for (size_t row = 0; row < details.size(); ++row) height += height_of(row, details[row]);
  return height;
}

int FindingsPane::least_height() const { return 1 + height_of(0, {.advice = 1}); }

int FindingsPane::wanted_height() const {
  return 1 + height_of(0, {.advice = kAllAdvice}) + std::clamp(static_cast<int>(rows_.size()) - 1, 0, 2);
}

int FindingsPane::list_height() const { return least_height() + std::max(static_cast<int>(rows_.size()) - 1, 0); }

int FindingsPane::height_in(int room) const { return std::min(height_of(details_in(room)), room); }

// With no finding, there is one for the line that says so.
std::vector<FindingsPane::Detail> FindingsPane::details_in(int room) const {
  std::vector<Detail> details(std::max<size_t>(rows_.size(), 1));
  details.front().advice = wanted_height() <= room ? kAllAdvice : least_height() <= room ? 1 : 0;
  int spare = room - height_of(details);
  const auto show_if_it_fits = [&](size_t row, Detail more) {
    const int extra = height_of(row, more) - height_of(row, details[row]);
    if (extra > spare) return false;
    spare -= extra;
    details[row] = more;
    return true;
  };
  show_if_it_fits(0, {details.front().advice, 1});
  for (size_t row = 1; row < details.size(); ++row) {
    if (!show_if_it_fits(row, {.advice = 1})) break;  // a milder finding must not get more than a worse one
  }
  for (size_t where = 1; where <= kMostWhereLines; ++where) {
    for (size_t row = 0; row < details.size(); ++row) show_if_it_fits(row, {details[row].advice, where});
  }
  return details;
}

// The earliest from which the chosen row still fits.
size_t FindingsPane::first_row(const std::vector<Detail>& details, int room) const {
  const auto chosen = std::ranges::find_if(rows_, [&](const Row& row) { return row.group.item == state_.cursor; });
  if (chosen == rows_.end()) return 0;
  auto first = static_cast<size_t>(chosen - rows_.begin());
  room -= height_of(first, details[first]);
  for (; first > 0 && height_of(first - 1, details[first - 1]) <= room; --first)
    room -= height_of(first - 1, details[first - 1]);
  return first;
}

void FindingsPane::draw_row(Screen& screen, Area area, const Row& row, Detail detail) const {
  Grid& grid = screen.grid;
  const Finding& finding = *row.group.findings.front();
  screen.hotspots.push_back({area, row.group.item});
  const Area first = Area(area).take_top();
  const auto add = [&](const Words& label, const Lines& lines) {
    Area rest;
    for (const std::string& text : lines) {
      Area line = area.take_top();
      const Area margin = line.take_left(kSeverityWidth);
      if (&text == &lines.front()) grid.put(margin, label.text, label.style);
      rest = grid.put(line, text);
    }
    return rest;
  };
  const Area rest = add(severity_words(finding), detail.advice == 0 ? Lines{row.headline} : row.headline_lines);
  const std::string aside = sprint("  {}", how_sure(finding, board_));
  if (columns_of(aside) <= rest.width) grid.put(rest, aside, kFaint);
  if (row.group.item == state_.cursor) grid.highlight(first);
  if (detail.advice == 0) return;
  const auto where = std::span(finding.where).first(std::min(finding.where.size(), detail.where));
  add({"  Where:", kFaint}, hot_spot_lines(where, area.width - kSeverityWidth));
  for (size_t i = 0; i < std::min(row.advice.size(), detail.advice); ++i)
    add({i == 0 ? "    Try:" : "", kFaint}, row.advice[i]);
}

void FindingsPane::draw(Screen& screen, Area area) const {
  const std::vector<Detail> details = details_in(area.height);
  const Area heading = area.take_top();
  size_t hidden = rows_.size();
  for (size_t row = first_row(details, area.height); row < rows_.size() && area.height > 0; ++row, --hidden)
    draw_row(screen, area.take_top(height_of(row, details[row])), rows_[row], details[row]);
  std::string aside = sprint("verdict: {}", name_of(board_.verdicts.overall.verdict));
  if (rows_.empty()) {
    const Words none = when_there_are_none(board_);
    screen.grid.put(area.take_top(), none.text, none.style);
    aside.clear();
  } else if (hidden > 0) {
    aside = sprint("and {} more", hidden);
  } else if (details.front().advice < rows_.front().advice.size()) {
    aside = "choose one for all of its advice";
  }
  draw_heading(screen.grid, heading,
               board_.verdicts.basis == Verdicts::Basis::WholeRun ? "Findings of the whole run" : "Findings", aside);
}

void draw_finding_detail(Screen& screen, Area area, const Board& board, const TopState& state) {
  const std::vector<FindingGroup> groups = finding_groups(board, state);
  const auto group = std::ranges::find(groups, state.cursor, &FindingGroup::item);
  if (group == groups.end()) {
    screen.grid.put(area, "This finding no longer applies.", kFaint);
    return;
  }
  const Finding& first = *group->findings.front();
  draw_heading(screen.grid, area.take_top(), replaced(full_name(first.id, first.cause), "/", ": "),
               how_sure(first, board));
  Document page(area);
  for (const Finding* finding : group->findings) {
    if (finding != &first) page.blank_line();
    add_in_full(page, *finding, board);
  }
  page.draw(screen, state);
}

}  // namespace gpuwhy::view
