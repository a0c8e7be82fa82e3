#include "store/history/segments.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "os/file.h"

namespace gpuwhy::store {
namespace {

constexpr std::array<std::string_view, 3> kEndings{".open.gpuwhy", ".gpuwhy", ".summary.gpuwhy"};
constexpr size_t kNumberDigits = 9;

// "20260301T140509Z"
std::string stamp_of(Time time) {
  std::string stamp = format_date_time(time);
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':'; });
  std::ranges::replace(stamp, ' ', 'T');
  return stamp + 'Z';
}

bool is_all_digits(std::string_view text) { return std::ranges::all_of(text, is_digit); }

std::optional<Time> parse_stamp(std::string_view stamp) {
  using namespace std::chrono;
  if (stamp.size() != 16 || stamp[8] != 'T' || stamp[15] != 'Z' || !is_all_digits(stamp.substr(0, 8)) ||
      !is_all_digits(stamp.substr(9, 6)))
    return std::nullopt;
  const auto part = [&](size_t at, size_t size) {
    return static_cast<int>(parse_integer(stamp.substr(at, size)).value_or(0));
  };
  const year_month_day date = year(part(0, 4)) / part(4, 2) / part(6, 2);
  if (!date.ok()) return std::nullopt;
  return sys_days(date) + hours(part(9, 2)) + minutes(part(11, 2)) + seconds(part(13, 2));
}

std::optional<Segment> parse_name(std::string_view name) {
  const size_t dot = std::min(name.find('.'), name.size());
  const auto form = static_cast<size_t>(std::ranges::find(kEndings, name.substr(dot)) - kEndings.begin());
  const bool is_open = form == static_cast<size_t>(SegmentForm::Open);
  const auto parts = split(name.substr(0, dot), '-');
  if (form == kEndings.size() || parts.size() != (is_open ? 2 : 3) || parts[0].size() != kNumberDigits ||
      !is_all_digits(parts[0]))
    return std::nullopt;
  const auto start = parse_stamp(parts[1]);
  const auto end = is_open ? std::nullopt : parse_stamp(parts[2]);
  if (!start || (!is_open && !end)) return std::nullopt;
  Segment segment{static_cast<uint64_t>(parse_integer(parts[0]).value_or(0)), *start, end};
  segment.names[form] = name;
  return segment;
}

}  // namespace

std::string segment_name(SegmentForm form, uint64_t number, Time start, Time end) {
  const std::string until =
      form == SegmentForm::Open ? "" : "-" + stamp_of(std::chrono::ceil<std::chrono::seconds>(end));
  return sprint("{:0{}}-{}{}{}", number, kNumberDigits, stamp_of(start), until, kEndings[static_cast<size_t>(form)]);
}

bool is_segment_name(std::string_view name) { return parse_name(name).has_value(); }

std::vector<Segment> list_segments(const std::string& folder) {
  // One pass can miss both a file that is added and the one that it then replaces. The next sees the new one.
  std::vector<std::string> names = os::list_folder(folder);
  std::ranges::sort(names);
  const auto first_pass = std::ssize(names);
  for (std::string& name : os::list_folder(folder)) {
    if (!std::binary_search(names.begin(), names.begin() + first_pass, name)) names.push_back(std::move(name));
  }
  if (std::ssize(names) > first_pass) std::ranges::sort(names);

  std::vector<Segment> segments;
  for (const std::string& name : names) {
    auto file = parse_name(name);
    if (!file) continue;
    if (segments.empty() || segments.back().number != file->number || segments.back().start != file->start) {
      segments.push_back(std::move(*file));
      continue;
    }
    Segment& segment = segments.back();
    segment.end = std::max(segment.end, file->end);
    for (size_t form = 0; form < segment.names.size(); ++form) {
      if (!file->names[form].empty()) segment.names[form] = name;
    }
  }
  return segments;
}

}  // namespace gpuwhy::store
