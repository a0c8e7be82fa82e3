#include "view/text/explain_markdown.h"

#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "view/text/alike.h"
#include "view/text/explanation.h"
#include "view/text/figures_text.h"
#include "view/text/servers_text.h"

namespace gpuwhy::view {
namespace {

bool is_word_character(char c) { return is_letter(c) || is_digit(c); }

// Only what could start markup is escaped, since the source is read too.
bool needs_backslash(std::string_view before, char c, char next) {
  if (c == '_') return before.empty() || !is_word_character(before.back()) || !is_word_character(next);
  if (c == '>') return before.empty();
  if (c == ':') return next == '/';
  if (c == '.') return before.ends_with("www");
  return contains("\\`*[]<|~&$#", {&c, 1});
}

std::string verdict_markdown(const Statement& verdict) {
  std::string text = sprint("\n**{}**", markdown_text(trim(verdict.headline.text)));
  if (verdict.finding == nullptr && verdict.advice.empty()) return text + "\n";
  text += verdict.finding == nullptr ? "\n\n" : sprint(" (`{}`, {})\n\n", name_of(verdict.finding->id), verdict.grade);
  const auto add = [&](const char* label, const std::string& words) {
    if (!words.empty()) text += sprint("- **{}:** {}\n", label, markdown_text(words));
  };
  add("Why", verdict.why);
  for (const auto& row : verdict.where) {
    std::vector<std::string> cells;
    for (const Cell& cell : row) {
      if (!cell.text.empty()) cells.emplace_back(trim(cell.text));
    }
    add("Where", join(cells, " · "));
  }
  for (const std::string& advice : verdict.advice) add("Try", advice);
  add("Impact", verdict.worth);
  for (const std::string& other : verdict.also) add("Also", other);
  return text;
}

std::string servers_markdown(const Servers& servers) {
  if (servers.size() > kMostServerBlocks) {
    const std::string note = one_scrape_note(servers);
    return table_markdown(servers_table(servers, ServerTitles::Full)) + (note.empty() ? "" : sprint("\n{}\n", note));
  }
  std::string text;
  for (const diagnose::ServerFigures& server : servers)
    text += table_markdown(Table{{"Figure", "Value"}, server_block(server, servers)});
  return text;
}

std::string versions(const diagnose::Run& run, std::string_view version) {
  std::set<std::string> drivers;
  for (const diagnose::GpuRun& gpu : run.gpus) {
    if (!gpu.gpu().driver_version.empty()) drivers.insert(markdown_text(gpu.gpu().driver_version));
  }
  return sprint("\ngpuwhy {}{}{}\n", version, drivers.empty() ? "" : ", driver ",
                join({drivers.begin(), drivers.end()}, ", "));
}

}  // namespace

std::string table_markdown(const Table& whole) {
  if (whole.rows.empty()) return "";
  const Table table = without_empty_columns(whole);
  std::string text = sprint("\n| {} |\n|", join(table.header, " | "));
  for (size_t i = 0; i < table.header.size(); ++i) text += "---|";
  for (const auto& row : table.rows) {
    text += "\n|";
    for (const Cell& cell : row) text += sprint(" {} |", markdown_text(cell.text));
  }
  return text + "\n";
}

std::string table_markdown(const TitledTable& titled) {
  return sprint("\n**{}**\n{}{}", markdown_text(titled.title), table_markdown(titled.table),
                titled.caption.empty() ? "" : sprint("\n{}\n", markdown_text(trim(titled.caption))));
}

std::string markdown_text(std::string_view text) {
  const std::string clean = printable(text);
  std::string escaped;
  for (size_t i = 0; i < clean.size(); ++i) {
    const char c = clean[i];
    const char next = clean[i + 1];  // the terminator, at the end
    if (needs_backslash(std::string_view(clean).substr(0, i), c, next)) escaped += '\\';
    escaped += c;
    // GitHub finds mentions and issue numbers after it has removed backslashes. A word joiner cannot be seen.
    if ((c == '@' || c == '#') && is_word_character(next)) escaped += "&#8288;";
  }
  return escaped;
}

std::string explain_markdown(const diagnose::Diagnosis& diagnosis, const SourceInfo& source, std::string_view version) {
  const Explanation explanation = explanation_of(diagnosis, source);
  const Figures figures = figures_of(diagnosis, {.alone = 20, .in_table = 12});
  std::string text = sprint("### {}\n", markdown_text(join(explanation.heading, " · ")));
  text += table_markdown(explanation.ranking);
  for (const Statement& verdict : with_alike_folded(explanation.verdicts)) text += verdict_markdown(verdict);
  text += servers_markdown(diagnosis.servers);
  if (!figures.phases.whose.empty()) text += sprint("\nPhases of {}:\n", markdown_text(figures.phases.whose));
  text += table_markdown(figures.phases.table);
  text += table_markdown(figures.gpus);
  text += table_markdown(Table{{"Figure", "Value"}, figures.totals});
  for (const TitledTable& titled : figures.traced) text += table_markdown(titled);
  if (!explanation.notes.empty()) text += '\n';
  for (const std::string& note : explanation.notes) text += sprint("- **Note:** {}\n", markdown_text(note));
  return text + versions(diagnosis.run, version);
}

}  // namespace gpuwhy::view
