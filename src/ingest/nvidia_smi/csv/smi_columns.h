#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/metric.h"

// What the columns of `nvidia-smi --query-gpu` mean.
namespace gpuwhy::ingest {

struct SmiColumn {
  enum class Role : uint8_t { Ignored, Stamp, Index, Uuid, PciAddress, Name, Driver, Host, Detail, ReasonMask, Metric };

  Role role = Role::Ignored;
  Metric metric{};
  int preference = 0;           // where several columns give one metric, the lowest with a value is taken
  std::string name;             // as written, without its unit
  std::string unit;             // from the header, in lower case
  std::optional<double> scale;  // from that unit to the metric's
  bool has_unknown_unit = false;
  bool handwritten = false;
  bool added = false;  // a field of `gpuwhy query` that nvidia-smi does not have
};

using SmiColumns = std::vector<SmiColumn>;

// Nothing if these cells are not a header.
std::optional<SmiColumns> parse_smi_header(std::span<const std::string_view> cells);

// The value of --columns.
Result<SmiColumns> parse_column_list(std::string_view list);

// From a value in `unit` (empty: nvidia-smi's own) to the metric's base unit. Nothing if the unit does not fit.
std::optional<double> unit_scale(Metric metric, std::string_view unit);

// The same column as a reading of each other metric that names its field: power.limit is the limit that was set, and
// stands in for the enforced one.
SmiColumns other_readings_of(const SmiColumn& column);

// The field that a column was taken for.
std::string_view smi_field_name(const SmiColumn& column);

}  // namespace gpuwhy::ingest
