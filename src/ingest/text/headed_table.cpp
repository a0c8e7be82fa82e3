#include "ingest/text/headed_table.h"

#include <algorithm>

#include "base/text.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"

namespace gpuwhy::ingest {
namespace {

size_t decimals_in(std::string_view cell) {
  const size_t point = cell.find_last_of(".,");
  return point == std::string_view::npos ? 0 : cell.size() - point - 1;
}

}  // namespace

void HeadedTable::set_header(std::string_view line) {
  delimiter_ = guess_delimiter(line);
  split_cells(line, delimiter_, cells_);
  while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  names_.clear();
  for (const std::string_view cell : cells_) names_.push_back(with_plain_spaces(lowercase(cell)));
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
  if (!line.terminated && ends_in_value && may_be_cut(cells_.back())) {
    cells_.back() = {};
    cut_line_ = line.number;
  }
  if (!cells_.back().empty() && is_digit(cells_.back().back())) last_decimals_ = decimals_in(cells_.back());
  return true;
}

// A file with no line end at its close has as often been through an editor as been cut.
bool HeadedTable::may_be_cut(std::string_view cell) const {
  if (cell.ends_with('.') || cell.ends_with(',')) return true;
  if (cell.empty() || !is_digit(cell.back()) || decimals_in(cell) > 0) return false;
  if (cell == "0") return last_decimals_ > size_t{0};
  // With one more digit, it would be over 100%.
  return !contains(names_.back(), "%") || !(parse_number(cell) > 10.0) || last_decimals_ > size_t{0};
}

bool HeadedTable::is_blank() const { return std::ranges::all_of(cells_, &std::string_view::empty); }

std::vector<std::string> HeadedTable::notes() const {
  if (cut_line_ == 0) return {};
  return {sprint("Line {} has no line end, so its last value may have been cut, and was left out.", cut_line_)};
}

}  // namespace gpuwhy::ingest
