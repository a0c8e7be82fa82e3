#pragma once

#include <string>
#include <string_view>

#include "diagnose/resolve/summarize.h"
#include "view/text/table.h"
#include "view/text/trace_text.h"

namespace gpuwhy::view {

// What explain_text() says, in GitHub's Markdown, and the versions that a bug report needs.
std::string explain_markdown(const diagnose::Diagnosis& diagnosis, const SourceInfo& source, std::string_view version);

// Text for within a line, which makes no markup, link or mention.
std::string markdown_text(std::string_view text);

// After a blank line, and without its empty columns. Empty if it has no rows.
std::string table_markdown(const Table& whole);
std::string table_markdown(const TitledTable& titled);

}  // namespace gpuwhy::view
