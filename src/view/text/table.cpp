#include "view/text/table.h"

#include <algorithm>

namespace gpuwhy::view {

Rows with_header(const Table& table) {
  Rows rows(1);
  for (const std::string& title : table.header) rows.front().push_back({title, Tone::Faint});
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  return rows;
}

Table without_empty_columns(const Table& table) {
  Table kept{.rows = Rows(table.rows.size())};
  for (size_t column = 0; column < table.header.size(); ++column) {
    if (std::ranges::all_of(table.rows, [&](const auto& row) { return row[column].text.empty(); })) continue;
    kept.header.push_back(table.header[column]);
    for (size_t row = 0; row < table.rows.size(); ++row) kept.rows[row].push_back(table.rows[row][column]);
  }
  return kept;
}

}  // namespace gpuwhy::view
