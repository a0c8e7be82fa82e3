#include "ingest/nvidia_smi/csv/smi_columns.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "model/fields/smi_fields.h"
#include "model/hardware/throttle.h"

namespace gpuwhy::ingest {
namespace {

using Role = SmiColumn::Role;

struct Spellings {
  Role role;
  std::string_view names;
};

constexpr auto kDescriptiveFields = std::to_array<Spellings>({
    {Role::Stamp, "timestamp time date datetime ts epoch unix_time"},
    {Role::Index, "index gpu_index gpu_id gpu_idx"},
    {Role::Uuid, "uuid gpu_uuid"},
    {Role::PciAddress, "pci.bus_id gpu_bus_id"},
    {Role::Name, "name gpu_name"},
    {Role::Driver, "driver_version"},
    {Role::Host, "hostname host node"},
    {Role::ReasonMask, "clocks_event_reasons.active"},
});

// What people call the fields when they write the header themselves. "Memory utilization" is not here: half of them
// mean fullness by it.
constexpr auto kHandwrittenNames = std::to_array<std::pair<Metric, std::string_view>>({
    {Metric::Utilization,
     "gpu_utilization gpu_utilisation gpu_util util_gpu util utilization utilisation gpu_usage gpu_load"},
    {Metric::MemoryUsed, "mem_used used_memory used_mem gpu_memory_used gpu_mem_used vram_used"},
    {Metric::MemoryTotal, "mem_total total_memory total_mem gpu_memory_total gpu_mem_total vram_total"},
    {Metric::MemoryFree, "mem_free free_memory free_mem gpu_memory_free gpu_mem_free vram_free"},
    {Metric::Temperature, "temperature temp gpu_temperature gpu_temp temp_gpu"},
    {Metric::Power, "power gpu_power power_usage gpu_power_draw"},
    {Metric::SmClock, "sm_clock clock_sm graphics_clock gpu_clock"},
    {Metric::MemoryClock, "memory_clock mem_clock clock_mem"},
    {Metric::Fan, "fan"},
});

// Letters and digits only, so that "Memory Used", "memory_used" and "memory.used" agree.
std::string spelling_key(std::string_view name) {
  std::string key = lowercase(name);
  std::erase_if(key, [](char c) { return !is_letter(c) && !is_digit(c); });
  constexpr std::string_view kOldPrefix = "clocksthrottlereasons";
  if (key.starts_with(kOldPrefix)) key.replace(0, kOldPrefix.size(), "clockseventreasons");
  return key;
}

std::optional<int> position_in(std::string_view names, const std::string& key) {
  int position = 0;
  for (const std::string_view name : split_words(names)) {
    if (spelling_key(name) == key) return position;
    ++position;
  }
  return std::nullopt;
}

struct Meaning {
  Role role{};
  Metric metric{};
  int preference = 0;
  bool handwritten = false;
};

// By spelling key. Every line that is not a row is tried as a header, so this must be quick.
const std::map<std::string, Meaning>& known_names() {
  static const auto known = [] {
    std::map<std::string, Meaning> meanings;
    const auto add = [&](std::string_view names, Meaning meaning) {
      for (const std::string_view name : split_words(names)) {
        meanings.try_emplace(spelling_key(name), meaning);
        ++meaning.preference;
      }
    };
    for (const auto& [role, names] : kDescriptiveFields) add(names, {role});
    for (const MetricInfo& metric : all_metrics()) add(metric.smi_fields, {Role::Metric, metric.id});
    for (const auto& [metric, names] : kHandwrittenNames) add(names, {Role::Metric, metric, 100, true});
    return meanings;
  }();
  return known;
}

bool identify(SmiColumn& column, std::string_view name) {
  if (const auto known = known_names().find(spelling_key(name)); known != known_names().end()) {
    const auto& [role, metric, preference, handwritten] = known->second;
    column = {role, metric, preference, column.name, column.unit};
    column.handwritten = handwritten;
    return true;
  }
  const SmiField* field = smi_field_named(name);
  if (field == nullptr) return false;
  column.name = field->name;
  column.added = field->added;
  // These are worked out again from the rows.
  if (field->kind == SmiField::Kind::State || field->kind == SmiField::Kind::Count) return true;
  if (field->metrics.empty()) {
    column.role = Role::Detail;
  } else {
    column.role = Role::Metric;
    column.metric = field->metrics.front();
  }
  return true;
}

SmiColumn parse_column(std::string_view cell) {
  const size_t bracket = cell.find_first_of("[(");
  SmiColumn column{.name = shortened(trim(cell.substr(0, bracket)), 80)};
  if (bracket != std::string_view::npos) {
    column.unit = lowercase(trim(cell.substr(bracket + 1, cell.find_first_of("])", bracket) - bracket - 1)));
  }
  std::erase(column.unit, ' ');
  // Or the unit is the name's last word, as in power_draw_w.
  const size_t last = column.name.find_last_of("_ ");
  const std::string ending = last == std::string::npos ? "" : lowercase(column.name.substr(last + 1));
  const bool is_unit = is_one_of(ending, {"mib", "mb", "gib", "gb", "w", "watts", "mhz", "c", "pct", "percent"});
  if (!identify(column, column.name) && is_unit && identify(column, column.name.substr(0, last))) column.unit = ending;
  if (column.role == Role::Metric) column.scale = unit_scale(column.metric, column.unit);
  column.has_unknown_unit = column.role == Role::Metric && !column.scale;
  if (column.has_unknown_unit) column.role = Role::Ignored;
  return column;
}

bool has_readings(const SmiColumn& column) { return column.role == Role::Metric || column.role == Role::ReasonMask; }

}  // namespace

std::optional<SmiColumns> parse_smi_header(std::span<const std::string_view> cells) {
  constexpr size_t kMostColumns = 2048;
  const auto is_value = [](std::string_view cell) { return !cell.empty() && is_digit(cell.front()); };
  if (cells.size() > kMostColumns || std::ranges::any_of(cells, is_value)) return std::nullopt;
  SmiColumns columns;
  for (const std::string_view cell : cells) {
    SmiColumn& column = columns.emplace_back(parse_column(cell));
    // Other tools write an sm_active too, from 0 to 1.
    if (column.added && column.role == Role::Metric && column.unit.empty())
      column = {.name = column.name, .has_unknown_unit = true};
  }
  while (!columns.empty() && columns.back().name.empty()) columns.pop_back();
  // One everyday word such as "power" does not make a header.
  const auto known =
      std::ranges::count_if(columns, [](const SmiColumn& column) { return column.role != Role::Ignored; });
  const bool convincing = std::ranges::any_of(
      columns, [&](const SmiColumn& column) { return has_readings(column) && (!column.handwritten || known >= 2); });
  return convincing ? std::optional(std::move(columns)) : std::nullopt;
}

Result<SmiColumns> parse_column_list(std::string_view list) {
  SmiColumns columns;
  for (const std::string_view name : split(list, ',')) {
    columns.push_back(parse_column(name));
    // nvidia-smi has hundreds of fields that we have no use for, but a slip in one that we do use must not pass.
    const std::string_view field = trim(name);
    const bool near_miss = field.starts_with("util") || field.starts_with("mem") || field.starts_with("temp") ||
                           field.starts_with("power.dr");
    const bool is_other_field = (contains(field, ".") && !near_miss) || field.ends_with("_mode") ||
                                field.ends_with("_version") ||
                                is_one_of(field, {"", "_", "-", "skip", "count", "state"});
    if (columns.back().role == Role::Ignored && !is_other_field) {
      return fail_usage(
          "--columns: '{}' is not a field that gpuwhy reads. Use nvidia-smi's names, such as timestamp, index, "
          "utilization.gpu, memory.used or power.draw, and _ to skip a column.",
          field);
    }
  }
  if (std::ranges::none_of(columns, has_readings))
    return fail_usage("--columns names no reading, such as utilization.gpu or power.draw");
  return columns;
}

std::optional<double> unit_scale(Metric metric, std::string_view unit) {
  const std::string_view name = info(metric).name;
  const auto when = [&](std::initializer_list<std::string_view> units, double scale) {
    return is_one_of(unit, units) ? std::optional(scale) : std::nullopt;
  };
  if (is_throttle_reason(metric)) return when({""}, 1);
  if (name.ends_with("_ratio")) return when({"", "%", "pct", "percent"}, 0.01);
  // People write MB over nvidia-smi's MiB.
  if (name.ends_with("_bytes")) return std::max(when({"", "mib", "mb"}, kMiB), when({"gib", "gb"}, kGiB));
  if (name.ends_with("_watts")) return std::max(when({"", "w", "watts"}, 1), when({"mw"}, 1e-3));
  if (name.ends_with("_hertz")) return std::max(when({"", "mhz"}, 1e6), when({"ghz"}, 1e9));
  if (name.ends_with("_seconds_total")) return when({"", "us"}, 1e-6);
  // The degree sign comes in whatever encoding the editor had.
  if (name.ends_with("_celsius") && (unit.ends_with('c') || unit == "celsius" || unit == "℃")) return 1;
  return when({""}, 1);
}

std::string_view smi_field_name(const SmiColumn& column) {
  const std::string_view fields = info(column.metric).smi_fields;
  return fields.substr(0, fields.find(' '));
}

SmiColumns other_readings_of(const SmiColumn& column) {
  SmiColumns others;
  if (column.role != Role::Metric) return others;
  const std::string key = spelling_key(column.name);
  for (const MetricInfo& metric : all_metrics()) {
    const auto position = position_in(metric.smi_fields, key);
    if (!position || metric.id == column.metric) continue;
    others.push_back(column);
    others.back().metric = metric.id;
    others.back().preference = *position;
  }
  return others;
}

}  // namespace gpuwhy::ingest
