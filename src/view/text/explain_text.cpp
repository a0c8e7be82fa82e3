#include "view/text/explain_text.h"

#include "base/text.h"
#include "view/text/alike.h"
#include "view/text/explanation.h"
#include "view/text/figures_text.h"
#include "view/text/servers_text.h"

namespace gpuwhy::view {
namespace {

Cell label(std::string_view word) { return {sprint("  {:<7}", word), Tone::Faint}; }

// A line that is too long breaks between its parts.
void add_heading(Page& page, const std::vector<std::string>& parts) {
  std::vector<std::string> lines;
  for (const std::string& part : parts) {
    const std::string longer = lines.empty() ? "" : sprint("{}  ·  {}", lines.back(), part);
    if (!longer.empty() && page.fits({{Cell{longer}}})) {
      lines.back() = longer;
    } else {
      lines.push_back(part);
    }
  }
  for (const std::string& line : lines) page.paragraph({}, {line, Tone::Strong});
}

void add_verdicts(Page& page, const std::vector<Statement>& verdicts) {
  bool after_plain = false;
  for (const Statement& verdict : with_alike_folded(verdicts)) {
    const bool plain = verdict.finding == nullptr && verdict.advice.empty();
    if (!plain || !after_plain) page.blank_line();
    after_plain = plain;
    page.paragraph({"  "}, verdict.headline, {verdict.grade, Tone::Faint});
    if (!verdict.why.empty()) page.paragraph(label("Why"), {verdict.why});
    Rows where = verdict.where;
    for (auto& row : where) row.insert(row.begin(), {&row == &where.front() ? "Where" : "", Tone::Faint});
    page.table(where, 2);
    for (const std::string& advice : verdict.advice)
      page.paragraph(label(&advice == &verdict.advice.front() ? "Try" : ""), {advice});
    if (!verdict.worth.empty()) page.paragraph(label("Impact"), {verdict.worth});
    for (const std::string& other : verdict.also)
      page.paragraph(label(&other == &verdict.also.front() ? "Also" : ""), {other});
  }
}

void add_labelled_rows(Page& page, const Rows& rows) {
  if (!rows.empty()) page.blank_line();
  for (const auto& row : rows) page.paragraph({sprint("  {:<13}", row[0].text), row[0].tone}, row[1]);
}

void add_servers(Page& page, const Servers& servers) {
  if (servers.size() <= kMostServerBlocks) {
    for (const diagnose::ServerFigures& server : servers) add_labelled_rows(page, server_block(server, servers));
    return;
  }
  page.blank_line();
  add_servers_table(page, servers, 2);
}

void add_figures(Page& page, const Figures& figures) {
  std::string title = figures.phases.whose.empty() ? "Timeline   " : figures.phases.whose;
  Rows phases = without_empty_columns(figures.phases.table).rows;
  for (auto& row : phases) row.insert(row.begin(), {std::exchange(title, {}), Tone::Faint});
  if (!phases.empty()) page.blank_line();
  page.table(phases, 2);
  if (!figures.gpus.rows.empty()) {
    page.blank_line();
    page.table(with_header(without_empty_columns(figures.gpus)), 2, {.may_drop = {"Over time", "Free", "Mean power"}});
  }
  add_labelled_rows(page, figures.totals);
  for (const TitledTable& titled : figures.traced) add_titled_table(page, titled);
}

}  // namespace

std::string explain_text(const diagnose::Diagnosis& diagnosis, const SourceInfo& source, const os::Display& display) {
  const Explanation explanation = explanation_of(diagnosis, source);
  const size_t in_table = display.width.value_or(120) >= 110 ? 20 : 0;
  Page page(display);
  add_heading(page, explanation.heading);
  if (!explanation.ranking.rows.empty()) {
    page.blank_line();
    page.table(with_header(explanation.ranking), 2);
  }
  add_verdicts(page, explanation.verdicts);
  add_servers(page, diagnosis.servers);
  add_figures(page, figures_of(diagnosis, {.alone = 40, .in_table = in_table, .unicode = display.unicode}));
  if (!explanation.notes.empty()) page.blank_line();
  for (const std::string& note : explanation.notes) page.paragraph(label("Note"), {note, Tone::Faint});
  return page.text();
}

std::string findings_text(const diagnose::Diagnosis& diagnosis, const SourceInfo& source, const os::Display& display) {
  std::vector<Statement> statements = explanation_of(diagnosis, source).verdicts;
  std::erase_if(statements, [](const Statement& statement) { return statement.finding == nullptr; });
  Page page(display);
  add_verdicts(page, statements);
  return page.text();
}

}  // namespace gpuwhy::view
