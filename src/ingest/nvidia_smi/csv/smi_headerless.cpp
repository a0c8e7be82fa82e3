#include "ingest/nvidia_smi/csv/smi_headerless.h"

#include <algorithm>
#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/timestamp.h"

namespace gpuwhy::ingest {
namespace {

// The field, where the form of a value is enough to tell it.
std::string_view field_by_form(std::string_view cell) {
  TimestampParser timestamps(DateOrder::MonthFirst);
  if (timestamps.parse(cell) || TimestampParser(DateOrder::DayFirst).parse(cell)) return "timestamp";
  if (cell.starts_with("GPU-")) return "uuid";
  if (cell.starts_with("0000") && std::ranges::count(cell, ':') == 2) return "pci.bus_id";
  if (cell.starts_with('P') && parse_integer(cell.substr(1))) return "pstate";
  if (contains_any(cell.substr(0, 8), {"NVIDIA ", "Tesla ", "GeForce ", "Quadro ", "TITAN "})) return "name";
  return "";
}

// What a column's values have in common.
struct Profile {
  std::string_view field;
  std::string unit;
  bool varies = false;
  bool absent = true;
};

std::vector<Profile> profile_columns(const std::vector<std::string>& lines) {
  std::vector<std::string_view> first;
  std::vector<std::string_view> cells;
  const char delimiter = guess_delimiter(lines.front());
  split_cells(lines.front(), delimiter, first);
  std::vector<Profile> profiles(first.size());
  for (const std::string& line : lines) {
    split_cells(line, delimiter, cells);
    for (size_t i = 0; i < std::min(cells.size(), profiles.size()); ++i) {
      if (absence_in(cells[i])) continue;
      profiles[i] = {field_by_form(cells[i]), std::string(parse_quantity(cells[i], false).value_or(Quantity{}).unit),
                     profiles[i].varies || cells[i] != first[i], false};
    }
  }
  return profiles;
}

}  // namespace

bool looks_like_smi_values(std::span<const std::string_view> cells) {
  const auto is_number = [](std::string_view cell) {
    const auto quantity = parse_quantity(cell, false);
    return quantity && is_one_of(quantity->unit, {"", "%", "W", "MiB", "MHz"});
  };
  const auto numbers = std::ranges::count_if(cells, is_number);
  const auto others = std::ranges::count_if(cells, [&](std::string_view cell) {
    return !is_number(cell) && !absence_in(cell) && field_by_form(cell).empty();
  });
  return numbers > others;
}

Result<SmiColumns> infer_columns(const std::vector<std::string>& lines) {
  const std::vector<Profile> profiles = profile_columns(lines);
  const auto varying_watts =
      std::ranges::count_if(profiles, [](const Profile& p) { return p.unit == "W" && p.varies; });
  // By unit, what people most often ask for, in the order in which they do.
  std::map<std::string, std::vector<std::string>> likely{{"%", {"utilization.gpu", "utilization.memory"}},
                                                         {"MiB varying", {"memory.used", "memory.free"}},
                                                         {"MiB", {"memory.total"}},
                                                         {"W", {"power.draw", "power.limit"}},
                                                         {"MHz", {"clocks.sm", "clocks.mem"}}};
  std::vector<std::string> fields;
  bool certain = true;
  for (const Profile& profile : profiles) {
    auto& guesses = likely[profile.unit == "MiB" && profile.varies ? "MiB varying" : profile.unit];
    if (!profile.field.empty() || profile.absent) {
      fields.emplace_back(profile.absent ? "_" : profile.field);
    } else if (profile.unit == "W" && profile.varies && varying_watts == 1 && lines.size() > 16) {
      fields.emplace_back("power.draw");
      std::erase(guesses, "power.draw");
    } else {
      certain = false;
      fields.push_back(guesses.empty() ? "_" : guesses.front());
      std::erase(guesses, fields.back());
    }
  }
  const std::string list = join(fields, ",");
  if (auto columns = parse_column_list(list); certain && columns) return columns;
  return fail(
      "has no header, and its values do not show what every column is. Pass --columns with the fields that were "
      "given to --query-gpu, in order.\n"
      "  Its first row is:  {}\n"
      "  A guess to check:  --columns {}\n"
      "  Replace each _ with a field such as index, utilization.gpu, memory.used, temperature.gpu or power.draw, or "
      "leave it to skip that column.",
      shortened(trim(lines.front()), 160), list);
}

}  // namespace gpuwhy::ingest
