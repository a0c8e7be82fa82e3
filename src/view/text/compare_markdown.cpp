#include "view/text/compare_markdown.h"

#include "view/text/compare_text.h"
#include "view/text/explain_markdown.h"

namespace gpuwhy::view {

std::string compare_markdown(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources,
                             const std::string& currency, std::string_view version) {
  ComparisonWords words = words_for(comparison, currency);
  std::string text = sprint("**{}**\n\n", markdown_text(words.headline.text));
  for (size_t i = 0; i < sources.size(); ++i) {
    text += sprint("- **{}:** {}{}\n", i == 0 ? "A (before)" : "B (after)", markdown_text(sources[i].name),
                   sources[i].simulated ? " (SIMULATED)" : "");
  }
  words.changes.header.front() = "Figure";
  words.changes.header.back() = "Note";
  text += table_markdown(words.changes);
  if (!words.coverage.empty()) text += sprint("\n{}\n", markdown_text(words.coverage));
  if (words.kernels) text += table_markdown(*words.kernels);
  if (!words.remarks.empty()) text += '\n';
  for (const auto& row : words.remarks) text += sprint("- **{}:** {}\n", row[0].text, markdown_text(row[1].text));
  return text + sprint("\ngpuwhy {}\n", version);
}

}  // namespace gpuwhy::view
