#include "ingest/text/headed_table.h"

#include <algorithm>

#include "base/text.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/cut_value.h"

namespace gpuwhy::ingest {

void HeadedTable::set_header(std::string_view line) {
  delimiter_ = guess_delimiter(line);
  split_cells(line, delimiter_, cells_);
  while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  const std::string last_name = names_.empty() ? "" : names_.back();
  names_.clear();
  for (const std::string_view cell : cells_) names_.push_back(with_plain_spaces(lowercase(cell)));
  if (names_.empty() || names_.back() != last_name) last_cell_above_.clear();
}

std::optional<size_t> HeadedTable::column(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  return found == names_.end() ? std::nullopt : std::optional<size_t>(found - names_.begin());
}

bool HeadedTable::split_row(const Line& line) {
  split_cells(line.text, delimiter_, cells_);
  const bool ends_in_value = cells_.size() == names_.size() && !line.text.ends_with('"');
  while (cells_.size() > names_.size() && cells_.back().empty()) cells_.pop_back();
  if (names_.empty() || cells_.size() != names_.size()) return false;
  if (!line.terminated && ends_in_value &&
      judge_last_value(cells_.back(), last_cell_above_, {.is_percent = contains(names_.back(), "%")}) !=
          LastValue::Whole) {
    cells_.back() = {};
    cut_line_ = line.number;
  }
  last_cell_above_ = cells_.back();
  return true;
}

bool HeadedTable::is_blank() const { return std::ranges::all_of(cells_, &std::string_view::empty); }

std::vector<std::string> HeadedTable::notes() const {
  if (cut_line_ == 0) return {};
  return {sprint("Line {} has no newline, so its last value may have been cut, and was left out.", cut_line_)};
}

}  // namespace gpuwhy::ingest
