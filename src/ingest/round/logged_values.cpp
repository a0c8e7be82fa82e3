#include "ingest/round/logged_values.h"

#include <cmath>
#include <cstdint>

#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/round/plausible.h"

namespace gpuwhy::ingest {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

}  // namespace

void add_logged(Observation& observation, Metric metric, std::optional<double> value, Duration span) {
  const auto [least, most] = possible_range(metric);
  if (value && *value >= least && *value <= most) {
    observation.add(metric, *value, {}, span);
  } else {
    observation.add_absent(metric, value ? Absence::Failed : Absence::Unsupported, {});
  }
}

std::optional<Absence> absence_in(std::string_view cell) {
  if (cell.empty()) return Absence::Unsupported;
  if (is_digit(cell.front())) return std::nullopt;
  const std::string text = lowercase(cell);
  if (contains_any(text, {"insufficient permission", "no permission"})) return Absence::Denied;
  if (contains_any(text, {"unknown error", "err!", "is lost", "requires reset"})) return Absence::Failed;
  if (text.front() == '[' || is_one_of(text, {"n/a", "#n/a", "na", "nan", "null", "none", "-", "--", "not supported"}))
    return Absence::Unsupported;
  return std::nullopt;
}

std::optional<int> parse_id(std::string_view text) {
  const auto number = parse_number(text);
  if (!number || *number < 0 || *number > INT32_MAX || *number != std::floor(*number)) return std::nullopt;
  return static_cast<int>(*number);
}

std::optional<int> parse_device_number(std::string_view text) {
  const auto number = parse_id(text);
  return number > 1'000'000 ? std::nullopt : number;
}

std::string kept_text(std::string_view text) { return shortened(text, 256); }

bool is_blanked_uuid(std::string_view uuid) { return uuid.find_first_not_of("GPU-0xX*.") == std::string_view::npos; }

bool has_no_break_spaces(std::string_view text) { return contains(text, kNoBreakSpace); }

std::string with_plain_spaces(std::string_view text) { return replaced(std::string(text), kNoBreakSpace, " "); }

tl::unexpected<Error> refuse_ambiguous_date(std::string_view date) {
  return fail("'{}' could be day/month or month/day. Say which with --date-order.", shortened(date, 40));
}

}  // namespace gpuwhy::ingest
