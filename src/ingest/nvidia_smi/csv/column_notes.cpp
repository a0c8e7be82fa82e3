#include "ingest/nvidia_smi/csv/column_notes.h"

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::ingest {
namespace {

using Role = SmiColumn::Role;

// nvidia-smi's field, or else our metric without its unit. Empty for what cannot be misread.
std::string meaning_of(const SmiColumn& column) {
  if (column.role == Role::Elapsed) return "elapsed time";
  if (column.role == Role::TimeOfDay) return "the time of day";
  if (!column.handwritten) return "";
  if (column.role == Role::Index) return "index";
  if (column.role == Role::ReasonMask) return "clocks_event_reasons.active";
  if (column.role != Role::Metric) return "";
  const MetricInfo& metric = info(column.metric);
  if (!metric.smi_fields.empty()) return std::string(metric.smi_fields.substr(0, metric.smi_fields.find(' ')));
  std::string name(metric.name);
  for (const std::string_view unit : {"_ratio", "_bytes_per_second", "_joules_total", "_celsius"})
    name = replaced(std::move(name), unit, "");
  return name;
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
  return readings.empty() ? "" : sprint("Read the header's {}. If that is wrong, pass --columns.", listed(readings));
}

std::string note_on_unused(const SmiColumns& columns, bool are_given) {
  constexpr size_t kMostNamed = 100;
  std::vector<std::string> names;
  for (size_t i = 0; i < columns.size(); ++i) {
    const SmiColumn& column = columns[i];
    if (column.role != Role::Ignored || column.is_derived || (are_given && column.why_unused.empty())) continue;
    names.push_back(column.name.empty() ? sprint("number {}, which has no name", i + 1) : sprint("'{}'", column.name));
    if (!column.why_unused.empty()) names.back() += sprint(" ({})", column.why_unused);
  }
  const size_t count = names.size();
  if (count > kMostNamed) {
    names.resize(kMostNamed);
    names.push_back(sprint("{} more", count - kMostNamed));
  }
  return count == 0 ? "" : sprint("Did not use {}: {}.", counted(static_cast<double>(count), "column"), listed(names));
}

}  // namespace gpuwhy::ingest
