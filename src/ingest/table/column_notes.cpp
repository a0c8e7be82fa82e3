#include "ingest/table/column_notes.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::ingest {
namespace {

using Role = SmiColumn::Role;

// nvidia-smi's field, or else our metric without its unit.
std::string field_of(Metric id) {
  const MetricInfo& metric = info(id);
  if (!metric.smi_fields.empty()) return std::string(metric.smi_fields.substr(0, metric.smi_fields.find(' ')));
  std::string name(metric.name);
  for (const std::string_view unit : {"_ratio", "_bytes_per_second", "_joules_total", "_celsius"})
    name = replaced(std::move(name), unit, "");
  return name;
}

// Empty for what cannot be misread.
std::string meaning_of(const SmiColumn& column) {
  if (column.role == Role::Elapsed) return "elapsed time";
  if (column.role == Role::TimeOfDay) return "the time of day";
  if (column.role == Role::Stamp && column.preference == kLastPreference - 1) return "timestamp";
  if (!column.handwritten) return "";
  if (column.role == Role::Index) return "index";
  if (column.role == Role::ReasonMask) return "clocks_event_reasons.active";
  return column.role == Role::Metric ? field_of(column.metric) : "";
}

// The names are the file's, and the user will paste them into a shell.
std::string shell_word(std::string text) { return sprint("'{}'", replaced(std::move(text), "'", R"('\'')")); }

// The NAME=FIELD that would have it read as what it seems to be.
std::string settling(const SmiColumn& column) {
  const std::string_view metric = info(column.metric).name;
  const bool has_unit = !column.unit.empty() && !metric.starts_with("pcie");
  const std::string_view unit = has_unit                                ? ""
                                : metric.ends_with("_bytes")            ? "[MiB]"
                                : metric.ends_with("_bytes_per_second") ? "[MB/s]"
                                : column.metric == Metric::Energy       ? "[J]"
                                                                        : "";
  return sprint("{}={}{}", column.is_bare ? "*" : column.name, field_of(column.metric), unit);
}

// The NAME=FIELD that a word of an unknown name suggests. Empty if none does, or if the name has another's as well.
std::string suggested_for(const SmiColumn& column) {
  const std::string name = lowercase(column.name);
  if (column.role != Role::Ignored || !contains(name, "gpu") || !column.why_unused.empty()) return "";
  const bool is_share = contains_any(name, {"%", "pct", "percent", "ratio", "frac", "util"}) || column.unit == "%";
  const std::string_view field = contains_any(name, {"power", "watt"})   ? (is_share ? "" : "power.draw")
                                 : contains(name, "temp")                ? "temperature.gpu"
                                 : contains_any(name, {"mem", "vram"})   ? ""  // it has several readings and units
                                 : contains_any(name, {"clock", "freq"}) ? "clocks.sm"
                                 : contains_any(name, {"fan", "enc", "dec", "count", "num", "name", "index", "time"})
                                     ? ""
                                     : "utilization.gpu";
  return field.empty() ? "" : sprint("{}={}", column.name, field);
}

std::string described(const SmiColumns& columns, bool (*is_wanted)(const SmiColumn&), size_t most, size_t& count) {
  std::vector<std::string> names;
  for (size_t i = 0; i < columns.size(); ++i) {
    const SmiColumn& column = columns[i];
    if (!is_wanted(column)) continue;
    names.push_back(column.name.empty() ? sprint("number {}, which has no name", i + 1) : sprint("'{}'", column.name));
    if (!column.why_unused.empty()) names.back() += sprint(" ({})", column.why_unused);
    if (std::ranges::count(names, names.back()) > 1) names.pop_back();
  }
  count = names.size();
  if (count > most) {
    names.resize(most);
    names.push_back(sprint("{} more", count - most));
  }
  return listed(names);
}

}  // namespace

std::string note_on_handwritten(const SmiColumns& columns) {
  std::vector<std::string> readings;
  for (const SmiColumn& column : columns) {
    const std::string meaning = meaning_of(column);
    if (meaning.empty()) continue;
    readings.push_back(
        sprint("'{}' as {}{}{}", column.name, meaning, column.found_unit.empty() ? "" : " in ", column.found_unit));
  }
  if (readings.empty()) return "";
  return sprint("The header was read this way: {}. If a column is wrong, pass --columns 'NAME=FIELD[UNIT]'.",
                listed(readings));
}

std::string note_on_unused(const SmiColumns& columns, bool are_given) {
  constexpr size_t kMostNamed = 100;
  constexpr size_t kMostSettled = 4;
  const auto is_unused = [](const SmiColumn& column) { return column.role == Role::Ignored && !column.is_derived; };
  const auto is_ruled_out = [](const SmiColumn& column) {
    return column.role == Role::Ignored && !column.why_unused.empty();
  };
  size_t count = 0;
  const std::string names = described(columns, are_given ? +is_ruled_out : +is_unused, kMostNamed, count);
  if (count == 0) return "";
  std::vector<std::string> flags;
  for (const SmiColumn& column : columns) {
    if (is_unused(column) && (column.is_ambiguous || column.is_bare) && flags.size() < kMostSettled)
      flags.push_back(settling(column));
  }
  return sprint(
      "Did not use {}: {}.{}", counted(static_cast<double>(count), "column"), names,
      flags.empty() ? "" : sprint(" To use one, say what it is, as in --columns {}.", shell_word(join(flags, ","))));
}

std::string why_no_column_is_read(const SmiColumns& columns) {
  constexpr size_t kMostNamed = 30;
  size_t count = 0;
  const std::string names =
      described(columns, [](const SmiColumn& column) { return !column.name.empty(); }, kMostNamed, count);
  const auto likely = std::ranges::find_if(columns, [](const SmiColumn& column) {
    return column.is_ambiguous || column.is_bare || column.role == Role::Metric;
  });
  std::string example = "NAME=utilization.gpu";
  for (const SmiColumn& column : columns) {
    if (std::string suggested = suggested_for(column); !suggested.empty()) example = std::move(suggested);
  }
  if (likely != columns.end()) example = settling(*likely);
  return sprint(
      "has a header, but no column that is clearly a GPU's reading.\n"
      "  Its columns are {}.\n"
      "  Say what they measure, as in --columns {}. Other fields are memory.used[MiB], power.draw[W], temperature.gpu "
      "and clocks.sm[MHz]; put commas between several.",
      names, shell_word(example));
}

}  // namespace gpuwhy::ingest
