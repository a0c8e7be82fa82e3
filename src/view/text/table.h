#pragma once

#include <string>
#include <vector>

#include "view/text/page.h"

namespace gpuwhy::view {

using Rows = std::vector<std::vector<Cell>>;

// Words in columns, before any format lays them out. Every row is as long as the header.
struct Table {
  std::vector<std::string> header;
  Rows rows;
};

// For a terminal, where the header is a faint first row.
Rows with_header(const Table& table);

// A terminal gives an empty column no room, but Markdown and HTML would show its title.
Table without_empty_columns(const Table& table);

}  // namespace gpuwhy::view
