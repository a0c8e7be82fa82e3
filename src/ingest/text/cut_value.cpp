#include "ingest/text/cut_value.h"

#include "base/text.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

size_t decimals_in(std::string_view cell) {
  const size_t point = cell.find_first_of(".,");
  return point == std::string_view::npos ? 0 : cell.size() - point - 1;
}

bool lacks_the_ending_of(std::string_view above, std::string_view cell, ColumnStyle style) {
  if (absence_in(above)) return false;
  if (cell.empty() || (cell.front() == '[' && cell.back() != ']')) return true;
  if (!is_digit(above.front())) return cell != above && above.starts_with(cell);
  if (absence_in(cell)) return false;
  if (above.starts_with("0x")) return cell.size() < above.size();
  if (!is_digit(above.back())) return cell.back() != above.back();
  return style.has_fixed_decimals && decimals_in(cell) < decimals_in(above);
}

bool could_go_on(std::string_view cell, std::string_view above, ColumnStyle style) {
  if (cell.ends_with('.') || cell.ends_with(',')) return true;
  if (cell.empty() || !is_digit(cell.back()) || decimals_in(cell) > 0) return false;
  if (above.starts_with("0x")) return false;  // masks and IDs have a fixed width
  if (decimals_in(above) > 0) return true;
  // With one more digit, a percentage over 10 would be over 100.
  return cell != "0" && !(style.is_percent && parse_number(cell) > 10.0);
}

}  // namespace

LastValue judge_last_value(std::string_view cell, std::string_view above, ColumnStyle style) {
  if (lacks_the_ending_of(above, cell, style)) return LastValue::Cut;
  return could_go_on(cell, above, style) ? LastValue::MayBeCut : LastValue::Whole;
}

}  // namespace gpuwhy::ingest
